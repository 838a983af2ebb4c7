"""The items of a family that were drawn by chance. Only these stand for the pool."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.modelling.family import Family
from fewlabel.store.ledger import Ledger


@dataclass(frozen=True)
class Draws:
    places: np.ndarray  # among the family's labelled items
    weights: np.ndarray  # how many of the pool's items each stands for
    skipped: float  # the share of the pool that the draws which were skipped stand for

    @classmethod
    def of(cls, family: Family, places: np.ndarray | None = None, task: Any = ...) -> "Draws":
        """Of all its tasks, or of one task with these labelled places."""
        ledger, places = family.ledger, np.arange(len(family.rows)) if places is None else places
        own = {place: item for place in places.tolist() if weight_of(ledger, item := family.items[place])}
        skipped = [i for i in family.labels.skipped if weight_of(ledger, i) and task in (..., ledger.task_of(i))]
        totals = Counter[Any]()
        for item in (*own.values(), *skipped):
            totals[ledger.task_of(item)] += weight_of(ledger, item)  # type: ignore[assignment]

        def expanded(item: Any) -> float:
            of_task = ledger.task_of(item)
            return weight_of(ledger, item) * ledger.sizes.get(of_task, 0) / totals[of_task]

        own = {place: item for place, item in own.items() if ledger.is_wanted(item)}
        weights = np.array(list(map(expanded, own.values())))
        lost = sum(map(expanded, filter(ledger.is_wanted, skipped)))
        return cls(np.array(list(own), dtype=int), weights, lost and lost / (lost + weights.sum()))

    def __len__(self) -> int:
        return len(self.places)


def for_all_items(family: Family, draws: Draws) -> Draws:
    """With the labels that were not drawn. Each stands for itself, as far as it was gone before the draws were made."""
    ledger, turns = family.ledger, family.ledger.snapshot.turns
    wanted = np.flatnonzero([ledger.is_wanted(item) for item in family.items])
    size = sum(ledger.sizes.get(task, 0) for task in family.tasks)
    if len(wanted) == size:  # a census
        return Draws(wanted, np.ones(size), 0.0)
    if not len(draws):
        return draws
    others = np.setdiff1d(wanted, draws.places)
    drawn_at, taken_at = ([turns[family.items[place]] for place in places] for places in (draws.places, others))
    own = 1 - np.searchsorted(np.sort(drawn_at), taken_at, side="right") / len(draws)
    weights = np.append(draws.weights * (1 - own.sum() / size), own[own > 0])
    return Draws(np.append(draws.places, others[own > 0]), weights, draws.skipped)


def weight_of(ledger: Ledger, item: Any) -> float:
    """How many times an item counts, and 0 unless it was drawn from all the items that are now in question."""
    asked = ledger.snapshot.drawn.get(item)
    if (
        asked is None
        or item not in ledger.row_of
        or asked.facts.get("where") not in (None, sorted(ledger.layout.where))
    ):
        return 0.0
    return asked.weight or 0.0
