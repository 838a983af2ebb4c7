"""The baseline."""

import torch
from torch import Tensor

from fewlabel.learners.beliefs import Beliefs
from fewlabel.selection.strategies.base import Strategy


class Random(Strategy):
    reason = "chosen at random"

    def start(self, pool: Tensor, mask: Tensor) -> Tensor:
        return torch.zeros_like(mask, dtype=torch.float32)

    def score(self, state: Tensor, beliefs: Beliefs) -> Tensor:
        return state  # all ties, which fall at random
