"""A quantity."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fewlabel.data.columns import LARGEST, TOO_LARGE
from fewlabel.data.kinds.base import Kind
from fewlabel.data.kinds.distribution import Distribution, Rule
from fewlabel.errors import FewlabelError
from fewlabel.stats.calibration import Calibration
from fewlabel.stats.consensus import Consensus, Votes, true_numbers

if TYPE_CHECKING:
    from fewlabel.data.tables import Table

# How the corrections that sets need are spread, which is what is believed of a new one.
USUAL_EXCESS, EXCESS_DOUBT, USUAL_KURTOSIS = 0.1, 0.5, 9.0
DISPUTED_SHARE = 0.25  # of the labels' interquartile range


class Number(Kind):
    has_classes = False
    repeats_differ = True
    metric, measure = "mean squared error", "root mean squared error"
    baseline = "the mean"
    head = "process"

    def parse(self, table: "Table", column: str) -> np.ndarray:
        from fewlabel.data import cells  # pandas, which training need not load

        return cells.numbers(table, column)

    def check(self, label: Any) -> float:
        number = math.nan
        with suppress(TypeError, ValueError, OverflowError):
            number = float(label)
        if not math.isfinite(number):
            raise FewlabelError(f"The label {label!r} is not a finite number, and the kind is 'number'.")
        if abs(number) > LARGEST:
            raise FewlabelError(f"The label {label!r} {TOO_LARGE}")
        return number

    def array(self, labels: Iterable[Any]) -> np.ndarray:
        return np.array([np.nan if label is None else self.check(label) for label in labels], dtype=float)

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        return ~np.isnan(labels)

    def targets(self, labels: Iterable[Any], classes: Sequence[Any]) -> np.ndarray:
        return np.fromiter(labels, dtype=float)

    def labels(self, targets: np.ndarray, classes: Sequence[Any]) -> list[Any]:
        return targets.tolist()

    def error(self, predicted: np.ndarray, y: np.ndarray) -> float:
        return float(np.square(predicted - y).mean())

    def score(self, error: Any) -> Any:
        return error

    def distances(self, labels: Sequence[Any], classes: Sequence[Any]) -> np.ndarray:
        return np.square(np.subtract.outer(labels, labels))

    def tolerance(self, labels: Iterable[Any]) -> float:
        return DISPUTED_SHARE * float(np.ptp(np.quantile([*map(self.check, labels)], [0.25, 0.75])))

    def shown(self, value: float, digits: int = 3) -> str:
        """With no exponent for everyday sizes.

        >>> Number().shown(31415.9), Number().shown(0.012345)
        ('31,400', '0.0123')
        """
        return f"{float(f'{value:.{digits}g}'):,.12g}"


@dataclass(frozen=True)
class Scale:
    """What is known of a task's numbers as a whole."""

    logarithmic: bool = False  # errors are in proportion to the number
    floor: float = -np.inf
    ceiling: float = np.inf
    variance: float = 0.0  # of the labels
    freedom: float = 1e12  # of Student's t, where the noise is estimated from few labels
    shift: float = 0  # added before a logarithm, where some numbers are zero

    def number(self, warped: np.ndarray) -> np.ndarray:
        numbers = np.exp(warped) - self.shift if self.logarithmic else warped
        return np.minimum(np.maximum(numbers, self.floor), self.ceiling)

    def warped(self, numbers: np.ndarray) -> np.ndarray:
        return np.log(self.slope(numbers)) if self.logarithmic else numbers

    def slope(self, numbers: np.ndarray) -> np.ndarray:
        """Of each number against its warped value."""
        return np.maximum(numbers + self.shift, 1e-150) if self.logarithmic else 0 * numbers + 1


