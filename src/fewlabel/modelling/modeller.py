"""A pool's families of tasks, each with its model, at one moment of the pool's log."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.data.columns import objects
from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import Kind
from fewlabel.data.kinds.distribution import Rule
from fewlabel.errors import FewlabelError
from fewlabel.features.items import Features
from fewlabel.modelling.encoding import Encoding, Tasks
from fewlabel.modelling.families import families
from fewlabel.modelling.family import Family
from fewlabel.modelling.labels import Labels
from fewlabel.modelling.targets import promised_rule
from fewlabel.models.fitting import FittedModel
from fewlabel.models.predictions import Predictions
from fewlabel.models.predictor import Predictor
from fewlabel.progress import log, track
from fewlabel.store.ledger import Ledger

NO_LABELS = "There are no labels to predict from yet. Select some items, and record their labels."


@dataclass(frozen=True)
class Suggestion:
    """A prediction that is shown to the person who labels."""

    label: Any
    confidence: float | None = None  # of a class, or of all the tags together
    spread: float | None = None  # of a number: its standard deviation

    @property
    def doubt(self) -> float:
        return self.spread or 1 - (self.confidence or 0)


class Modeller:
    """Unless they are separate, tasks that share their classes, or whose labels are numbers, learn together."""

    def __init__(self, pool: Ledger, encoding: Encoding) -> None:
        self.pool, self.encoding = pool.frozen(), encoding
        self._families: tuple[int, dict[Any, Family]] | None = None

    @classmethod
    def of(cls, pool: Ledger, device: str, seed: int, last: "Modeller | None" = None) -> "Modeller":
        """With the last one's encoded items and fits, where those still hold."""
        if last is not None and last.encoding.suits(pool):
            is_same = last.pool.snapshot is pool.snapshot and last.pool.setup == pool.setup
            return last if is_same and last.labels.pending == pool.snapshot.pending else last.on(pool)
        return cls(pool, Encoding(pool, device, seed))

    def on(self, pool: Ledger) -> "Modeller":
        """For another state of the same pool."""
        return Modeller(pool, self.encoding)

    @property
    def kind(self) -> Kind:
        return self.encoding.kind

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.pool, self.encoding.departed)

    def family(self, task: Any) -> Family:
        """Which tasks belong together can change with the labels."""
        if self._families is None or self._families[0] != self.encoding.revision:
            groups = self._groups()
            place = {task: n for n, tasks in enumerate(groups) for task in tasks}
            parts = self.labels.split(len(groups), lambda item: place[self.pool.task_of(item)])
            found = list(map(self._family, groups, self.encoding.pools(groups, self.labels), parts))
            self.encoding.last = {family.tasks: family for family in found}
            self._families = self.encoding.revision, {task: family for family in found for task in family.tasks}
        return self._families[1][task]

    def families(self, tasks: Iterable[Any] | None = None) -> list[Family]:
        """Of these tasks or of all, each once."""
        return list({id(f): f for f in map(self.family, self.pool.all_tasks if tasks is None else tasks)}.values())

    def encode(self, everything: bool = False) -> None:
        """Encode now the items that choosing needs. With `everything`, all items are chosen from, then and later."""
        if everything:
            self.encoding.take_all()
        for family in track(found, "Encoding") if len(found := self.families()) > 1 else found:
            family.pool.features  # noqa: B018

    def given(self) -> dict[Any, Any]:
        """Each item's label, which with votes is their consensus."""
        return dict(self.labels.given) | {i: y for family in self.families() for i, y in family.given.items()}

    def model(self, family: Family) -> FittedModel:
        """The one that is shipped. It follows the target."""
        return replace(family.model, rule=promised_rule(family), takes_new_tasks=family is self._usual)

    def features(self, family: Family, items: Sequence[Any]) -> Features:
        """Of the family's items, whether they are encoded yet or not, as its model reads them."""
        held, data = family.pool.row_of, self.encoding.data
        if all(item in held for item in items):
            features = family.pool.features[[held[item] for item in items]]
        else:
            features = family.pool.encoded(data.take([self.encoding.row_of[item] for item in items]))
        return family.model.pipeline.blanked(features)

    def by_family(self, items: Iterable[Any]) -> list[tuple[Family, list[Any]]]:
        """These items, for each family that can predict."""
        found: dict[int, tuple[Family, list[Any]]] = {}
        for item in items:
            family = self.family(self.pool.task_of(item))
            found.setdefault(id(family), (family, []))[1].append(item)
        return [(family, own) for family, own in found.values() if family.can_predict]

    def predictor(self) -> Predictor:
        """For all the tasks that have something to predict from."""
        if not (models := [self.model(family) for family in self.families() if family.can_predict]):
            kept = " Only the labels of the items that the filter keeps count here." if self.pool.layout.where else ""
            raise FewlabelError(NO_LABELS + kept)
        return Predictor(models, None if self.pool.data.task is None else self.pool.layout.task or "task")

    def narrowed(self) -> "Modeller":
        """Of the items that the filter keeps alone. A predictor holds its items, and must hold no others."""
        if self.pool.wanted.all():
            return self
        own = self.pool.narrowed()
        if lost := len(self.labels.given) - len(own.snapshot.labels):
            log.info("This predictor is fitted without the %s labels that the filter leaves out.", f"{lost:,}")
        return Modeller.of(own, self.encoding.device, self.encoding.seed)

    def held_out(self) -> Dataset:
        """The items that get a prediction and have no label, or if there are none, those that have one."""
        data, predicted = self.pool.data, np.zeros(len(self.pool.data), dtype=bool)
        for task, rows in data.rows_by_task().items():
            predicted[rows] = self.family(task).can_predict
        unlabelled = predicted & [item not in self.labels.given for item in data.ids]
        return data.take(unlabelled if unlabelled.any() else predicted)

    def suggestions(self, items: Sequence[str]) -> dict[str, Suggestion]:
        """None until a task has two classes to choose between, or two numbers to go by."""
        found: dict[str, Suggestion] = {}
        for family, own in self.by_family(items):
            made = family.model.predictions(self.features(family, own), objects(own), Rule())
            if _has_a_choice(family, made):
                spreads = [0.0] * len(own) if made.spread is None else made.spread.tolist()
                confidences = [0.0] * len(own) if made.confidence is None else made.confidence.tolist()
                for item, y, confidence, spread in zip(own, made.label.tolist(), confidences, spreads, strict=True):
                    y = self.kind.check(y)
                    found[item] = Suggestion(y, confidence) if self.kind.has_classes else Suggestion(y, spread=spread)
        return found

    def _groups(self) -> list[Tasks]:
        tasks = self.pool.all_tasks
        if self.encoding.separate or len(tasks) == 1:
            return [(task,) for task in tasks]
        used: dict[Any, set[Any]] = {}
        for item, label in self.labels.given.items():
            used.setdefault(self.pool.task_of(item), set()).update(self.kind.names(label))
        listed = {task: frozenset(self.encoding.listed(task)) for task in tasks}
        return families(listed, {task: frozenset(names) for task, names in used.items()})

    def _family(self, tasks: Tasks, pool: Any, labels: Labels) -> Family:
        last = self.encoding.last.get(tasks)
        if last is None or last.pool is not pool or not last.labels.teach_as(labels):
            return Family(tasks, pool, self.pool, labels)
        family = copy.copy(last)  # with what it has worked out
        family.ledger, family.labels = self.pool, labels
        return family

    @cached_property
    def _usual(self) -> Family | None:
        """A task that the pool lacks is predicted by the family that most of the labelled tasks are in."""
        labelled = {self.pool.task_of(item) for item in self.labels.given} or self.pool.all_tasks
        sizes: Mapping[Tasks, int] = Counter(self.family(task).tasks[:1] for task in labelled)
        found = (self.family(tasks[0]) for tasks, size in sizes.items() if 2 * size > len(labelled))
        return next((family for family in found if family.pool.has_tasks and not self.encoding.separate), None)


def _has_a_choice(family: Family, made: Predictions) -> bool:
    if made.probabilities is None:
        return len(family.rows) > 1 or family.pool.pipeline.model is not None
    return bool((made.probabilities.max(0) > 0).sum() > (not family.kind.several))
