"""What the random labels say of the errors that a family's model makes on all its items."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.modelling.asking import AUDIT
from fewlabel.modelling.draws import weight_of
from fewlabel.stats.totals import Round, error_weights
from fewlabel.store.ledger import Ledger

FEWEST_FRESH = 20  # draws from the grown pool, from which the earlier ones are needed no more


@dataclass(frozen=True)
class Sample:
    """How the items of some tasks were sampled. Each array has a row for each item."""

    answered_by: np.ndarray  # the row whose label or skip holds for it: its own, a copy's, or -1
    weights: np.ndarray  # what its error adds to a total
    random: np.ndarray  # the part of that which is chance
    stands_for: np.ndarray  # how many items a draw in its task stands for; 0 if its task has none
    drawn: np.ndarray
    added: int  # items that came into the pool after the draws

    @classmethod
    def of(cls, ledger: Ledger, data: Dataset) -> "Sample":
        own = np.array([item in ledger.snapshot.answers for item in data.ids], dtype=bool)
        answered_by, copies = _answered_by(data, own)
        turns = np.full(len(data) + 1, np.inf)
        turns[np.flatnonzero(own)] = [_turn(ledger, item) for item in data.ids[own]]
        turns, worth = turns[answered_by], np.zeros(len(data) + 1)
        worth[np.flatnonzero(own)] = [weight_of(ledger, item) for item in data.ids[own]]
        added = sum(_leave_out_stale(ledger, data, rows, worth, task) for task, rows in data.rows_by_task().items())
        drawn, worth = worth[:-1] > 0, worth[answered_by]
        across = np.zeros(len(data) + 1, dtype=bool)
        across[np.flatnonzero(drawn)] = [bool(ledger.snapshot.drawn[i].facts.get("across")) for i in data.ids[drawn]]
        across = across[answered_by]
        shared = _rates(turns, turns[drawn & across])
        weights, random, stands_for = np.zeros((3, len(data)))
        for rows in data.rows_by_task().values():
            rates = shared | _rates(turns[rows], turns[rows[(drawn & ~across)[rows]]])
            if not rates:
                continue
            members: dict[float, list[int]] = defaultdict(list)
            for place in np.flatnonzero(worth[rows]).tolist():
                members[turns[rows[place]]].append(place)
            # Chance moves the weights' mean from one, and dividing by it takes that noise out.
            relative = worth[rows] / copies[rows] / (worth[rows[drawn[rows]]].mean() if members else 1)
            rounds = [Round(t, rate, np.array(members[t], int), relative[members[t]]) for t, rate in rates.items()]
            weights[rows], random[rows] = error_weights(turns[rows], rounds)
            mass = random[rows].sum()
            stands_for[rows] = np.square(random[rows]) @ copies[rows] / mass if mass else 1 / sum(rates.values())
        return cls(answered_by, weights, random * np.sqrt(copies), stands_for, drawn, added)


def _answered_by(data: Dataset, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """And for each row, how many share that answer. A table's equal rows may differ in label, and are drawn apart."""
    rows = np.arange(len(data))
    code = rows if data.inputs.is_table else data.copies(None)
    first = np.full(len(data), -1)
    first[code[own][::-1]] = rows[own][::-1]
    answered_by = np.where(own, rows, first[code])
    return answered_by, np.where(answered_by < 0, 1, np.bincount(answered_by + 1)[answered_by + 1])


def _turn(ledger: Ledger, item: str) -> float:
    """Within one request the audit draws first, then the batch does, and then the strategy picks."""
    turn, asked = ledger.snapshot.turns[item], ledger.snapshot.drawn.get(item)
    if asked is None or "turn" not in asked.facts:  # before format 3, an audit's items were asked for one by one
        return 0.0 if asked and asked.weight else turn
    return turn + (0.2 if asked.weight is None else 0.0 if asked.detail == AUDIT else 0.1)


def _rates(turns: np.ndarray, of_draws: np.ndarray) -> dict[float, float]:
    """By turn. Draws that are unanswered do not count, as if chance had left them out."""
    at, counts = np.unique(of_draws, return_counts=True)
    return dict(zip(at.tolist(), counts / (len(turns) - np.searchsorted(np.sort(turns), at)), strict=True))


def _leave_out_stale(ledger: Ledger, data: Dataset, rows: np.ndarray, worth: np.ndarray, task: Any) -> int:
    """Draws say nothing of items that came later. Gives how many did, unless there are enough fresh draws."""
    rows = rows[worth[rows] > 0]
    size = ledger.sizes[task]
    added = np.array([size - ledger.snapshot.drawn[item].facts.get("of", size) for item in data.ids[rows]]).clip(min=0)
    if (added == 0).sum() < FEWEST_FRESH:
        return int(added.max(initial=0))
    worth[rows[added > 0]] = 0
    return 0
