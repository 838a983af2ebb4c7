"""From what is predicted, or was given, to the cells of the table of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from fewlabel.data.columns import objects
from fewlabel.data.kinds import Kind
from fewlabel.data.kinds.distribution import Rule
from fewlabel.data.spelling import name_key
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.models.predictions import Predictions

NONE_OF_THESE = "none of these"
OF_TAG = "probability of {}"
Cells: TypeAlias = dict[str, Any]  # by column


@dataclass(frozen=True)
class LabelRule:
    """What one call asks of the labels."""

    rank: str | None = None  # sort by this class's probability
    threshold: float | None = None  # that `rank` needs to be the label; without `rank`, that any label needs
    none_of_these: bool = False

    def check(self, kind: Kind, classes: Sequence[Any]) -> None:
        if not kind.has_classes and self != LabelRule():
            raise FewlabelError("Ranking, a threshold and none-of-these are for classes, and these labels are numbers.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise FewlabelError(f"The threshold is a probability from 0 to 1, not {self.threshold}.")
        if self.rank and not self.ranks(classes).any():
            raise FewlabelError(f"There is no class {self.rank!r}. {suggestion(self.rank, classes)}")

    def over(self, rule: Rule, kind: Kind, classes: Sequence[Any]) -> Rule:
        """A threshold replaces the model's: for the ranked class, for all tags, or else for the label's confidence."""
        if self.threshold is None:
            return rule
        if not self.rank and not kind.several:
            return replace(rule, thresholds=None, least_confidence=self.threshold)
        own = np.full(len(classes), np.nan) if rule.thresholds is None or not kind.several else rule.thresholds
        return replace(rule, thresholds=np.where(self.ranks(classes) | (not self.rank), self.threshold, own))

    def ranks(self, classes: Sequence[Any]) -> np.ndarray:
        """True for the class to rank by."""
        return np.array([bool(self.rank) and name_key(name) == name_key(self.rank) for name in classes], dtype=bool)


def column_names(kind: Kind, classes: Sequence[Any], rule: LabelRule) -> list[str]:
    extra = ["low", "high"] if not kind.has_classes else ["probability"] if rule.rank else []
    return ["label", "confidence", *extra, "source", *map(OF_TAG.format, classes if kind.several else ())]


def given_cells(kind: Kind, label: Any, classes: Sequence[Any], rule: LabelRule) -> Cells:
    """A cell for each column that an item's own label fills."""
    names = kind.names(label)
    cells = {"label": kind.cell(label), "low": label, "high": label, "confidence": 1.0, "source": "labelled"}
    of_tags = {OF_TAG.format(name): float(name in names) for name in classes} if kind.several else {}
    return cells | of_tags | {"probability": float(rule.ranks(names).any())}


def predicted_cells(kind: Kind, made: Predictions, rule: LabelRule) -> Cells:
    """The cells of each column that these predictions fill."""
    if made.probabilities is None:
        return _of_numbers(made)
    assert made.confidence is not None
    labels = objects(y if y is None else kind.cell(kind.check(y) if kind.several else y) for y in made.label.tolist())
    cells: Cells = {"label": labels, "confidence": objects(made.confidence.round(4).tolist())}
    if rule.none_of_these:
        cells["label"][made.unfamiliar], cells["confidence"][made.unfamiliar] = NONE_OF_THESE, None
    if rule.rank:
        cells["probability"] = _rounded(made.probabilities[:, rule.ranks(made.classes)].sum(1))
    if kind.several:
        cells |= zip(map(OF_TAG.format, made.classes), made.probabilities.T.round(4).tolist(), strict=True)
    return cells


def _of_numbers(made: Predictions) -> Cells:
    if made.interval is None or made.confidence is None:
        return {"label": _rounded(made.label)}
    low, high, label = (_rounded(values, np.diff(made.interval)[:, 0]) for values in (*made.interval.T, made.label))
    return {"label": label, "confidence": made.confidence.round(4).tolist(), "low": low, "high": high}


def _rounded(values: np.ndarray, widths: np.ndarray | None = None) -> list[float]:
    """To seven digits, or more where a number is large beside the width of its interval."""
    digits = np.full(len(values), 7)
    if widths is not None:
        digits = (np.log10((np.abs(values) + 1e-150) / (widths + 1e-150)) + 4).clip(7, 15).astype(int)
    return [float(f"{value:.{n}g}") for value, n in zip(values.tolist(), digits.tolist(), strict=True)]
