"""The loss of allocations that fit inside the pilot, by cross-validation over its tasks."""

from dataclasses import dataclass

import numpy as np

from fewlabel.errors import FewlabelError
from fewlabel.planning.costs import Costs
from fewlabel.planning.trials import Pilot, Trials
from fewlabel.progress import track

FOLDS = 4
FEWEST_UNITS = {"tasks": 6, "classes": 8}
FEWEST_LABELS = 4


@dataclass(frozen=True)
class Measurements:
    tasks: np.ndarray  # [cells]
    labels: np.ndarray  # [cells]
    losses: np.ndarray  # [tests, cells]; a test is a held-out task, or a fold of classes


def measure(trials: Trials, new_task_labels: int, costs: Costs, repeats: int, rng: np.random.Generator) -> Measurements:
    """Every cell of a fold is trained on nested subsamples and scored on the same episodes."""
    pilot = trials.pilot
    sizes = np.array([len(rows) for rows in pilot.units])
    testable = _testable(pilot, sizes, new_task_labels)
    cells = _cells(sizes, len(sizes) - -(-len(testable) // FOLDS), costs.min_labels_per_task, costs.allocations()[0][0])
    folds = [fold for _ in range(repeats) for fold in np.array_split(rng.permutation(testable), FOLDS)]
    scored: dict[int, list[np.ndarray]] = {}
    for number, fold in enumerate(track(folds, "Training on parts of the pilot")):
        order = rng.permutation(np.setdiff1d(np.arange(len(sizes)), fold))
        shuffled = {unit: rng.permutation(sizes[unit]) for unit in order}
        samples = [
            [
                pilot.units[unit][np.sort(shuffled[unit][:n])]
                for unit in order[np.argsort(sizes[order] < n, kind="stable")][:m]
            ]
            for m, n in cells
        ]
        test = pilot.test_episodes(fold, new_task_labels, max(2 * len(fold), 40), rng)
        losses = trials.losses(samples, test, int(rng.integers(2**31))).T
        if not np.isfinite(losses).all():
            raise FewlabelError("The learner predicted NaN or infinity on part of the pilot. Check that it is stable.")
        for task, row in zip(test.context[:, 0], losses, strict=True):
            scored.setdefault(number if pilot.data.task is None else pilot.data.task[task], []).append(row)
    tasks, labels = np.array(cells).T
    return Measurements(tasks, labels, np.array([np.mean(rows, 0) for rows in scored.values()]))


def _testable(pilot: Pilot, sizes: np.ndarray, new_task_labels: int) -> np.ndarray:
    """The units that can play a new task."""
    if len(sizes) < FEWEST_UNITS[pilot.unit] or np.median(sizes) < FEWEST_LABELS:
        raise FewlabelError(
            f"The pilot is too small to plan from. Label at least {FEWEST_UNITS[pilot.unit]} {pilot.unit} "
            f"with {FEWEST_LABELS} labels each, and better 12 with 16; it has {len(sizes)}."
        )
    if pilot.unit == "classes":
        return np.arange(len(sizes))
    if (sizes > new_task_labels).sum() < FOLDS:
        raise FewlabelError(
            f"To score new tasks with {new_task_labels} labels, {FOLDS} of the pilot's tasks need more than that. "
            f"Label more of each, or lower --new-task-labels to {np.sort(sizes)[-FOLDS] - 1}."
        )
    return np.flatnonzero(sizes > new_task_labels)


def _cells(sizes: np.ndarray, available: int, min_labels: int, most_tasks: int) -> list[tuple[int, int]]:
    """A grid of (tasks, labels per task), as far as the pilot can fill it and the budget could."""
    deepest = int(np.median(sizes))
    cells = []
    for labels in np.unique(np.geomspace(min(min_labels, deepest // 2), deepest, 5).round().astype(int)):
        widest = min(available, max(most_tasks, 12), int((sizes >= labels).sum()))
        widths = np.unique(np.geomspace(min(3, widest), widest, 4).round().astype(int))
        cells += [(int(tasks), int(labels)) for tasks in widths]
    return cells
