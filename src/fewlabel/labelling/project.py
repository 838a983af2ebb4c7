"""A pool's file together with its label store."""

import os
from collections.abc import Iterator, Sequence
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
from fewlabel.labelling.store import Event, Store, open_store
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
            self.state = State().apply(stored.events())
        self.setup = _merged(Setup(**saved.get("setup", {})), _with_absolute_paths(setup or Setup()))
        layout = self._layout(Layout(**saved["layout"]) if saved else None, layout or Layout())
        self.data, self.layout = read_layout(pool, layout)
        self.data.ids = objects(map(str, self.data.ids))
        self.row_of = {item: row for row, item in enumerate(self.data.ids)}
        if class_list:
            self.setup = replace(self.setup, classes=read_class_lists(class_list, self.layout.task))
        self.kind: Kind | None = self.layout.kind
        self.state.apply(self._imports())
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

    def _imports(self) -> list[Event]:
        """The file's labels that are new or have changed since it was last read."""
        events, spellings = [], self.spellings()
        for row in np.flatnonzero(self.data.labelled):
            item, label = self.data.ids[row], self.data.y[row]
            label = float(label) if self.kind == "number" else spellings[self.task_of(item)].match(label) or str(label)
            if self.state.imported.get(item) != label:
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
        used: dict[Any, list[str]] = {task: [] for task in self.tasks}
        for item, event in self.state.labels.items():
            used.setdefault(self.task_of(item), []).append(cells.as_text(event.label))
        return {task: Spellings(classes_of(self.setup.classes, task), names) for task, names in used.items()}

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

    @contextmanager
    def transaction(self) -> Iterator[list[Event]]:
        """Lock the store and catch up with it. The events put in the list land together, or not at all."""
        with open_store(self.store, write=True) as store:
            self.kept = store.items()
            self.state = State().apply(store.events())
            imports = self._imports()
            self.state.apply(imports)
            events: list[Event] = []
            yield events
            self.state.apply(events)
            self._write(store, imports + events)

    def _write(self, store: Store, events: list[Event]) -> None:
        store.append(events)
        answered = {event.item for event in events if event.action != "released"} & self.row_of.keys()
        store.keep({item: snapshot(self.data, self.row_of[item]) for item in answered})
        store.remember({"layout": asdict(replace(self.layout, kind=self.kind, where=())), "setup": asdict(self.setup)})


def _merged(saved: Any, given: Any) -> Any:
    changes = {f.name: value for f in fields(given) if (value := getattr(given, f.name)) or value == ""}
    return replace(saved, **changes)


def _with_absolute_paths(setup: Setup) -> Setup:
    """Remembered folders must be found from any working directory."""

    def absolute(name: Any) -> Any:
        return str(Path(name).resolve()) if name and Path(name).is_dir() else name

    folders = {name: absolute(getattr(setup, name)) for name in ("model", "encoder", "policy")}
    return replace(setup, priors=[absolute(folder) for folder in setup.priors], **folders)
