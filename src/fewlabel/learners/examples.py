"""Labelled items for a batch of tasks, padded and masked."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Examples:
    x: Tensor  # [B, N, ...]
    y: Tensor  # [B, N] class numbers or floats, finite even where masked
    mask: Tensor  # [B, N] false for padding and for items without a label
    ways: int = 0  # the number of classes

    def one_hot(self) -> Tensor:
        """[B, N, ways], zero where masked."""
        classes = torch.arange(self.ways, device=self.y.device)
        return (self.y[..., None] == classes) & self.mask[..., None]

    def counts(self) -> Tensor:
        """[B, ways], the examples of each class."""
        return self.one_hot().sum(1)

    def present(self) -> Tensor:
        """[B, ways], true for the classes that have an example."""
        return self.one_hot().any(1)

    def class_means(self, vectors: Tensor) -> Tensor:
        """[B, ways, D] from [B, N, D]; zero for an absent class."""
        members = self.one_hot().to(vectors.dtype).mT
        return members @ vectors / members.sum(2, keepdim=True).clamp(min=1)

    def weights(self) -> Tensor:
        """[B, N], the weights of a mean over each task's examples."""
        return self.mask / self.mask.sum(1, keepdim=True).clamp(min=1)

    def thinned(self, most: int) -> "Examples":
        """At most this many examples; the largest classes give up the most."""
        examples = self.compact()
        if (size := examples.mask.shape[1]) <= most:
            return examples
        shuffled = torch.randperm(size, generator=torch.Generator().manual_seed(0)).to(self.mask.device)
        members = examples.one_hot()[:, shuffled]
        place_in_class = (members.cumsum(1) * members).sum(2).masked_fill(~members.any(2), size + 1)
        return examples.at(shuffled[place_in_class.argsort(dim=1, stable=True)[:, :most]])

    def at(self, rows: Tensor) -> "Examples":
        return replace(self, x=pick(self.x, rows), y=pick(self.y, rows), mask=pick(self.mask, rows))

    def compact(self) -> "Examples":
        """The same examples with as little padding as can be."""
        order = (~self.mask).argsort(dim=1, stable=True)[:, : max(int(self.mask.sum(1).max()), 1)]
        return self.at(order)


def pick(values: Tensor, rows: Tensor) -> Tensor:
    """values[b, rows[b]] for each task b."""
    return values[torch.arange(len(rows), device=rows.device)[:, None], rows]
