"""What a model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fewlabel.features.items import Features
from fewlabel.learners.examples import Examples

FOLDS = 5


@dataclass(frozen=True)
class Labelled:
    features: Features
    y: np.ndarray  # as `Kind.targets` gives them; among tags, NaN is unknown
    classes: Sequence[Any] = ()
    hints: int = 0  # how many of the last rows are no labels, but a class's name, description or example
    expected: np.ndarray | None = None  # [n, outputs] for labels that are in doubt

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Labelled":
        """Some rows, in their order."""
        hints = int((np.arange(len(self))[rows] >= len(self) - self.hints).sum())
        expected = None if self.expected is None else self.expected[rows]
        return Labelled(self.features[rows], self.y[rows], self.classes, hints, expected)

    @property
    def ways(self) -> int:
        return max(len(self.classes), 1)

    def outputs(self) -> np.ndarray:
        """[n, outputs], which a regression is fitted to."""
        if self.y.dtype.kind == "i":
            plain = np.eye(self.ways)[self.y]
        else:
            plain = (self.y if self.y.ndim == 2 else self.y[:, None]).astype(float)
        return plain if self.expected is None else np.where(np.isnan(self.expected + plain), plain, self.expected)

    def joined(self, other: "Labelled") -> "Labelled":
        expected = None if self.expected is None else np.concatenate([self.expected, other.outputs()])
        y = np.concatenate([self.y, other.y])
        return Labelled(self.features.joined(other.features), y, self.classes, other.hints, expected)

    def thinned(self, most: int) -> "Labelled":
        """At most this many; the largest classes give up the most."""
        if len(self) <= most:
            return self
        order = np.random.default_rng(0).permutation(len(self))
        if self.y.dtype.kind == "i":
            order = order[np.argsort(self.y[order], kind="stable")]
            place_in_class = np.arange(len(self)) - np.searchsorted(self.y[order], self.y[order])
            order = order[np.argsort(place_in_class, kind="stable")]
        return self[np.sort(order[:most])]

    def examples(self) -> Examples:
        """As a batch of one task. Without labels it has a row of padding, since heads need one."""
        x, y = self.features.values, torch.from_numpy(self.y).to(self.features.values.device)
        y, mask = y.float() if y.is_floating_point() else y, torch.ones(len(y), dtype=torch.bool, device=x.device)
        x, y, mask = (part if len(self) else part.new_zeros(1, *part.shape[1:]) for part in (x, y, mask))
        return Examples(x[None], y[None], mask[None], 0 if y.is_floating_point() else self.ways)

    def folds(self) -> list[np.ndarray]:
        """Rows to hold out in turn. Each class is spread over the folds, so that none loses all its examples."""
        order = np.random.default_rng(0).permutation(len(self))
        order = order[np.argsort(self.y[order], kind="stable")] if self.y.ndim == 1 else order
        return [order[fold::FOLDS] for fold in range(min(FOLDS, len(self)))]

    def without(self, rows: np.ndarray) -> "Labelled":
        return self[np.setdiff1d(np.arange(len(self)), rows)]
