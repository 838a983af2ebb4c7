"""A project's tasks as ActiveTasks, and their predictors."""

import re
import warnings
from pathlib import Path
from typing import Any

from fewlabel.data.dataset import Dataset
from fewlabel.errors import DataWarning, FewlabelError, listing
from fewlabel.labelling.class_lists import classes_of
from fewlabel.labelling.project import Project
from fewlabel.models.policy import Policy
from fewlabel.models.predictor import Predictor, as_model, as_predictor
from fewlabel.selection.active_task import ActiveTask


class Tasks:
    """An ActiveTask for each of a project's tasks. They learn of the store's events from `catch_up`."""

    def __init__(self, project: Project, device: str, strategy: str = "auto", seed: int = 0) -> None:
        self.project, setup, data = project, project.setup, project.with_departed()
        shared: dict[str, Any] = {
            "model": as_model(setup.model or None, setup.encoder or None),
            "priors": [as_predictor(folder, setup.encoder or None) for folder in setup.priors if folder],
            "policy": Policy.load(setup.policy) if setup.policy else None,
            "encoder": setup.encoder or None,
            "head": setup.head or "auto",
        }
        shared |= {"kind": project.kind, "strategy": strategy, "seed": seed, "device": device}
        self.by_name: dict[Any, ActiveTask] = {}
        self._items: dict[Any, set[str]] = {}
        for name, rows in data.rows_by_task().items():
            pool = Dataset(data.inputs.take(rows), ids=data.ids[rows])
            self.by_name[name] = ActiveTask(pool, classes=classes_of(setup.classes, name), **shared)
            self._items[name] = set(pool.ids)

    def catch_up(self, hold_pending: bool = True) -> "Tasks":
        state, labels, pending = self.project.state, self.project.labels(), self.project.state.pending
        for name, task in self.by_name.items():
            items = self._items[name]
            task.tell({item: label for item, label in labels.items() if item in items})
            task.skip(items & state.skipped)
            task.hold(items & pending if hold_pending else ())
            task.audited = {i: e.weight for i, e in state.asked.items() if i in items and e.weight is not None}
        return self

    def predictors(self) -> dict[Any, Predictor]:
        """One for each task that has something to predict from."""
        made = {name: task.predictor() for name, task in self.by_name.items() if task.can_predict}
        if not made:
            raise FewlabelError(
                "There are no labels to predict from yet. Run `fewlabel select`, then `fewlabel record`."
            )
        if waiting := [name for name in self.by_name if name not in made]:
            message = f"These tasks have no labels yet, and get no predictions: {listing(waiting)}."
            warnings.warn(message, DataWarning, stacklevel=2)
        return made


def save_predictors(project: Project, folder: Path, device: str = "cpu") -> dict[Any, Path]:
    """Save the predictor in `folder`, or each task's in a folder of its own inside it."""
    places: dict[Any, Path] = {}
    for name, predictor in Tasks(project, device).catch_up().predictors().items():
        safe = re.sub(r"[^\w\-]+", "_", str(name))[:100]
        while any(place.name.casefold() == safe.casefold() for place in places.values()):
            safe += "_"
        places[name] = folder if name is None else folder / safe
        predictor.save(places[name])
    return places
