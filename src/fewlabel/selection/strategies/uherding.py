"""Uncertainty herding (Bae et al., arXiv:2412.20644)."""

import torch
from torch import Tensor

from fewlabel.selection.outlook import Outlook
from fewlabel.selection.strategies.coverage import Cover, Coverage


class UHerding(Coverage):
    """MaxHerding with item i weighted by 1 - (p₁ - p₂). Until two classes are known it is MaxHerding."""

    kinds = ("classes",)
    reason = "it represents uncertain items"

    def weights(self, state: Cover, outlook: Outlook) -> Tensor:
        beliefs = outlook.classes(state.graph.rows)
        return torch.where(beliefs.seen().sum(1, keepdim=True) > 1, 1 - beliefs.margin(), 1) * state.graph.real
