"""Finding items by the words in them."""

from functools import cached_property

from fewlabel.data.spelling import as_text
from fewlabel.store.pool import Pool


class WordSearch:
    """Looks in the texts and categories, the tasks, and the ids that the file gives, such as an image's path."""

    def __init__(self, pool: Pool) -> None:
        self._data, self._has_own_ids = pool.data, pool.has_own_ids

    def items_with(self, words: str) -> list[str]:
        """In the pool's order, those that hold every word, whatever its case."""
        wanted = as_text(words).casefold().split()
        pairs = zip(self._data.ids, self._texts, strict=True) if wanted else ()
        return [item for item, text in pairs if all(word in text for word in wanted)]

    @cached_property
    def _texts(self) -> list[str]:
        columns = [c.values for c in self._data.inputs.columns.values() if c.type in ("text", "category")]
        columns += [self._data.ids] if self._has_own_ids or not columns else []
        columns += [] if self._data.task is None else [self._data.task]
        return [" ".join(map(as_text, cells)).casefold() for cells in zip(*columns, strict=True)]
