"""Uncertainty sampling: Algorithm 1 of Ermis, Zappella and Archambeau."""

from torch import Tensor

from fewlabel.selection.outlook import Outlook
from fewlabel.selection.strategies.base import Strategy


class Entropy(Strategy):
    """x* = argmax H(p(y | x)).

    Until two classes are known every item has the same entropy, so the picks are random.
    """

    reason = "the prediction was uncertain"

    def score(self, state: None, outlook: Outlook) -> Tensor:
        return outlook.beliefs.entropy()
