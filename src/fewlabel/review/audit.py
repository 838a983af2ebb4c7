"""A small random sample, stratified by the predictions, and what it says about their accuracy.

Accuracy on actively chosen items is biased, since they were chosen for being hard.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.dataset import codes

Z = 1.6449  # for 90% intervals
# This share of the audit goes equally to each predicted class, so that rare ones are seen. The
# intervals widen for it by a factor of 1 / sqrt(1 - share) at most.
EQUAL_SHARE = 0.15


def draw_audit(predicted: np.ndarray, confidence: np.ndarray, n: int, rng: np.random.Generator) -> dict[int, float]:
    """n positions, each with the number of times that it should count. The weights average about 1.

    The sample is systematic along the order of class and confidence, so it is stratified by both.
    """
    size, n = len(predicted), min(n, len(predicted))
    strata = codes(predicted.tolist())
    counts = np.bincount(strata)
    chance = n * ((1 - EQUAL_SHARE) / size + EQUAL_SHARE / len(counts) / counts[strata])
    while (chance > 1 + 1e-9).any():  # a tiny class is taken whole, and the rest share what is left
        whole = chance >= 1
        chance = np.where(whole, 1, chance * (n - whole.sum()) / max(chance[~whole].sum(), 1e-12))
    order = np.lexsort([rng.random(size), confidence, rng.permutation(len(counts))[strata]])
    steps = np.searchsorted(np.cumsum(chance[order]), rng.random() + np.arange(n), side="right")
    chosen = order[np.unique(steps.clip(max=size - 1))]
    return {int(position): float(n / size / chance[position]) for position in rng.permutation(chosen)}


@dataclass(frozen=True)
class Audited:
    """The labelled items that an audit drew, each predicted by a head that did not see it."""

    rows: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Share:
    """An estimate with its 90% interval, from this many audited items."""

    value: float
    low: float
    high: float
    items: int

    @classmethod
    def of(cls, hits: np.ndarray, weights: np.ndarray) -> "Share | None":
        """Wilson's interval, at Kish's effective sample size.

        Its end near 0 or 1 falls short after a few misses, so that end is Clopper and Pearson's.
        """
        from scipy.special import betaincinv

        if not len(hits):
            return None
        p, n = float(np.average(hits, weights=weights)), float(weights.sum() ** 2 / (weights**2).sum())
        centre, half = p + Z**2 / (2 * n), Z * (max(p * (1 - p), 0) / n + Z**2 / (4 * n**2)) ** 0.5
        low, high = ((centre + side) / (1 + Z**2 / n) for side in (-half, half))
        rarer = n * min(p, 1 - p)
        edge = float(betaincinv(rarer, n - rarer + 1, 0.05)) if rarer > 1e-9 else 0.0
        low, high = (low, max(high, 1 - edge)) if p >= 0.5 else (min(low, edge), high)
        return cls(p, max(low, 0.0), min(high, 1.0), len(hits))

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
    def of(cls, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, names: list[Any]) -> "Estimates":
        """From the audited items' class numbers, which index `names`."""
        right = truth == predicted
        accuracy, majority = Share.of(right, weights), Share.of(truth == np.bincount(truth, weights).argmax(), weights)
        assert accuracy is not None and majority is not None
        classes = [
            ClassEstimate(name, *(Share.of(right[side == n], weights[side == n]) for side in (predicted, truth)))
            for n, name in enumerate(names)
        ]
        return cls(accuracy, majority, classes)

    @classmethod
    def of_tags(cls, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, names: list[Any]) -> "Estimates":
        """From [items, tags], where NaN is unknown. An item is right when all its tags are."""
        has, lacks, given = truth == 1, truth == 0, predicted.astype(bool)
        commonest = Counter(map(tuple, has)).most_common(1)[0][0]
        accuracy, majority = (
            Share.of(~((has & ~g) | (lacks & g)).any(1), weights) for g in (given, np.array(commonest))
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
        return "{} ({} to {})".format(*map(rounded, (self.value, self.low, self.high)))


def rounded(value: float) -> str:
    """Three digits, with no exponent for everyday sizes.

    >>> rounded(31415.9), rounded(0.012345)
    ('31,400', '0.0123')
    """
    return f"{float(f'{value:.3g}'):,.12g}"
