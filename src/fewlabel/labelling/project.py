"""A pool's file together with its label store."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.dataset import Dataset, Kind
from fewlabel.data.inputs import objects
from fewlabel.data.reading import Layout, read_layout
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.labelling.class_lists import ClassLists, Spellings, classes_of, read_class_lists
from fewlabel.labelling.pool import snapshot, with_departed
from fewlabel.labelling.state import State
from fewlabel.labelling.store import Event, Store, StoreError, open_store
from fewlabel.models.storage import read_description
from fewlabel.progress import log


@dataclass(frozen=True)
class Setup:
    """How the items are modelled. The store remembers it, like the layout, from one command to the next."""

    model: str | None = None
    encoder: str | None = None
    head: str | None = None
    policy: str | None = None
    priors: Sequence[str] = ()
    classes: ClassLists = field(default_factory=dict)
    campaign: dict[str, Any] = field(default_factory=dict)  # its terms, if the pool is labelled in one


def default_store(pool: Path) -> Path:
    pool = Path(os.path.abspath(pool))  # noqa: PTH100 - beside a link, not beside its target
    return pool.with_name(f"{pool.name}.fewlabel.db")


class Project:
    """Labels in the pool's file count as well as recorded ones, and of two for an item the later wins.

    Options that are not given are those that the store remembers.
    """

    def __init__(
        self,
        pool: Path,
        store: Path | None = None,
        layout: Layout | None = None,
        setup: Setup | None = None,
        class_list: Path | None = None,
    ) -> None:
        self.pool, self.store = pool, store or default_store(pool)
        with open_store(self.store) as stored:
            saved, self.kept = stored.settings(), stored.items()
            events = stored.events()
        self._saved_setup = Setup(**saved.get("setup", {}))
        self.setup = _merged(self._saved_setup, _with_absolute_paths(setup or Setup()))
        layout = self._layout(Layout(**saved["layout"]) if saved else None, layout or Layout())
        self.data, self.layout = read_layout(pool, layout)
        self.data.ids = objects(map(str, self.data.ids))
        self.row_of = {item: row for row, item in enumerate(self.data.ids)}
        if class_list:
            self.setup = replace(self.setup, classes=read_class_lists(class_list, self.layout.task))
        self.kind: Kind | None = self.layout.kind
        self.version = 0  # how many of the store's events the last transaction saw
        self._is_saved = False
        self._replay(events)
        self._check_labels()

    def _layout(self, saved: Layout | None, given: Layout) -> Layout:
        model = self._model_description()
        if saved is None:
            saved = Layout(inputs=model and model["encoder"]["schema"])
        elif given.id not in (None, saved.id) and given.id.casefold() != (saved.id or "").casefold():
            key = f"the column {saved.id}" if saved.id else "a hash of each row"
            raise FewlabelError(
                f"The labels in {self.store} are kept by {key}. Leave out --id, or start another store with --store."
            )
        # A filter narrows one command, and must not hide items from the next.
        layout = replace(_merged(saved, given), where=given.where)
        return replace(layout, kind=layout.kind or (model and model["options"]["kind"]))

    def _model_description(self) -> Any:
        return read_description(self.setup.model).get("model") if self.setup.model else None

    def _replay(self, events: list[Event]) -> list[Event]:
        """Start again from the store's events. Gives the file's labels that they lack, which count as well."""
        self.state = State()
        self.counts: dict[Any, Counter[Any]] = {}  # by task, how often each label is given
        self._apply(events)
        self._apply(imports := self._imports())
        return imports

    def _apply(self, events: Iterable[Event]) -> None:
        for event in events:
            before = self.state.labels.get(event.item)
            after = self.state.apply([event]).labels.get(event.item)
            if after is not before:
                counts = self.counts.setdefault(self.task_of(event.item), Counter())
                if after:
                    counts[after.label] += 1
                if before:
                    counts[before.label] -= 1
                    if not counts[before.label]:
                        del counts[before.label]

    def _imports(self) -> list[Event]:
        """The file's labels that are new or have changed since it was last read."""
        events, spellings = [], self.spellings()
        for row in np.flatnonzero(self.data.labelled):
            item, label = self.data.ids[row], self.data.y[row]
            label = float(label) if self.kind == "number" else spellings[self.task_of(item)].match(label) or str(label)
            if (last := self.state.imported.get(item)) != label and cells.name_key(last) != cells.name_key(label):
                events.append(Event(item, "imported", label, detail=self.pool.name))
        return events

    def _check_labels(self) -> None:
        spellings = self.spellings()
        for item, event in self.state.labels.items():
            if self.kind == "number" and isinstance(event.label, str) and not cells.is_plain_number(event.label):
                raise FewlabelError(f"Item {item} has the label {event.label!r}, so the kind cannot be number.")
            names = spellings.get(self.task_of(item))
            if self.kind != "number" and names and names.match(event.label) is None:
                raise FewlabelError(
                    f"Item {item} has the label {event.label!r}, which is not in the class list. "
                    f"{suggestion(event.label, names.listed)} Correct it, or add it to the list."
                )

    @cached_property
    def tasks(self) -> list[Any]:
        return list(self.data.rows_by_task())

    def task_of(self, item: str) -> Any:
        if self.data.task is None:
            return None
        return self.data.task[self.row_of[item]] if item in self.row_of else self.kept[item].task

    def spellings(self) -> dict[Any, Spellings]:
        return {task: self.spellings_of(task) for task in [*self.tasks, *self.counts]}

    def spellings_of(self, task: Any) -> Spellings:
        return Spellings(classes_of(self.setup.classes, task), map(cells.as_text, self.counts.get(task, ())))

    def class_counts(self, task: Any) -> dict[str, int]:
        """The labels of each of a task's classes, in the list's order or else as they first appeared."""
        if self.kind == "number":
            return {}
        spellings = self.spellings_of(task)
        counts = dict.fromkeys(spellings.listed, 0)
        for label, count in self.counts.get(task, {}).items():
            name = spellings.match(label) or label
            counts[name] = counts.get(name, 0) + count
        return counts

    def labels(self) -> dict[str, Any]:
        """Every item's current label, in its class's own spelling."""
        if self.kind == "number":
            return {item: float(event.label) for item, event in self.state.labels.items()}
        spellings = self.spellings()
        return {item: spellings[self.task_of(item)].match(event.label) for item, event in self.state.labels.items()}

    def with_departed(self) -> Dataset:
        gone = {item: self.kept[item] for item in self.state.labels if item not in self.row_of}
        if self.layout.where or not gone:  # filtered out, rather than gone
            return self.data
        data = with_departed(self.data, gone)
        log.info(
            "%d labelled items are no longer in %s. Their labels are kept, and %d are still learned from.",
            *(len(gone), self.pool, len(data) - len(self.data)),
        )
        return data

    def frozen(self) -> "Project":
        """A copy for slow work in another thread, which later transactions leave as it is."""
        twin = copy.copy(self)
        twin.state, twin.kept = self.state.copy(), self.kept.copy()
        twin.counts = {task: counts.copy() for task, counts in self.counts.items()}
        return twin

    @contextmanager
    def transaction(self, wait: float | None = None) -> Iterator[list[Event]]:
        """Lock the store and catch up with it. The events put in the list land together, or not at all.

        Only the first replays the store; the rest read what is new. Changes to `kind` and `setup` land too.
        """
        events: list[Event] = []
        before = None
        try:
            with open_store(self.store, write=True, wait=wait) as store:
                imports = self._catch_up(store)
                before = self.kind, self.setup
                yield events
                self._write(store, imports + events)
        except BaseException:
            self.kind, self.setup = before or (self.kind, self.setup)
            raise
        self._apply(events)
        self.version += len(imports) + len(events)
        self._saved_setup, self._is_saved = self.setup, True

    def _catch_up(self, store: Store) -> list[Event]:
        """Learn what other programs wrote. Gives the file's labels that are still to be stored."""
        if saved := store.settings():
            theirs, last = Setup(**saved["setup"]), vars(self._saved_setup)
            ours = {name: value for name, value in vars(self.setup).items() if value != last[name]}
            self.setup, self._saved_setup = replace(theirs, **ours), theirs
            self.kind = self.kind or saved["layout"]["kind"]
        if not self._is_saved:
            self.kept, events = store.items(), store.events()
            self.version = len(events)
            return self._replay(events)
        if not saved:
            raise StoreError(f"The label store {self.store} was moved or emptied. Put it back, or start again.")
        events = store.events(self.version)
        if any(event.item not in self.row_of for event in events):
            self.kept = store.items()
        self._apply(events)
        self.version += len(events)
        return []

    def _write(self, store: Store, events: list[Event]) -> None:
        store.append(events)
        answered = {event.item for event in events if event.action != "released" and event.item in self.row_of}
        store.keep({item: snapshot(self.data, self.row_of[item]) for item in answered})
        layout = asdict(replace(self.layout, kind=self.kind, where=()))
        if self._is_saved:  # another command may have changed it since
            layout = (saved := store.settings()["layout"]) | {"kind": saved["kind"] or self.kind}
        store.remember({"layout": layout, "setup": vars(self.setup)})


def _merged(saved: Any, given: Any) -> Any:
    changes = {f.name: value for f in fields(given) if (value := getattr(given, f.name)) or value == ""}
    return replace(saved, **changes)


def _with_absolute_paths(setup: Setup) -> Setup:
    """Remembered folders must be found from any working directory."""

    def absolute(name: Any) -> Any:
        return str(Path(name).resolve()) if name and Path(name).is_dir() else name

    folders = {name: absolute(getattr(setup, name)) for name in ("model", "encoder", "policy")}
    return replace(setup, priors=[absolute(folder) for folder in setup.priors], **folders)
