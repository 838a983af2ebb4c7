"""How unlike every labelled item an item is."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from fewlabel.geometry import on_sphere

FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Novelty:
    """One less the mean cosine to the nearest few labelled items."""

    known: Tensor  # [n, D] unit vectors
    neighbours: int

    @classmethod
    def of(cls, vectors: Tensor, classes: int) -> "Novelty":
        return cls(on_sphere(vectors), min(max(len(vectors) // classes - 1, 1), 3))

    def __call__(self, vectors: Tensor) -> Tensor:
        return self._of_units(on_sphere(vectors), skip=0)

    @cached_property
    def limit(self) -> float:
        """The novelty that only FALSE_ALARMS of the labelled items exceed, each measured against the others."""
        if len(self.known) <= self.neighbours:
            return torch.inf
        return float(self._of_units(self.known, skip=1).quantile(1 - FALSE_ALARMS, interpolation="higher"))

    def _of_units(self, units: Tensor, skip: int) -> Tensor:
        nearest = [(part @ self.known.T).topk(self.neighbours + skip).values for part in units.split(4096)]
        return 1 - torch.cat(nearest)[:, skip:].mean(1)
