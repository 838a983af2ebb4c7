"""Spending a budget across a pool's tasks as the labels arrive. All that it knows is in the store."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.errors import DataWarning, FewlabelError, require_at_least, require_choice
from fewlabel.planning.costs import Costs
from fewlabel.store.pool import Pool
from fewlabel.store.settings import encoder_name

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Modeller
    from fewlabel.models.model import Model
    from fewlabel.planning.pilot import Pilot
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
    pause: bool = True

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


class Paused(FewlabelError):
    """The money left is not forecast to be worth spending."""


def agree(pool: Pool, given: dict[str, Any]) -> None:
    """Start a campaign, or change some of its terms, and store them."""
    if pool.data.task is None:
        raise FewlabelError("A campaign shares a budget between tasks. Name their column (task=, or --task).")
    fields = pool.setup.campaign | {name: value for name, value in given.items() if value is not None}
    if missing := [name for name in ("budget", "new_task_labels") if name not in fields]:
        raise FewlabelError(
            f"A new campaign needs {' and '.join(missing)} (--{' and --'.join(missing).replace('_', '-')})."
        )
    if len(pool.tasks) < 2:
        raise FewlabelError(
            f"A campaign needs several tasks, and {pool.layout.task} has only one. Select items instead."
        )
    terms = Terms(**fields)
    require_at_least(1, new_task_labels=terms.new_task_labels)
    terms.costs.require_enough(terms.budget)
    if terms.learner:
        from fewlabel.learners import HIERARCHICAL, LEARNERS

        require_choice("learner", terms.learner, [*LEARNERS, HIERARCHICAL])
    with pool.transaction():
        pool.setup = replace(pool.setup, campaign=fields)


def standing(pool: Pool, release: bool = False) -> Standing:
    """The campaign's money. With `release`, as if no item were pending."""
    terms = Terms(**pool.setup.campaign)
    spent, total = terms.cost(labelled(pool)), terms.cost(taken(pool, release))
    return Standing(terms.budget, spent, total - spent, max(terms.budget - total, 0))


def next_quotas(pool: Pool, modeller: "Modeller", release: bool = False) -> dict[Any, int]:
    """How many more items to ask of which tasks in the next round; empty when the budget is spent. It may be slow.

    It raises Paused where the rest of the money would gain too little, unless a target has yet to be shown.
    """
    from fewlabel.modelling.targets import thresholds

    def is_target_shown() -> bool:
        return all(None not in thresholds(family).values() for family in modeller.families(pool.tasks))

    rounds, names, (asked, answered, sizes) = _position(pool, release)
    planned = rounds.next(asked, answered, sizes, lambda: _pilot(pool, modeller.encoding.device))
    if Terms(**pool.setup.campaign).pause and (reason := planned.reason_to_pause) and is_target_shown():
        raise Paused(
            f"The campaign has paused with {standing(pool, release).left:,.10g} left: {reason}. "
            "To spend it all the same, go on without pausing (campaign(pause=False), or campaign --no-pause)."
        )
    return {name: count for name, count in zip(names, planned.more.tolist(), strict=True) if count}


def _pilot(pool: Pool, device: str) -> "Pilot":
    from fewlabel.planning.pilot import Pilot

    learner, encoder = Terms(**pool.setup.campaign).learner, encoder_name(pool.setup, pool.data.inputs.schema)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return Pilot.of(labelled_data(pool), learner, encoder, {"device": device})


def is_over(pool: Pool, release: bool = False) -> bool:
    """The money left can buy no item that is left."""
    rounds, _, (asked, _, sizes) = _position(pool, release)
    return not rounds.remainder(asked, sizes).any()


def _position(pool: Pool, release: bool) -> tuple["Rounds", list[Any], np.ndarray]:
    """The tasks in the order of opening, and for each the items taken, labelled and there in all."""
    from fewlabel.planning.rounds import Rounds

    terms, asked = Terms(**pool.setup.campaign), taken(pool, release)
    # A random order that neither the file's order nor its new tasks disturb.
    names = sorted({*pool.tasks, *asked}, key=lambda name: sha256(f"{terms.seed} {name}".encode()).digest())
    counts = (asked, labelled(pool), asked + _open(pool, release))
    rounds = Rounds(terms.budget, terms.costs, terms.new_task_labels, terms.seed)
    return rounds, names, np.array([[count[name] for name in names] for count in counts])


def affordable(pool: Pool, quotas: dict[Any, int], release: bool = False) -> dict[Any, int]:
    """The part of these quotas that the money left can pay for. Call it with the store locked."""
    terms, asked, left = Terms(**pool.setup.campaign), taken(pool, release), standing(pool, release).left
    granted = {}
    for task, wanted in quotas.items():
        opening = 0 if asked[task] else terms.task_cost
        if (count := min(wanted, int((left - opening) / terms.label_cost + 1e-9))) > 0:
            granted[task], left = count, left - opening - count * terms.label_cost
    return granted


def train(pool: Pool, device: str = "cpu") -> tuple["Model", int]:
    """The best model that the campaign's labels give, and how many of the last ones it is better without."""
    from fewlabel.planning.stages import best_stage
    from fewlabel.training.hierarchical import is_hierarchical
    from fewlabel.training.settings import Settings, trainable_kind
    from fewlabel.training.trainer import train

    terms, data = Terms(**pool.setup.campaign), labelled_data(pool)
    unused = len(data) - best_stage(_pilot(pool, device), terms.new_task_labels, terms.seed)
    data = data.take(slice(len(data) - unused))
    depth = int(np.median(np.bincount(data.task_codes())))
    shots, encoder = min(terms.new_task_labels, max(depth // 2, 1)), encoder_name(pool.setup, pool.data.inputs.schema)
    options: dict[str, Any] = {"encoder": encoder, "context_size": shots, "device": device}
    if not is_hierarchical(Settings(terms.learner), data, trainable_kind(data)):
        options["balanced"] = False
    return train(data, terms.learner, seed=terms.seed, **options), unused


def labelled_data(pool: Pool) -> Dataset:
    """In the order in which the items were asked for."""
    data, turns = pool.dataset(), pool.snapshot.turns
    data = data.take(data.labelled)
    return data.take(np.argsort([turns.get(item, -1) for item in data.ids], kind="stable"))


def labelled(pool: Pool) -> Counter[Any]:
    return _by_task(pool, set(pool.snapshot.labels))


def taken(pool: Pool, release: bool = False) -> Counter[Any]:
    """Each task's labelled and pending items."""
    return _by_task(pool, pool.snapshot.labels.keys() | (set() if release else pool.snapshot.pending))


def _by_task(pool: Pool, items: set[str]) -> Counter[Any]:
    return Counter(pool.task_of(item) for item in items if item in pool.row_of or item in pool.links.items)


def _open(pool: Pool, release: bool) -> Counter[Any]:
    """Each task's items that can still be asked for, copies counting once."""
    snapshot, copies = pool.snapshot, pool.data.copies(pool.kind)
    closed = {*snapshot.labels, *snapshot.skipped, *(() if release else snapshot.pending)}
    used = copies[[pool.row_of[item] for item in closed if item in pool.row_of]]
    firsts = np.flatnonzero(pool.wanted)[np.unique(copies[pool.wanted], return_index=True)[1]]
    assert pool.data.task is not None
    return Counter(pool.data.task[firsts[~np.isin(copies[firsts], used)]].tolist())
