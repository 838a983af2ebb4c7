"""From a pilot to a recommendation."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.diagnostics import warn_about
from fewlabel.data.inputs import Inputs
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.learners import DEFAULT_LEARNERS
from fewlabel.models.devices import resolve_device
from fewlabel.planning.costs import Costs
from fewlabel.planning.curve import Curve
from fewlabel.planning.subsampling import FOLDS, Measurements, measure
from fewlabel.planning.trials import Fit, Pilot, Trials
from fewlabel.training.trainer import labelled_part

RESAMPLES = 100
AS_GOOD = 0.01  # an allocation within this share of the best loss


@dataclass(frozen=True)
class Allocation:
    tasks: int
    labels_per_task: int
    loss: float  # on a new task
    low: float  # 90% interval
    high: float


@dataclass(frozen=True)
class Plan:
    """`tasks` counts classes when the pilot has no task column."""

    tasks: int
    labels_per_task: int
    cost: float
    loss: float
    loss_interval: tuple[float, float]
    as_good: tuple[int, int]  # the range of labels per task that does about as well
    budget: float
    new_task_labels: int
    unit: str
    metric: str
    notes: list[str]
    method: str
    allocations: list[Allocation]  # all that the budget buys, by the fitted curve
    measured: list[Allocation]  # subsamples of the pilot
    fitted: list[float]  # the curve at each of those

    def __str__(self) -> str:
        low, high = self.loss_interval
        lines = [
            f"Label {self.tasks:,} {self.unit} with {self.labels_per_task:,} labels each, "
            f"for {self.cost:,g} of the budget of {self.budget:,g}.",
            f"Expected {self.metric} on a new task with {self.new_task_labels} labels: "
            f"{self.loss:.4g} (90% interval {low:.4g} to {high:.4g}).",
        ]
        return "\n".join(lines + self.notes)


def plan(
    pilot: Any,
    budget: float,
    *,
    new_task_labels: int,
    task_cost: float = 0,
    label_cost: float = 1,
    learner: str | Fit | None = None,
    min_labels_per_task: int = 2,
    max_labels_per_task: int | None = None,
    repeats: int | None = None,
    encoder: str | None = None,
    seed: int = 0,
    device: str = "cpu",
    **options: Any,
) -> Plan:
    """How many tasks, with how many labels each, give the least loss on new tasks for this budget?

    `learner` is a name, trained with `options`, or your own `fit(tasks) -> adapt`, where `tasks` is
    a list of (x, y) arrays and `adapt(context_x, context_y, query_x)` predicts. It is trained on
    subsamples of the pilot, `repeats` times over, and a curve through their losses is extrapolated.
    """
    costs = Costs(budget, task_cost, label_cost, min_labels_per_task, max_labels_per_task)
    require_at_least(1, new_task_labels=new_task_labels, repeats=repeats)
    data = labelled_part(as_dataset(pilot))
    assert data.kind is not None
    if data.task is None and data.kind == "number":
        raise FewlabelError("A pilot needs a column that names each row's task. Pass --task.")
    if len(set(data.y)) == 1:
        raise FewlabelError(f"Every label is {data.y[0]}, so there is nothing to learn. Check --label.")
    warn_about(data)
    learner = learner or DEFAULT_LEARNERS[data.kind]
    trials = Trials(
        Pilot.of(_as_vectors(data, callable(learner), encoder, device)), learner, options | {"device": device}
    )
    repeats = repeats or (25 if callable(learner) else 5 if learner == "ridge" else 1)
    rng = np.random.default_rng(seed)
    measured = measure(trials, new_task_labels, costs, repeats, rng)
    return _recommend(trials.pilot, costs, measured, new_task_labels, repeats, rng)


def _as_vectors(data: Dataset, for_own_learner: bool, encoder: str | None, device: str) -> Dataset:
    """The pilot encoded once for all trials. A user's function gets its numbers as they are."""
    vectors = copy.copy(data)
    encode = Encoder.fit(data.inputs, encoder, standardize=not for_own_learner)
    vectors.inputs = Inputs.of(encode(data.inputs, resolve_device(device)).numpy())
    return vectors


def _recommend(
    pilot: Pilot, costs: Costs, measured: Measurements, new_task_labels: int, repeats: int, rng: np.random.Generator
) -> Plan:
    tasks, labels = costs.allocations()
    # Nothing is known of fewer tasks than were tried.
    known = tasks >= min(measured.tasks.min(), tasks[0])
    tasks, labels = tasks[known], labels[known]
    means = measured.losses.mean(0)
    resampled = measured.losses[rng.integers(len(measured.losses), size=(RESAMPLES, len(measured.losses)))].mean(1)
    curve = Curve.fit(measured.tasks, measured.labels, means)
    rivals = np.array([Curve.fit(measured.tasks, measured.labels, losses)(tasks, labels) for losses in resampled])
    # The least loss on average over the curves that the pilot allows, which guards against one lucky fit.
    # Where they are all flat, the pilot's own depth is as good as any.
    depth = int(measured.labels.max())
    best = int(np.lexsort([np.abs(np.log(labels / depth)), rivals.mean(0)])[0])
    losses = curve(tasks, labels)
    allocations = _allocations(tasks, labels, losses, rivals)
    close = labels[losses <= losses[best] * (1 + AS_GOOD)]
    chosen, as_good = allocations[best], (int(close.min()), int(close.max()))
    method = (
        f"The learner was trained on {len(means)} sizes of subsample of the pilot, in {repeats} rounds of {FOLDS}-fold "
        f"cross-validation over its {len(pilot.units)} {pilot.unit}. An excess loss of a/m + b/(mn) + c/(mn²), for m "
        f"{pilot.unit} of n labels, levelling off where data is scarce, was fitted to the results. "
        "Intervals resample the held-out scores; they leave out the error of extrapolating that curve."
    )
    return Plan(
        chosen.tasks,
        chosen.labels_per_task,
        costs.of(chosen.tasks, chosen.labels_per_task),
        chosen.loss,
        (chosen.low, chosen.high),
        as_good,
        costs.budget,
        new_task_labels,
        pilot.unit,
        "error rate" if pilot.data.kind == "classes" else "mean squared error",
        _notes(pilot, chosen, as_good, measured, len(close) == len(labels)),
        method,
        allocations,
        _allocations(measured.tasks, measured.labels, means, resampled),
        curve(measured.tasks, measured.labels).tolist(),
    )


def _allocations(tasks: np.ndarray, labels: np.ndarray, losses: np.ndarray, resampled: np.ndarray) -> list[Allocation]:
    columns = (tasks, labels, losses, *np.quantile(resampled, [0.05, 0.95], axis=0))
    return [Allocation(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _notes(pilot: Pilot, chosen: Allocation, as_good: tuple[int, int], measured: Measurements, flat: bool) -> list[str]:
    if flat:
        notes = [f"The split hardly matters: every allocation is within {AS_GOOD:.0%} of that."]
    else:
        notes = [f"Anything from {as_good[0]:,} to {as_good[1]:,} labels each is within {AS_GOOD:.0%} of that."]
    if chosen.labels_per_task > (deepest := max(map(len, pilot.units))):
        notes.append(
            f"None of the pilot's {pilot.unit} has more than {deepest:,} labels. "
            f"If that is all there can be, pass --max-labels-per-task {deepest}."
        )
    if (reach := chosen.tasks * chosen.labels_per_task / (measured.tasks * measured.labels).max()) > 2:
        notes.append(f"This extrapolates to {reach:.0f} times the labels of the largest subsample that was measured.")
    return notes
