"""The baseline."""

import torch
from torch import Tensor

from fewlabel.selection.outlook import Outlook
from fewlabel.selection.strategies.base import Strategy


class Random(Strategy):
    reason = "chosen at random"

    def score(self, state: None, outlook: Outlook) -> Tensor:
        return torch.zeros_like(outlook.labelled, dtype=torch.float32)  # all ties, which fall at random
