"""Which predictions a person is shown to confirm."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fewlabel.store.pool import Pool

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Suggestion

NO_TAG = ""


@dataclass(frozen=True)
class ReviewPage:
    counts: dict[Any, int]  # the open predictions of each class; numbers all stand under None
    label: Any  # the class on show
    rows: "dict[str, Suggestion]"
    passed: int  # how many of the class's open predictions come before these
    cursor: int  # where this page starts, and the pages on each side if there are any
    earlier: int | None
    later: int | None


@dataclass(frozen=True)
class Predictions:
    """As they were when a person began to review. Each answer would reorder fresh ones, and the pages would overlap."""

    pool: Pool  # as it was then
    task: Any
    by_item: "Mapping[str, Suggestion]"  # least sure first

    def page(self, is_open: Callable[[str], bool], label: Any, cursor: int, size: int) -> ReviewPage:
        """From a place in the order, within a class. If that has nothing more, from the start of the next class."""
        items, places = list(self.by_item), dict[Any, list[int]]()
        for place, item in enumerate(items):
            for name in self._classes_of(item) if is_open(item) else ():
                places.setdefault(name, []).append(place)
        if label not in places or cursor > places[label][-1]:
            following = [name for name in places if None not in (name, label) and name > label]
            label, cursor = min(following or places, default=None), 0
        own = places.get(label, [])
        passed = bisect_left(own, cursor)
        rows = {items[place]: self.by_item[items[place]] for place in own[passed : passed + size]}
        earlier = own[max(passed - size, 0)] if passed else None
        later = own[passed + size] if passed + size < len(own) else None
        counts = {name: len(found) for name, found in places.items()}
        return ReviewPage(counts, label, rows, passed, cursor, earlier, later)

    def _classes_of(self, item: str) -> tuple[Any, ...]:
        kind = self.pool.kind
        return (kind.names(self.by_item[item].label) or (NO_TAG,)) if kind and kind.has_classes else (None,)
