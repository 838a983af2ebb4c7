"""A pool's items together with its label store."""

import copy
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import objects
from fewlabel.data.kinds import Kind, as_kind
from fewlabel.data.reading import Layout
from fewlabel.errors import DataWarning
from fewlabel.progress import log
from fewlabel.store.class_lists import Spellings, classes_of
from fewlabel.store.database import WHOLE_POOL, Event, Item, Store, StoreError, open_store
from fewlabel.store.identity import Links, Rows, link
from fewlabel.store.items import with_departed
from fewlabel.store.renames import caught_up, present_name
from fewlabel.store.settings import Setup, stored_form, stored_setup
from fewlabel.store.snapshot import Snapshot


class Pool:
    """Labels in the pool's file count as well as recorded ones, and of two for an item the later wins.

    A transaction replaces `snapshot`, `links`, `counts`, `kind` and `setup`, and changes none of them in place.
    See `open_pool` for making one.
    """

    def __init__(self, data: Dataset, layout: Layout, setup: Setup, file: Path | None, store: Path) -> None:
        self.data, self.layout, self.setup, self.file, self.store = data, layout, setup, file, store
        self.name = file.name if file else "the DataFrame"
        self.source_ids, data.ids = data.ids, objects(map(str, data.ids))
        self.rows = Rows(data)
        self.row_of = self.rows.row_of
        self.wanted = data.wanted  # the rows that the filter keeps
        by_task = {task: rows[self.wanted[rows]] for task, rows in data.rows_by_task().items()}
        self.sizes = {task: len(rows) for task, rows in by_task.items() if len(rows)}
        self.tasks, self.all_tasks = list(self.sizes), list(by_task)
        self.kind: Kind | None = data.kind
        self.instances: Mapping[str, Any] = {}  # given in place of the setup's names, and so not remembered
        self.is_remembered = True  # False while the store lacks a setting that was given
        self.snapshot, self.links = Snapshot(), Links()
        self.counts: Mapping[Any, Counter[Any]] = {}  # by task, how often each label is given
        self.version = 0  # how many of the store's events the snapshot holds
        self._saved_setup, self._has_written = Setup(), False
        self._saved_kind: str | None = None

    def task_of(self, item: str) -> Any:
        if self.data.task is None:
            return None
        return self.data.task[self.row_of[item]] if item in self.row_of else self.links.items[item].task

    def is_wanted(self, item: str) -> bool:
        return item in self.row_of and bool(self.wanted[self.row_of[item]])

    @property
    def has_classes(self) -> bool:
        """True too while the kind is open."""
        return self.kind is None or self.kind.has_classes

    @property
    def has_own_ids(self) -> bool:
        """False if they are made from the inputs, and so mean nothing to a person."""
        return bool(self.layout.id) or "image" in self.data.inputs.schema.values()

    def labelled(self, task: Any) -> int:
        return self.counts.get(task, Counter()).total()

    def spellings(self) -> dict[Any, Spellings]:
        return {task: self.spellings_of(task) for task in dict.fromkeys([*self.all_tasks, *self.counts])}

    def spellings_of(self, task: Any) -> Spellings:
        return Spellings(classes_of(self.setup.classes, task), (name for name, _ in self._named_counts(task)))

    def class_counts(self, task: Any) -> dict[str, int]:
        """The labels of each of a task's classes, in the list's order or else as they first appeared."""
        spellings = self.spellings_of(task)
        counts = dict.fromkeys(spellings.listed if self.has_classes else (), 0)
        for written, count in self._named_counts(task):
            name = spellings.match(written) or written
            counts[name] = counts.get(name, 0) + count
        return counts

    def _named_counts(self, task: Any) -> Iterator[tuple[str, int]]:
        if self.kind and self.kind.has_classes:
            for label, count in self.counts.get(task, {}).items():
                yield from ((cells.as_text(name), count) for name in self.kind.names(self.kind.check(label)))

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
        return self.kind.renamed(self.kind.check(label), lambda name: spellings.match(name) or cells.as_text(name))

    def present(self, label: Any, task: Any, since: int) -> Any:
        """A label under its classes' present names, if it was given after the first `since` renames."""
        assert self.kind is not None
        renames = self.snapshot.renames
        return self.kind.renamed(self.kind.check(label), lambda name: present_name(name, task, renames, since))

    def unknown_tags(self) -> dict[str, set[str]]:
        """For each labelled item that has any, the tags that were not on offer when it was labelled."""
        snapshot, every_tag = self.snapshot, self._names_on_offer()

        @cache
        def unknown(task: Any, since: int, offer: tuple[str, ...]) -> set[str]:
            known = {cells.name_key(present_name(name, task, snapshot.renames, since)) for name in offer}
            return {
                tag for tag in classes_of(self.setup.classes, task) or every_tag if cells.name_key(tag) not in known
            }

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

    def departed(self) -> dict[str, Item]:
        """The labelled items that are no longer in the pool's file."""
        return {item: self.links.items[item] for item in self.snapshot.labels if item not in self.row_of}

    def with_departed(self) -> Dataset:
        return with_departed(self.data, self.departed())

    def dataset(self) -> Dataset:
        """The whole pool with its labels. Departed items have no time or group, and come only without those."""
        is_ordered = self.data.time is not None or self.data.group is not None
        data, labels = self.data if is_ordered else self.with_departed(), self.labels()
        y = [labels.get(item) for item in data.ids]
        return Dataset(data.inputs, y, data.task, data.ids, self.kind, time=data.time, group=data.group)

    def events(self) -> list[Event]:
        with open_store(self.store) as store:
            twin = self.frozen()
            twin.load(store)
            events = (event for event in store.events() if event.item != WHOLE_POOL)
            return _with_items(events, {key: item for item, key in twin.links.keys.items()})

    def frozen(self) -> "Pool":
        """A copy for slow work in another thread, which later transactions leave as it is."""
        return copy.copy(self)

    def supposing(self, events: Sequence[Event]) -> "Pool":
        """A copy in which these events have happened."""
        twin = self.frozen()
        twin._advance(events)
        return twin

    def load(self, store: Store) -> list[Event]:
        """Start again from the store. Gives the file's labels that it lacks, which count as well."""
        settings, events = store.settings(), store.events()
        landmarks = [Item(**fields) for fields in settings.get("landmarks", ())]
        self.links = link(store.items(), landmarks, self.rows)
        self.snapshot, self.counts, self.version = Snapshot(), {}, len(events)
        self._saved_setup = stored_setup(settings, self.store)
        self._advance(_with_items(events, {key: item for item, key in self.links.keys.items()}))
        self._saved_kind = settings.get("layout", {}).get("kind")
        self._rename_the_given_list()
        # Once they are stored, a difference means that another program has read a newer file.
        imports = [] if self._has_written else self._with_offer(self._imports())
        self._advance(imports)
        return imports

    def _rename_the_given_list(self) -> None:
        classes = caught_up(self.setup.classes, self._saved_setup.classes, self.snapshot.renames)
        if classes != self.setup.classes:
            log.info("The class list has names that were renamed or merged on the page. Those changes stand.")
            self.setup = replace(self.setup, classes=classes)

    def _advance(self, events: Sequence[Event]) -> None:
        before, self.snapshot = self.snapshot, self.snapshot.after(events)
        changes: dict[Any, Counter[Any]] = {}
        for item in dict.fromkeys(event.item for event in events):
            for snapshot, step in ((self.snapshot, 1), (before, -1)):
                if event := snapshot.labels.get(item):
                    changes.setdefault(self.task_of(item), Counter())[event.label] += step
        self.counts = {**self.counts, **{t: self.counts.get(t, Counter()) + c for t, c in changes.items()}}

    def _imports(self) -> list[Event]:
        """The file's labels that are new or have changed since it was last read."""
        events, spellings = [], self.spellings()
        for row in np.flatnonzero(self.data.labelled):
            item = self.data.ids[row]
            label, last = (
                self._respelled(self.data.y[row], spellings[self.task_of(item)]),
                self.snapshot.imported.get(item),
            )
            if last != label and cells.name_key(last) != cells.name_key(label):
                events.append(Event(item, "imported", label, detail=self.name))
        return events

    def remember(self) -> None:
        """Store the settings that were given, after work that wrote nothing else."""
        if self.is_remembered:
            return
        try:
            with open_store(self.store, write=True) as store:
                self._adopt_settings(store)
                self._write_settings(store)
            self.is_remembered, self._saved_setup, self._saved_kind = True, self.setup, self.kind
        except StoreError as error:
            warnings.warn(f"The settings are not remembered. {error}", DataWarning, stacklevel=2)

    def refresh(self) -> None:
        """Learn what other programs wrote."""
        with open_store(self.store) as store:
            self._adopt_settings(store)
            if store.events(self.version):
                self.load(store)

    @contextmanager
    def transaction(self, wait: float | None = None) -> Iterator[list[Event]]:
        """Lock the store and catch up with it. The events put in the list land together, or not at all.

        Changes to `kind`, `setup` and `links` land too.
        """
        events: list[Event] = []
        before = None
        try:
            with open_store(self.store, write=True, wait=wait) as store:
                imports = self._catch_up(store)
                before = self.kind, self.setup, self.links
                yield events
                written = self._with_offer(events)
                self._write(store, [*imports, *written])
        except BaseException:
            self.kind, self.setup, self.links = before or (self.kind, self.setup, self.links)
            raise
        self._advance(written)
        self.version += len(imports) + len(written)
        self._saved_kind = self.kind
        self._saved_setup, self._has_written, self.is_remembered = self.setup, True, True

    def _catch_up(self, store: Store) -> list[Event]:
        """Gives the file's labels that are still to be stored."""
        self._adopt_settings(store)
        return self.load(store) if not self._has_written or store.events(self.version) else []

    def _adopt_settings(self, store: Store) -> None:
        """Those that another program changed, and this one did not."""
        if saved := store.settings():
            theirs, last = stored_setup(saved, self.store), vars(self._saved_setup)
            ours = {name: value for name, value in vars(self.setup).items() if value != last[name]}
            self.setup, self._saved_setup = replace(theirs, **ours), theirs
            if (kind := saved["layout"]["kind"]) and (self.kind is None or kind != self._saved_kind):
                self.kind = as_kind(kind)
            self._saved_kind = kind
        elif self._has_written:
            raise StoreError(f"The label store {self.store} was moved or emptied. Put it back, or start again.")

    def _write(self, store: Store, events: list[Event]) -> None:
        seen = dict.fromkeys([*(() if self._has_written else self.links.items), *(event.item for event in events)])
        seen.pop(WHOLE_POOL, None)
        earlier, self.links = self.links, self.links.updated(seen, self.rows)
        items, keys = self.links.items, self.links.keys
        store.keep({keys[item]: items[item] for item in seen if items[item] != earlier.items.get(item)})
        store.append(_with_items(events, keys))
        if not self._has_written:
            store.remember({"landmarks": list(map(asdict, self.rows.landmarks()))})
        self._write_settings(store)

    def _write_settings(self, store: Store) -> None:
        layout = asdict(replace(self.layout, kind=self.kind, where=()))
        if self._has_written:  # another command may have changed it since
            layout = store.settings()["layout"] | {"kind": self.kind}
        store.remember({"layout": layout, **stored_form(self.setup, self.store)})


def _with_items(events: Iterable[Event], names: Mapping[str, str]) -> list[Event]:
    """From the store's keys to the pool's ids, or back."""
    return [e if (item := names.get(e.item, e.item)) == e.item else replace(e, item=item) for e in events]
