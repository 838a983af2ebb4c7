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
class TaskSimulator:
    """y = w · [x, 1] + noise, with each task's w ~ N(mean, root · rootᵀ).

    A task's inputs are the pilot's own: a centre crossed from two of its tasks', plus the deviations
    of one task after another. Those are drawn without replacement, which keeps a designed set of items intact.
    """

    learner: TrialLearner
    mean: np.ndarray
    root: np.ndarray
    noise: float  # variance
    centres: np.ndarray  # [tasks, D]
    deviations: list[np.ndarray]  # [n, D] for each task

    @classmethod
    def fit(cls, pilot: Pilot) -> "TaskSimulator":
        x, y = pilot.items.x.astype(float), pilot.items.y
        shift, scale = x.mean(0), np.where(x.std(0) > 0, x.std(0), 1)
        tasks = rows_by_code(pilot.unit_of)
        scaled = with_intercept(torch.from_numpy((x - shift) / scale))
        mean, covariance, noise = (t.numpy() for t in fit_prior([(scaled[r], torch.from_numpy(y[r])) for r in tasks]))
        factor, variance = _unbiased(scaled.numpy(), y - scaled.numpy() @ mean, tasks, covariance, float(noise))
        values, vectors = np.linalg.eigh(factor * covariance)
        to_raw = np.diag(np.append(1 / scale, 1))
        to_raw[-1, :-1] = -shift / scale

        # A task's mean input is shrunk by the share of its spread that sampling alone would give.
        means = np.array([x[rows].mean(0) for rows in tasks])
        within = np.square(x - means[pilot.unit_of]).sum(0) / max(len(x) - len(tasks), 1)
        by_chance = within * np.mean(1 / pilot.sizes) / np.maximum(means.var(0, ddof=1), 1e-300)
        centres = shift + (means - shift) * np.clip(1 - by_chance, 0, 1)
        root = to_raw @ vectors * np.sqrt(values.clip(0))
        return cls(
            pilot.learner,
            to_raw @ mean,
            root,
            variance,
            centres,
            [x[rows] - centres[n] for n, rows in enumerate(tasks)],
        )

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

    def _deviations(self, size: int, rng: np.random.Generator) -> np.ndarray:
        parts = []
        while size:
            rows = self.deviations[rng.integers(len(self.deviations))]
            parts.append(rows[rng.choice(len(rows), min(size, len(rows)), replace=False)])
            size -= len(parts[-1])
        return np.concatenate(parts)

    def _draw(self, sizes: list[int], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Inputs, and their labels in three parts: the mean task's, their own task's deviation, and noise."""
        task = np.repeat(np.arange(len(sizes)), sizes)
        one, other = rng.choice(self.centres, (2, len(sizes)))
        x = np.where(rng.random(one.shape) < 0.5, one, other)[task] + np.concatenate(
            [self._deviations(size, rng) for size in sizes]
        )
        features = np.column_stack([x, np.ones(len(x))])
        weights = rng.normal(size=(len(sizes), len(self.root))) @ self.root.T
        return x, features @ self.mean, (features * weights[task]).sum(1), rng.normal(0, self.noise**0.5, len(x))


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
