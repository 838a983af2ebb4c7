"""Spending a budget across a pool's tasks as the labels arrive. All that it knows is in the store."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.errors import DataWarning, FewlabelError, require_at_least, require_choice
from fewlabel.labelling.project import Project
from fewlabel.planning.costs import Costs

if TYPE_CHECKING:
    from fewlabel.models.model import Model
    from fewlabel.planning.rounds import Rounds


@dataclass(frozen=True)
class Terms:
    """The store remembers them as `Setup.campaign`."""

    budget: float
    new_task_labels: int
    task_cost: float = 0
    label_cost: float = 1
    max_labels_per_task: int | None = None
    learner: str | None = None
    seed: int = 0

    @property
    def costs(self) -> Costs:
        return Costs(self.task_cost, self.label_cost, max_labels_per_task=self.max_labels_per_task)

    def cost(self, counts: Counter[Any]) -> float:
        return len(counts) * self.task_cost + counts.total() * self.label_cost


@dataclass(frozen=True)
class Standing:
    budget: float
    spent: float  # on labels, and on the tasks that have one
    promised: float  # what the pending items will add
    left: float


def agree(project: Project, given: dict[str, Any]) -> None:
    """Start a campaign, or change some of its terms. The next transaction stores them."""
    if project.data.task is None:
        raise FewlabelError("A campaign shares a budget between tasks. Name the column that holds them with --task.")
    fields = project.setup.campaign | {name: value for name, value in given.items() if value is not None}
    if missing := [name for name in ("budget", "new_task_labels") if name not in fields]:
        raise FewlabelError(f"A new campaign needs --{' and --'.join(missing).replace('_', '-')}.")
    if len(project.tasks) < 2:
        raise FewlabelError(
            f"A campaign needs several tasks, and {project.layout.task} has only one. Use `fewlabel select`."
        )
    terms = Terms(**fields)
    require_at_least(1, new_task_labels=terms.new_task_labels)
    terms.costs.require_enough(terms.budget)
    if terms.learner:
        from fewlabel.learners import LEARNERS

        require_choice("learner", terms.learner, LEARNERS)
    project.setup = replace(project.setup, campaign=fields)


def standing(project: Project, release: bool = False) -> Standing:
    """The campaign's money. With `release`, as if no item were pending."""
    terms = Terms(**project.setup.campaign)
    spent, total = terms.cost(labelled(project)), terms.cost(taken(project, release))
    return Standing(terms.budget, spent, total - spent, max(terms.budget - total, 0))


def next_quotas(project: Project, device: str = "cpu", release: bool = False) -> dict[Any, int]:
    """How many more items to ask of which tasks in the next round; empty when the budget is spent. It may be slow."""
    from fewlabel.planning.pilot import Pilot

    def pilot() -> Pilot:
        learner = Terms(**project.setup.campaign).learner
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return Pilot.of(labelled_data(project), learner, project.setup.encoder or None, {"device": device})

    rounds, names, (asked, answered, sizes) = _position(project, release)
    more = rounds.next(asked, answered, sizes, pilot)
    return {name: count for name, count in zip(names, more.tolist(), strict=True) if count}


def is_over(project: Project, release: bool = False) -> bool:
    """The money left can buy no item that is left."""
    rounds, _, (asked, _, sizes) = _position(project, release)
    return not rounds.remainder(asked, sizes).any()


def _position(project: Project, release: bool) -> tuple["Rounds", list[Any], np.ndarray]:
    """The tasks in the order of opening, and for each the items taken, labelled and there in all."""
    from fewlabel.planning.rounds import Rounds

    terms, asked = Terms(**project.setup.campaign), taken(project, release)
    # A random order that neither the file's order nor its new tasks disturb.
    names = sorted({*project.tasks, *asked}, key=lambda name: sha256(f"{terms.seed} {name}".encode()).digest())
    counts = (asked, labelled(project), asked + _open(project, release))
    rounds = Rounds(terms.budget, terms.costs, terms.new_task_labels, terms.seed)
    return rounds, names, np.array([[count[name] for name in names] for count in counts])


def affordable(project: Project, quotas: dict[Any, int], release: bool = False) -> dict[Any, int]:
    """The part of these quotas that the money left can pay for. Call it with the store locked."""
    terms, asked, left = Terms(**project.setup.campaign), taken(project, release), standing(project, release).left
    granted = {}
    for task, wanted in quotas.items():
        opening = 0 if asked[task] else terms.task_cost
        if (count := min(wanted, int((left - opening) / terms.label_cost + 1e-9))) > 0:
            granted[task], left = count, left - opening - count * terms.label_cost
    return granted


def train(project: Project, device: str = "cpu") -> "Model":
    """The model that the campaign's labels give."""
    from fewlabel.training.trainer import train

    terms, data = Terms(**project.setup.campaign), labelled_data(project)
    depth = int(np.median(list(labelled(project).values())))
    options = {"context_size": min(terms.new_task_labels, max(depth // 2, 1)), "balanced": False, "device": device}
    return train(data, terms.learner, seed=terms.seed, encoder=project.setup.encoder or None, **options)


def labelled_data(project: Project) -> Dataset:
    data, labels = project.with_departed(), project.labels()
    data = data.take(np.array([item in labels for item in data.ids]))
    y = [labels[item] for item in data.ids]
    return Dataset(data.inputs, y, data.task, data.ids, project.kind, time=data.time, group=data.group)


def labelled(project: Project) -> Counter[Any]:
    return _by_task(project, set(project.state.labels))


def taken(project: Project, release: bool = False) -> Counter[Any]:
    """Each task's labelled and pending items."""
    return _by_task(project, project.state.labels.keys() | (set() if release else project.state.pending))


def _by_task(project: Project, items: set[str]) -> Counter[Any]:
    return Counter(project.task_of(item) for item in items if item in project.row_of or item in project.kept)


def _open(project: Project, release: bool) -> Counter[Any]:
    """Each task's items that can still be asked for, copies counting once."""
    state, copies = project.state, project.data.copies(project.kind)
    closed = {*state.labels, *state.skipped, *(() if release else state.pending)}
    used = copies[[project.row_of[item] for item in closed if item in project.row_of]]
    firsts = np.unique(copies, return_index=True)[1]
    assert project.data.task is not None
    return Counter(project.data.task[firsts[~np.isin(copies[firsts], used)]].tolist())
