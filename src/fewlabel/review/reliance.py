"""Which columns and words a Gaussian process relies on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.features.words import term_number, terms
from fewlabel.models.process.kernel import Kernel
from fewlabel.models.process.regression import Regression

ITEMS = 128
MOST_COLUMNS = 100
WORDS_SHOWN = 6
LEAST_SHARE = 0.01


def column_shares(regression: Regression, rows: np.ndarray) -> dict[str, float]:
    """Each column's share of how far the predictions move when it is shuffled, largest first."""
    views = [view for view in regression.layout.views if view.column]
    columns = list(dict.fromkeys(view.column for view in views))
    if not 1 < len(columns) <= MOST_COLUMNS:
        return {}
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:ITEMS]]
    before, moves = regression.posterior.mean(regression.scaled(rows)), {}
    for column in columns:
        shuffled = rows.copy()
        for view in (view for view in views if view.column == column):
            shuffled[:, view.span] = np.roll(rows[:, view.span], 1, axis=0)
        moves[column] = float(np.square(regression.posterior.mean(regression.scaled(shuffled)) - before).sum())
    shares = {column: move / (sum(moves.values()) or 1) for column, move in moves.items()}
    return {
        column: shares[column] for column in sorted(shares, key=lambda c: -shares[c]) if shares[column] >= LEAST_SHARE
    }


def telling_words(regression: Regression, labelled: Dataset, names: Sequence[Any]) -> dict[Any, list[str]]:
    """For each output, the terms of the labelled texts that raise it most. One text alone makes no term telling."""
    state, words = regression.state, dict[Any, list[str]]()
    views, items = regression.layout.of_type("words"), regression.scaled(state.rows)
    if not views:
        return words
    weights = {
        c.view: w for c, w in zip(Kernel(regression.layout).components, state.hyperparameters.shared, strict=True)
    }
    effects = sum(weights[v.name] * (items.units[v.name].T @ regression.posterior.coefficients) for v in views)
    uses = sum((items.units[view.name] > 0).sum(0) for view in views)
    effects = np.asarray(effects) * (np.asarray(uses) > 1)[:, None]
    texts = (text for column in labelled.inputs.columns.values() if column.type == "text" for text in column.values)
    spelled = {term_number(term): term for text in texts for term in terms(text)}
    for name, effect in zip(names, effects.T, strict=False):
        strongest = [int(state.scaling.vocabulary[n]) for n in np.argsort(-effect)[:WORDS_SHOWN] if effect[n] > 0]
        if found := [spelled[number] for number in strongest if number in spelled]:
            words[name] = found
    return words
