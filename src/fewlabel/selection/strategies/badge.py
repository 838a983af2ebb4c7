"""BADGE (Ash et al., 2020)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.geometry import on_sphere
from fewlabel.learners.examples import pick
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import drawn, greedy, within
from fewlabel.selection.strategies.base import Strategy

MOST_CANDIDATES = 10_000


class Badge(Strategy):
    """k-means++ seeding over the last layer's gradients g = (p - onehot(ŷ)) ⊗ x, starting from the origin.

    ⟨g, g'⟩ is the product of the two factors' inner products, so no gradient is ever formed.
    """

    kinds = ("classes",)
    reason = "its label would change the model much, and unlike the rest of its batch"

    def start(self, pool: Tensor, mask: Tensor) -> Tensor:
        return pool

    def pick(self, state: Tensor, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        rows = drawn(eligible, max(MOST_CANDIDATES, n), rng)
        x, p = on_sphere(pick(state, rows)), outlook.classes(rows).probabilities()
        residual = p - F.one_hot(p.argmax(-1), p.shape[-1])
        lengths = residual.square().sum(-1)

        def nearer(distances: Tensor, place: Tensor) -> Tensor:
            products = ((residual @ pick(residual, place).mT) * (x @ pick(x, place).mT))[..., 0]
            return distances.minimum(lengths + pick(lengths, place) - 2 * products)

        def sampled(distances: Tensor) -> Tensor:
            # The Gumbel trick: the largest of these is a draw in proportion to the squared distance.
            return distances.clamp(min=1e-30).log() + torch.from_numpy(rng.gumbel(size=distances.shape)).to(distances)

        return within(rows, greedy(lengths, sampled, nearer, rows >= 0, n, rng))
