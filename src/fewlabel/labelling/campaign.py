"""Spending a budget across a pool's tasks as the labels arrive."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from fewlabel.labelling.project import Project


@dataclass(frozen=True)
class Standing:
    budget: float
    spent: float  # on labels, and on the tasks that have one
    promised: float  # what the pending items will add
    left: float


def standing(project: Project, release: bool = False) -> Standing:
    """The campaign's money. With `release`, as if no item were pending."""
    terms, labelled = project.setup.campaign, _counts(project, set(project.state.labels))
    spent, total = (_cost(terms, counts) for counts in (labelled, _taken(project, release)))
    return Standing(terms["budget"], spent, total - spent, max(terms["budget"] - total, 0))


def next_quotas(project: Project, device: str = "cpu", release: bool = False) -> dict[Any, int]:
    """How many more items to ask of which tasks in the next round; empty when the budget is spent. It may be slow."""
    return affordable(project, dict.fromkeys(project.tasks, 10), release)


def affordable(project: Project, quotas: dict[Any, int], release: bool = False) -> dict[Any, int]:
    """The part of these quotas that the money left can pay for. Call it with the store locked."""
    terms, taken, left, granted = project.setup.campaign, _taken(project, release), standing(project, release).left, {}
    for task, wanted in quotas.items():
        opening = 0 if taken[task] else terms["task_cost"]
        if (count := min(wanted, int((left - opening) / terms["label_cost"] + 1e-9))) > 0:
            granted[task], left = count, left - opening - count * terms["label_cost"]
    return granted


def _taken(project: Project, release: bool) -> Counter[Any]:
    return _counts(project, project.state.labels.keys() | (set() if release else project.state.pending))


def _counts(project: Project, items: set[str]) -> Counter[Any]:
    return Counter(project.task_of(item) for item in items if item in project.row_of or item in project.kept)


def _cost(terms: dict[str, Any], counts: Counter[Any]) -> float:
    return len(counts) * terms["task_cost"] + counts.total() * terms["label_cost"]
