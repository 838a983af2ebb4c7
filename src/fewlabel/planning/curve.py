"""Loss on new tasks as a function of the allocation."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Curve:
    """L(m, n) = floor + u / (1 + s·u), where u = a/m + b/(mn) + c/(mn²), for m tasks of n labels.

    a is the price of seeing few tasks, b of seeing few labels, and c of adapting on very few.
    s levels the loss off, since a learner with no data is only as bad as an untrained one.
    """

    parameters: np.ndarray  # floor, a, b, c, s, none of them negative

    def __call__(self, tasks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        floor, a, b, c, s = self.parameters
        excess = (a + b / labels + c / labels**2.0) / tasks
        return floor + excess / (1 + s * excess)

    @classmethod
    def fit(cls, tasks: np.ndarray, labels: np.ndarray, losses: np.ndarray) -> "Curve":
        """Least squares. A cell's noise grows with its excess loss, so it is weighted down by that."""
        from scipy.optimize import least_squares, nnls

        least, span = losses.min(), np.ptp(losses)
        if span <= 1e-9 * least:
            return cls(np.array([least, 0, 0, 0, 0]))
        scaled = losses / span
        design = np.column_stack([np.ones(len(losses)), 1 / tasks, 1 / (tasks * labels), 1 / (tasks * labels**2.0)])
        excess = (design[:, 1] + design[:, 2]) / (design[:, 1] + design[:, 2]).max()
        for _ in range(2):
            weights = 1 / (excess + 0.1 * excess.mean() + 1e-6)
            linear = nnls(design * weights[:, None], scaled * weights)[0]
            excess = design[:, 1:] @ linear[1:]
        fit = least_squares(
            lambda p: (cls(p)(tasks, labels) - scaled) * weights, [*linear + 1e-6, 1e-3], bounds=(0, np.inf), ftol=1e-6
        )
        return cls(fit.x * [span, span, span, span, 1 / span])
