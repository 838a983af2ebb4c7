"""A pool's file together with its label store."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.columns import objects
from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import as_kind
from fewlabel.data.layout import Layout
from fewlabel.data.spelling import as_text, name_key
from fewlabel.errors import DataWarning
from fewlabel.progress import log
from fewlabel.store.copies import copies_of, take_in
from fewlabel.store.database import WHOLE_POOL, Event, Item, Store, StoreError, open_store
from fewlabel.store.identity import Links, Rows, link
from fewlabel.store.items import with_departed
from fewlabel.store.ledger import Ledger
from fewlabel.store.mirror import update_mirror, was_replaced
from fewlabel.store.renames import caught_up
from fewlabel.store.settings import Setup, stored_form, stored_setup
from fewlabel.store.snapshot import Snapshot
from fewlabel.store.typed import in_kind, was_read_from


class Pool(Ledger):
    """Labels in the pool's file count as well as recorded ones, and of two for an item the later wins.

    See `open_pool` for making one.
    """

    spelled = staticmethod(as_text)  # type: ignore[assignment]

    def __init__(self, data: Dataset, layout: Layout, setup: Setup, file: Path | None, store: Path) -> None:
        self.source_ids, data.ids = data.ids, objects(map(str, data.ids))
        super().__init__(data, layout, setup, file.name if file else "the DataFrame")
        self.file, self.store = file, store
        self.rows, self.links = Rows(data, self.row_of), Links()
        self.is_remembered = True  # False while the store lacks a setting that was given
        self.version = 0  # how many of the store's events the snapshot holds
        self._has_written = False
        self._copies: Mapping[Path, int] = {}  # those that were looked at

    def task_of(self, item: str) -> Any:
        return super().task_of(item) if self.data.task is None or item in self.row_of else self.links.items[item].task

    @property
    def has_own_ids(self) -> bool:
        """False if they are made from the inputs, and so mean nothing to a person."""
        return bool(self.layout.id) or "image" in self.data.inputs.schema.values()

    def departed(self) -> dict[str, Item]:
        """The labelled items that are no longer in the pool's file."""
        return {item: self.links.items[item] for item in self.snapshot.labels if item not in self.row_of}

    def with_departed(self) -> Dataset:
        return with_departed(self.data, self.departed())

    def dataset(self, labels: Mapping[str, Any] | None = None) -> Dataset:
        """The whole pool with its labels. Departed items have no time or group, and come only without those."""
        is_ordered = self.data.time is not None or self.data.group is not None
        data, labels = self.data if is_ordered else self.with_departed(), labels or self.labels()
        y = [labels.get(item) for item in data.ids]
        return Dataset(data.inputs, y, data.task, data.ids, self.kind, time=data.time, group=data.group)

    def events(self) -> list[Event]:
        with open_store(self.store) as store:
            twin = self.frozen()
            twin.load(store)
            events = (event for event in in_kind(store.events(), self.kind) if event.item != WHOLE_POOL)
            return _with_items(events, {key: item for item, key in twin.links.keys.items()})

    def load(self, store: Store) -> list[Event]:
        """Start again from the store. Gives the file's labels that it lacks, which count as well."""
        before, events = self.snapshot.settings, store.events()
        sampled = [Item(**fields) for fields in store.settings().get("sampled_rows", ())]
        self.links = link(store.items(), sampled, self.rows)
        self.snapshot, self.counts, self.version = Snapshot(), {}, len(events)
        self._advance(_with_items(in_kind(events, self.kind), {key: item for item, key in self.links.keys.items()}))
        self._adopt_settings(before)
        # Once they are stored, a difference means that another program has read a newer file.
        imports = [] if self._has_written else self._with_offer(self._imports())
        self._advance(imports)
        return imports

    @contextmanager
    def up_to_date(self) -> Iterator[None]:
        """Learn what other programs wrote. If the block succeeds, store the settings that were given."""
        self._meet_other_machines()
        with open_store(self.store) as store:
            if self._is_behind(store):
                self.load(store)
        yield
        if self.is_remembered:
            return
        try:
            with open_store(self.store, write=True) as store:
                if self._is_behind(store):
                    self.load(store)
                store.append(changes := self._changed_settings({}))
            self._stored(changes)
        except StoreError as error:
            warnings.warn(f"The settings are not remembered. {error}", DataWarning, stacklevel=4)

    @contextmanager
    def transaction(self, wait: float | None = None) -> Iterator[list[Event]]:
        """Lock the store and catch up with it. The events put in the list land together, or not at all.

        Changes to `kind`, `setup` and `links` land too.
        """
        self._meet_other_machines()
        events: list[Event] = []
        before = None
        try:
            with open_store(self.store, write=True, wait=wait) as store:
                imports = self.load(store) if self._is_behind(store) or not self._has_written else []
                before = self.kind, self.setup, self.links
                yield events
                sampled = {} if self._has_written else {"sampled_rows": list(map(asdict, self.rows.sampled()))}
                written = self._with_offer(events) + self._changed_settings(sampled)
                self._write(store, [*imports, *written])
        except BaseException:
            self.kind, self.setup, self.links = before or (self.kind, self.setup, self.links)
            raise
        self._stored(written)
        self.version, self._has_written = self.version + len(imports), True
        update_mirror(self.store)

    def _meet_other_machines(self) -> None:
        if was_replaced(self.store):
            self.version = -1  # it may have as many events as before
        seen, self._copies = self._copies, copies_of(self.store)
        for copy in [copy for copy, changed in self._copies.items() if seen.get(copy) != changed]:
            take_in(self, copy)

    def _is_behind(self, store: Store) -> bool:
        if self._has_written and not store.count():
            raise StoreError(f"The label store {self.store} was moved or emptied. Put it back, or start again.")
        return store.count() != self.version

    def _stored(self, events: list[Event]) -> None:
        self._advance(events)
        self.version, self.is_remembered = self.version + len(events), True

    def _adopt_settings(self, before: Mapping[str, Any]) -> None:
        """Those that another program has changed since `before`, and this one did not."""
        settings = self.snapshot.settings
        last, theirs = (stored_setup(saved, self.store) for saved in (before, settings))
        ours = {name: value for name, value in vars(self.setup).items() if value != getattr(last, name)}
        self.setup = replace(theirs, **ours)
        last_kind, kind = (saved.get("layout", {}).get("kind") for saved in (before, settings))
        if kind and (self.kind is None or (before and kind != last_kind)):
            self.kind = as_kind(kind)
        if (classes := caught_up(self.setup.classes, theirs.classes, self.snapshot.renames)) != self.setup.classes:
            log.info("The class list has names that were renamed or merged on the page. Those changes stand.")
            self.setup = replace(self.setup, classes=classes)

    def _changed_settings(self, more: Mapping[str, Any]) -> list[Event]:
        saved, layout = self.snapshot.settings, asdict(replace(self.layout, where=()))
        if self._has_written:  # another command may have changed it since
            layout = saved["layout"]
        now = {
            "layout": layout | {"kind": self.kind},
            "file": self.store.name,
            **stored_form(self.setup, self.store),
            **more,
        }
        texts = {name: json.dumps(value) for name, value in now.items()}
        changes = {name: json.loads(text) for name, text in texts.items() if text != json.dumps(saved.get(name))}
        return [Event(WHOLE_POOL, "set", changes)] if changes else []

    def _imports(self) -> list[Event]:
        """The file's labels that are new or have changed since it was last read."""
        events, spellings = [], self.spellings()
        respelled = cache(lambda label, task: self._respelled(label, spellings[task]))
        for row in np.flatnonzero(self.data.labelled):
            item = self.data.ids[row]
            label, last = respelled(self.data.y[row], self.task_of(item)), self.snapshot.imported.get(item)
            # A new kind respells the file's labels, which must not overrule their corrections.
            is_overruled = item in self.snapshot.labels and self.snapshot.labels[item].action != "imported"
            if (
                last != label
                and (last is None or name_key(last) != name_key(label))
                and not (is_overruled and was_read_from(last, label))
            ):
                events.append(Event(item, "imported", label, detail=self.name))
        return events

    def _write(self, store: Store, events: list[Event]) -> None:
        seen = dict.fromkeys([*(() if self._has_written else self.links.items), *(event.item for event in events)])
        seen.pop(WHOLE_POOL, None)
        earlier, self.links = self.links, self.links.updated(seen, self.rows)
        items, keys = self.links.items, self.links.keys
        store.keep({keys[item]: items[item] for item in seen if items[item] != earlier.items.get(item)})
        store.append(_with_items(events, keys))


def _with_items(events: Iterable[Event], names: Mapping[str, str]) -> list[Event]:
    """From the store's keys to the pool's ids, or back."""
    return [e if (item := names.get(e.item, e.item)) == e.item else replace(e, item=item) for e in events]
