"""Training a learner on several allocations, and scoring each on the same new tasks."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import torch

from fewlabel.data.dataset import Dataset, Kind, codes
from fewlabel.data.episodes import DEFAULT_WAYS, NO_ROW
from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.learners import DEFAULT_LEARNERS
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.episode_batch import EpisodeBatch
from fewlabel.training.oracle import renumber
from fewlabel.training.settings import Settings
from fewlabel.training.trainer import train_many
from fewlabel.training.validation import query_errors

Adapt: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
Fit: TypeAlias = Callable[[list[tuple[np.ndarray, np.ndarray]]], Adapt]
Shape: TypeAlias = tuple[int, int]  # tasks, and labels for each
TrainingSet: TypeAlias = list[np.ndarray]  # the rows to train on, task by task
STEPS = 200


@dataclass(frozen=True)
class LabelledVectors:
    """Labelled vectors. `order` holds the columns `time` and `group`, where there are any."""

    x: np.ndarray
    y: np.ndarray
    order: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class HeldOutEpisodes:
    """New tasks as rows, padded with NO_ROW. One that gets k labels adapts on the first k of its context."""

    context: np.ndarray  # [E, K]
    query: np.ndarray  # [E, Q]


@dataclass(frozen=True)
class TrialLearner:
    """A built-in learner with its options, or the user's own function."""

    learner: str | Fit
    kind: Kind
    by_class: bool  # a sample's parts are classes, not tasks
    options: dict[str, Any]

    @classmethod
    def of(cls, learner: str | Fit | None, data: Dataset, options: dict[str, Any]) -> "TrialLearner":
        assert data.kind is not None
        if callable(learner):
            if unused := options.keys() - {"device", "ways"}:
                raise FewlabelError(f"{min(unused)} is for built-in learners, and your own function does not get it.")
            return cls(learner, data.kind, data.task is None, options)
        # A task's own mix of classes is all that a few labels can give.
        options = {"steps": STEPS, "balanced": data.task is None, "standardize": True} | options | {"validation": 0}
        if Settings.of(options | {"learner": learner}).for_data(data, data.kind).takes_pixels(data):
            raise FewlabelError("Planning trains on an encoder's vectors. Leave out the backbone that reads pixels.")
        return cls(learner or DEFAULT_LEARNERS[data.kind], data.kind, data.task is None, options)

    @property
    def is_quick(self) -> bool:
        """It takes no gradient steps, as far as can be known."""
        return callable(self.learner) or (self.learner == "ridge" and self.options.get("backbone") in (None, "linear"))

    def errors(
        self,
        items: LabelledVectors,
        training_sets: list[TrainingSet],
        tests: HeldOutEpisodes,
        shots: list[int],
        seed: int,
    ) -> np.ndarray:
        """[samples, shots, E, Q] squared errors or mistakes, and zero on padding."""
        return self.score(self.train(items, training_sets, seed), items, tests, shots)

    def train(
        self, items: LabelledVectors, training_sets: list[TrainingSet], seed: int, **options: Any
    ) -> list[Model | Adapt]:
        if callable(self.learner):
            adapts: list[Any] = [
                self.learner([_pair(items, rows) for rows in self._as_tasks(s)]) for s in training_sets
            ]
            if not all(map(callable, adapts)):
                raise FewlabelError("Your learner must return a function adapt(context_x, context_y, query_x).")
            return adapts
        shift, scale = self._target_scale(items)
        options = self.options | options | {"standardize": False}  # the inputs already are
        if self.by_class and "ways" in options:
            options["ways"] = min(options["ways"], *map(len, training_sets))
        subsets = [self._dataset(items, training_set, shift, scale) for training_set in training_sets]
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            models = train_many(subsets, self.learner, seeds=[seed] * len(subsets), **options)
        return [replace(model, target_shift=shift, target_scale=scale) for model in models]

    def score(
        self, trained: list[Model | Adapt], items: LabelledVectors, tests: HeldOutEpisodes, shots: list[int]
    ) -> np.ndarray:
        limits = np.array(shots)[:, None, None]
        context = np.where(np.arange(tests.context.shape[1]) < limits, tests.context, NO_ROW)
        tests = HeldOutEpisodes(np.concatenate(context), np.tile(tests.query, (len(shots), 1)))
        errors = np.array(
            self._own_errors(trained, items, tests) if callable(self.learner) else self._errors(trained, items, tests)
        )
        if not np.isfinite(errors).all():
            raise FewlabelError("The learner predicted NaN or infinity after training on few labels. Make it stable.")
        return errors.reshape(len(trained), len(shots), -1, tests.query.shape[1])

    def _errors(self, models: list[Any], items: LabelledVectors, tests: HeldOutEpisodes) -> list[np.ndarray]:
        rows = np.hstack([tests.context, tests.query])
        labels = items.y[rows] if self.kind == "number" else renumber(codes(items.y)[rows], rows != NO_ROW)
        batch, x = EpisodeBatch(rows, labels, tests.context.shape[1], rows[:, 0]), torch.from_numpy(items.x).float()
        return [query_errors(Pipeline(model.encoder, model), self.kind, x, batch) for model in models]

    def _own_errors(self, adapts: list[Any], items: LabelledVectors, tests: HeldOutEpisodes) -> list[np.ndarray]:
        errors = np.zeros((len(adapts), *tests.query.shape))
        for episode, (context, query) in enumerate(zip(tests.context, tests.query, strict=True)):
            context, query = context[context != NO_ROW], query[query != NO_ROW]
            for number, adapt in enumerate(adapts):
                query_x, truth = _pair(items, query)
                predicted = np.ravel(adapt(*_pair(items, context), query_x))
                if len(predicted) != len(truth):
                    raise FewlabelError(
                        f"Your adapt function gave {len(predicted)} predictions for {len(truth)} queries."
                    )
                wrong = (predicted - truth) ** 2 if self.kind == "number" else predicted != truth
                errors[number, episode, : len(truth)] = wrong
        return list(errors)

    def _as_tasks(self, training_set: TrainingSet) -> TrainingSet:
        if not self.by_class:
            return training_set
        groups = np.array_split(
            np.arange(len(training_set)), max(len(training_set) // self.options.get("ways", DEFAULT_WAYS), 1)
        )
        return [np.concatenate([training_set[part] for part in group]) for group in groups]

    def _target_scale(self, items: LabelledVectors) -> tuple[float, float]:
        is_scaled = self.kind == "number" and self.options["standardize"]
        return (float(items.y.mean()), float(items.y.std())) if is_scaled else (0.0, 1.0)

    def _dataset(self, items: LabelledVectors, training_set: TrainingSet, shift: float, scale: float) -> Dataset:
        rows = np.concatenate(training_set)
        y = (items.y[rows] - shift) / scale if self.kind == "number" else items.y[rows]
        task = None if self.by_class else np.repeat(np.arange(len(training_set)), list(map(len, training_set)))
        return Dataset(items.x[rows], y, task, kind=self.kind, **{n: c[rows] for n, c in items.order.items()})


def _pair(items: LabelledVectors, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies, which a user's function is free to change."""
    y = items.y[rows]
    return items.x[rows].astype(float), np.array(y.tolist()) if y.dtype == object else y
