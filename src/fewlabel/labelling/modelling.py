"""A project's tasks as ActiveTasks, and their predictors."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fewlabel.data.dataset import Dataset
from fewlabel.errors import DataWarning, FewlabelError, listing
from fewlabel.labelling.class_lists import classes_of
from fewlabel.labelling.project import Project
from fewlabel.learners.beliefs import ClassBeliefs, NumberBeliefs
from fewlabel.models.policy import Policy
from fewlabel.models.predictor import Predictor, as_model, as_predictor
from fewlabel.selection.active_task import ActiveTask


@dataclass(frozen=True)
class Guess:
    label: Any
    confidence: float | None = None  # of a class
    spread: float | None = None  # of a number: its standard deviation

    @property
    def doubt(self) -> float:
        return self.spread or 1 - (self.confidence or 0)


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
        self._rows: dict[Any, dict[str, int]] = {}  # by task and item
        self._told: dict[Any, set[str]] = {}
        for name, rows in data.rows_by_task().items():
            pool = Dataset(data.inputs.take(rows), ids=data.ids[rows])
            self.by_name[name] = ActiveTask(pool, classes=classes_of(setup.classes, name), **shared)
            self._rows[name] = {item: row for row, item in enumerate(pool.ids)}

    def catch_up(self, hold_pending: bool = True, only: Sequence[Any] | None = None) -> "Tasks":
        """Make every task, or `only` these, know what the project knows now."""
        state, labels = self.project.state, self.project.labels()
        pending = state.pending if hold_pending else set()
        audited = {item: event.weight for item, event in state.asked.items() if event.weight is not None}
        for name in self.by_name if only is None else only:
            task, items = self.by_name[name], self._rows[name].keys()
            task.forget(self._told.get(name, ()))
            task.release(self._told.get(name, ()))
            task.tell({item: label for item, label in labels.items() if item in items})
            task.skip(skipped := items & state.skipped)
            task.hold(held := items & pending)
            task.audited = {item: weight for item, weight in audited.items() if item in items}
            self._told[name] = {*task.labels, *skipped, *held}
        return self

    def guesses(self, name: Any, items: Sequence[str]) -> dict[str, Guess]:
        """Predictions for a task's own items, from the features that it holds. Empty until there is a real choice."""
        task = self.by_name[name]
        if not items or not task.can_predict:
            return {}
        loop = task._loop()
        beliefs = loop.believe(torch.tensor([[self._rows[name][item] for item in items]], device=loop.mask.device))
        if isinstance(beliefs, NumberBeliefs):
            means, spreads = beliefs.mean[0].tolist(), beliefs.variance()[0].sqrt().tolist()
            guesses = [Guess(mean, spread=spread) for mean, spread in zip(means, spreads, strict=True)]
            return dict(zip(items, guesses, strict=True)) if len(task.labels) > 1 or self.project.setup.model else {}
        assert isinstance(beliefs, ClassBeliefs)
        if beliefs.seen().sum() < 2:
            return {}
        confidence, chosen, names = *(part.tolist() for part in beliefs.probabilities()[0].max(1)), task.classes
        return {item: Guess(names[n], p) for item, n, p in zip(items, chosen, confidence, strict=True)}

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
