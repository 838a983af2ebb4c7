"""Strategies. To add one, write a file like entropy.py and name its class here."""

from fewlabel.data.kinds import as_kind
from fewlabel.errors import FewlabelError, require_choice
from fewlabel.selection.strategies.auto import Auto
from fewlabel.selection.strategies.badge import Badge
from fewlabel.selection.strategies.base import Strategy
from fewlabel.selection.strategies.batchbald import BatchBald
from fewlabel.selection.strategies.coverage import Coverage
from fewlabel.selection.strategies.entropy import Entropy
from fewlabel.selection.strategies.margin import Margin
from fewlabel.selection.strategies.random import Random
from fewlabel.selection.strategies.uherding import UHerding
from fewlabel.selection.strategies.variance import Variance

STRATEGIES: dict[str, type[Strategy]] = {
    "auto": Auto,
    "random": Random,
    "entropy": Entropy,
    "coverage": Coverage,
    "variance": Variance,
    "margin": Margin,
    "maxherding": Coverage,
    "uherding": UHerding,
    "badge": Badge,
    "batchbald": BatchBald,
}


def make_strategy(strategy: str | Strategy, kind: str | None) -> Strategy:
    name = strategy if isinstance(strategy, str) else type(strategy).__name__
    if isinstance(strategy, str):
        require_choice("strategy", strategy, STRATEGIES)
        strategy = STRATEGIES[strategy]()
    if kind is not None and as_kind(kind).form not in strategy.kinds:
        raise FewlabelError(f"The strategy {name} is not for {kind}. Use auto, or check the kind (kind=, or --kind).")
    return strategy
