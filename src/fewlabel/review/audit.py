"""What the items that were drawn by chance say of the predictions, by plain counting."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.kinds import NUMBER

Z = 1.6449  # for 90% intervals


def wilson(p: float, n: float) -> tuple[float, float]:
    centre, half = p + Z**2 / (2 * n), Z * (max(p * (1 - p), 0) / n + Z**2 / (4 * n**2)) ** 0.5
    return float((centre - half) / (1 + Z**2 / n)), float((centre + half) / (1 + Z**2 / n))


@dataclass(frozen=True)
class Share:
    """An estimate with its 90% interval, from this many audited items."""

    value: float
    low: float
    high: float
    items: int

    @classmethod
    def of(cls, hits: np.ndarray, weights: np.ndarray, skipped: float = 0) -> "Share | None":
        """Wilson's interval, at Kish's effective sample size.

        Its end near 0 or 1 falls short after a few misses, so that end is Clopper and Pearson's. It allows for
        the `skipped` share of the sample to be all hits, or all misses.
        """
        from scipy.special import betaincinv

        if not len(hits):
            return None
        p, n = float(np.average(hits, weights=weights)), float(weights.sum() ** 2 / (weights**2).sum())
        low, high = wilson(p, n)
        rarer = n * min(p, 1 - p)
        edge = float(betaincinv(rarer, n - rarer + 1, 0.05)) if rarer > 1e-9 else 0.0
        low, high = (low, max(high, 1 - edge)) if p >= 0.5 else (min(low, edge), high)
        return cls(p, max(low, 0.0) * (1 - skipped), min(high + skipped * (1 - high), 1.0), len(hits))

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class ClassEstimate:
    name: Any
    precision: Share | None
    recall: Share | None


@dataclass(frozen=True)
class Estimates:
    accuracy: Share
    majority: Share  # the accuracy of always predicting the audit's commonest class
    classes: list[ClassEstimate]

    @classmethod
    def of(
        cls, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, names: list[Any], skipped: float = 0
    ) -> "Estimates":
        """From [items, classes] of 0 and 1, where NaN is unknown. An item is right when all its classes are."""
        has, lacks, given = truth == 1, truth == 0, predicted.astype(bool)
        commonest = max(set(map(tuple, has)), key=lambda row: weights @ (has == row).all(1))
        accuracy, majority = (
            Share.of(~((has & ~g) | (lacks & g)).any(1), weights, skipped) for g in (given, np.array(commonest))
        )
        assert accuracy is not None and majority is not None
        sides = given & (has | lacks), has
        classes = [
            ClassEstimate(name, *(Share.of((has & given)[side[:, n], n], weights[side[:, n]]) for side in sides))
            for n, name in enumerate(names)
        ]
        return cls(accuracy, majority, classes)


@dataclass(frozen=True)
class ErrorEstimate:
    """The root mean squared error of numbers, with its 90% interval, from this many audited items."""

    value: float
    low: float
    high: float
    items: int
    baseline: float  # the error of always predicting the audit's mean

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> "ErrorEstimate":
        """By the chi-squared law, with fewer degrees of freedom where the errors' tails are heavier than normal."""
        from scipy.special import chdtri

        squares = np.square(truth - predicted, dtype=float)
        mean, variance = np.average(squares, weights=weights), np.cov(squares, aweights=weights)
        freedom = len(truth) * min(2 * mean**2 / variance, 1) if variance else len(truth)
        low, high = np.sqrt(mean * freedom / chdtri(freedom, [0.05, 0.95])).tolist()
        return cls(float(mean**0.5), low, high, len(truth), float(np.cov(truth, aweights=weights) ** 0.5))

    def __str__(self) -> str:
        return "{} ({} to {})".format(*map(NUMBER.shown, (self.value, self.low, self.high)))
