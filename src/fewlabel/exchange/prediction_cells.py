"""From what is predicted, or was given, to the cells of the table of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from fewlabel.data.columns import objects
from fewlabel.data.kinds import TAGS, Kind
from fewlabel.data.spelling import name_key
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.models.predictions import Predictions

NONE_OF_THESE = "none of these"
OF_TAG = "probability of {}"
Cells: TypeAlias = dict[str, Any]  # by column


@dataclass(frozen=True)
class LabelRule:
    """How probabilities become labels."""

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

    def ranks(self, classes: Sequence[Any]) -> np.ndarray:
        """True for the class to rank by."""
        return np.array([bool(self.rank) and name_key(name) == name_key(self.rank) for name in classes], dtype=bool)


def column_names(kind: Kind, classes: Sequence[Any], rule: LabelRule) -> list[str]:
    extra = ["low", "high"] if not kind.has_classes else ["probability"] if rule.rank else []
    return ["label", "confidence", *extra, "source", *map(OF_TAG.format, classes if kind == TAGS else ())]


def given_cells(kind: Kind, label: Any, classes: Sequence[Any], rule: LabelRule) -> Cells:
    """A cell for each column that an item's own label fills."""
    names = kind.names(label)
    cells = {"label": kind.cell(label), "low": label, "high": label, "confidence": 1.0, "source": "labelled"}
    of_tags = {OF_TAG.format(name): float(name in names) for name in classes} if kind == TAGS else {}
    return cells | of_tags | {"probability": float(rule.ranks(names).any())}


def predicted_cells(kind: Kind, made: Predictions, rule: LabelRule) -> Cells:
    """The cells of each column that these predictions fill."""
    if made.probabilities is None:
        return _of_numbers(made)
    labels, confidence = (_tags if kind == TAGS else _classes)(made, made.probabilities, rule)
    cells: Cells = {"label": labels, "confidence": objects(confidence.round(4).tolist())}
    if rule.none_of_these:
        cells["label"][made.unfamiliar], cells["confidence"][made.unfamiliar] = NONE_OF_THESE, None
    if rule.rank:
        cells["probability"] = _rounded(made.probabilities[:, rule.ranks(made.classes)].sum(1))
    if kind == TAGS:
        cells |= zip(map(OF_TAG.format, made.classes), made.probabilities.T.round(4).tolist(), strict=True)
    return cells


def _classes(made: Predictions, p: np.ndarray, rule: LabelRule) -> tuple[np.ndarray, np.ndarray]:
    assert made.confidence is not None
    labels, ranked = objects(made.label.tolist()), rule.ranks(made.classes)
    if rule.threshold is not None and ranked.any():
        reaches = p[:, ranked].sum(1) >= rule.threshold
        chosen = np.where(reaches, ranked.argmax(), np.where(ranked, -1, p).argmax(1))
        return objects(made.classes)[chosen], p[np.arange(len(p)), chosen]
    if rule.threshold is not None and not rule.rank:
        labels[made.confidence < rule.threshold] = None
    return labels, made.confidence


def _tags(made: Predictions, p: np.ndarray, rule: LabelRule) -> tuple[np.ndarray, np.ndarray]:
    """A threshold replaces the model's own, for the ranked tag or else for all. The confidence is the whole set's."""
    chosen = np.array([[name in tags for name in made.classes] for tags in made.label], dtype=bool)
    if rule.threshold is not None:
        chosen = np.where(rule.ranks(made.classes) | (not rule.rank), p >= rule.threshold, chosen)
    labels = objects(TAGS.cell(sorted(compress(made.classes, row))) for row in chosen)
    return labels, np.where(chosen, p, 1 - p).prod(1)


def _of_numbers(made: Predictions) -> Cells:
    if made.interval is None or made.confidence is None:
        return {"label": _rounded(made.label)}
    low, high = map(_rounded, made.interval.T)
    return {"label": _rounded(made.label), "confidence": made.confidence.round(4).tolist(), "low": low, "high": high}


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.7g}") for value in values.tolist()]
