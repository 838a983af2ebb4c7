"""Coverage: MaxHerding (Bae et al., arXiv:2407.12212)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from fewlabel.geometry import NeighbourGraph, on_sphere
from fewlabel.learners.examples import pick
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import greedy
from fewlabel.selection.strategies.base import Strategy

WIDTH_QUANTILE = 0.1


@dataclass(frozen=True)
class Cover:
    pool: Tensor  # [B, M, D]
    graph: NeighbourGraph
    width: Tensor  # [B, 1, 1] σ²/2
    kernel: Tensor  # [B, L, L], zero on padding
    covered: Tensor  # [B, L] each sampled item's best similarity to a taken one

    def gains(self, weights: Tensor) -> Tensor:
        """[B, M], what taking each item would add, where sampled items matter by `weights` [B, L]."""
        gains = ((self.kernel - self.covered[:, None]).clamp_(min=0) @ weights[..., None])[..., 0]
        return gains.new_zeros(self.pool.shape[:2]).scatter_(1, self.graph.rows, gains)


class Coverage(Strategy):
    """c* = argmax Σᵢ max(k(i, c) - mᵢ, 0), with k = exp(-d²/σ²) and mᵢ item i's best k to a taken item.

    σ² is a quantile of the pool's squared distances. A large pool is represented by a fixed sample.
    """

    reason = "it represents items that no label covered"

    def start(self, pool: Tensor, mask: Tensor) -> Cover:
        graph = NeighbourGraph.of(pool, mask)
        distances = 1 - graph.vectors @ graph.vectors.mT
        width = graph.typical(distances, WIDTH_QUANTILE)
        kernel = (-distances / width).exp() * graph.real[:, None]
        return Cover(pool, graph, width, kernel, torch.zeros_like(kernel[:, 0]))

    def update(self, state: Cover, picked: Tensor) -> Cover:
        distances = 1 - on_sphere(pick(state.pool, picked)) @ state.graph.vectors.mT
        similarity = (-distances / state.width).exp() * (picked >= 0)[..., None]
        return replace(state, covered=torch.maximum(state.covered, similarity.amax(1)))

    def pick(self, state: Cover, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        weights = self.weights(state, outlook)
        return greedy(state, lambda cover: cover.gains(weights), self.update, eligible, n, rng)

    def weights(self, state: Cover, outlook: Outlook) -> Tensor:
        return state.graph.real.float()
