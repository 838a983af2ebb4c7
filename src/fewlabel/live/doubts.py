"""The one queue of labels that look wrong and of items that people differ on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from fewlabel.live.model_worker import Insight
from fewlabel.store.pool import Pool


@dataclass(frozen=True)
class Doubt:
    label: Any
    likelier: Any = None  # if the other labels speak for another
    doubt: float | None = None  # the probability that the label is wrong, once the model has judged it


def queue(pool: Pool, insights: Iterable[Insight]) -> dict[str, Doubt]:
    """By item, the most doubtful first. The model may lag behind an answer or a merge, and a dispute needs no model."""
    found: dict[str, Doubt] = {}
    for insight in (insight for insight in insights if insight.kind == pool.kind):
        for suspect in insight.suspects:
            item, task = suspect.id, pool.task_of(suspect.id)
            if pool.snapshot.votes.get(item) == insight.votes[item] and not pool.is_settled(item):
                label, likelier = (pool.present(y, task, insight.renames) for y in (suspect.label, suspect.likelier))
                found[item] = Doubt(label, None if likelier == label else likelier, suspect.doubt)
    found = dict(sorted(found.items(), key=lambda pair: -(pair[1].doubt or 0)))
    found |= {item: Doubt(pool.label_of(item)) for item in reversed(pool.disputed()) if item not in found}
    return {item: doubt for item, doubt in found.items() if pool.is_wanted(item)}


def wrong_among(doubts: Iterable[Doubt]) -> int | None:
    """None until the model has judged any."""
    judged = [doubt.doubt for doubt in doubts if doubt.doubt is not None]
    return round(sum(judged)) if judged else None
