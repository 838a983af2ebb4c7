"""Loss on new tasks as a function of the allocation."""

from dataclasses import dataclass

import numpy as np


def _terms(tasks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([1 / tasks, 1 / (tasks * labels), 1 / (tasks * labels**2.0)], -1)


@dataclass(frozen=True)
class Curve:
    """L(m, n) = floor + a/m + b/(mn) + c/(mn²), for m tasks of n labels.

    a is the price of seeing few tasks, b of seeing few labels, and c of adapting on very few.
    """

    floor: float
    coefficients: np.ndarray

    def __call__(self, tasks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.floor + _terms(tasks, labels) @ self.coefficients

    @classmethod
    def fit(cls, tasks: np.ndarray, labels: np.ndarray, losses: np.ndarray) -> "Curve":
        """Non-negative least squares. A cell's noise grows with its excess loss, so it is weighted by that."""
        from scipy.optimize import nnls

        design = np.column_stack([np.ones(len(losses)), _terms(tasks, labels)])
        excess = design[:, 1] + design[:, 2]
        for _ in range(3):
            weights = 1 / (excess + 0.1 * excess.mean() + 1e-12 * losses.mean() + 1e-300)
            weights /= weights.max()
            solution = nnls(design * weights[:, None], losses * weights)[0]
            excess = design[:, 1:] @ solution[1:]
        return cls(float(solution[0]), solution[1:])
