"""What a target costs, whether the labels show that it is met, and what more of them would gain."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel.data.notes import warn
from fewlabel.modelling.draws import Draws, for_all_items
from fewlabel.modelling.family import Family
from fewlabel.modelling.modeller import Modeller
from fewlabel.modelling.targets import Goal, shown_threshold, thresholds

SAMPLE, POINTS = 4096, 60
MORE = 1.25 ** np.arange(1, 40)  # times the random labels


@dataclass(frozen=True)
class Promise:
    """Shares are of the items that have no label. `curve` has the model's own view of every threshold."""

    tasks: list[Any]
    measure: str
    name: Any
    value: float
    level: float
    random_labels: int
    threshold: float | None  # None while the labels cannot show it, and predictions stay on the safe side
    share: float  # that is flagged as the class, or for accuracy answered
    share_with_twice: float | None  # the random labels
    more_labels: int | None  # that would show it; None if no number would, with this model
    curve: list[tuple[float, float]] = field(default_factory=list, repr=False)  # the share, and the measure

    @property
    def expected(self) -> float:
        """The measure on the `curve` at the chosen `share`."""
        shares, measures = np.reshape(sorted(self.curve), (-1, 2)).T
        return float(np.interp(self.share, shares, measures)) if self.curve else 1.0

    def __str__(self) -> str:
        goal = Goal(self.measure, self.name, self.value, self.level)
        done = "answered, and the rest are left to people" if self.name is None else f"flagged as {self.name}"
        if self.threshold is not None:
            met = f"{goal} is met with {100 * self.level:g}% confidence, by {self.random_labels:,} random labels."
            cost = f"From a probability of {self.threshold:.3g}, {self.share:.0%} of the items are {done}."
            return f"{met} {cost}" + (
                f" Twice those labels would make it about {self.share_with_twice:.0%}." if self.share_with_twice else ""
            )
        safe = f"Until then {self.share:.0%} of the items are {done}."
        if self.more_labels is None:
            return f"{goal} is beyond the present model and pool, so label or add more items, or lower it. {safe}"
        more = f"That takes about {self.more_labels:,} more, which are asked for next."
        return f"The labels cannot show {goal} yet. {more} {safe}"


def all_promises(modeller: Modeller) -> list[Promise]:
    return [promise for family in modeller.families(modeller.pool.tasks) for promise in promises(family)]


def warn_if_unshown(modeller: Modeller) -> None:
    """On the safe side, predictions flag every item or none. Nobody should use those unawares."""
    for family in modeller.families(modeller.pool.tasks):
        for goal, threshold in thresholds(family).items():
            if threshold is None:
                return warn(str(_promise(family, goal, None)))


def promises(family: Family) -> list[Promise]:
    return [_promise(family, goal, threshold) for goal, threshold in thresholds(family).items()]


def fewest_cases(goal: Goal) -> int:
    """That can show a goal, if none of them is an error."""
    return int(np.ceil(np.log(1 - goal.level) / np.log(goal.value)))


def _promise(family: Family, goal: Goal, threshold: float | None) -> Promise:
    draws = Draws.of(family)
    count = len(draws) or len(for_all_items(family, draws))
    terms = list(family.tasks), goal.measure, goal.name, goal.value, goal.level, count
    if not family.can_predict:
        return Promise(*terms, None, float(goal.measure == "recall"), None, fewest_cases(goal))
    rows = np.random.default_rng(0).permutation(len(family.pool.data))
    rows = (unlabelled if len(unlabelled := rows[~np.isin(rows, family.rows)]) else rows)[:SAMPLE]
    scores = goal.scores(family.model.distribution(family.pool.features[rows]), family.classes)

    def share(threshold: float | None) -> float:
        return float(np.mean(scores >= (goal.safe if threshold is None else threshold)))

    # What the model expects of a sample of any size. It must leave room for that sample's own luck.
    expected = goal.trials(scores, scores, np.ones(len(scores)))
    sizes = (
        size
        for size in max(count, 10) * MORE
        if expected.bounds(goal.level, size / 2 / len(scores)).min() <= 1 - goal.value
    )
    needed, more = next(sizes, np.inf) - count, None if threshold is None else 0
    if threshold is None and needed <= family.ledger.wanted.sum() - len(family.rows):
        more = int(needed) + 1
    twice = shown_threshold(family, goal, times=2)
    steps = np.unique(np.linspace(0, len(expected.thresholds) - 1, POINTS).astype(int))
    curve = [
        (share(expected.thresholds[n]), float(1 - expected.errors[n] / max(expected.cases[n], 1e-12))) for n in steps
    ]
    return Promise(*terms, threshold, share(threshold), None if twice is None else share(twice), more, curve)
