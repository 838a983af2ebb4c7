"""Items with the log of events about them, in memory. A `Pool` keeps the same log in a file."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, Self

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import Kind
from fewlabel.data.layout import Layout
from fewlabel.data.spelling import as_text, name_key
from fewlabel.store.class_lists import EVERY_TASK, Spellings, classes_of
from fewlabel.store.database import WHOLE_POOL, Event
from fewlabel.store.renames import present_name
from fewlabel.store.settings import Setup
from fewlabel.store.snapshot import Snapshot


class Ledger:
    """A transaction replaces `snapshot`, `counts`, `kind` and `setup`, and changes none of them in place."""

    def __init__(self, data: Dataset, layout: Layout, setup: Setup, name: str = "the pool") -> None:
        self.data, self.layout, self.setup, self.name = data, layout, setup, name
        self.row_of = {item: row for row, item in enumerate(data.ids)}
        self.wanted = data.wanted  # the rows that the filter keeps
        by_task = {task: rows[self.wanted[rows]] for task, rows in data.rows_by_task().items()}
        self.sizes = {task: len(rows) for task, rows in by_task.items() if len(rows)}
        self.tasks, self.all_tasks = list(self.sizes), list(by_task)
        self.kind: Kind | None = data.kind
        self.instances: Mapping[str, Any] = {}  # given in place of the setup's names, and so not remembered
        self.snapshot = Snapshot()
        self.counts: Mapping[Any, Counter[Any]] = {}  # by task, how often each label is given

    def task_of(self, item: Any) -> Any:
        return None if self.data.task is None else self.data.task[self.row_of[item]]

    def with_departed(self) -> Dataset:
        """The items, followed by any labelled ones that have left them."""
        return self.data

    @staticmethod
    def spelled(name: Any) -> Any:
        """The form in which a new class is kept. In memory, a number stays a number."""
        return as_text(name) if isinstance(name, str) else name

    def is_wanted(self, item: str) -> bool:
        return item in self.row_of and bool(self.wanted[self.row_of[item]])

    @property
    def has_classes(self) -> bool:
        """True too while the kind is open."""
        return self.kind is None or self.kind.has_classes

    def labelled(self, task: Any) -> int:
        return self.counts.get(task, Counter()).total()

    def spellings(self) -> dict[Any, Spellings]:
        return {task: self.spellings_of(task) for task in dict.fromkeys([*self.all_tasks, *self.counts])}

    def spellings_of(self, task: Any) -> Spellings:
        return Spellings(
            classes_of(self.setup.classes, task), (name for name, _ in self._named_counts(task)), self.spelled
        )

    def class_counts(self, task: Any) -> dict[str, int]:
        """The labels of each of a task's classes, in the list's order or else as they first appeared."""
        spellings = self.spellings_of(task)
        counts = dict.fromkeys(spellings.listed if self.has_classes else (), 0)
        for written, count in self._named_counts(task):
            name = spellings.nearest(written)
            counts[name] = counts.get(name, 0) + count
        return counts

    def _named_counts(self, task: Any) -> Iterator[tuple[str, int]]:
        if self.kind and self.kind.has_classes:
            for label, count in self.counts.get(task, {}).items():
                yield from ((self.spelled(name), count) for name in self.kind.names(self.kind.check(label)))

    def labels(self) -> dict[str, Any]:
        """Every item's current label in its class's own spelling, in the order given."""
        spellings = self.spellings()
        clean = {
            (task, label): self._respelled(label, spellings[task])
            for task, counts in self.counts.items()
            for label in counts
        }
        return {item: clean[self.task_of(item), event.label] for item, event in self.snapshot.labels.items()}

    def label_of(self, item: str) -> Any:
        event = self.snapshot.labels.get(item)
        return event and self._respelled(event.label, self.spellings_of(self.task_of(item)))

    def _respelled(self, label: Any, spellings: Spellings) -> Any:
        assert self.kind is not None
        return self.kind.renamed(self.kind.check(label), spellings.nearest)

    def present(self, label: Any, task: Any, since: int) -> Any:
        """A label under its classes' present names, if it was given after the first `since` renames."""
        assert self.kind is not None
        renames = self.snapshot.renames
        return self.kind.renamed(self.kind.check(label), lambda name: present_name(name, task, renames, since))

    def votes(self, items: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
        """For labelled items, each person's latest answer under its classes' present names, newest last."""
        spellings = self.spellings()

        @cache
        def clean(label: Any, task: Any, since: int) -> Any:
            return self._respelled(self.present(label, task, since), spellings[task])

        def of(item: str) -> dict[str, Any]:
            votes, task = self.snapshot.votes[item], self.task_of(item)
            return {who: clean(given.event.label, task, given.renames) for who, given in votes.items()}

        return {item: of(item) for item in (self.snapshot.votes if items is None else items)}

    def has_second_answers(self) -> bool:
        return any(len(votes) > 1 for votes in self.snapshot.votes.values())

    def settled_label(self, item: str) -> Any:
        given, task = self.snapshot.settled[item], self.task_of(item)
        return self._respelled(self.present(given.event.label, task, given.renames), self.spellings_of(task))

    def disputed(self) -> dict[str, dict[str, Any]]:
        """The answers to the items on which people differ, and that no review has settled."""
        found: dict[str, dict[str, Any]] = {}
        tolerance = cache(lambda: self.kind and self.kind.tolerance(e.label for e in self.snapshot.labels.values()))
        for item, votes in self.snapshot.votes.items():
            if len(votes) > 1 and not self.is_settled(item):
                # Correcting the pool's own file is no dispute with a person.
                answers = {
                    who: self.present(given.event.label, self.task_of(item), given.renames)
                    for who, given in votes.items()
                    if who or self.setup.votes
                }
                said = answers.values()
                if len(set(map(name_key, said))) > 1 and (not tolerance() or max(said) - min(said) > tolerance()):
                    found[item] = answers
        return found

    def is_settled(self, item: str) -> bool:
        """A review overrules all votes. Without votes the later answer wins, and one that differs opens it again."""
        if (settled := self.snapshot.settled.get(item)) is None:
            return False
        return bool(self.setup.votes) or settled.event.label == self.snapshot.given[item].event.label

    def unknown_tags(self) -> dict[str, set[str]]:
        """For each labelled item that has any, the tags that were not on offer when it was labelled."""
        snapshot, every_tag = self.snapshot, self._names_on_offer()

        @cache
        def unknown(task: Any, since: int, offer: tuple[str, ...]) -> set[str]:
            known = {name_key(present_name(name, task, snapshot.renames, since)) for name in offer}
            return {tag for tag in classes_of(self.setup.classes, task) or every_tag if name_key(tag) not in known}

        return {
            item: set(tags)
            for item in snapshot.labels
            if (given := snapshot.given[item]).offer is not None
            and (tags := unknown(self.task_of(item), given.renames, given.offer))
        }

    def _names_on_offer(self) -> set[str]:
        listed = {name for names in self.setup.classes.values() for name in names}
        return listed.union(*map(self.class_counts, self.counts))

    def _with_offer(self, events: list[Event]) -> list[Event]:
        """Tags that are given together are preceded by all those on offer, if these have changed."""
        given = [e.label for e in events if e.action in ("labelled", "imported") and isinstance(e.label, tuple)]
        if not given or (offer := tuple(sorted(self._names_on_offer().union(*given)))) == self.snapshot.offer:
            return events
        return [Event(WHOLE_POOL, "offered", offer), *events]

    def frozen(self) -> Self:
        """A copy for slow work in another thread, which later transactions leave as it is."""
        return copy.copy(self)

    def narrowed(self) -> "Ledger":
        """The items that the filter keeps, with nothing of the others: no label, class, task or earlier predictor."""
        data, keys = self.data.take(self.wanted), {EVERY_TASK, *map(name_key, self.tasks)}
        classes = {key: listed for key, listed in self.setup.classes.items() if key in keys}
        own = Ledger(data, self.layout, replace(self.setup, classes=classes, priors=()), self.name)
        own.kind, own.spelled = self.kind, self.spelled  # type: ignore[method-assign]
        own.instances = {name: part for name, part in self.instances.items() if name != "priors"}
        own.snapshot = self.snapshot.of(own.row_of.keys())
        own._count(own.snapshot.labels, Snapshot())
        return own

    def supposing(self, events: Sequence[Event]) -> Self:
        """A copy in which these events have happened."""
        twin = self.frozen()
        twin._advance(events)
        return twin

    @contextmanager
    def transaction(self, wait: float | None = None) -> Iterator[list[Event]]:
        """The events put in the list land together, or not at all. So do changes to `kind` and `setup`."""
        events, before = list[Event](), (self.kind, self.setup)
        try:
            yield events
        except BaseException:
            self.kind, self.setup = before
            raise
        self._advance(self._with_offer(events))

    def _advance(self, events: Sequence[Event]) -> None:
        before, self.snapshot = self.snapshot, self.snapshot.after(events)
        self._count(dict.fromkeys(event.item for event in events), before)

    def _count(self, changed: Iterable[str], before: Snapshot) -> None:
        changes: dict[Any, Counter[Any]] = {}
        for item in changed:
            for snapshot, step in ((self.snapshot, 1), (before, -1)):
                if event := snapshot.labels.get(item):
                    changes.setdefault(self.task_of(item), Counter())[event.label] += step
        self.counts = {**self.counts, **{t: self.counts.get(t, Counter()) + c for t, c in changes.items()}}
