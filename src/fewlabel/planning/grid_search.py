"""Grid search: the loss of allocations by brute force, where labelled tasks are plentiful."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.files import StrPath
from fewlabel.planning.costs import Costs
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.result import Allocation
from fewlabel.planning.trials import AnyLearner, Shape
from fewlabel.sweeps.engine import Sweep

Generator = Callable[..., Dataset]  # (tasks, labels, seed=...), like sinusoid_tasks
EPISODES, RESAMPLES = 100, 1000
HELD_OUT = 0.25


@dataclass(frozen=True)
class PowerLaw:
    """The best number of tasks is about factor · budget ^ exponent. The interval is 90%."""

    factor: float
    exponent: float
    low: float
    high: float

    @classmethod
    def fit(cls, budgets: Sequence[float], tasks: np.ndarray) -> "PowerLaw":
        """From tasks [resamples, budgets], of which the first is the sample itself."""
        exponents, offsets = np.polyfit(np.log(budgets), np.log(tasks).T, 1)
        return cls(float(np.exp(offsets[0])), float(exponents[0]), *np.quantile(exponents, [0.05, 0.95]).tolist())


@dataclass(frozen=True)
class Grid:
    """The lists go by budget. Intervals are 90%, over the repeats."""

    budgets: list[float]
    allocations: list[list[Allocation]]
    best: list[Allocation]
    power_law: PowerLaw | None
    unit: str
    metric: str
    repeats: int
    losses: list[list[list[float]]]  # of each repeat, by budget and allocation
    prices: str  # of a task and a label, in words

    def __str__(self) -> str:
        lines = [
            f"For {budget:,.10g}: {a.tasks:,} {self.unit} of {a.labels_per_task:,} labels, "
            f"{self.metric} {a.loss:.4g} (90% interval {a.low:.4g} to {a.high:.4g})."
            for budget, a in zip(self.budgets, self.best, strict=True)
        ]
        if law := self.power_law:
            lines += [
                f"The best number of {self.unit} grows as the budget to the power {law.exponent:.2f} "
                f"({law.low:.2f} to {law.high:.2f})."
            ]
        return "\n".join(lines)


def grid(
    data: Any,
    budgets: float | Sequence[float],
    *,
    new_task_labels: int | Literal["same"],
    labels_per_task: Sequence[int] | None = None,
    task_cost: float = 0,
    label_cost: float = 1,
    learner: AnyLearner = None,
    repeats: int = 10,
    encoder: str | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: StrPath | None = None,
    **options: Any,
) -> Grid:
    """Train on each allocation of each budget, `repeats` times, and score on other tasks.

    Within a repeat, the allocations are cut from the same tasks and scored on the same new ones.

    >>> from fewlabel import LinearMAML, linear_tasks
    >>> tried = grid(linear_tasks(60, 20), 64, new_task_labels=4, labels_per_task=[4, 8], learner=LinearMAML())
    >>> sorted((allocation.tasks, allocation.labels_per_task) for allocation in tried.allocations[0])
    [(8, 8), (16, 4)]

    Args:
        data: Labelled tasks, as for `train`, or a function like `sinusoid_tasks` that makes them.
        budgets: One budget or several. With several, a power law is fitted to the best numbers of tasks.
        new_task_labels: The labels that a new task adapts on, or "same" for half of a training task's.
        labels_per_task: The depths to try. By default the powers of two that the data can fill.
        task_cost: The cost of opening a task, before any label.
        label_cost: The cost of one label.
        learner: A name or a subclass of Learner, as for `train`. Or your own function `fit(tasks) -> adapt`,
            where `tasks` is a list of (x, y) arrays and `adapt(context_x, context_y, query_x)` predicts.
        repeats: Trainings of each allocation.
        encoder: The name or folder of the pretrained model that embeds texts or images.
        seed: Decides the tasks of each repeat, and each training.
        jobs: Processes to run the trials on.
        scheduler: The address of a Dask cluster to run them on instead.
        cache: A folder that keeps finished trials, so that the same call resumes.
        **options: Keywords of `train` for each trial, but for those about pixels. `steps` is 200 by default.
    """
    budgets = sorted(set(np.atleast_1d(budgets).tolist()))
    require_at_least(2, repeats=repeats, labels_per_task=min(labels_per_task or [2]))
    require_at_least(1, new_task_labels=None if new_task_labels == "same" else new_task_labels, budgets=len(budgets))
    costs = Costs(task_cost, label_cost)
    prepare = partial(Pilot.of, learner=learner, encoder=encoder, options=options)
    pilot = prepare(data(8, 8, seed=seed) if callable(data) else data)
    by_budget = {budget: _shapes(costs, budget, labels_per_task) for budget in budgets}
    if not callable(data):
        by_budget = {budget: _within(pilot, part, new_task_labels, budget) for budget, part in by_budget.items()}
    shapes = sorted({shape for part in by_budget.values() for shape in part})
    shots = [_shots(shape, new_task_labels) for shape in shapes]

    source = partial(_generated, data, prepare) if callable(data) else partial(_held_out, pilot)
    seeds = np.random.default_rng(seed).integers(2**31, size=repeats).tolist()
    losses = np.array(Sweep(jobs, scheduler, cache).map(partial(_repeat, source, shapes, shots), seeds, "Searching"))

    means = _resampled_means(losses, seed)
    bounds = np.column_stack([means[0], *np.quantile(means[1:], [0.05, 0.95], axis=0)]).tolist()
    scored = [Allocation(*shape, shots[n], float(costs.of(*shape)), *bounds[n]) for n, shape in enumerate(shapes)]
    places = [[shapes.index(shape) for shape in part] for part in by_budget.values()]
    allocations = [[scored[n] for n in part] for part in places]
    tasks = np.array(shapes)[:, 0]
    optima = np.array([[best_tasks(tasks[part], mean[part]) for part in places] for mean in means])
    return Grid(
        budgets=budgets,
        allocations=allocations,
        best=[min(part, key=lambda allocation: allocation.loss) for part in allocations],
        power_law=PowerLaw.fit(budgets, optima) if len(budgets) > 1 else None,
        unit=pilot.unit,
        metric=pilot.metric,
        repeats=repeats,
        losses=[losses.T[part].tolist() for part in places],
        prices=costs.prices(pilot.unit),
    )


def _resampled_means(losses: np.ndarray, seed: int) -> np.ndarray:
    """[1 + RESAMPLES, shapes] from [repeats, shapes]: the mean itself, and then those of bootstrap resamples."""
    repeats = len(losses)
    counts = np.random.default_rng(seed).multinomial(repeats, np.full(repeats, 1 / repeats), RESAMPLES)
    return np.vstack([np.ones(repeats), counts]) @ losses / repeats


def _shots(shape: Shape, new_task_labels: int | Literal["same"]) -> int:
    return shape[1] // 2 if new_task_labels == "same" else new_task_labels


def _shapes(costs: Costs, budget: float, depths: Sequence[int] | None) -> list[Shape]:
    """By default the powers of two, which split evenly into context and queries."""
    costs.require_enough(budget)
    labels = np.unique(depths or 2 ** np.arange(1, 11))
    shapes = [(m, n) for m, n in zip(costs.widest(budget, labels).tolist(), labels.tolist(), strict=True) if m >= 2]
    if not shapes:
        raise FewlabelError(f"A budget of {budget:g} does not buy 2 tasks of {labels[0]} labels.")
    return shapes


def _held_count(pilot: Pilot) -> int:
    return max(round(HELD_OUT * len(pilot.usable)), pilot.ways)


def _within(pilot: Pilot, shapes: list[Shape], new_task_labels: int | Literal["same"], budget: float) -> list[Shape]:
    """The shapes that the data can fill, whichever tasks are held out."""
    pilot.testable(1 if new_task_labels == "same" else new_task_labels, _held_count(pilot))
    spare, room = _held_count(pilot), np.sort(pilot.room())[-_held_count(pilot)]
    kept = [c for c in shapes if (pilot.sizes >= c[1]).sum() - spare >= c[0] and _shots(c, new_task_labels) <= room]
    if not kept:
        raise FewlabelError(
            f"The data has too few labels for any allocation of {budget:g}, once {spare} {pilot.unit} are held out. "
            "Lower the budget, or extrapolate with `plan`."
        )
    return kept


def _held_out(pilot: Pilot, shapes: list[Shape], shots: int, seed: int) -> tuple[Pilot, np.ndarray]:
    count = _held_count(pilot)
    return pilot, np.random.default_rng([seed, 1]).choice(pilot.testable(shots, count), count, replace=False)


def _generated(
    make: Generator, prepare: Callable[[Dataset], Pilot], shapes: list[Shape], shots: int, seed: int
) -> tuple[Pilot, np.ndarray]:
    """Test tasks, then for each depth only as many tasks as some shape needs."""
    blocks = [(EPISODES, shots + 20)]
    for tasks, labels in sorted(shapes, key=lambda shape: -shape[1]):
        if (more := tasks + EPISODES - sum(count for count, _ in blocks)) > 0:
            blocks.append((more, labels))
    seeds = np.random.default_rng([seed, 1]).integers(2**31, size=len(blocks)).tolist()
    parts = [make(*block, seed=own) for block, own in zip(blocks, seeds, strict=True)]
    task = np.concatenate([part.task_codes() * len(parts) + n for n, part in enumerate(parts)])
    x, y = np.concatenate([part.x for part in parts]), np.concatenate([part.y for part in parts])
    return prepare(Dataset(x, y, task, kind=parts[0].kind)), np.arange(EPISODES)


def _repeat(source: Callable[..., tuple[Pilot, np.ndarray]], shapes: list[Shape], shots: list[int], seed: int) -> Any:
    pilot, held_out = source(shapes, max(shots), seed)
    distinct, column = np.unique(shots, return_inverse=True)
    by_unit = pilot.losses(held_out, shapes, distinct.tolist(), EPISODES, seed)
    return np.mean(list(by_unit.values()), 0)[np.arange(len(shapes)), column].tolist()


def best_tasks(tasks: np.ndarray, losses: np.ndarray) -> float:
    """The tasks at the bottom of a parabola through the best shape and its neighbours, since the grid is coarse."""
    best = int(losses.argmin())
    x, y = np.log(tasks[max(best - 1, 0) : best + 2]), losses[max(best - 1, 0) : best + 2]
    if len(set(x)) < 3:
        return float(tasks[best])
    a, b, _ = np.polyfit(x, y, 2)
    return float(np.exp(-b / (2 * a))) if a > 0 else float(tasks[best])
