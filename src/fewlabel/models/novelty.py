"""How unlike every labelled item an item is."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.models.sample import on_sphere

FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Novelty:
    """One less the mean cosine to the nearest few labelled items."""

    known: Tensor  # [n, D] unit vectors
    neighbours: int

    @classmethod
    def of(cls, vectors: Tensor, classes: int) -> "Novelty":
        return cls(on_sphere(vectors), min(max(len(vectors) // classes - 1, 1), 3))

    def __call__(self, vectors: Tensor, skip: int = 0) -> Tensor:
        nearest = [(on_sphere(part) @ self.known.T).topk(self.neighbours + skip).values for part in vectors.split(4096)]
        return 1 - torch.cat(nearest)[:, skip:].mean(1)

    def limit(self, vectors: Tensor) -> float:
        """The novelty that only FALSE_ALARMS of the labelled `vectors` exceed, each measured against the others."""
        if len(vectors) <= self.neighbours:
            return torch.inf
        return float(self(vectors, skip=1).quantile(1 - FALSE_ALARMS, interpolation="higher"))
