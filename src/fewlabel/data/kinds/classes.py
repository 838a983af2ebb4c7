"""One class an item."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fewlabel.data.kinds.base import Kind
from fewlabel.data.kinds.distribution import Distribution, Rule, likely_classes, recalled_probabilities
from fewlabel.errors import FewlabelError
from fewlabel.stats.calibration import Calibration, corrected, correction
from fewlabel.stats.consensus import Consensus, Votes, true_classes
from fewlabel.stats.odds import ABSENT, softmax

if TYPE_CHECKING:
    from fewlabel.data.tables import Table

# How the corrections that sets need are spread, which is what is believed of a new one.
TABLES_EXCESS, COMMON_CLASSES_LACK, WEIGHT_DOUBT, OFFSET_DOUBT = 0.15, 0.15, (0.3, 0.8), 0.4
FEWEST_TO_DOUBT = 3


class Classes(Kind):
    has_classes = True
    metric = measure = "accuracy"
    baseline = "the commonest class"
    head = "ensemble"

    def parse(self, table: "Table", column: str) -> np.ndarray:
        from fewlabel.data import cells  # pandas, which training need not load

        return cells.names(table, column)

    def check(self, label: Any) -> Any:
        if not isinstance(label, str | int | float) or (isinstance(label, float) and not math.isfinite(label)):
            raise FewlabelError(f"{label!r} is no label: a class is a name or a number. For several, the kind is tags.")
        return int(label) if isinstance(label, float) and label.is_integer() else label

    def names(self, label: Any) -> tuple[Any, ...]:
        return (label,)

    def renamed(self, label: Any, rename: Callable[[Any], Any]) -> Any:
        return rename(label)

    def targets(self, labels: Iterable[Any], classes: Sequence[Any]) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(classes)}
        return np.array([numbers[label] for label in labels], dtype=np.int64)

    def labels(self, targets: np.ndarray, classes: Sequence[Any]) -> list[Any]:
        return [classes[number] for number in targets]

    def error(self, predicted: np.ndarray, y: np.ndarray) -> float:
        return float(np.mean(predicted != y))


@dataclass(frozen=True)
class ClassDistribution(Distribution):
    logits: np.ndarray  # [n, classes]
    preference: np.ndarray  # [n, classes] highest for the class to name. A rare one needs less probability

    per_item = ("logits", "preference")

    def decided(self, rule: Rule) -> dict[str, np.ndarray]:
        p = self.expected()
        preference = self.preference if rule.favours_rare else self.logits
        if rule.thresholds is not None:
            is_ruled, reaches = ~np.isnan(rule.thresholds), p >= np.nan_to_num(rule.thresholds)
            preference = np.where(is_ruled, np.where(reaches, -ABSENT, 2 * ABSENT), preference)
        chosen = one_hot_of_largest(preference)
        confidence = np.where(chosen, p, 0.0).sum(1)
        answered = confidence >= rule.least_confidence
        return {"chosen": chosen, "probabilities": p, "confidence": confidence, "answered": answered}

    def prediction(self) -> np.ndarray:
        return self.decided(Rule())["chosen"].argmax(1)

    def likeliest(self) -> np.ndarray:
        return self.logits.argmax(1)

    def expected(self) -> np.ndarray:
        return softmax(self.logits)

    def observed(self, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == np.arange(self.logits.shape[1])).astype(float)

    def stakes(self) -> np.ndarray:
        top = np.sort(np.pad(softmax(self.preference), [(0, 0), (1, 0)]))
        return np.square(1 - top[:, -1] + top[:, -2]) + 1e-6

    def merit(self, predicted: np.ndarray) -> tuple[float, float]:
        """The accuracy and the macro F1."""
        p = self.expected()
        return float(p[np.arange(len(p)), predicted].mean()), float(np.nanmean(expected_f1(p, predicted)))

    def constant(self) -> np.ndarray:
        return np.full(len(self), self.expected().sum(0).argmax())

    def prior(self, of_a_table: bool) -> Calibration:
        """The offsets move with the weights, so that less confidence leads to the classes' shares, not to even odds."""
        shares = self.expected().mean(0)
        logarithms = np.log(shares + 0.003) - np.log(shares + 0.003).mean()
        effects = np.eye(2 + len(shares))
        effects[2:, :2] = -np.column_stack([logarithms, shares])
        unchanged = np.array([1, 0, *(COMMON_CLASSES_LACK * logarithms)])
        variances = np.square([*WEIGHT_DOUBT, *[OFFSET_DOUBT] * len(shares)])
        return Calibration(unchanged - of_a_table * TABLES_EXCESS * effects[:, 0], effects * variances @ effects.T)

    def calibration(self, y: np.ndarray, weights: np.ndarray, prior: Calibration) -> Calibration:
        return correction(self.logits, y, weights, prior)

    def calibrated(self, parameters: np.ndarray) -> Self:
        return replace(self, logits=corrected(self.logits, parameters))

    def forecasts(self, classes: Sequence[Any]) -> list[Any]:
        return likely_classes(self.expected(), classes)

    def recalled(self, forecasts: Sequence[Any], classes: Sequence[Any]) -> Self:
        p = recalled_probabilities(forecasts, classes, self.logits.shape[1])
        logits = np.where(p > 0, np.log(p.clip(min=1e-300)), ABSENT)
        return replace(self, logits=logits, preference=logits)

    def consensus(self, votes: Votes, settled: np.ndarray) -> Consensus:
        p, counts = self.expected(), np.zeros(self.logits.shape)
        np.add.at(counts, (votes.item, votes.y), 1)
        # A class with few other examples was hardly there to be predicted, so the model has less say against it.
        others = (counts > 0).sum(0) - (counts > 0)
        p = np.where(
            (counts > 0) & (others < FEWEST_TO_DOUBT), np.maximum(p, p.max(1, keepdims=True) / (1 + others) ** 2), p
        )
        truth = true_classes(p / p.sum(1, keepdims=True), votes, np.where(settled >= 0, votes.y[settled], -1))
        return Consensus(truth.argmax(1), truth, 1 - truth.max(1), truth[votes.item, votes.y])


@singledispatch
def one_hot_of_largest(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(1)[:, None] == np.arange(scores.shape[1])


def expected_f1(p: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each class's F1 for these predictions, if the probabilities are true. NaN for a class without items."""
    hits = np.bincount(predicted, p[np.arange(len(p)), predicted], p.shape[1])
    sizes = p.sum(0) + np.bincount(predicted, minlength=p.shape[1])
    return 2 * hits / np.where(sizes > 0, sizes, np.nan)
