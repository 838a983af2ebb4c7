"""How good the model is on the whole pool, and what more labels would add, by the model's own beliefs.

Chosen items are harder than the pool's, so their left-out error says little of it. But the beliefs are calibrated. They
say how often the predictions are right, and how much worse those from a half and a quarter of the labels are.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from fewlabel.learners.beliefs import Beliefs, ClassBeliefs, NumberBeliefs, TagBeliefs
from fewlabel.review.audit import rounded

# All as benchmarks/stop_advice.py bears them out.
STEEP_UNTIL = 4  # labels a class. Up to there a doubling adds what the last one did, and then less, by the square root
UNSEEN_GAIN = 0.3  # over the number of labels: what a few of them cannot show yet
DOUBT_AT_ONE_LABEL, LEAST_DOUBT = 0.8, 0.03  # of the estimate, as half the width of its range
ERROR = "root mean squared error"


@dataclass(frozen=True)
class Point:
    labels: int
    value: float  # accuracy, micro F1 for tags, or root mean squared error
    score: float  # macro F1, or R²; what "points" are hundredths of


@dataclass(frozen=True)
class LearningCurve:
    metric: str
    points: list[Point]  # the last is now
    low: float  # about a 90% range for the last value
    high: float
    gain: float  # in the score, from twice the labels
    skill: float  # from 0 for a constant prediction to 1 for a perfect one

    @property
    def value(self) -> float:
        return self.points[-1].value

    @property
    def is_error(self) -> bool:
        return self.metric == ERROR

    def shown(self, value: float) -> str:
        return rounded(value) if self.is_error else f"{value:.0%}"

    def __str__(self) -> str:
        return f"{self.shown(self.value)} ({self.shown(self.low)} to {self.shown(self.high)})"

    @classmethod
    def of(cls, beliefs: dict[int, Beliefs]) -> "LearningCurve":
        """From beliefs about the same items by the number of labels, which doubles from each to the next."""
        labels, now = max(beliefs.items(), key=lambda pair: pair[0])
        doubt = LEAST_DOUBT + DOUBT_AT_ONE_LABEL / labels**0.5
        expected: Any
        match now:
            case ClassBeliefs():
                ways = max(int(now.seen().sum()), 2)
                metric, expected, chance = "accuracy", _expected_of_classes, 1 / ways
            case TagBeliefs():
                metric, expected, chance, ways = "micro F1", _expected_of_tags, 0.0, now.probabilities().shape[-1]
            case _:
                metric, expected, chance, ways = ERROR, _expected_of_numbers, 0.0, 2
        points = [Point(count, *expected(then, now)) for count, then in sorted(beliefs.items())]
        value, skill = points[-1].value, (points[-1].score - chance) / (1 - chance)
        if metric == ERROR:
            low, high = value / (1 + 3 * doubt), value * (1 + 3 * doubt)
        else:
            doubt *= 2 * (value * (1 - value) + 0.01) ** 0.5
            low, high = max(value - doubt, 0), min(value + doubt, 1)
        last_gain = points[-1].score - points[-2].score if len(points) > 1 else 1.0
        gain = max(last_gain, 0) * min(STEEP_UNTIL * ways / labels, 1) ** 0.5 + UNSEEN_GAIN / labels
        return cls(metric, points, low, high, min(gain, 1 - points[-1].score), skill)


def expected_f1(then: ClassBeliefs, now: ClassBeliefs) -> np.ndarray:
    """Each class's F1 for earlier predictions, if today's probabilities are true. NaN for a class without items."""
    p, predicted = _array(now.probabilities()), _array(then.prediction())
    hits = np.bincount(predicted, p[np.arange(len(p)), predicted], p.shape[1])
    sizes = p.sum(0) + np.bincount(predicted, minlength=p.shape[1])
    return 2 * hits / np.where(sizes > 0, sizes, np.nan)


def _expected_of_classes(then: Beliefs, now: ClassBeliefs) -> tuple[float, float]:
    """The accuracy and the macro F1."""
    assert isinstance(then, ClassBeliefs)
    accuracy = now.probabilities().gather(-1, then.prediction()[..., None]).mean()
    return float(accuracy), float(np.nanmean(expected_f1(then, now)))


def _expected_of_tags(then: Beliefs, now: TagBeliefs) -> tuple[float, float]:
    p, given = _array(now.probabilities()), _array(then.prediction())
    micro_f1 = float(2 * p[given].sum() / max(p.sum() + given.sum(), 1e-9))
    return micro_f1, micro_f1


def _expected_of_numbers(then: Beliefs, now: Beliefs) -> tuple[float, float]:
    assert isinstance(then, NumberBeliefs) and isinstance(now, NumberBeliefs)
    variance, mean = _array(now.variance()).mean(), _array(now.mean)
    squared_error = variance + np.square(_array(then.mean) - mean).mean()
    return float(squared_error**0.5), float(1 - squared_error / (variance + mean.var()))


def _array(values: Tensor) -> np.ndarray:
    return values[0].cpu().numpy()