@dataclass(frozen=True)
class NumberDistribution(Distribution):
    """About each number, or about its logarithm."""

    mean: np.ndarray  # [n]
    centre: np.ndarray
    deviation: np.ndarray
    scale: Scale
    has_spread: bool = True  # a learner may predict none

    per_item = ("mean", "centre", "deviation")
    forecast_weight = 0.1  # the first few models are far off, and their squared errors would outweigh the rest

    @classmethod
    def of(cls, centre: np.ndarray, deviation: np.ndarray, scale: Scale) -> "NumberDistribution":
        # A log-normal's mean grows without bound with its spread, which few labels make wide.
        mean = scale.number(centre + np.square(np.minimum(deviation, 0.5)) / 2 if scale.logarithmic else centre)
        return cls(mean, centre, deviation, scale)

    def spread(self) -> np.ndarray:
        return self.scale.slope(self.mean) * self.deviation

    def decided(self, rule: Rule) -> dict[str, np.ndarray]:
        """The confidence is the share of the labels' variance that a prediction is expected to explain."""
        from scipy.special import stdtrit

        if not self.has_spread:
            return {"number": self.mean}
        sides = np.array([-1, 1]) * stdtrit(self.scale.freedom, (1 + rule.level) / 2)
        interval = self.scale.number(self.centre[:, None] + self.deviation[:, None] * sides)
        explained = np.maximum(1 - np.square(self.spread()) / max(self.scale.variance, 1e-150), 0.0)
        return {"number": self.mean, "confidence": explained, "interval": interval, "spread": self.spread()}

    def prediction(self) -> np.ndarray:
        return self.mean

    def expected(self) -> np.ndarray:
        return self.mean[:, None]

    def observed(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def variance(self) -> np.ndarray:
        return np.square(self.spread())[:, None]

    def stakes(self) -> np.ndarray:
        """An error in a logarithm costs more where the number is large."""
        return (slope := self.scale.slope(self.mean)) / slope.mean()

    def merit(self, predicted: np.ndarray) -> tuple[float, float]:
        """The root mean squared error and R²."""
        noise = self.variance().mean()
        squared_error = noise + np.square(predicted - self.mean).mean()
        return float(squared_error**0.5), float(1 - squared_error / max(noise + self.mean.var(), 1e-300))

    def constant(self) -> np.ndarray:
        return np.full(len(self), self.mean.mean())

    def luck(self, size: int) -> float:
        variance = self.variance() + 1e-300
        return float(
            np.sqrt((USUAL_KURTOSIS * np.square(variance / variance.mean()).mean() - 1) / size * variance.mean()) / 2
        )

    def prior(self, of_a_table: bool) -> Calibration:
        """The one parameter is the logarithm of a factor for the variance."""
        return Calibration.independent([USUAL_EXCESS], [EXCESS_DOUBT])

    def calibration(self, y: np.ndarray, weights: np.ndarray, prior: Calibration) -> Calibration:
        """The mean ratio of squared errors to variances. It is less sure where a few errors make up most of it."""
        surprises, count = np.square(y - self.mean) / self.variance()[:, 0].clip(min=1e-300), weights.sum()
        if not (self.variance().all() and weights @ surprises):
            return prior
        ratio = weights @ surprises / count
        scatter = weights @ np.square(surprises / ratio - 1)
        doubt = (scatter + 20 * (USUAL_KURTOSIS - 1)) / (count + 20) / count
        covariance = 1 / (1 / prior.covariance + 1 / doubt)
        return Calibration(prior.mode + covariance[0] / doubt * (np.log(ratio) + doubt / 2 - prior.mode), covariance)

    def calibrated(self, parameters: np.ndarray) -> Self:
        return replace(self, deviation=self.deviation * np.exp(parameters[0] / 2))

    def forecasts(self, classes: Sequence[Any]) -> list[Any]:
        return np.column_stack([self.mean, self.spread()]).tolist()

    def recalled(self, forecasts: Sequence[Any], classes: Sequence[Any]) -> Self:
        mean, spread = np.reshape(forecasts, (-1, 2)).T
        return replace(self, mean=mean, centre=self.scale.warped(mean), deviation=spread / self.scale.slope(mean))

    def consensus(self, votes: Votes, settled: np.ndarray) -> Consensus:
        right, weights, doubt = true_numbers(self.centre, self.deviation, replace(votes, y=self.scale.warped(votes.y)))
        is_settled = settled >= 0
        right[settled[is_settled]] = 1
        y = np.where(is_settled, votes.y[settled], np.bincount(votes.item, weights * votes.y))
        return Consensus(y, y[:, None], doubt * ~is_settled, right)
