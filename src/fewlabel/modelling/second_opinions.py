"""With votes, the labelled items that are worth another person's answer."""

from collections.abc import Sequence
from typing import Any

from fewlabel.modelling.modeller import Modeller
from fewlabel.modelling.offer import Query
from fewlabel.selection.sampling import random_places

# A wrong label misleads about as much as a right one teaches, so mending one is worth two new ones.
WORTH_A_NEW_ITEM = 0.33  # the doubt from which that pays
MOST_ANSWERS, MOST_SHARE = 5, 0.3  # for an item, and of a batch
OVERLAP = 0.05  # the share of all answers that go to random labelled items, by which agreement is measured
IN_DOUBT, AGREEMENT = "second opinion: the label is in doubt", "second opinion: drawn at random to measure agreement"


def second_opinions(modeller: Modeller, who: str, tasks: Sequence[Any], n: int) -> list[Query]:
    """Those among the next n items of these tasks, of which this person has answered none."""
    pool, doubt = modeller.pool, dict[Any, float]()
    if not pool.setup.votes or pool.setup.campaign:
        return []
    answers, wanted = 0, set(tasks)
    for family in modeller.families(tasks):
        for place, item in enumerate(family.items if len(family.rows) > 1 else ()):
            if pool.task_of(item) in wanted and pool.is_wanted(item):
                answers += len(votes := pool.snapshot.votes[item])
                is_closed = item in family.labels.settled or item in family.labels.pending or len(votes) >= MOST_ANSWERS
                if who not in votes and (item, who) not in pool.snapshot.declined and not is_closed:
                    doubt[item] = (
                        family.consensus.doubt[place] if family.has_votes else 1 - family.consensus.right[place]
                    )
    ranked = sorted((item for item in doubt if doubt[item] >= WORTH_A_NEW_ITEM), key=doubt.__getitem__, reverse=True)
    doubtful = ranked[: random_places(answers, n, 0, MOST_SHARE).sum()]
    others = [item for item in doubt if item not in doubtful]
    drawn = modeller.encoding.rng.permutation(len(others))[
        : min(random_places(answers, n, 0, OVERLAP).sum(), n - len(doubtful))
    ]
    return [Query(item, IN_DOUBT) for item in doubtful] + [Query(others[place], AGREEMENT) for place in drawn]
