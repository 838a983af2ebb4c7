"""Margin sampling."""

from torch import Tensor

from fewlabel.selection.outlook import Outlook
from fewlabel.selection.strategies.base import Strategy


class Margin(Strategy):
    """x* = argmin p₁(x) - p₂(x), for the two likeliest classes."""

    kinds = ("classes",)
    reason = "two classes were nearly as likely"

    def score(self, state: None, outlook: Outlook) -> Tensor:
        return -outlook.classes().margin()
