"""A hierarchical linear model of a pilot, from which tasks of any number and size can be drawn."""

from dataclasses import dataclass

import numpy as np
import torch

from fewlabel.data.dataset import rows_by_code
from fewlabel.learners.prior import fit_prior
from fewlabel.learners.ridge import with_intercept
from fewlabel.planning.pilot import Pilot, subsample
from fewlabel.planning.trials import HeldOutEpisodes, LabelledVectors, Shape, TrialLearner

TEST_PAIRS, QUERIES = 12, 16


@dataclass(frozen=True)
class TaskInputs:
    """A task's inputs are the pilot's own: a centre crossed from two of its tasks', plus the deviations
    of one task after another. Those are drawn without replacement, which keeps a designed set of items intact.
    """

    centres: np.ndarray  # [tasks, D]
    deviations: list[np.ndarray]  # [n, D] for each task

    @classmethod
    def of(cls, pilot: Pilot) -> "TaskInputs":
        x, tasks = pilot.items.x.astype(float), rows_by_code(pilot.unit_of)
        centres = _task_centres(x, tasks, pilot.unit_of)
        return cls(centres, [x[rows] - centre for rows, centre in zip(tasks, centres, strict=True)])

    def draw(self, sizes: list[int], rng: np.random.Generator) -> np.ndarray:
        """The inputs of tasks of these sizes, one task after another."""
        one, other = rng.choice(self.centres, (2, len(sizes)))
        centres = np.where(rng.random(one.shape) < 0.5, one, other)
        return np.repeat(centres, sizes, 0) + np.concatenate([self._deviations(size, rng) for size in sizes])

    def _deviations(self, size: int, rng: np.random.Generator) -> np.ndarray:
        parts = []
        while size:
            rows = self.deviations[rng.integers(len(self.deviations))]
            parts.append(rows[rng.choice(len(rows), min(size, len(rows)), replace=False)])
            size -= len(parts[-1])
        return np.concatenate(parts)


@dataclass(frozen=True)
class TaskSimulator:
    """y = w · [x, 1] + noise, with each task's w ~ N(mean, root · rootᵀ)."""

    learner: TrialLearner
    mean: np.ndarray
    root: np.ndarray
    noise: float  # variance
    inputs: TaskInputs

    @classmethod
    def fit(cls, pilot: Pilot) -> "TaskSimulator":
        x, tasks = pilot.items.x.astype(float), rows_by_code(pilot.unit_of)
        shift, scale = x.mean(0), np.where(x.std(0) > 0, x.std(0), 1)
        mean, root, noise = _weight_distribution((x - shift) / scale, pilot.items.y, tasks)
        to_raw = np.diag(np.append(1 / scale, 1))  # from weights on scaled inputs to weights on x
        to_raw[-1, :-1] = -shift / scale
        return cls(pilot.learner, to_raw @ mean, to_raw @ root, noise, TaskInputs.of(pilot))

    def losses(self, shapes: list[Shape], shots: list[int], seed: int) -> list[list[float]]:
        """[shapes, shots], each from one training. All share their random numbers.

        Test tasks come in pairs of opposite deviation and noise, and their queries are noiseless.
        That cancels most of the scatter, which would otherwise bury the differences between shapes.
        """
        rng = np.random.default_rng(seed)
        depths = [max(n for m, n in shapes if m > task) for task in range(max(m for m, _ in shapes))]
        x, signal, deviation, noise = self._draw(depths, rng)
        size = max(shots) + QUERIES
        test_x, test_signal, test_deviation, test_noise = self._draw([size] * TEST_PAIRS, rng)
        offset = test_deviation + test_noise * (np.arange(len(test_x)) % size < max(shots))
        y = np.concatenate([signal + deviation + noise, test_signal + offset, test_signal - offset])
        items = LabelledVectors(np.concatenate([x, test_x, test_x]), y)
        tests = HeldOutEpisodes(*np.split(np.arange(len(x), len(y)).reshape(-1, size), [max(shots)], 1))
        units = np.split(np.arange(len(x)), np.cumsum(depths)[:-1])
        errors = self.learner.errors(items, [subsample(units, shape) for shape in shapes], tests, shots, seed)
        return (errors.mean((2, 3)) + self.noise).tolist()

    def _draw(self, sizes: list[int], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Inputs, and their labels in three parts: the mean task's, their own task's deviation, and noise."""
        task, x = np.repeat(np.arange(len(sizes)), sizes), self.inputs.draw(sizes, rng)
        features = np.column_stack([x, np.ones(len(x))])
        weights = rng.normal(size=(len(sizes), len(self.root))) @ self.root.T
        return x, features @ self.mean, (features * weights[task]).sum(1), rng.normal(0, self.noise**0.5, len(x))


def _weight_distribution(x: np.ndarray, y: np.ndarray, tasks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean of the tasks' weights, a root of their covariance, and the variance of the noise."""
    features = with_intercept(torch.from_numpy(x))
    prior = fit_prior([(features[rows], torch.from_numpy(y[rows])) for rows in tasks])
    mean, covariance, noise = (tensor.numpy() for tensor in prior)
    factor, variance = _unbiased(features.numpy(), y - features.numpy() @ mean, tasks, covariance, float(noise))
    values, vectors = np.linalg.eigh(factor * covariance)
    return mean, vectors * np.sqrt(values.clip(0)), variance


def _task_centres(x: np.ndarray, tasks: list[np.ndarray], task_of: np.ndarray) -> np.ndarray:
    """[tasks, D]: each task's mean input, shrunk by the share of its spread that sampling alone would give."""
    means = np.array([x[rows].mean(0) for rows in tasks])
    within = np.square(x - means[task_of]).sum(0) / max(len(x) - len(tasks), 1)
    by_chance = within * np.mean(1 / np.bincount(task_of)) / np.maximum(means.var(0, ddof=1), 1e-300)
    return x.mean(0) + (means - x.mean(0)) * np.clip(1 - by_chance, 0, 1)


def _unbiased(
    x: np.ndarray, residuals: np.ndarray, tasks: list[np.ndarray], covariance: np.ndarray, noise: float
) -> tuple[float, float]:
    """A factor for the covariance, and the noise to go with it.

    A fitted covariance is too large where tasks hardly differ, since chance can only add to it. The
    factor matches E[rᵢrⱼ] = xᵢᵀΣxⱼ over pairs of items in a task, weighted by xᵢ·xⱼ, which chance leaves alone.
    """
    from scipy import stats

    lengths, own, count = np.square(x).sum(1), (x @ covariance * x).sum(1), len(tasks)
    pairs = np.array([np.square(residuals[r] @ x[r]).sum() - residuals[r] ** 2 @ lengths[r] for r in tasks])
    expected = sum((gram @ covariance * gram).sum() for gram in (x[r].T @ x[r] for r in tasks)) - own @ lengths
    # The residuals are from a fitted mean, which takes up one task's worth.
    observed = (pairs.sum() + np.mean(residuals**2) * lengths.sum() / count) * count / (count - 1)
    estimate, error = np.array([observed, pairs.std() * count**0.5]) / max(expected, 1e-300)
    error = max(error, 0.01)
    # Its mean given that it is positive, so that an unlucky pilot never says that tasks are all alike.
    factor = min(float(stats.truncnorm.mean(-estimate / error, np.inf, estimate, error)), 1.0)
    return factor, noise + (1 - factor) * float(own.mean())
