"""The thresholds that keep a promised recall, precision or accuracy.

Items that were drawn by chance test them. Those items teach too, so each is scored by the model without its own label.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.kinds.distribution import Distribution, Rule
from fewlabel.data.spelling import name_key
from fewlabel.modelling.draws import Draws, for_all_items
from fewlabel.modelling.family import Family
from fewlabel.stats.thresholds import Trials, among_members, among_those_above
from fewlabel.store.ledger import Ledger
from fewlabel.store.renames import present_name

WHILE_UNSHOWN, ONCE_SHOWN = 1.0, 0.5  # the share of a batch that is drawn by chance
FEW_NEWCOMERS = 0.05  # of the items
NEVER = 2.0  # a probability that nothing reaches


@dataclass(frozen=True)
class Goal:
    measure: str  # recall, precision or accuracy
    name: Any  # the class or tag; None for accuracy
    value: float
    level: float

    @classmethod
    def all_of(cls, ledger: Ledger, task: Any) -> list["Goal"]:
        """The stored ones, under their classes' present names."""
        target, renames = ledger.setup.target, ledger.snapshot.renames
        return [
            cls(measure, name and present_name(name, task, renames, target["renames"]), value, target["level"])
            for measure, name, value in target.get("goals", ())
        ]

    def __str__(self) -> str:
        return f"{100 * self.value:.6g}% {self.measure}" + (f" for {self.name}" if self.name is not None else "")

    def place(self, classes: list[Any]) -> int | None:
        return next((n for n, name in enumerate(classes) if name_key(name) == name_key(self.name)), None)

    def scores(self, made: Distribution, classes: list[Any]) -> np.ndarray:
        """What the threshold is set on. Each is also the model's probability of a hit."""
        return (
            made.decided(Rule(favours_rare=False))["confidence"]
            if self.name is None
            else made.expected()[:, self.place(classes)]
        )

    def hits(self, made: Distribution, y: np.ndarray, classes: list[Any]) -> np.ndarray:
        """1 for a member of the class, or for accuracy for a right answer. NaN is unknown."""
        observed = made.observed(y)
        if self.name is not None:
            return observed[:, self.place(classes)]
        return (
            (np.isnan(observed) | (observed == made.decided(Rule(favours_rare=False))["chosen"])).all(1).astype(float)
        )

    def trials(self, scores: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> Trials:
        if self.measure == "recall":
            return among_members(scores, hits, weights, scores)
        return among_those_above(scores, 1 - hits, weights, 1 - scores)

    def threshold(self, scores: np.ndarray, hits: np.ndarray, weights: np.ndarray, times: float = 1) -> float | None:
        """None if the sample cannot show it. The few surest items prove little, so the search starts where the model
        itself expects the best bound."""
        if not len(scores):
            return None
        expected = self.trials(scores, scores, weights).bounds(self.level, times)
        start = 0 if self.measure == "recall" else int(expected.argmin())
        return self.trials(scores, hits, weights).loosest(1 - self.value, self.level, start, times)

    @property
    def safe(self) -> float:
        """The threshold that keeps the promise without any evidence: flag everything, or answer nothing."""
        return 0.0 if self.measure == "recall" else NEVER


def goals_of(family: Family) -> list[Goal]:
    goals = Goal.all_of(family.ledger, family.tasks[0])
    return [goal for goal in goals if goal.name is None or goal.place(family.classes) is not None]


def shown_threshold(family: Family, goal: Goal, times: float = 1) -> float | None:
    """One that holds both for the items without a label and for new ones.

    The two differ, since labelling takes the hardest items out of the pool and leaves them in any new file.
    """
    draws = Draws.of(family)
    samples = [sample for sample in (draws, for_all_items(family, draws)) if len(sample)]
    if family.calibration is None or not samples:
        return None
    unseen = family.as_newcomers if _has_newcomers(family) else family.left_out
    found = []
    for sample in samples:
        made = unseen[sample.places].calibrated(family.calibration.mode)
        known = ~np.isnan(hits := goal.hits(made, family.y[sample.places], family.classes))
        threshold = goal.threshold(goal.scores(made, family.classes)[known], hits[known], sample.weights[known], times)
        if threshold is None:
            return None
        found.append(threshold)
    return min(found) if goal.measure == "recall" else max(found)


def _has_newcomers(family: Family) -> bool:
    """Much of the pool is of tasks without labels, as in a campaign. The model knows those less well than the rest."""
    sizes, known = family.ledger.sizes, set(map(family.ledger.task_of, family.items))
    of_newcomers = sum(sizes.get(task, 0) for task in family.tasks if task not in known)
    return len(known) > 1 and of_newcomers > FEW_NEWCOMERS * sum(sizes.get(task, 0) for task in family.tasks)


def thresholds(family: Family) -> dict[Goal, float | None]:
    return {goal: shown_threshold(family, goal) for goal in goals_of(family)}


def promised_rule(family: Family) -> Rule:
    by_class, least = np.full(max(len(family.classes), 1), np.nan), None
    for goal, found in thresholds(family).items():
        # A little under it, so that an item with the very same score still reaches it after rounding.
        threshold = goal.safe if found is None else found * (1 - 1e-6)
        if goal.name is None:
            least = threshold
        else:
            by_class[goal.place(family.classes)] = threshold
    return Rule(None if np.isnan(by_class).all() else by_class, least or 0.0, favours_rare=least is None)


def evidence_share(family: Family) -> float:
    """Of a batch, what the target needs to be drawn by chance."""
    found = thresholds(family).values()
    return 0.0 if not found else WHILE_UNSHOWN if None in found else ONCE_SHOWN


def relevance(family: Family, made: Distribution) -> np.ndarray:
    """[n], how much each item's label would tell: of the target's classes if there are any, and else of the shares."""
    if not (goals := goals_of(family)):
        return np.sqrt(made.variance().sum(1))
    even = np.ones(len(made))  # for recall, since what a threshold misses could be any of the items below it
    return np.mean([even if goal.measure == "recall" else goal.scores(made, family.classes) for goal in goals], axis=0)
