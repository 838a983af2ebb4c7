"""How good the model is on the whole pool, and what more labels would add, by the model's own beliefs.

Chosen items are harder than the pool's, so their left-out error says little of it. But the beliefs are calibrated. They
say how often the predictions are right, and how much worse those from a half and a quarter of the labels are.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from fewlabel.learners.beliefs import Beliefs, ClassBeliefs, NumberBeliefs, TagBeliefs
from fewlabel.selection.audit import rounded

# Both as benchmarks/stop_advice.py bears them out.
NEXT_GAIN = 1.0  # what the next doubling adds, for each point that the last one did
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
                metric, expected, chance = "accuracy", _expected_of_classes, 1 / max(int(now.seen().sum()), 2)
            case TagBeliefs():
                metric, expected, chance = "micro F1", _expected_of_tags, 0.0
            case _:
                metric, expected, chance = ERROR, _expected_of_numbers, 0.0
        points = [Point(count, *expected(then, now)) for count, then in sorted(beliefs.items())]
        value, skill = points[-1].value, (points[-1].score - chance) / (1 - chance)
        if metric == ERROR:
            low, high = value / (1 + 3 * doubt), value * (1 + 3 * doubt)
        else:
            doubt *= 2 * (value * (1 - value) + 0.01) ** 0.5
            low, high = max(value - doubt, 0), min(value + doubt, 1)
        last_gain = points[-1].score - points[-2].score if len(points) > 1 else 1.0
        return cls(metric, points, low, high, float(np.clip(NEXT_GAIN * last_gain, 0, 1 - points[-1].score)), skill)


def _expected_of_classes(then: Beliefs, now: ClassBeliefs) -> tuple[float, float]:
    """The accuracy and macro F1 of earlier predictions, if today's probabilities are true."""
    assert isinstance(then, ClassBeliefs)
    p, predicted = _array(now.probabilities()), _array(then.prediction())
    hits = np.bincount(predicted, p[np.arange(len(p)), predicted], p.shape[1])
    sizes = p.sum(0) + np.bincount(predicted, minlength=p.shape[1])
    return float(hits.sum() / len(p)), float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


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
