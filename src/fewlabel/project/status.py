"""How far each of a pool's tasks has come."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.data.kinds import CLASSES
from fewlabel.data.kinds.ordered import looks_like_a_scale
from fewlabel.modelling.modeller import Modeller
from fewlabel.review.advice import Advice
from fewlabel.review.review import Review, reviews
from fewlabel.store.pool import Pool


@dataclass(frozen=True)
class TaskStatus:
    """The items are those that the filter keeps, and the labels all that teach."""

    task: Any
    items: int
    labelled: int
    pending: int
    skipped: int
    classes: dict[str, int]  # labels of each
    review: Review


def task_statuses(pool: Pool, get_modeller: Callable[[], Modeller]) -> list[TaskStatus]:
    snapshot = pool.snapshot
    pending, skipped, answered = (
        Counter(map(pool.task_of, filter(pool.is_wanted, items)))
        for items in (snapshot.pending, snapshot.skipped, snapshot.answers)
    )
    found: dict[Any, Review] = {}
    by_consensus: dict[Any, Counter[str]] = {}
    # With no labels there is nothing to review, and no need to wait for an encoder.
    if started := list(filter(pool.labelled, pool.tasks)):
        found = reviews(modeller := get_modeller(), started)
        if pool.setup.votes and modeller.kind.has_classes:
            by_consensus = _consensus_counts(modeller, started)
    statuses = []
    for task, size in pool.sizes.items():
        review = found.get(task) or Review(Advice("open batch" if pending[task] else "no labels"))
        if answered[task] == size and review.reason.code != "suspects":
            review = replace(review, reason=Advice("all labelled"))
        classes = pool.class_counts(task)
        if task in by_consensus:
            classes = dict.fromkeys(classes, 0) | by_consensus[task]
        if not pool.setup.classes:
            classes = dict(Counter(classes).most_common())
        statuses.append(TaskStatus(task, size, pool.labelled(task), pending[task], skipped[task], classes, review))
    return statuses


def _consensus_counts(modeller: Modeller, tasks: list[Any]) -> dict[Any, Counter[str]]:
    """For each task, the labels of each class once the votes are weighed."""
    counts = defaultdict[Any, Counter[str]](Counter)
    for family in modeller.families(tasks):
        for item, label in family.given.items():
            counts[modeller.pool.task_of(item)].update(modeller.kind.names(label))
    return counts


def suggestions(pool: Pool) -> list[str]:
    """Of settings that would suit these labels."""
    labels = {label for counts in pool.counts.values() for label in counts}
    if pool.kind == CLASSES and looks_like_a_scale(labels):
        return [
            'These labels look like a scale. If they are, --kind ordered (kind="ordered") makes use of their order.'
        ]
    return []
