"""Thresholds whose error rate is within a limit, as a weighted random sample shows it.

Thresholds are tested in an order that is fixed beforehand, and the search stops at the first failure, so it needs no
correction (Learn then Test: Angelopoulos et al. 2021).
"""

from dataclasses import dataclass

import numpy as np

LEAST_RISK = 0.02  # of any item, however sure the model is


@dataclass(frozen=True)
class Trials:
    """For each threshold, from the safest on: the cases that its error rate is of, and the errors among them.

    Both are in units of one error's typical weight, which makes the bound an exact binomial one for equal weights.
    """

    thresholds: np.ndarray
    cases: np.ndarray
    errors: np.ndarray

    def bounds(self, level: float, times: float = 1) -> np.ndarray:
        """Clopper and Pearson's upper bounds on the rates, from so many `times` this sample."""
        from scipy.special import betaincinv

        errors, rest = times * self.errors, times * (self.cases - self.errors)
        return np.where(rest > 1e-9, betaincinv(errors + 1, rest.clip(min=1e-9), level), 1.0)

    def loosest(self, limit: float, level: float, start: int = 0, times: float = 1) -> float | None:
        """The last threshold of an unbroken run of passes from `start`."""
        passes = np.cumprod(self.bounds(level, times)[start:] <= limit).sum()
        return float(self.thresholds[start + passes - 1]) if passes else None


def among_those_above(scores: np.ndarray, wrong: np.ndarray, weights: np.ndarray, risk: np.ndarray) -> Trials:
    """For precision and accuracy. `risk` is the model's own probability that each item is `wrong`."""
    order = np.argsort(-scores, kind="stable")
    scores, wrong, weights, risk = (part[order] for part in (scores, wrong, weights, risk + LEAST_RISK))
    unit, is_last_of_ties = np.cumsum(weights**2 * risk) / np.cumsum(weights * risk), np.diff(scores, append=-1) < 0
    return Trials(
        *(part[is_last_of_ties] for part in (scores, np.cumsum(weights) / unit, np.cumsum(weights * wrong) / unit))
    )


def among_members(scores: np.ndarray, member: np.ndarray, weights: np.ndarray, chance: np.ndarray) -> Trials:
    """For recall, whose errors are the members below the threshold. `chance` is the model's for each to be one."""
    order = np.argsort(scores, kind="stable")
    scores, member, weights, chance = (part[order] for part in (scores, member, weights, chance + LEAST_RISK))
    unit = np.cumsum(weights**2 * chance) / np.cumsum(weights * chance)
    is_first_of_ties = np.diff(scores, prepend=-1) > 0
    below = np.cumsum(weights * member) - weights * member
    return Trials(*(part[is_first_of_ties] for part in (scores, weights @ member / unit, below / unit)))
