"""What a model says of some items' labels, and the one rule that turns that into decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from fewlabel.stats.calibration import Calibration
from fewlabel.stats.consensus import Consensus, Votes


@dataclass(frozen=True)
class Rule:
    """What a user asks of the decisions. By default they are the model's own."""

    thresholds: np.ndarray | None = None  # [classes] the probability from which each is given; NaN leaves it be
    least_confidence: float = 0.0  # below which an item is left to people
    favours_rare: bool = True  # a rare class needs less probability to be named, which costs some accuracy
    level: float = 0.9  # of a number's interval


class Distribution:
    """Each kind of label has its own. `calibrated` and `decided` keep to operations that an ONNX export can follow.

    Labels `y` are as `Kind.targets` gives them. The outputs are the classes or tags, or the one number.
    """

    per_item: ClassVar[tuple[str, ...]]  # the fields that have a row for each item
    # Of a label's two tests: what was predicted before it came, against today's fit without it.
    forecast_weight: ClassVar[float] = 0.5

    def __len__(self) -> int:
        return len(getattr(self, self.per_item[0]))

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self.per_item})  # type: ignore[type-var]

    def joined(self, *others: Self) -> Self:
        columns = {name: np.concatenate([getattr(part, name) for part in (self, *others)]) for name in self.per_item}
        return replace(self, **columns)  # type: ignore[type-var]

    def decided(self, rule: Rule) -> dict[str, np.ndarray]:
        """By name: `confidence`; `chosen` [n, outputs], `probabilities` and `answered`, or `number` and `interval`."""
        raise NotImplementedError

    def prediction(self) -> np.ndarray:
        """The labels by the default rule."""
        raise NotImplementedError

    def likeliest(self) -> np.ndarray:
        """The labels with no favour for rare ones."""
        return self.prediction()

    def expected(self) -> np.ndarray:
        """[n, outputs], the mean of what `observed` would give."""
        raise NotImplementedError

    def observed(self, y: np.ndarray) -> np.ndarray:
        """[n, outputs] of 0 and 1, or numbers. NaN is unknown."""
        raise NotImplementedError

    def variance(self) -> np.ndarray:
        """[n, outputs], of what `observed` would give."""
        return self.expected() * (1 - self.expected())

    def stakes(self) -> np.ndarray:
        """[n], how much it would be worth to know more of each item."""
        raise NotImplementedError

    def merit(self, predicted: np.ndarray) -> tuple[float, float]:
        """What these labels would get if this distribution is true: the kind's `measure`, and its score up to 1."""
        raise NotImplementedError

    def constant(self) -> np.ndarray:
        """The best that one label for all items can do, as that label for each."""
        raise NotImplementedError

    def luck(self, size: int) -> float:
        """The standard deviation of the measure among samples of this many items."""
        value = self.merit(self.prediction())[0]
        return (value * (1 - value) / size) ** 0.5

    def prior(self, of_a_table: bool) -> Calibration:
        """How far the model that says this of a pool tends to be off, before any label has checked it."""
        raise NotImplementedError

    def calibration(self, y: np.ndarray, weights: np.ndarray, prior: Calibration) -> Calibration:
        """How far this one is off, by labels that it has not seen."""
        raise NotImplementedError

    def calibrated(self, parameters: np.ndarray) -> Self:
        """With the doubt that the labels bear out. The default decisions stay as they are."""
        raise NotImplementedError

    def forecasts(self, classes: Sequence[Any]) -> list[Any]:
        """Each item's part as plain JSON, for the store to keep until its label arrives."""
        raise NotImplementedError

    def recalled(self, forecasts: Sequence[Any], classes: Sequence[Any]) -> Self:
        """A distribution like this one, from what `forecasts` gave."""
        raise NotImplementedError

    def consensus(self, votes: Votes, settled: np.ndarray) -> Consensus:
        """With this as the prior. `settled` has for each item the place of the vote that stands, or else -1."""
        raise NotImplementedError


def likely_classes(probabilities: np.ndarray, classes: Sequence[Any]) -> list[list[Any]]:
    """For each item, pairs of a name and its probability, for the likeliest few."""
    tops = np.argsort(-probabilities[:, : len(classes)])[:, :20]
    return [
        [[classes[n], float(f"{p[n]:.4g}")] for n in top if p[n] > 0]
        for p, top in zip(probabilities, tops, strict=True)
    ]


def recalled_probabilities(forecasts: Sequence[Any], classes: Sequence[Any], width: int) -> np.ndarray:
    """[n, width] from `likely_classes`. Classes that were merged since add up."""
    place, p = {name: n for n, name in enumerate(classes)}, np.zeros((len(forecasts), width))
    for row, pairs in zip(p, forecasts, strict=True):
        for name, probability in pairs:
            row[[place[name]] if name in place else []] += probability
    return p
