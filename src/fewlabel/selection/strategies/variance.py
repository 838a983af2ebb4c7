"""Variance reduction, for numbers."""

import numpy as np
from torch import Tensor

from fewlabel.learners.beliefs import NumberBeliefs
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import greedy, rows_of
from fewlabel.selection.strategies.base import Strategy


class Variance(Strategy):
    """c* = argmax Σᵢ cov(i, c)² / (var(c) + noise): the fall in the pool's total predictive variance."""

    kinds = ("number",)
    reason = "its label most reduces the error expected over the pool"

    def start(self, pool: Tensor, mask: Tensor) -> Tensor:
        return mask

    def pick(self, state: Tensor, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        def reduction(beliefs: NumberBeliefs) -> Tensor:
            assert beliefs.factor is not None
            factor = beliefs.factor * state[..., None]
            return (factor @ (factor.mT @ factor) * factor).sum(-1) / beliefs.variance()

        beliefs = outlook.numbers()
        for pending in rows_of(outlook.pending).T:
            beliefs = beliefs.expecting(pending)
        return greedy(beliefs, reduction, lambda beliefs, rows: beliefs.expecting(rows[:, 0]), eligible, n, rng)
