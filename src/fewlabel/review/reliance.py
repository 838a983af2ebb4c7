"""Which columns and words a Gaussian process relies on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout
from fewlabel.models.process.kernel import Kernel
from fewlabel.models.process.regression import Regression
from fewlabel.portable import term_number, terms

ITEMS = 128
MOST_COLUMNS = 100
WORDS_SHOWN = 6
LEAST_SHARE = 0.01


def column_shares(regression: Regression, items: Features) -> dict[str, float]:
    """Each column's share of how far the predictions move when it is shuffled, largest first."""
    views = regression.layout.views
    columns = list(dict.fromkeys(view.column for view in views))
    if not 1 < len(columns) <= MOST_COLUMNS:
        return {}
    items = items[np.random.default_rng(0).permutation(len(items))[:ITEMS]]
    before, moves = regression.posterior.mean(regression.scaled(items)), {}
    for column in columns:
        shuffled = with_column(items, regression.layout, column, items.values.roll(1, 0))
        moves[column] = float(np.square(regression.posterior.mean(regression.scaled(shuffled)) - before).sum())
    shares = {column: move / (sum(moves.values()) or 1) for column, move in moves.items()}
    return {
        column: shares[column] for column in sorted(shares, key=lambda c: -shares[c]) if shares[column] >= LEAST_SHARE
    }


def with_column(items: Features, layout: RowLayout, column: str, others: Tensor) -> Features:
    """With that column's views taken from other rows."""
    values = items.values.clone()
    for view in (view for view in layout.views if view.column == column):
        values[:, view.span] = others[:, view.span]
    return replace(items, values=values)


def telling_words(regression: Regression, labelled: Dataset, names: Sequence[Any]) -> dict[Any, list[str]]:
    """For each output, the terms of the labelled texts that raise it most. One text alone makes no term telling."""
    words = dict[Any, list[str]]()
    views, items = regression.layout.of_type("words"), regression.scaled(regression.features)
    if not views:
        return words
    weights = {
        c.view: w for c, w in zip(Kernel(regression.layout).components, regression.hyperparameters.shared, strict=True)
    }
    effects = sum(weights[v.name] * (items.units[v.name].T @ regression.posterior.coefficients) for v in views)
    uses = sum((items.units[view.name] > 0).sum(0) for view in views)
    effects = np.asarray(effects) * (np.asarray(uses) > 1)[:, None]
    texts = (text for column in labelled.inputs.columns.values() if column.type == "text" for text in column.values)
    spelled = {term_number(term): term for text in texts for term in terms(text)}
    for name, effect in zip(names, effects.T, strict=False):
        strongest = [int(regression.scaling.vocabulary[n]) for n in np.argsort(-effect)[:WORDS_SHOWN] if effect[n] > 0]
        if found := [spelled[number] for number in strongest if number in spelled]:
            words[name] = found
    return words
