"""A pool's geometry on graph-smoothed vectors, under a narrow and a broad kernel. It needs no labels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.geometry import NEIGHBOURS, NeighbourGraph, on_sphere
from fewlabel.learners.examples import pick


@dataclass(frozen=True)
class PoolKernels:
    pool: Tensor  # [B, M, D]
    graph: NeighbourGraph
    smooth: Tensor  # [B, L, D]
    widths: Tensor  # [B, 2, 1, 1]
    kernels: Tensor  # [B, 2, L, L]
    place: Tensor  # [B, M + 1] each row's position in the sample, or -1

    @classmethod
    def of(cls, pool: Tensor, mask: Tensor) -> "PoolKernels":
        graph = NeighbourGraph.of(pool, mask)
        walk = F.normalize(graph.links, p=1, dim=2)
        smooth = F.normalize(graph.vectors + walk @ (graph.vectors + walk @ graph.vectors), dim=-1)
        distances = 1 - smooth @ smooth.mT
        narrow, broad = graph.typical(distances, min(12 / distances.shape[1], 0.05)), graph.typical(distances, 0.2)
        widths = torch.stack([narrow, broad], 1)
        positions = torch.arange(distances.shape[1], device=pool.device).expand_as(graph.rows)
        place = graph.rows.new_full((len(mask), mask.shape[1] + 1), -1).scatter_(1, graph.rows, positions)
        return cls(pool, graph, smooth, widths, _kernels(distances, widths, graph), place)

    def of_rows(self, rows: Tensor) -> Tensor:
        """[B, 2, n, L] for any rows [B, n], and zero for NO_ROW."""
        places = pick(self.place, rows)
        kernels = pick(self.kernels.transpose(1, 2), places).transpose(1, 2)
        if ((places < 0) & (rows >= 0)).any():
            kernels = torch.where(places[:, None, :, None] < 0, self._outside_the_sample(rows), kernels)
        return kernels * (rows >= 0)[:, None, :, None]

    def cover(self, rows: Tensor) -> Tensor:
        """[B, 2, L], each sampled item's best similarity to one of these rows."""
        return self.of_rows(F.pad(rows, (0, 1), value=-1)).amax(2)

    def _outside_the_sample(self, rows: Tensor) -> Tensor:
        """An item is smoothed by its nearest sampled ones."""
        x = on_sphere(pick(self.pool, rows))
        _, neighbours = self.graph.neighbours(x @ self.graph.vectors.mT, NEIGHBOURS)
        around = pick(self.smooth, neighbours.flatten(1)).unflatten(1, neighbours.shape[1:]).mean(2)
        distances = 1 - F.normalize(x + 2 * around, dim=-1) @ self.smooth.mT
        return _kernels(distances, self.widths, self.graph)


def _kernels(distances: Tensor, widths: Tensor, graph: NeighbourGraph) -> Tensor:
    return (-distances[:, None] / widths).clamp_(min=-30).exp_() * graph.real[:, None, None]
