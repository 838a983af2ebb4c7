"""Training a learner on several allocations, and scoring each on the same new tasks."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import torch

from fewlabel.data.dataset import Dataset, codes
from fewlabel.data.episodes import DEFAULT_WAYS, NO_ROW
from fewlabel.data.kinds import Kind
from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.learners import learner_name
from fewlabel.learners.base import Learner
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.episode_batch import EpisodeBatch
from fewlabel.training.oracle import renumber
from fewlabel.training.settings import Settings, require_a_network_for, trainable_kind
from fewlabel.training.trainer import train_many
from fewlabel.training.validation import query_errors

Adapt: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
Fit: TypeAlias = Callable[[list[tuple[np.ndarray, np.ndarray]]], Adapt]
AnyLearner: TypeAlias = str | type[Learner] | Fit | None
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
    """Trains on each of several training sets, and scores the results."""

    kind: Kind
    by_class: bool  # a training set's parts are classes, not tasks
    options: dict[str, Any]

    @staticmethod
    def of(learner: AnyLearner, data: Dataset, options: dict[str, Any]) -> "TrialLearner":
        kind, by_class = trainable_kind(data), data.task is None
        require_a_network_for(kind)
        if callable(learner) and not isinstance(learner, type | Learner):
            if unused := options.keys() - {"device", "ways"}:
                raise FewlabelError(f"{min(unused)} is for built-in learners, and your own function does not get it.")
            return FunctionTrials(kind, by_class, options, learner)
        # A task's own mix of classes is all that a few labels can give.
        options = {"steps": STEPS, "balanced": by_class, "standardize": True} | options | {"validation": 0}
        settings = Settings.of(options | {"learner": learner}).for_data(data, kind)
        if settings.takes_pixels(data):
            raise FewlabelError("Planning trains on an encoder's vectors. Leave out the backbone that reads pixels.")
        assert settings.learner is not None
        return ModelTrials(kind, by_class, options, settings.learner)

    @property
    def is_quick(self) -> bool:
        """It takes no gradient steps, as far as can be known."""
        return True

    def train(self, items: LabelledVectors, training_sets: list[TrainingSet], seed: int, **options: Any) -> list[Any]:
        raise NotImplementedError

    def query_errors(self, trained: Any, items: LabelledVectors, tests: HeldOutEpisodes) -> np.ndarray:
        """[E, Q] for one result of `train`."""
        raise NotImplementedError

    def errors(
        self,
        items: LabelledVectors,
        training_sets: list[TrainingSet],
        tests: HeldOutEpisodes,
        shots: list[int],
        seed: int,
    ) -> np.ndarray:
        """[training sets, shots, E, Q] squared errors or mistakes, and zero on padding."""
        return self.score(self.train(items, training_sets, seed), items, tests, shots)

    def score(self, trained: list[Any], items: LabelledVectors, tests: HeldOutEpisodes, shots: list[int]) -> np.ndarray:
        within_shots = np.arange(tests.context.shape[1]) < np.array(shots)[:, None, None]
        contexts = np.where(within_shots, tests.context, NO_ROW)  # [shots, E, K]
        tests = HeldOutEpisodes(np.concatenate(contexts), np.tile(tests.query, (len(shots), 1)))
        errors = np.array([self.query_errors(one, items, tests) for one in trained])
        if not np.isfinite(errors).all():
            raise FewlabelError("The learner predicted NaN or infinity after training on few labels. Make it stable.")
        return errors.reshape(len(trained), len(shots), -1, tests.query.shape[1])


@dataclass(frozen=True)
class ModelTrials(TrialLearner):
    """A learner that `train` takes, with its options."""

    learner: str | type[Learner]

    @property
    def is_quick(self) -> bool:
        return learner_name(self.learner) == "ridge" and self.options.get("backbone") in (None, "linear")

    def train(self, items: LabelledVectors, training_sets: list[TrainingSet], seed: int, **options: Any) -> list[Model]:
        shift, scale = self._target_scale(items)
        options = self.options | options | {"standardize": False}  # the inputs already are
        if self.by_class and "ways" in options:
            options["ways"] = min(options["ways"], *map(len, training_sets))
        subsets = [self._dataset(items, training_set, shift, scale) for training_set in training_sets]
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            models = train_many(subsets, self.learner, seeds=[seed] * len(subsets), **options)
        return [replace(model, target_shift=shift, target_scale=scale) for model in models]

    def query_errors(self, trained: Model, items: LabelledVectors, tests: HeldOutEpisodes) -> np.ndarray:
        rows = np.hstack([tests.context, tests.query])
        labels = renumber(codes(items.y)[rows], rows != NO_ROW) if self.kind.has_classes else items.y[rows]
        batch = EpisodeBatch(rows, labels, tests.context.shape[1], rows[:, 0])
        return query_errors(Pipeline(trained.encoder, trained), self.kind, torch.from_numpy(items.x).float(), batch)

    def _target_scale(self, items: LabelledVectors) -> tuple[float, float]:
        is_scaled = not self.kind.has_classes and self.options["standardize"]
        return (float(items.y.mean()), float(items.y.std())) if is_scaled else (0.0, 1.0)

    def _dataset(self, items: LabelledVectors, training_set: TrainingSet, shift: float, scale: float) -> Dataset:
        rows = np.concatenate(training_set)
        y = items.y[rows] if self.kind.has_classes else (items.y[rows] - shift) / scale
        task = None if self.by_class else np.repeat(np.arange(len(training_set)), list(map(len, training_set)))
        order = {name: column[rows] for name, column in items.order.items()}
        return Dataset(items.x[rows], y, task, kind=self.kind, **order)


@dataclass(frozen=True)
class FunctionTrials(TrialLearner):
    """The user's own function of arrays."""

    fit: Fit

    def train(self, items: LabelledVectors, training_sets: list[TrainingSet], seed: int, **options: Any) -> list[Adapt]:
        adapts = [self.fit([_pair(items, rows) for rows in self._as_tasks(parts)]) for parts in training_sets]
        if not all(map(callable, adapts)):
            raise FewlabelError("Your learner must return a function adapt(context_x, context_y, query_x).")
        return adapts

    def query_errors(self, trained: Adapt, items: LabelledVectors, tests: HeldOutEpisodes) -> np.ndarray:
        errors = np.zeros(tests.query.shape)
        for episode, (context, query) in enumerate(zip(tests.context, tests.query, strict=True)):
            query_x, truth = _pair(items, query[query != NO_ROW])
            predicted = np.ravel(trained(*_pair(items, context[context != NO_ROW]), query_x))
            if len(predicted) != len(truth):
                raise FewlabelError(f"Your adapt function gave {len(predicted)} predictions for {len(truth)} queries.")
            errors[episode, : len(truth)] = predicted != truth if self.kind.has_classes else (predicted - truth) ** 2
        return errors

    def _as_tasks(self, training_set: TrainingSet) -> TrainingSet:
        if not self.by_class:
            return training_set
        count = max(len(training_set) // self.options.get("ways", DEFAULT_WAYS), 1)
        groups = np.array_split(np.arange(len(training_set)), count)
        return [np.concatenate([training_set[part] for part in group]) for group in groups]


def _pair(items: LabelledVectors, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies, which a user's function is free to change."""
    y = items.y[rows]
    return items.x[rows].astype(float), np.array(y.tolist()) if y.dtype == object else y
