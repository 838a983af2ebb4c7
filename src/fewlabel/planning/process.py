"""The hierarchical model's Gaussian process, as a learner for trials."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fewlabel.data.episodes import NO_ROW
from fewlabel.data.kinds import TAGS
from fewlabel.data.kinds.numbers import NumberDistribution, Scale
from fewlabel.features.items import NEW_TASK, Features
from fewlabel.features.layout import RowLayout
from fewlabel.models.heads.process import ProcessHead, straightened
from fewlabel.models.process.regression import Regression, fit_process
from fewlabel.models.process.scaling import Scaling
from fewlabel.planning.trials import HeldOutEpisodes, LabelledVectors, TrainingSet, TrialLearner
from fewlabel.training.sharing import Family

SAMPLE = 1000  # items, which settle the scaling and whether to take logarithms
# Distinct items of new tasks whose covariance is worked out together. Most of it goes unused, so parts are smaller.
ROWS_AT_ONCE, ROWS_IN_A_PART = 400, 150


@dataclass(frozen=True)
class ProcessTrials(TrialLearner):
    """A new task's labels condition the process in closed form, so one fit serves all episodes.

    For classes the model's trees and its pool head are left out, since they would need a fit for each episode.
    """

    layout: RowLayout
    scaling: Scaling
    classes: list[Any]
    logarithmic: bool

    @classmethod
    def like(cls, family: Family) -> "ProcessTrials":
        items, views = family.items, family.pipeline.views
        assert views is not None
        rows = np.random.default_rng(0).permutation(len(items))[:SAMPLE]
        fitted = None if family.kind.has_classes else family.fit(rows, items[rows])
        logarithmic = isinstance(fitted, ProcessHead) and fitted.scale.logarithmic and items.y.min() > 0
        scaling = Scaling.of(views.layout, items.features[rows].rows)[0]
        return cls(family.kind, False, {}, views.layout, scaling, list(items.classes), bool(logarithmic))

    def train(
        self, items: LabelledVectors, training_sets: list[TrainingSet], seed: int, **options: Any
    ) -> list[Regression]:
        def fit(tasks: TrainingSet) -> Regression:
            rows, task = np.concatenate(tasks), np.repeat(np.arange(len(tasks)), list(map(len, tasks)))
            return fit_process(
                self.layout, self.scaling, with_task(items.x[rows], task), self._targets(items, rows), True
            )[0]

        return list(map(fit, training_sets))

    def score(
        self, trained: list[Regression], items: LabelledVectors, tests: HeldOutEpisodes, shots: list[int]
    ) -> np.ndarray:
        rows = np.hstack([tests.context, tests.query])
        parts = 1 if len(np.unique(rows)) <= ROWS_AT_ONCE else min(rows.size // ROWS_IN_A_PART, len(rows))
        size, groups = tests.context.shape[1], np.array_split(rows, parts)
        return np.array([np.hstack([self._errors(one, items, g, size, shots) for g in groups]) for one in trained])

    def _targets(self, items: LabelledVectors, rows: np.ndarray) -> np.ndarray:
        y = self.kind.targets(items.y[rows], self.classes)
        if self.kind.has_classes:  # tags have their columns already
            return y.astype(float) if y.ndim == 2 else np.eye(len(self.classes))[y]
        return (np.log(y) if self.logarithmic else y).astype(float)[:, None]

    def _errors(
        self, regression: Regression, items: LabelledVectors, rows: np.ndarray, size: int, shots: list[int]
    ) -> np.ndarray:
        """[shots, E, Q] for episodes whose first `size` rows are context."""
        distinct, places = np.unique(rows, return_inverse=True)
        places, real, x = places.reshape(rows.shape), rows != NO_ROW, with_task(items.x[distinct], NEW_TASK)
        mean, truth = regression.means(x)[0][places], self._targets(items, distinct)[places]
        covariance = regression.covariance(x)
        variance = covariance.diagonal()[places[:, size:]] + regression.noise
        covariance = covariance[places[:, :, None], places[:, None, :size]] * (real[:, :, None] & real[:, None, :size])
        errors = []
        for k in np.minimum(shots, size):
            cross = covariance[:, size:, :k]  # [E, Q, k]
            weights = cross @ np.linalg.inv(covariance[:, :k, :k] + regression.noise * np.eye(k))
            predicted = mean[:, size:] + weights @ (truth - mean)[:, :k]
            if self.logarithmic:
                largest = truth[:, :k, 0].max(1, initial=regression.labels().max(), where=real[:, :k])
                predicted = straightened(predicted, largest[:, None, None])
            errors.append(self._error(predicted, variance - (weights * cross).sum(2), truth[:, size:]))
        return np.array(errors) * real[:, size:]

    def _error(self, mean: np.ndarray, variance: np.ndarray, truth: np.ndarray) -> np.ndarray:
        if self.kind == TAGS:
            return np.asarray(((mean > 0.5) != truth).any(2))
        if self.kind.has_classes:
            return np.asarray(mean.argmax(2) != truth.argmax(2))
        if self.logarithmic:
            made = NumberDistribution.of(mean[..., 0], np.sqrt(variance.clip(min=0)), Scale(logarithmic=True))
            return np.square(made.mean - np.exp(truth[..., 0]))
        return np.square(mean - truth)[..., 0]


def with_task(x: np.ndarray, task: np.ndarray | int) -> Features:
    return Features.of(torch.from_numpy(x), task)
