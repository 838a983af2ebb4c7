"""The default head for numbers: a Gaussian process and trees, on the labels or on their logarithms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewlabel.data.kinds.numbers import NumberDistribution, Scale
from fewlabel.features.items import Features
from fewlabel.models.heads.fitted import ViewHead
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.labelled import Labelled
from fewlabel.models.process.evidence import FEWEST_IN_A_FAMILY
from fewlabel.models.process.regression import Regression

FOREST_WEIGHT = 0.25
LOGARITHM_PENALTY = 1.0  # the log evidence by which logarithms must lead
TRUST_IN_SPREAD = 10  # as many labels as it takes to half overrule the process's own spread
FEWEST_TO_SCREEN = 10  # labels
SLIP_GAP, LOGARITHM_GAP = 5.0, 2.5  # how much further from the median than all others a label must be, to be left out
LONGEST_SCALE = 10  # steps


@dataclass(frozen=True)
class ProcessHead(ViewHead):
    regression: Regression
    scale: Scale
    inflation: float  # of the variance, as left-out labels bear it out

    kinds = ("number",)

    @classmethod
    def fit(cls, pool: PoolStatistics, labelled: Labelled, earlier: Self | None = None) -> Self:
        def attempt(scale: Scale) -> tuple[float, Scale, Regression]:
            known = earlier.regression.hyperparameters if earlier else None
            regression, evidence = pool.regression(features, scale.warped(y)[:, None], known)
            if scale.logarithmic:  # the Jacobian makes the two evidences comparable
                evidence -= np.log(scale.slope(y)).mean() + LOGARITHM_PENALTY / len(y)
            return evidence, scale, regression

        kept = ~slips(labelled.y)
        features, y = labelled.features[kept], labelled.y[kept].astype(float)
        scales = _scales(y)
        if earlier:
            scales = scales[-1:] if earlier.scale.logarithmic else scales[:1]
        _, scale, regression = max(map(attempt, scales), key=lambda tried: tried[0])
        # A leaf mixes tasks, so in a family the trees would pull each task's level towards the others'.
        if not pool.has_tasks or len(np.unique(features.task)) < FEWEST_IN_A_FAMILY:
            regression = regression.with_forest(smallest_leaf=1, share_of_features=1.0)
        return cls(regression, scale, _inflation(regression))

    def __call__(self, features: Features) -> NumberDistribution:
        return self._distribution(*self.regression.means(features), self.regression.variance(features))

    def learned_from(self, labelled: Labelled) -> np.ndarray:
        return ~slips(labelled.y)

    def left_out(self, pool: PoolStatistics, labelled: Labelled) -> NumberDistribution:
        slipped = slips(labelled.y)
        made = self._distribution(*self.regression.left_out(), self.regression.left_out_variance())
        made = made.joined(self(labelled.features[slipped])) if slipped.any() else made
        return made[np.argsort(np.argsort(slipped, kind="stable"))]

    def _distribution(self, process: np.ndarray, forest: np.ndarray, variance: np.ndarray) -> NumberDistribution:
        centre = (process + FOREST_WEIGHT * (forest - process))[:, 0]
        if self.scale.logarithmic:
            centre = straightened(centre, self.regression.labels().max())
        return NumberDistribution.of(centre, np.sqrt(self.inflation * variance), self.scale)


def slips(y: np.ndarray) -> np.ndarray:
    """True for a few labels that stand far apart from all the others, as a price in cents or a 0 for "unknown" does.

    >>> slips(np.array([*range(100, 300, 10), 0, 25_000])).nonzero()[0].tolist()
    [20, 21]
    """
    found, most = np.zeros(len(y), dtype=bool), len(y) // 30 + 1
    if len(distinct := np.unique(y)) < FEWEST_TO_SCREEN:
        return found
    positive = y > 0
    if (~positive).sum() <= most and y[positive].min() > 2 * np.median(np.diff(distinct)) > -y.min():
        found[positive] = _beyond_a_gap(np.log(y[positive]), LOGARITHM_GAP, most)
        # A zero is only odd among amounts, whose spread is skewed.
        found |= ~positive & (
            y[positive].mean() > np.median(y[positive]) or y[positive].min() > 4 * np.median(np.diff(distinct))
        )
    return found | _beyond_a_gap(y, SLIP_GAP, most)


def _beyond_a_gap(values: np.ndarray, gap: float, most: int) -> np.ndarray:
    distances = np.abs(values - np.median(values))
    largest = np.sort(distances)[::-1][: most + 1]
    gaps = np.flatnonzero((largest[:-1] > gap * largest[1:]) & (largest[1:] > 0))
    return distances >= largest[gaps[-1]] if len(gaps) else np.zeros(len(values), dtype=bool)


def straightened(logarithms: np.ndarray, largest: np.ndarray | float) -> np.ndarray:
    """Past the largest label a prediction follows the exponential's tangent, or one odd item could be far too high."""
    beyond = np.maximum(logarithms - largest, 0)
    return logarithms - beyond + np.log1p(beyond)


def _scales(y: np.ndarray) -> list[Scale]:
    """The numbers as they are, and for amounts their logarithms. With zeros among them, the mean is added first."""
    plain = Scale(False, *_bounds(y), float(y.var()) if len(y) else 0.0, max(len(y) - 1, 1))
    if len(set(y)) < 2 or y.min() < 0 or (y.min() == 0 and plain.ceiling < np.inf):
        return [plain]
    return [plain, replace(plain, logarithmic=True, shift=0 if y.min() else float(y.mean()))]


def _bounds(y: np.ndarray) -> tuple[float, float]:
    """A few whole numbers whose ends both recur are a scale, such as ratings. Amounts stop at zero."""
    if not len(y):
        return -np.inf, np.inf
    ends = float(y.min()), float(y.max())
    if 0 < np.ptp(y) <= LONGEST_SCALE and not (y % 1).any() and min((y == end).sum() for end in ends) > 1:
        return ends
    return 0.0 if ends[0] >= 0 else -np.inf, np.inf


def _inflation(regression: Regression) -> float:
    if regression.is_empty:
        return 1.0
    surprises = np.square(regression.labels() - regression.left_out_mean())[:, 0] / regression.left_out_variance()
    return float((surprises.sum() + TRUST_IN_SPREAD) / (len(surprises) + TRUST_IN_SPREAD))
