"""Unit vectors, and the neighbour graph of a bounded sample that stands for a pool."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.learners.examples import pick

SAMPLE_SIZE = 2048
NEIGHBOURS = 7


def on_sphere(x: Tensor) -> Tensor:
    """Unit vectors. A few measurements get one more coordinate first, so that their size still counts."""
    width = x.shape[-1]
    return F.normalize(x if width >= EMBEDDING_WIDTH else F.pad(x, (0, 1), value=2 * width**0.5), dim=-1)


def masked_mean(values: Tensor, mask: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    weights = mask.to(values.dtype)  # summing booleans is slow
    return (values * weights).sum(dim, keepdim=True) / weights.sum(dim, keepdim=True).clamp(min=1)


def sampled_rows(mask: Tensor) -> Tensor:
    """[B, L], a fixed random sample of each pool's items, followed by padding where a pool is smaller than others."""
    shuffled = torch.randperm(mask.shape[1], generator=torch.Generator().manual_seed(0)).to(mask.device)
    size = min(SAMPLE_SIZE, max(int(mask.sum(1).max()), 1))
    return shuffled[(~mask[:, shuffled]).argsort(dim=1, stable=True)[:, :size]]


@dataclass(frozen=True)
class NeighbourGraph:
    """Up to SAMPLE_SIZE items of each pool. Only this is ever compared with itself, whatever the pool's size."""

    rows: Tensor  # [B, L]
    real: Tensor  # [B, L] false on padding
    vectors: Tensor  # [B, L, D] unit vectors, and zero on padding
    centre: Tensor  # [B, 1, 1] the mean cosine between two items
    spread: Tensor  # [B, 1, 1] its standard deviation, the unit in which similarities are scale-free
    near: Tensor  # [B, 1, 1] the mean cosine to an item's neighbours
    links: Tensor  # [B, L, L] the symmetric neighbour graph

    @classmethod
    def of(cls, pool: Tensor, mask: Tensor) -> "NeighbourGraph":
        rows = sampled_rows(mask)
        real, size = pick(mask, rows), rows.shape[1]
        vectors = on_sphere(pick(pool, rows)) * real[..., None]
        cosines = vectors @ vectors.mT
        pairs = real[:, :, None] & real[:, None] & ~torch.eye(size, dtype=torch.bool, device=mask.device)
        centre = masked_mean(cosines, pairs, (1, 2)).clamp(max=1 - 1e-4)
        spread = masked_mean((cosines - centre).square(), pairs, (1, 2)).sqrt().maximum(0.03 * (1 - centre))
        nearest, neighbours = cosines.masked_fill(~pairs, -2).topk(min(NEIGHBOURS, size))
        near = masked_mean(nearest, nearest > -2, (1, 2))
        weights = (1.5 * (nearest - near) / spread).clamp(-8, 4).exp() * (nearest > -2)
        links = torch.zeros_like(cosines).scatter_(2, neighbours, weights)
        return cls(rows, real, vectors, centre, spread, near, links + links.mT)

    def standard(self, cosines: Tensor) -> Tensor:
        return (cosines - self.centre) / self.spread

    def neighbours(self, cosines: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The cosines and positions [B, N, count] of the nearest sampled items, given cosines [B, N, L]."""
        return cosines.masked_fill(~self.real[:, None], -2).topk(min(count, cosines.shape[2]))

    def typical(self, distances: Tensor, quantile: float) -> Tensor:
        """[B, 1, 1], a quantile of the distances [B, L, L] between distinct items."""
        distances, pairs = distances[:, :128, :512], self.real[:, :128, None] & self.real[:, None, :512]
        apart = distances.masked_fill(~pairs | (distances < 1e-5), torch.nan)
        return apart.flatten(1).nanquantile(quantile, dim=1).nan_to_num(1.0)[:, None, None]
