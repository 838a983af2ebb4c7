"""How unlike every labelled item an item is."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.geometry import on_sphere

FALSE_ALARMS = 0.05
FOLDS = 20
MOST_NEIGHBOURS = 3
CLASS_WEIGHT = 2  # of a class's mean beside one of its items


@dataclass(frozen=True)
class Novelty:
    """One less the cosine to the nearest labelled items."""

    vectors: Tensor  # [n, D]
    classes: Tensor | None = None  # [n] each item's, as a number, where the labels are classes

    def __call__(self, vectors: Tensor) -> Tensor:
        centre, known, neighbours = self._reference
        units = F.normalize(on_sphere(vectors) - centre)
        return 1 - torch.cat([(part @ known.T).topk(neighbours).values.mean(1) for part in units.split(4096)])

    @cached_property
    def limit(self) -> float:
        """The novelty that only FALSE_ALARMS of the labelled items exceed when they are held out."""
        if len(self.vectors) < 2:
            return torch.inf
        fold = torch.arange(len(self.vectors), device=self.vectors.device) % FOLDS
        held_out = [self._of(fold != n)(self.vectors[fold == n]) for n in fold.unique()]
        return float(torch.cat(held_out).quantile(1 - FALSE_ALARMS, interpolation="higher"))

    def _of(self, rows: Tensor) -> "Novelty":
        return Novelty(self.vectors[rows], None if self.classes is None else self.classes[rows])

    @cached_property
    def _reference(self) -> tuple[Tensor | float, Tensor, int]:
        """The point that angles are measured at, the unit vectors to compare with, and how many of them count."""
        units = on_sphere(self.vectors)
        if self.classes is None:
            return 0.0, units, _neighbours(len(units))
        members = F.one_hot(self.classes.unique(return_inverse=True)[1]).to(units.dtype)
        if self.vectors.shape[1] < EMBEDDING_WIDTH:
            return 0.0, units, _neighbours(len(units) // members.shape[1])
        # Embeddings lie in a cone, and a bland item near its axis is close to everything. The mean shows the axis,
        # but for one class's share of it: without that share, few classes would lose what sets them apart.
        centre = units.mean(0) * (1 - 1 / members.shape[1])
        units = F.normalize(units - centre)
        # Drawn towards its class, an item loses its own wording. A scattered class has a short mean, and draws little.
        means = members.T @ units / members.sum(0)[:, None]
        return centre, F.normalize(units + CLASS_WEIGHT * members @ means), 1


def _neighbours(items_a_class: int) -> int:
    return min(max(items_a_class - 1, 1), MOST_NEIGHBOURS)
