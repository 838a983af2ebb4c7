"""Coverage: MaxHerding (Bae et al., arXiv:2407.12212)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fewlabel.learners.beliefs import Beliefs
from fewlabel.learners.examples import pick
from fewlabel.models.heads.base import on_sphere
from fewlabel.selection.strategies.base import Greedy

SAMPLE_SIZE = 2048
WIDTH_QUANTILE = 0.1


@dataclass(frozen=True)
class Cover:
    pool: Tensor  # [B, M, D]
    rows: Tensor  # [B, L] the sample that stands for the pool
    sample: Tensor  # [B, L, D] unit vectors
    width: Tensor  # [B, 1, 1] σ²
    kernel: Tensor  # [B, L, L], zero on padding
    covered: Tensor  # [B, L] each item's best similarity to a taken one

    def gains(self, weights: Tensor | None = None) -> Tensor:
        """[B, M], how much taking each item would add. `weights` [B, M] say how much each item matters."""
        added = (self.kernel - self.covered[:, None]).clamp_(min=0)
        gains = added.sum(-1) if weights is None else (added @ pick(weights, self.rows)[..., None])[..., 0]
        return gains.new_zeros(self.pool.shape[:2]).scatter_(1, self.rows, gains)


class Coverage(Greedy):
    """c* = argmax Σᵢ max(k(i, c) - mᵢ, 0), with k = exp(-d²/σ²) and mᵢ item i's best k to a taken item.

    σ² is a quantile of the pool's squared distances. A large pool is represented by a fixed sample.
    """

    reason = "it represents items that no label covered"

    def start(self, pool: Tensor, mask: Tensor) -> Cover:
        shuffled = torch.randperm(mask.shape[1], generator=torch.Generator().manual_seed(0)).to(mask.device)
        rows = shuffled[(~mask[:, shuffled]).argsort(dim=1, stable=True)[:, :SAMPLE_SIZE]]
        sample, real = on_sphere(pick(pool, rows)), pick(mask, rows)
        distances = 2 - 2 * sample @ sample.mT
        pairs = real[:, :, None] & real[:, None]
        apart = distances.masked_fill(~pairs | (distances < 1e-5), torch.nan)[:, :128, :512].flatten(1)
        width = apart.nanquantile(WIDTH_QUANTILE, dim=1).nan_to_num(1.0)[:, None, None]
        return Cover(pool, rows, sample, width, (-distances / width).exp() * pairs, sample.new_zeros(real.shape))

    def update(self, state: Cover, picked: Tensor) -> Cover:
        distances = 2 - 2 * on_sphere(pick(state.pool, picked)) @ state.sample.mT
        similarity = (-distances / state.width).exp() * (picked >= 0)[..., None]
        return replace(state, covered=torch.maximum(state.covered, similarity.amax(1)))

    def score(self, state: Cover, beliefs: Beliefs) -> Tensor:
        return state.gains()
