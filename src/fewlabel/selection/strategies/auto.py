"""The default: a meta-learned policy for classes, and variance reduction for numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fewlabel.selection.candidates import Candidates, Terrain, untouched
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import greedy, within
from fewlabel.selection.strategies.base import Strategy
from fewlabel.selection.strategies.variance import Variance


@dataclass(frozen=True)
class Pools:
    pool: Tensor
    mask: Tensor

    @cached_property
    def terrain(self) -> Terrain:  # not needed for numbers
        return Terrain.of(self.pool, self.mask)


class Auto(Strategy):
    """Ranks candidates by a small network, trained to predict how much each one's label adds to accuracy."""

    reason = "the policy expected its label to add the most accuracy"

    def start(self, pool: Tensor, mask: Tensor) -> Pools:
        return Pools(pool, mask)

    def pick(self, state: Pools, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        if outlook.kind == "number":
            return Variance().pick(state.mask, outlook, eligible, n, rng)
        candidates, ranker = Candidates.of(state.terrain, outlook, eligible, n, rng), outlook.policy().ranker

        def score(candidates: Candidates) -> Tensor:
            # Rounded, so that items which differ only by rounding error tie.
            features = candidates.features().round(decimals=3)
            # Practice has few pools of wholly separate clusters, so visiting each is not left to the network.
            first = untouched(features) & candidates.open
            return ranker(features)[..., 0].masked_fill(first.any(1, keepdim=True) & ~first, -torch.inf)

        places = greedy(candidates, score, Candidates.after, candidates.open, n, rng)
        return within(candidates.rows, places)

    def explain(self, outlook: Outlook) -> str:
        return Variance.reason if outlook.kind == "number" else self.reason
