"""The one check that every label passes, whether it comes from a file, the page or Python."""

import re
from typing import Any

from fewlabel.data import cells
from fewlabel.data.kinds import Kind
from fewlabel.data.spelling import TAG_SEPARATOR, name_key
from fewlabel.data.tags import OTHER_SEPARATORS
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.limits import require_within
from fewlabel.progress import log
from fewlabel.store.class_lists import Spellings
from fewlabel.store.ledger import Ledger
from fewlabel.store.renames import present_name, standing

SKIP = "?"
LONGEST_NAME = 200


class Validator:
    """For the labels of one transaction. A new class keeps the spelling in which it first passes."""

    def __init__(self, pool: Ledger, since: int | None = None) -> None:
        """`since` is how many renames the labels' author knew of. Without it, a name that is no class may be old."""
        self._pool, self._since = pool, since
        self._spellings: dict[Any, Spellings] = {}
        self._told: set[Any] = set()

    def __call__(self, item: str, label: Any) -> Any:
        """The label as it is to be stored. The pool's kind must be settled."""
        assert self._pool.kind is not None
        kind, task = self._pool.kind, self._pool.task_of(item)
        if task not in self._spellings:
            self._spellings[task] = self._pool.spellings_of(task)
        spellings = self._spellings[task]
        if kind.several and self._since is None:
            for name in kind.names(kind.check(label)):
                _require_one_tag(name, spellings)
        return kind.renamed(kind.check(label), lambda name: _class_name(self._present(name, task), spellings, kind))

    def _present(self, name: Any, task: Any) -> Any:
        renames = self._pool.snapshot.renames
        if self._since is not None or self._spellings[task].knows(name):
            return present_name(name, task, renames, len(renames) if self._since is None else self._since)
        last_use = [n for n, r in standing(renames).items() if r.covers(task) and name_key(r.old) == name_key(name)]
        present = present_name(name, task, renames, max(last_use, default=len(renames)))
        if present != name and name not in self._told:
            log.info("The class %r is now called %r, and its labels are recorded so.", name, present)
            self._told.add(name)
        return present


def _require_one_tag(name: str, spellings: Spellings) -> None:
    """A new tag that is made of known ones was joined by the wrong sign."""
    if not spellings.knows(name) and any(map(spellings.knows, re.split(f"[{OTHER_SEPARATORS}]", name))):
        raise FewlabelError(f"{name!r} looks like several tags. Join them with {TAG_SEPARATOR!r}.")


def _class_name(typed: Any, spellings: Spellings, kind: Kind) -> Any:
    if not spellings.listed:
        kind.check_unlisted(typed)
    if not spellings.knows(typed) and not spellings.listed:
        typed = checked_name(typed) if isinstance(typed, str) else typed
        require_within("With this class, the task", len(spellings) + 1, "classes")
    if (name := spellings.match(typed)) is None:
        raise FewlabelError(f"{typed!r} is not in the class list. {suggestion(typed, spellings.listed)}")
    return name


def checked_name(typed: str) -> str:
    name = " ".join(cells.as_text(typed).split())
    if name in ("", SKIP) or len(name) > LONGEST_NAME:
        raise FewlabelError(f"A class needs a name of 1 to {LONGEST_NAME} characters, other than {SKIP}.")
    return name


def check_stored_labels(pool: Ledger) -> None:
    """A new kind or class list must suit the labels that there are."""
    for task in pool.counts:
        require_within(pool.name if task is None else f"The task {task}", len(pool.class_counts(task)), "classes")
    validate = Validator(pool, len(pool.snapshot.renames))
    for item, label in {(pool.task_of(i), e.label): (i, e.label) for i, e in pool.snapshot.labels.items()}.values():
        try:
            validate(item, label)
        except FewlabelError as error:
            raise FewlabelError(f"The label of item {item} does not suit these settings: {error}") from error
