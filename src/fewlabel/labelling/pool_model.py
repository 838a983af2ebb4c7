"""A model of a whole pool, made of an ActiveTask for each task. It holds no labels."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import Dataset
from fewlabel.errors import FewlabelError, require_choice
from fewlabel.files import StrPath
from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.models.heads import HEADS
from fewlabel.models.policy import Policy
from fewlabel.models.predictor import Predictor, as_model, as_predictor
from fewlabel.progress import track
from fewlabel.selection.active_task import ActiveTask
from fewlabel.selection.review import Review
from fewlabel.selection.strategies import make_strategy


@dataclass(frozen=True)
class Labels:
    given: Mapping[str, Any] = field(default_factory=dict)
    pending: Set[str] = frozenset()
    skipped: Set[str] = frozenset()
    audited: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Query:
    item: str
    reason: str
    weight: Any = None


@dataclass(frozen=True)
class Predictions:
    """Of one task's items."""

    ids: np.ndarray
    label: np.ndarray
    confidence: np.ndarray | None = None
    classes: Sequence[Any] = ()
    probabilities: np.ndarray | None = None
    spread: np.ndarray | None = None
    interval: np.ndarray | None = None
    unfamiliar: Any = None  # call it for a mask of the items that are unlike any class


@dataclass(frozen=True)
class TaskPredictors:
    by_task: Mapping[Any, Predictor]

    def save(self, folder: StrPath) -> None:
        for task, predictor in self.by_task.items():
            name = re.sub(r"[^A-Za-z0-9]+", "_", str(task))[:40]
            predictor.save(Path(folder, f"{name}-{sha256(str(task).encode()).hexdigest()[:8]}"))


def check_head(name: str, kind: Any) -> None:
    require_choice("head", name, ["auto", "model", *HEADS])
    if kind and name in HEADS and kind not in HEADS[name].kinds:
        raise FewlabelError(f"The head {name} is not for {kind}.")


