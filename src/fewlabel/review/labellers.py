"""How accurate each person is, and how well people agree."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from fewlabel.data.kinds import Kind
from fewlabel.modelling.family import Family
from fewlabel.modelling.modeller import Modeller
from fewlabel.review.audit import wilson

MOST_DISTINCT = 2000  # answers, of which the disagreement by chance is worked out
SHOWN = 5


@dataclass(frozen=True)
class Labeller:
    """A number is right if it is no slip, and near enough to its item's label not to dispute it."""

    who: str
    answers: int
    accuracy: float
    low: float  # a 90% interval
    high: float


@dataclass(frozen=True)
class Team:
    labellers: list[Labeller]
    alpha: float | None = None  # Krippendorff's: 1 is perfect agreement, and 0 that of chance
    shared: int = 0  # items that several people have answered
    disputed: int = 0
    confused: list[tuple[Any, Any, int]] = field(
        default_factory=list
    )  # two classes, and how often people differ on them


def team(modeller: Modeller) -> Team:
    right, kind = defaultdict(list), modeller.kind
    for family in (_weighing_votes(family) for family in modeller.families() if len(family.rows) > 1):
        for person, chance in zip(family.votes.person, _chances_right(family), strict=True):
            right[family.people[person]].append(chance)
    answers = [list(votes.values()) for votes in modeller.labels.votes.values()]
    pairs = (
        Counter(
            tuple(kind.ordered(pair)) for of_item in answers for pair in combinations(of_item, 2) if pair[0] != pair[1]
        )
        if kind.has_classes and not kind.several
        else Counter()
    )
    classes = list(dict.fromkeys(name for family in modeller.families() for name in family.classes))
    return Team(
        [_labeller(who, np.array(chances)) for who, chances in sorted(right.items())],
        krippendorffs_alpha(answers, kind, classes),
        len(answers),
        len(modeller.pool.disputed()),
        [(a, b, count) for (a, b), count in pairs.most_common(SHOWN)],
    )


def _weighing_votes(family: Family) -> Family:
    """People are judged by all their answers, even where only the latest one is the label."""
    if family.ledger.setup.votes or not family.labels.votes:
        return family
    ledger = family.ledger.frozen()
    ledger.setup = replace(ledger.setup, votes=True)
    return replace(family, ledger=ledger)


def _chances_right(family: Family) -> np.ndarray:
    """For each answer. A number that is its item's only one is the label, and so can be judged only as a slip."""
    votes, consensus = family.votes, family.consensus
    if family.kind.has_classes:
        return consensus.right
    is_near = np.abs(votes.y - consensus.y[votes.item]) <= family.kind.tolerance(votes.y)
    is_compared = np.bincount(votes.item)[votes.item] > 1
    can_tell = is_compared | ~np.isin(votes.person, votes.person[is_compared])
    return np.where(can_tell, is_near & (consensus.right > 0.5), np.nan)


def _labeller(who: str, right: np.ndarray) -> Labeller:
    """Wilson's interval, for as many answers as would tell as much if the truth were known."""
    answers, right = len(right), right[~np.isnan(right)]
    p = float(right.mean())
    hidden = (right * (1 - right)).mean() / max(p * (1 - p), 1e-9)  # the share of the information that is missing
    return Labeller(who, answers, p, *wilson(p, max(len(right) * (1 - hidden), 1)))


def krippendorffs_alpha(answers: Sequence[Sequence[Any]], kind: Kind, classes: Sequence[Any]) -> float | None:
    """From each item's answers, of which it has at least two. None if they are all the same."""
    counts = Counter(label for of_item in answers for label in of_item)
    if len(counts) < 2:
        return None
    alike = Counter(tuple(of_item) for of_item in answers)
    observed = sum(times * kind.distances(labels, classes).sum() / (len(labels) - 1) for labels, times in alike.items())
    labels, n = zip(*list(counts.items())[:: len(counts) // MOST_DISTINCT + 1], strict=True)
    by_chance = np.array(n) @ kind.distances(labels, classes) @ n / (sum(n) * (sum(n) - 1))
    return float(1 - observed / counts.total() / by_chance)
