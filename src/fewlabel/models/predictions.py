"""What is predicted for some items, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fewlabel.data.columns import objects
from fewlabel.data.kinds import Kind


@dataclass(frozen=True)
class Predictions:
    """A row for each item. What a kind of label or a model does not give is None."""

    ids: np.ndarray
    label: np.ndarray  # None where a target leaves the item to people
    confidence: np.ndarray | None = None  # a class's probability; for a number, the share of the variance explained
    classes: Sequence[Any] = ()
    probabilities: np.ndarray | None = None  # [items, classes]
    spread: np.ndarray | None = None  # the standard deviation of a number
    interval: np.ndarray | None = None  # [items, 2]
    novelty: np.ndarray | None = None
    unfamiliar: np.ndarray | None = None  # more novel than nearly all the labelled items are

    @classmethod
    def of(cls, ids: np.ndarray, kind: Kind, classes: Sequence[Any], decided: dict[str, np.ndarray]) -> "Predictions":
        """From what `Distribution.decided` gave."""
        if "number" in decided:
            return cls(
                ids,
                decided["number"],
                decided.get("confidence"),
                spread=decided.get("spread"),
                interval=decided.get("interval"),
            )
        names, chosen = class_array(classes), decided["chosen"][:, : len(classes)]
        label = objects(names[row].tolist() for row in chosen) if kind.several else names[chosen.argmax(1)]
        if not decided["answered"].all():
            label = objects(
                y if is_answered else None for y, is_answered in zip(label.tolist(), decided["answered"], strict=True)
            )
        return cls(ids, label, decided["confidence"], list(classes), decided["probabilities"][:, : len(classes)])

    @classmethod
    def gathered(cls, parts: Sequence[tuple[np.ndarray, "Predictions"]], classes: Sequence[Any]) -> "Predictions":
        """Several tasks' predictions, each with the rows that it is for, in the order of the rows."""
        order = np.argsort(np.concatenate([rows for rows, _ in parts]))
        columns = {field.name: [getattr(part, field.name) for _, part in parts] for field in fields(cls)}
        columns["probabilities"] = [part._among(classes) for _, part in parts]
        del columns["classes"]
        whole = {name: column for name, column in columns.items() if all(part is not None for part in column)}
        return cls(**{name: np.concatenate(column)[order] for name, column in whole.items()}, classes=classes)

    def _among(self, classes: Sequence[Any]) -> np.ndarray | None:
        if self.probabilities is None:
            return None
        place, probabilities = {name: n for n, name in enumerate(classes)}, np.zeros((len(self.ids), len(classes)))
        probabilities[:, [place[name] for name in self.classes]] = self.probabilities
        return probabilities


def class_array(classes: Sequence[Any]) -> np.ndarray:
    return np.array(classes) if len(set(map(type, classes))) == 1 else objects(classes)
