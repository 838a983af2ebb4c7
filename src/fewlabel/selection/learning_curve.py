"""How good the model is on the whole pool, and what more labels would add, by the model's own beliefs.

Chosen items are harder than the pool's, so their left-out error says little of it. But the beliefs are calibrated. They
say how often the predictions are right, and how much worse those from a half and a quarter of the labels are.
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from fewlabel.learners.beliefs import Beliefs, ClassBeliefs

# Both as benchmarks/stop_advice.py bears them out.
NEXT_GAIN = 1.0  # what the next doubling adds, for each point that the last one did
DOUBT_AT_ONE_LABEL, LEAST_DOUBT = 0.8, 0.03  # of the estimate, as half the width of its range


@dataclass(frozen=True)
class Point:
    labels: int
    value: float  # accuracy, or root mean squared error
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

    def __str__(self) -> str:
        shown = "{:.0%}" if self.metric == "accuracy" else "{:.3g}"
        return f"{shown} ({shown} to {shown})".format(self.value, self.low, self.high)

    @classmethod
    def of(cls, beliefs: dict[int, Beliefs]) -> "LearningCurve":
        """From beliefs about the same items by the number of labels, which doubles from each to the next."""
        labels, now = max(beliefs.items(), key=lambda pair: pair[0])
        doubt = LEAST_DOUBT + DOUBT_AT_ONE_LABEL / labels**0.5
        if isinstance(now, ClassBeliefs):
            points = [Point(count, *_expected_of_classes(then, now)) for count, then in sorted(beliefs.items())]
            accuracy, chance = points[-1].value, 1 / max(int(now.seen().sum()), 2)
            doubt *= 2 * (accuracy * (1 - accuracy) + 0.01) ** 0.5
            metric, skill = "accuracy", (points[-1].score - chance) / (1 - chance)
            low, high = max(accuracy - doubt, 0), min(accuracy + doubt, 1)
        else:
            points = [Point(count, *_expected_of_numbers(then, now)) for count, then in sorted(beliefs.items())]
            metric, skill = "root mean squared error", points[-1].score
            low, high = points[-1].value / (1 + 3 * doubt), points[-1].value * (1 + 3 * doubt)
        last_gain = points[-1].score - points[-2].score if len(points) > 1 else 1.0
        return cls(metric, points, low, high, float(np.clip(NEXT_GAIN * last_gain, 0, 1 - points[-1].score)), skill)


def _expected_of_classes(then: Beliefs, now: ClassBeliefs) -> tuple[float, float]:
    """The accuracy and macro F1 of earlier predictions, if today's probabilities are true."""
    assert isinstance(then, ClassBeliefs)
    p, predicted = _array(now.probabilities()), _array(then.prediction())
    hits = np.bincount(predicted, p[np.arange(len(p)), predicted], p.shape[1])
    sizes = p.sum(0) + np.bincount(predicted, minlength=p.shape[1])
    return float(hits.sum() / len(p)), float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


def _expected_of_numbers(then: Beliefs, now: Beliefs) -> tuple[float, float]:
    assert not isinstance(then, ClassBeliefs) and not isinstance(now, ClassBeliefs)
    variance, mean = _array(now.variance()).mean(), _array(now.mean)
    squared_error = variance + np.square(_array(then.mean) - mean).mean()
    return float(squared_error**0.5), float(1 - squared_error / (variance + mean.var()))


def _array(values: Tensor) -> np.ndarray:
    return values[0].cpu().numpy()
