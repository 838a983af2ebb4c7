"""Loss on new tasks as a function of the allocation."""

from dataclasses import dataclass
from itertools import product

import numpy as np

# A learner with no data is only as bad as an untrained one, as if it began with this many tasks and labels.
HEAD_STARTS = np.array(list(product([0, 2, 8], [0, 8, 32, 128, 512])), dtype=float)
# a, b and c of `fit_curve` in a typical real family, as shares of its loss. benchmarks/family_grids.py fits them.
USUAL_PRICES, USUAL_HEAD_START = np.array([0.37, 4.9, 14.8]), np.array([2.0, 32.0])
USUAL_WORTH = 8  # what those count for against a pilot, in tasks


def _terms(tasks: np.ndarray, labels: np.ndarray, s: np.ndarray, t: np.ndarray) -> list[np.ndarray]:
    total = tasks * labels + t
    return [np.ones_like(total), 1 / (tasks + s), 1 / total, 1 / (total * labels)]


def usual_terms(shapes: list[tuple[int, int]]) -> np.ndarray:
    """[shapes, 3], what USUAL_PRICES are the prices of."""
    return np.column_stack(_terms(*np.array(shapes, dtype=float).T, *USUAL_HEAD_START)[1:])


def towards_usual(shapes: list[tuple[int, int]], losses: np.ndarray, doubt: float) -> np.ndarray:
    """Losses [shapes, K] whose ratios to the last shape's are moved this share of the way to a typical family's."""
    usual = np.exp(usual_terms(shapes) @ USUAL_PRICES)[:, None]
    return np.asarray(losses ** (1 - doubt) * (losses[-1] * usual / usual[-1]) ** doubt)


def fit_curve(tasks: np.ndarray, labels: np.ndarray, losses: np.ndarray, doubt: float = 0) -> np.ndarray:
    """floor, a, b, c, s and t of L(m, n) = floor + a/(m + s) + (b + c/n)/(mn + t), none of them negative.

    For m tasks of n labels, a is the price of seeing few tasks, b of seeing few labels, and c of
    adapting on very few. A shape's noise grows with its excess loss, so it is weighted down by that.
    A share `doubt` of the excess is put down to USUAL_PRICES, so that noise cannot set a price to zero.
    """
    from scipy.optimize import nnls

    if (span := np.ptp(losses)) <= 1e-9 * losses.min():
        return np.array([losses.min(), 0, 0, 0, 0, 0])
    designs = np.stack(_terms(tasks, labels, *HEAD_STARTS.T[..., None]), 2)
    excess = losses - losses.min()
    for _ in range(2):
        weights = 1 / (excess + np.median(excess) / 2 + 1e-6 * span)
        fits = [nnls(design * weights[:, None], losses * weights) for design in designs]
        best = int(np.argmin([misfit for _, misfit in fits]))
        excess = designs[best, :, 1:] @ fits[best][0][1:]
    floor, *prices = fits[best][0]
    usual = USUAL_PRICES * excess[-1] / (designs[best, -1, 1:] @ USUAL_PRICES)
    return np.concatenate([[floor], (1 - doubt) * np.array(prices) + doubt * usual, HEAD_STARTS[best]])


@dataclass(frozen=True)
class LossSurface:
    """Curves for several numbers of labels that a new task adapts on, and for several resamples of the tasks."""

    shots: np.ndarray  # [K] ascending
    curves: np.ndarray  # [R, K, 6]

    @classmethod
    def fit(
        cls, shapes: list[tuple[int, int]], shots: list[int], losses: np.ndarray, doubt: float = 0
    ) -> "LossSurface":
        """From losses [R, shapes, K]."""
        tasks, labels = np.array(shapes).T
        curves = [[fit_curve(tasks, labels, column, doubt) for column in resample.T] for resample in losses]
        return cls(np.array(shots), np.array(curves))

    def scaled(self, factors: np.ndarray) -> "LossSurface":
        """One surface's losses times each of factors [R]."""
        return LossSurface(self.shots, self.curves * np.where(np.arange(6) < 4, factors[:, None, None], 1))

    def __call__(self, tasks: np.ndarray, labels: np.ndarray, shots: np.ndarray) -> np.ndarray:
        """[R, N] for N allocations. Between measured shots the loss is linear in their logarithm."""
        *weights, s, t = np.moveaxis(self.curves, 2, 0)[..., None]
        losses = sum(weight * term for weight, term in zip(weights, _terms(tasks, labels, s, t), strict=True))
        shares = np.array([np.interp(np.log(shots), np.log(self.shots), one) for one in np.eye(len(self.shots))])
        return (losses * shares).sum(1)
