"""The default: coverage first and uncertainty later for classes, variance reduction for numbers."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewlabel.learners.beliefs import ABSENT, Beliefs, ClassBeliefs
from fewlabel.selection.strategies.base import Greedy
from fewlabel.selection.strategies.coverage import Cover, Coverage
from fewlabel.selection.strategies.variance import Variance


@dataclass(frozen=True)
class State:
    cover: Cover
    mask: Tensor


class Auto(Greedy):
    def start(self, pool: Tensor, mask: Tensor) -> State:
        return State(Coverage().start(pool, mask), mask)

    def update(self, state: State, picked: Tensor) -> State:
        return State(Coverage().update(state.cover, picked), state.mask)

    def pick(self, state: State, beliefs: Beliefs, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        if isinstance(beliefs, ClassBeliefs):
            return super().pick(state, beliefs, eligible, n, rng)
        return Variance().pick(state.mask, beliefs, eligible, n, rng)

    def score(self, state: State, beliefs: Beliefs) -> Tensor:
        assert isinstance(beliefs, ClassBeliefs)
        doubt = torch.where(_all_seen(beliefs), 1 - beliefs.margin(), 1)
        return state.cover.gains(doubt)

    def explain(self, state: State, beliefs: Beliefs) -> str:
        if not isinstance(beliefs, ClassBeliefs):
            return Variance.reason
        return "it represents uncertain items" if _all_seen(beliefs).all() else Coverage.reason


def _all_seen(beliefs: ClassBeliefs) -> Tensor:
    seen = beliefs.logits[:, 0] > ABSENT
    return (seen.all(1) & (seen.sum(1) > 1))[:, None]
