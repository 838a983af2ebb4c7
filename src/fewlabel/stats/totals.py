"""Totals over a pool, from a model's predictions and the errors that it made on items drawn by chance.

Each round of draws gives an unbiased total: the labels from before it, the predictions for all other items, and each
drawn item's error over its chance. The rounds are averaged with Murthy's weights, so that with even chances and no
model the result is the plain sample mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Round:
    """Items that were drawn together, from those that were still open at its turn."""

    turn: float
    rate: float  # the share of those that it drew
    rows: np.ndarray  # of the items in question
    weights: np.ndarray  # the mean chance over each one's own


def error_weights(turns: np.ndarray, rounds: Sequence[Round]) -> tuple[np.ndarray, np.ndarray]:
    """For items that were taken at these turns: what each one's error adds to the total, and the part that is chance.

    >>> drawn = Round(0, 0.25, np.array([0]), np.ones(1))
    >>> error_weights(np.array([0, np.inf, np.inf, np.inf]), [drawn])[0].tolist()
    [3.0, -1.0, -1.0, -1.0]
    """
    rounds = sorted(rounds, key=lambda round: round.turn)
    at, rates = np.array([(round.turn, round.rate) for round in rounds]).T
    still_open = len(turns) - np.searchsorted(np.sort(turns), at)
    say = rates / (still_open * (1 - rates) + 1e-9)
    say /= say.sum()
    weights, random = -np.append(0, np.cumsum(say))[np.searchsorted(at, turns, side="right")], np.zeros(len(turns))
    for round, own in zip(rounds, say, strict=True):
        chances = round.rate / round.weights
        weights[round.rows] += own / chances
        random[round.rows] = own / chances * np.sqrt((1 - chances).clip(min=0))
    return weights, random


def margins(variance: np.ndarray, unit: np.ndarray, level: float) -> np.ndarray:
    """[2, ...], how far the truth may lie below and above a total. The arguments have the errors of each sign apart.

    A normal interval fails where few errors were seen, since their variance is then too low whenever their sum is. So
    each sign's sum gets the score interval of a Poisson count of its typical error, the `unit`, and the two are
    combined as Zou and Donner (2008) do.
    """
    from scipy.special import ndtri

    z = ndtri((1 + level) / 2)
    shift = z**2 * unit / 2
    half = np.sqrt(z**2 * variance + shift**2)
    return np.hypot(half + shift, (half - shift)[::-1])
