"""Tasks of any number and size with the variances that the hierarchical model finds in a pilot."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fewlabel.models.process.kernel import Kernel
from fewlabel.models.process.regression import Regression
from fewlabel.models.process.scaling import Scaled
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.process import with_task
from fewlabel.planning.simulation import TaskInputs
from fewlabel.planning.trials import Shape
from fewlabel.portable import NO_TERM

FITTED_ON = 1500  # of the pilot's labels, at most
MIXED = 300  # of the pilot's items, at most, that new embeddings are made of
INDUCING, NEW_TASKS, QUERIES = 200, 24, 16


@dataclass(frozen=True)
class ProcessSimulator:
    """A process's expected squared error depends on the labelled inputs alone, so no label is drawn.

    For classes that is the error of one-hot labels, which the error rate is taken to follow in proportion.
    """

    regression: Regression
    inputs: TaskInputs
    items: np.ndarray  # [MIXED, W]

    @classmethod
    def fit(cls, pilot: Pilot) -> "ProcessSimulator":
        tasks = pilot.shuffled(np.zeros(0, int), np.random.default_rng(0))[: FITTED_ON // 10]
        [regression] = pilot.learner.train(pilot.items, [[rows[: FITTED_ON // len(tasks)] for rows in tasks]], 0)
        return cls(regression, TaskInputs.of(pilot), pilot.items.x[:: len(pilot.items.x) // MIXED + 1])

    def losses(self, shapes: list[Shape], shots: list[int], seed: int) -> list[list[float]]:
        """[shapes, shots], up to a common factor."""
        rng = np.random.default_rng(seed)
        depths = [max(n for m, n in shapes if m > task) for task in range(max(m for m, _ in shapes))]
        inducing = self._tasks([1] * INDUCING, rng)
        earlier = self._observed(self._tasks(depths, rng), depths, inducing)
        size = max(shots) + QUERIES
        new = self._observed(self._tasks([size] * NEW_TASKS, rng), [size] * NEW_TASKS, inducing)
        features, own = (np.array(part) for part in zip(*new, strict=True))
        # Whitening is triangular, so the first rows of a whitened task are those of a shallower one.
        told = [_whitened(covariance, shared) for shared, covariance in earlier]
        losses = []
        for tasks, labels in shapes:
            seen = np.vstack([rows[:labels] for rows in told[:tasks]])
            doubt = _whitened(np.eye(INDUCING) + seen.T @ seen, features.reshape(-1, INDUCING).T).T
            doubt = doubt.reshape(features.shape)
            covariance = own + doubt @ doubt.transpose(0, 2, 1)
            losses.append([_variance_left(covariance, k) for k in shots])
        return losses

    def _tasks(self, sizes: list[int], rng: np.random.Generator) -> Scaled:
        x, layout = self.inputs.draw(sizes, rng), self.regression.layout
        # The pilot's own embeddings and words would recur, and be learned by heart. Mixtures of them do not.
        mixtures = rng.normal(size=(len(x), len(self.items))) / len(self.items) ** 0.5
        for view in layout.of_type("embedding", "layer"):
            centre = self.items[:, view.span].mean(0)
            x[:, view.span] = centre + mixtures @ (self.items[:, view.span] - centre)
        for view in layout.of_type("words"):
            x[:, view.span] = NO_TERM
        return self.regression.scaled(with_task(x, 0))

    def _observed(self, items: Scaled, sizes: list[int], inducing: Scaled) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each task, Nyström features of what all tasks share, and the covariance of the rest of its labels."""
        kernel, given = Kernel(self.regression.layout), self.regression.hyperparameters
        among = kernel(inducing, inducing, given.shared, given.relevance)
        among += 1e-6 * among.diagonal().max() * np.eye(INDUCING)
        features = _whitened(among, kernel(inducing, items, given.shared, given.relevance)).T
        missed = (kernel.diagonal(items, given.shared, given.relevance) - np.square(features).sum(1)).clip(min=0)
        return [
            (
                features[rows],
                kernel(items[rows], items[rows], given.own, given.relevance) + np.diag(given.noise + missed[rows]),
            )
            for rows in np.split(np.arange(len(items)), np.cumsum(sizes)[:-1])
        ]


def _whitened(covariance: np.ndarray, values: np.ndarray) -> np.ndarray:
    """L⁻¹ values, where L Lᵀ is the covariance."""
    return np.asarray(linalg.solve_triangular(linalg.cholesky(covariance, lower=True), values, lower=True))


def _variance_left(covariance: np.ndarray, shots: int) -> float:
    """The mean over the last items of tasks [T, n, n], once the first ones are labelled."""
    cross = covariance[:, :shots, -QUERIES:]
    explained = (cross * np.linalg.solve(covariance[:, :shots, :shots], cross)).sum(1)
    return float((covariance.diagonal(axis1=1, axis2=2)[:, -QUERIES:] - explained).mean())
