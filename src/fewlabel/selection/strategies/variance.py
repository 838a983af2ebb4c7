"""Variance reduction, for numbers."""

from torch import Tensor

from fewlabel.learners.beliefs import Beliefs, NumberBeliefs
from fewlabel.selection.strategies.base import Greedy


class Variance(Greedy):
    """c* = argmax Σᵢ cov(i, c)² / (var(c) + noise): the fall in the pool's total predictive variance."""

    kinds = ("number",)
    reason = "its label most reduces the error expected over the pool"

    def start(self, pool: Tensor, mask: Tensor) -> Tensor:
        return mask

    def score(self, state: Tensor, beliefs: Beliefs) -> Tensor:
        assert isinstance(beliefs, NumberBeliefs) and beliefs.factor is not None
        factor = beliefs.factor * state[..., None]
        return (factor @ (factor.mT @ factor) * factor).sum(-1) / beliefs.variance()

    def anticipate(self, beliefs: Beliefs, picked: Tensor) -> Beliefs:
        return beliefs.expecting(picked[:, 0]) if isinstance(beliefs, NumberBeliefs) else beliefs
