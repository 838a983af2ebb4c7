"""The model of a whole pool, whatever its tasks. It holds no labels: each method is given them."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.data.columns import objects
from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds import CLASSES, TAGS, Kind, as_kind
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath
from fewlabel.modelling.families import families
from fewlabel.modelling.family_model import EncodedPool, FamilyModel
from fewlabel.modelling.guesses import GuessSource
from fewlabel.modelling.labels import Labels, Query
from fewlabel.modelling.working_set import FIRST_ITEMS, working_rows
from fewlabel.models.heads import check_head
from fewlabel.models.heads.base import Head
from fewlabel.models.loading import as_model, as_predictor
from fewlabel.models.model import Model
from fewlabel.models.pipeline import NEW_TASK, Pipeline, reads_views
from fewlabel.models.predictions import Predictions
from fewlabel.models.predictor import Predictor
from fewlabel.models.task_predictors import TaskPredictors
from fewlabel.policy.networks import Policy
from fewlabel.progress import track
from fewlabel.review.review import Review
from fewlabel.selection.strategies.base import Strategy

Tasks = tuple[Any, ...]


@dataclass(frozen=True)
class Family:
    """Tasks that learn together, with their part of the labels."""

    tasks: Tasks
    model: FamilyModel
    labels: Labels


class PoolModel:
    """Unless they are `separate`, tasks that share their classes, or whose labels are numbers, learn together."""

    def __init__(
        self,
        data: Dataset,
        *,
        kind: str | None,
        classes: Mapping[Any, Mapping[Any, list[Any]]],
        model: Model | StrPath | None = None,
        priors: Sequence[Predictor | Model | StrPath] = (),
        policy: Policy | StrPath | None = None,
        encoder: str | None = None,
        head: str | Head = "auto",
        image_size: int | None = None,
        separate: bool = False,
        guesses: Mapping[str, Mapping[Any, Any]] | None = None,
        task_column: str = "task",
        device: str = "cpu",
        seed: int = 0,
    ) -> None:
        """`classes` has each task's class list, with descriptions and examples. `guesses` are by source and id."""
        self._data, self._classes, self._task_column = data, classes, task_column
        self._model, self._priors = as_model(model, encoder), [as_predictor(prior, encoder) for prior in priors]
        if self._model is not None and self._model.prior is not None:  # its tasks join the pool's
            self._priors, self._model = [self._model.prior, *self._priors], None
            head = "auto" if head == "model" else head
        self._policy = policy if policy is None or isinstance(policy, Policy) else Policy.load(policy)
        self._encoder, self._head, self._image_size, self._device = encoder, head, image_size, device
        self.kind: Kind = as_kind(kind or next((part.kind for part in (self._model, *self._priors) if part), CLASSES))
        check_head(head, kind)
        lends_views = not self._priors or self._priors[0].pipeline.views is not None
        self._can_share = self._model is None and reads_views(head) and lends_views
        self._separate, self._rng = separate or not self._can_share, np.random.default_rng(seed)
        self._rows_by_task = data.rows_by_task()
        self._guesses = {name: given for name, given in (guesses or {}).items() if given}
        if self._guesses and (not self._can_share or self.kind == TAGS):
            raise FewlabelError("Guesses are for classes and numbers, with the default head and no trained model.")
        self._is_sampled = len(data) > FIRST_ITEMS and bool({"text", "image"} & {*data.inputs.schema.values()})
        self._pools: dict[Tasks, EncodedPool] = {}
        self._models: dict[tuple[Tasks, Kind], FamilyModel] = {}
        self._wanted: Counter[Any] = Counter()  # the most items that each task was asked for at once
        self._last: tuple[Labels, Kind, dict[Any, Family]] | None = None

    def encode(self, labels: Labels, everything: bool = False) -> None:
        """Encode now the items that choosing needs. With `everything`, all items are chosen from, then and later."""
        if everything and self._is_sampled:
            self._is_sampled, self._last = False, None
        found = self._distinct(labels, self._rows_by_task)
        for family in track(found, "Encoding") if len(found) > 1 else found:
            family.model.pool.features  # noqa: B018

    def family(self, labels: Labels, task: Any) -> Family:
        return self._families(labels)[task]

    def ask(self, labels: Labels, quotas: Mapping[Any, int], strategy: str | Strategy = "auto") -> list[Query]:
        """So many items of each task."""
        self._make_room(quotas)
        return [
            query
            for family in self._distinct(labels, quotas)
            for query in family.model.ask(family.labels, {t: quotas[t] for t in family.tasks if t in quotas}, strategy)
        ]

    def ask_across(self, labels: Labels, total: int, strategy: str | Strategy = "auto") -> list[Query]:
        """So many items in all. A family gets what equal depth for all tasks would give it, to spend where it pays."""
        shares, queries = self._equal_depth(labels, total), []
        self._make_room(shares)
        for family in self._distinct(labels, shares):
            queries += family.model.ask_across(family.labels, sum(shares[task] for task in family.tasks), strategy)
        return queries

    def find(self, labels: Labels, task: Any, name: Any, n: int, examples: Sequence[Any] = ()) -> list[Query]:
        """The likeliest members of a class, of all the items."""
        if self._is_sampled:
            self.encode(labels, everything=True)
        family = self.family(labels, task)
        return family.model.find(family.labels, task, name, n, examples)

    def audit(self, labels: Labels, task: Any, n: int) -> list[Query]:
        """A stratified random sample."""
        self._make_room({task: n})
        family = self.family(labels, task)
        return family.model.audit(family.labels, task, n)

    def review(self, labels: Labels, task: Any) -> Review:
        family = self.family(labels, task)
        return family.model.review(family.labels, task) if family.labels.given else Review.of("no labels")

    def predict(
        self, labels: Labels, items: Dataset | Sequence[Any] | None = None, novelty: bool = False
    ) -> dict[Any, Predictions]:
        """For new items, or those with these ids, or all; by task, for each that has something to predict from."""
        if isinstance(items, Dataset):
            rows_of = items.rows_by_task()
            predictors = self._predictors(labels, rows_of)
            return {task: p.predictions(items.take(rows_of[task]), novelty=novelty) for task, p in predictors.items()}
        by_task: dict[Any, list[Any]] = {}
        for item in self._data.ids if items is None else items:
            by_task.setdefault(self._task_of[item], []).append(item)
        return {task: self._predict(labels, task, by_task[task], novelty) for task in self._predictors(labels, by_task)}

    def _predict(self, labels: Labels, task: Any, items: list[Any], novelty: bool) -> Predictions:
        family = self.family(labels, task)
        held = family.model.pool.row_of
        if all(item in held for item in items):
            features = family.model.pool.features[0, [held[item] for item in items]]
        else:
            row_of = {item: row for row, item in enumerate(self._data.ids[self._rows_by_task[task]])}
            data = self._data.take(self._rows_by_task[task][[row_of[item] for item in items]])
            features = family.model.pool.encoded(data)
        return family.model.predictor(family.labels, task)._from_features(features, objects(items), novelty=novelty)

    def predictor(self, labels: Labels) -> Predictor:
        """With tasks, one that reads each item's task."""
        if not (by_task := self._predictors(labels, self._rows_by_task)):
            raise FewlabelError("There are no labels to predict from yet. Label some items first.")
        if self._data.task is None:
            return by_task[None]
        return TaskPredictors(self._task_column, by_task, self._predictors(labels, [None]).get(None))

    def _predictors(self, labels: Labels, tasks: Iterable[Any]) -> dict[Any, Predictor]:
        """A task that the pool lacks is predicted by the family that most of the labelled tasks are in."""
        known = self._families(labels)
        labelled = {self._task_of[item] for item in labels.given} or known.keys()
        sizes = Counter(known[task].tasks[0] for task in labelled if known[task].model.pipeline.task is not None)
        usual = next((known[first] for first, size in sizes.items() if 2 * size > len(labelled)), None)
        found = {task: known.get(task, None if self._separate else usual) for task in tasks}
        return {t: f.model.predictor(f.labels, t) for t, f in found.items() if f and f.model.can_predict(f.labels)}

    def _make_room(self, wanted: Mapping[Any, int]) -> None:
        if self._is_sampled and Counter(wanted) - self._wanted:
            self._wanted, self._last = self._wanted | Counter(wanted), None

    def _working_set(self, labels: Labels) -> np.ndarray:
        """[N], true for the items that the models hold."""
        if not self._is_sampled:
            return np.ones(len(self._data), dtype=bool)
        closed = {*labels.given, *labels.pending}, labels.skipped
        taken, skipped = (np.array([item in items for item in self._data.ids]) for items in closed)
        return np.isin(np.arange(len(self._data)), working_rows(self._rows_by_task, taken, skipped, self._wanted))

    def _equal_depth(self, labels: Labels, total: int) -> Counter[Any]:
        taken = Counter(self._task_of[item] for item in {*labels.given, *labels.pending})
        closed = Counter(self._task_of[item] for item in {*labels.given, *labels.pending, *labels.skipped})
        turns = (
            (taken[task] + n, tie, task)
            for tie, (task, rows) in zip(
                self._rng.random(len(self._rows_by_task)), self._rows_by_task.items(), strict=True
            )
            for n in range(min(len(rows) - closed[task], total))
        )
        return Counter(task for *_, task in heapq.nsmallest(total, turns, key=lambda turn: turn[:2]))

    def _distinct(self, labels: Labels, tasks: Iterable[Any]) -> list[Family]:
        known = self._families(labels)
        return list({id(known[task]): known[task] for task in tasks}.values())

    def _families(self, labels: Labels) -> dict[Any, Family]:
        """Each task's family. Which tasks belong together can change with the labels."""
        if self._last is None or self._last[0] is not labels or self._last[1] != self.kind:
            groups = self._groups(labels)
            working = self._working_set(labels)
            self._pools = {tasks: self._pool(tasks, working) for tasks in groups}
            self._models = {(tasks, self.kind): self._family_model(tasks) for tasks in groups}
            parts = zip(groups, self._split(labels, groups), strict=True)
            found = [Family(tasks, self._models[tasks, self.kind], part) for tasks, part in parts]
            self._last = labels, self.kind, {task: family for family in found for task in family.tasks}
        return self._last[2]

    def _groups(self, labels: Labels) -> list[Tasks]:
        if self._separate or len(self._rows_by_task) == 1:
            return [(task,) for task in self._rows_by_task]
        used: dict[Any, set[Any]] = {}
        for item, label in labels.given.items():
            used.setdefault(self._task_of[item], set()).update(self.kind.names(label))
        listed = {task: frozenset(self._classes.get(task, ())) for task in self._rows_by_task}
        return families(listed, {task: frozenset(names) for task, names in used.items()})

    def _split(self, labels: Labels, groups: list[Tasks]) -> list[Labels]:
        if len(groups) == 1:
            return [labels]
        place = {task: n for n, tasks in enumerate(groups) for task in tasks}
        fields = (
            labels.given,
            dict.fromkeys(labels.pending),
            dict.fromkeys(labels.skipped),
            labels.audited,
            labels.unknown,
        )
        parts: list[list[dict[Any, Any]]] = [[{} for _ in fields] for _ in groups]
        for n, items in enumerate(fields):
            for item, value in items.items():
                parts[place[self._task_of[item]]][n][item] = value
        return [Labels(given, pending.keys(), skipped.keys(), *rest) for given, pending, skipped, *rest in parts]

    def _family_model(self, tasks: Tasks) -> FamilyModel:
        known, pool = self._models.get((tasks, self.kind)), self._pools[tasks]
        if known is not None and known.pool is pool:
            return known
        return FamilyModel(pool, self.kind, self._classes.get(tasks[0], {}), self._priors, self._rng)

    def _pool(self, tasks: Tasks, working: np.ndarray) -> EncodedPool:
        rows = np.sort(np.concatenate([self._rows_by_task[task] for task in tasks]))
        held, known = rows[working[rows]], self._pools.get(tasks)
        if known is not None and np.array_equal(known.data.ids, self._data.ids[held]):
            return known
        data = self._data if len(held) == len(self._data) else self._data.take(held)
        sources = [GuessSource.of(name, given, data.ids, self.kind) for name, given in self._guesses.items()]
        sources = [source for source in sources if not np.isnan(source.column).all()]
        has_others = (
            len(tasks) > 1
            or self._priors
            or (not self._separate and len(self._rows_by_task) == 1 and data.task is not None)
        )
        task = NEW_TASK if self._can_share and has_others else None
        whole = self._data.inputs if len(rows) == len(self._data) else self._data.inputs.take(rows)
        pipeline = known.pipeline if known else self._pipeline(whole)
        return EncodedPool(data, replace(pipeline, task=task, guess_sources=len(sources)), sources)

    def _pipeline(self, inputs: Inputs) -> Pipeline:
        """Tasks that are apart share nothing, not even how their columns are scaled."""
        if not self._priors or self._model is not None:
            settings = self._model, self._head, self._encoder, self._device, self._policy, self._image_size
            return Pipeline.build(inputs, *settings)
        earlier = self._priors[0].pipeline  # its way of seeing items is the only one that it can lend
        if earlier.views is not None and not reads_views(self._head):
            raise FewlabelError(
                "An earlier predictor, or a hierarchical model, lends its labels to its own head. Leave out the head."
            )
        return replace(earlier, chosen_head=self._head).on(self._device, self._policy)

    @cached_property
    def _task_of(self) -> dict[Any, Any]:
        return (
            dict.fromkeys(self._data.ids)
            if self._data.task is None
            else dict(zip(self._data.ids, self._data.task, strict=True))
        )
