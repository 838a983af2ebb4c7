"""The one check that every label passes, whether it comes from a file, the page or Python."""

from typing import Any

from fewlabel.data import cells
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.labelling.class_lists import Spellings
from fewlabel.labelling.pool import Pool
from fewlabel.limits import require_within

SKIP = "?"
LONGEST_NAME = 200


class Validator:
    """For the labels of one transaction. A new class keeps the spelling in which it first passes."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._spellings: dict[Any, Spellings] = {}

    def __call__(self, item: str, label: Any) -> Any:
        """The label as it is to be stored. The pool's kind must be settled."""
        assert self._pool.kind is not None
        kind, task = self._pool.kind, self._pool.task_of(item)
        if task not in self._spellings:
            self._spellings[task] = self._pool.spellings_of(task)
        return kind.renamed(kind.check(label), lambda name: _class_name(name, self._spellings[task]))


def _class_name(typed: Any, spellings: Spellings) -> str:
    text = cells.as_text(typed)
    if not spellings.knows(text) and not spellings.listed:
        text = checked_name(text)
        require_within("With this class, the task", len(spellings) + 1, "classes")
    if (name := spellings.match(text)) is None:
        raise FewlabelError(f"{text!r} is not in the class list. {suggestion(text, spellings.listed)}")
    return name


def checked_name(typed: str) -> str:
    name = " ".join(cells.as_text(typed).split())
    if name in ("", SKIP) or len(name) > LONGEST_NAME:
        raise FewlabelError(f"A class needs a name of 1 to {LONGEST_NAME} characters, other than {SKIP}.")
    return name


def check_stored_labels(pool: Pool) -> None:
    """A new kind or class list must suit the labels that there are."""
    validate = Validator(pool)
    for item, label in {(pool.task_of(i), e.label): (i, e.label) for i, e in pool.snapshot.labels.items()}.values():
        try:
            validate(item, label)
        except FewlabelError as error:
            raise FewlabelError(f"The label of item {item} does not suit these settings: {error}") from error