class PoolModel:
    def __init__(
        self,
        data: Dataset,
        *,
        kind: Any,
        classes: Mapping[Any, Any],
        model: Any,
        priors: Sequence[Any],
        policy: Any,
        encoder: str | None,
        head: Any,
        image_size: int | None,
        separate: bool,
        device: str,
        seed: int,
    ) -> None:
        shared: dict[str, Any] = {"kind": kind, "encoder": encoder, "head": head, "seed": seed, "device": device}
        shared["model"] = as_model(model, encoder)
        shared["priors"] = [as_predictor(prior, encoder) for prior in priors]
        shared["policy"] = Policy.load(policy) if isinstance(policy, str) else policy
        self._data, self._seed, self._tasks = data, seed, dict[Any, ActiveTask]()
        self._places: dict[str, tuple[Any, int]] = {}  # each item's task, and its row there
        for name, rows in data.rows_by_task().items():
            pool = Dataset(data.inputs.take(rows), ids=data.ids[rows])
            task = self._tasks[name] = ActiveTask(pool, classes=classes[name], **shared)
            if image_size and not model and not priors:
                task._pipeline = replace(task._pipeline, encoder=replace(task._pipeline.encoder, image_size=image_size))
            self._places |= {item: (name, row) for row, item in enumerate(pool.ids)}

    def encode(self) -> None:
        tasks = list(self._tasks.values())
        for task in track(tasks, "Encoding") if len(tasks) > 1 else tasks:
            task.encode()

    def ask(self, labels: Labels, quotas: Mapping[Any, int], strategy: Any = "auto") -> list[Query]:
        queries = []
        for name, task in self._told(labels, quotas).items():
            chosen = make_strategy(strategy, task.kind) if isinstance(strategy, str) else strategy
            if type(chosen) is not type(task._strategy) or chosen is strategy:
                task._strategy, task._loops = chosen, {}
            queries += [Query(item, task.reason) for item in task.ask(quotas[name])]
        return queries

    def ask_across(self, labels: Labels, total: int, strategy: Any = "auto") -> list[Query]:
        """Each next item goes to the task with the fewest labels."""
        closed = {*labels.given, *labels.pending, *labels.skipped}
        taken, turns, quotas = dict.fromkeys(self._tasks, 0), [], dict.fromkeys(self._tasks, 0)
        for item in {*labels.given, *labels.pending} & self._places.keys():
            taken[self._places[item][0]] += 1
        for item, (name, _) in self._places.items():
            if item not in closed:
                taken[name] += 1
                turns.append((taken[name], name))
        for _, name in sorted(turns, key=lambda turn: turn[0])[:total]:
            quotas[name] += 1
        return self.ask(labels, {name: n for name, n in quotas.items() if n}, strategy)

    def find(self, labels: Labels, task: Any, name: Any, n: int, examples: Sequence[Any]) -> list[Query]:
        active = self._told(labels, [task])[task]
        return [Query(item, active.reason) for item in active.find(name, n, examples)]

    def audit(self, labels: Labels, task: Any, n: int) -> list[Query]:
        active = self._told(labels, [task])[task]
        return [Query(item, active.reason, active.audited[item]) for item in active.audit(n)]

    def review(self, labels: Labels, task: Any) -> Review:
        return self._told(labels, [task])[task].review()

    def predictor(self, labels: Labels) -> Any:
        made = {name: task.predictor() for name, task in self._told(labels, self._tasks).items() if task.can_predict}
        if not made:
            raise FewlabelError("There are no labels to predict from yet. Select some items, and record their labels.")
        return made[None] if None in made else TaskPredictors(made)

    def predict(self, labels: Labels, items: Dataset | Sequence[str] | None = None) -> dict[Any, Predictions]:
        """For each task that has something to predict from."""
        if isinstance(items, Dataset):
            parts = {name: items.take(rows) for name, rows in items.rows_by_task().items()}
        else:
            by_task: dict[Any, list[int]] = {}
            for item in self._places if items is None else items:
                by_task.setdefault(self._places[item][0], []).append(self._places[item][1])
            parts = {name: self._tasks[name]._pool.take(rows) for name, rows in by_task.items()}
        found = {}
        for name, task in self._told(labels, parts.keys() & self._tasks.keys()).items():
            if task.can_predict:
                features = None if isinstance(items, Dataset) else task._features[:, by_task[name]]
                found[name] = _predictions(task.predictor(), parts[name], features)
        return found

    def _told(self, labels: Labels, names: Iterable[Any]) -> dict[Any, ActiveTask]:
        tasks = {name: self._tasks[name] for name in names}
        for _name, task in tasks.items():
            items = task._row_of.keys()
            task._labels, task._pending, task._skipped = {}, set(), set()
            task.tell({item: label for item, label in labels.given.items() if item in items})
            task.skip(items & labels.skipped)
            task.hold(items & labels.pending)
            task.audited = {item: weight for item, weight in labels.audited.items() if item in items}
        return tasks


def _predictions(predictor: Predictor, data: Dataset, features: torch.Tensor | None) -> Predictions:
    encoded = predictor._features(data) if features is None else features
    predictor._features = lambda items: encoded  # type: ignore[method-assign]
    if isinstance(predictor._beliefs(data), ClassBeliefs):
        p, classes = predictor.predict_proba(data), predictor.classes_
        unfamiliar = lambda: predictor.is_unfamiliar(data)  # noqa: E731
        return Predictions(data.ids, classes[p.argmax(1)], p.max(1), classes.tolist(), p, unfamiliar=unfamiliar)
    if not predictor.has_spread:
        return Predictions(data.ids, predictor.predict(data))
    spread = predictor.predict_std(data)
    # The share of the labels' variance that the prediction is expected to explain.
    confidence = (1 - spread**2 / max(predictor.label_variance, 1e-300)).clip(0, 1)
    return Predictions(
        data.ids, predictor.predict(data), confidence, spread=spread, interval=predictor.predict_interval(data)
    )
