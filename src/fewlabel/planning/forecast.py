"""What a pilot says about allocations larger than itself."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np

from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.errors import FewlabelError
from fewlabel.planning.costs import Costs, whole_log_steps
from fewlabel.planning.learning_curve import USUAL_WORTH, LossSurface, towards_usual
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.process import ProcessTrials
from fewlabel.planning.process_simulation import ProcessSimulator
from fewlabel.planning.simulation import TaskSimulator
from fewlabel.planning.trials import Shape
from fewlabel.sweeps.engine import Sweep

FOLDS, EPISODES, RESAMPLES = 4, 36, 100
FEWEST_UNITS, FEWEST_LABELS = {"tasks": 6, "classes": 8}, 4
MOST_TASKS, MOST_LABELS = 150, 6000  # in one trial; the curve carries on from there
SIMULATED_CHECKS = 4  # draws of the pilot's own shapes
PROCESS_DRAWS = 2  # it draws only inputs, so its losses scatter little
SMALL_PILOT = 50  # tasks; below that its trials are cheap and noisy, and get two rounds
# Resampling understates a small pilot's variance: its folds share their training tasks, and it lacks the rare bad ones.
UNSEEN = 12  # tasks, at which the variance is doubled
UNCERTAIN_SHARE = 0.3  # of a change in log loss that is extrapolated, as one standard error


@dataclass(frozen=True)
class Forecast:
    """Loss on a new task that gets `shots` labels, after training on `tasks` of `labels` each."""

    pilot: Pilot
    surface: LossSurface
    simulated: bool
    doubt: float  # the share of the curve that is a typical family's, and not the pilot's
    shapes: np.ndarray  # [shapes, 2] cut from the pilot; the last is the largest
    measured: np.ndarray  # [RESAMPLES, shapes, shots] their losses, on resamples of the tasks
    scored_on: int  # tasks
    rounds: int

    def __call__(self, tasks: np.ndarray, labels: np.ndarray, shots: np.ndarray) -> np.ndarray:
        """The mean over the curves that the pilot allows, which guards against one lucky fit."""
        return self.surface(tasks, labels, shots).mean(0)

    def of_tasks(self, counts: np.ndarray, shots: int) -> np.ndarray:
        """[RESAMPLES] losses after training on tasks with these numbers of labels."""
        counts = counts[counts > 0]
        return self.surface(np.array([len(counts)]), counts.mean(keepdims=True), np.array([shots]))[:, 0]

    def interval(self, tasks: np.ndarray, labels: np.ndarray, shots: np.ndarray) -> np.ndarray:
        """[2, N], 90%: Student's t on the log loss of the resamples, widened by how far it is extrapolated."""
        from scipy import stats

        losses, count = self.surface(tasks, labels, shots) + 1e-12, self.scored_on
        largest = self(self.shapes[-1:, 0], self.shapes[-1:, 1], shots) + 1e-12
        beyond = UNCERTAIN_SHARE * np.log(largest / losses.mean(0))
        half = stats.t.ppf(0.95, count - 1) * np.sqrt(np.log(losses).var(0) * (1 + UNSEEN / count) + beyond**2)
        return (losses.mean(0) * np.exp([-half, half])).clip(max=1 if self.pilot.learner.kind.has_classes else None)


def forecast(
    pilot: Pilot,
    costs: Costs,
    budget: float,
    shots: int | None,
    repeats: int | None,
    sweep: Sweep,
    seed: int,
    brief: bool = False,
) -> Forecast:
    """From tasks simulated like the pilot's, or else from its subsamples. If `brief`, just enough to choose by."""
    require_enough(pilot)
    all_shots = [shots] if brief and shots else _shots(pilot, shots)
    testable = pilot.testable(max(all_shots), max(FOLDS, 2 * pilot.ways))
    folds, is_process = min(FOLDS, len(testable) // pilot.ways), isinstance(pilot.learner, ProcessTrials)
    available = len(pilot.usable) - math.ceil(len(testable) / folds)
    # The process's subsamples only set the level of its curve, and show a reader how well that fits.
    shapes = _pilot_shapes(pilot, available, costs.min_labels_per_task, *((2, 2) if is_process else (4, 3)))
    shapes = shapes[-1:] if brief and is_process else shapes
    rounds = repeats or (2 if pilot.learner.is_quick and len(testable) < SMALL_PILOT else 1)
    rng = np.random.default_rng(seed)
    by_unit = _cross_validate(pilot, testable, folds, rounds, shapes, all_shots, sweep, rng)
    units, doubt = len(by_unit), USUAL_WORTH / (USUAL_WORTH + len(pilot.usable))
    resamples = rng.multinomial(units, np.full(units, 1 / units), RESAMPLES) / units
    measured = np.tensordot(resamples, by_unit, 1)

    def simulate(simulator: ProcessSimulator | TaskSimulator, shapes: list[Shape], draws: int) -> np.ndarray:
        seeds = rng.integers(2**31, size=draws).tolist()
        return np.array(sweep.map(partial(simulator.losses, shapes, all_shots), seeds, "Training on simulated tasks"))

    wanted, losses = [*_budget_shapes(costs, budget), shapes[-1]], None
    if is_process:
        losses = towards_usual(wanted, simulate(ProcessSimulator.fit(pilot), wanted, PROCESS_DRAWS).mean(0), doubt)
    elif not pilot.learner.kind.has_classes and pilot.items.x.shape[1] < EMBEDDING_WIDTH:
        linear = TaskSimulator.fit(pilot)
        if _agree(measured, simulate(linear, shapes, SIMULATED_CHECKS)):
            # A training's luck averages out over the weights that it learns, so fewer weights need more draws.
            draws = rounds * int(np.clip(150 // len(linear.mean), 8, 28))
            losses, doubt = simulate(linear, wanted, draws).mean(0), 0.0  # the learner's own trials bore it out
    if losses is None:
        surface = LossSurface.fit(shapes, all_shots, measured, doubt)
    else:
        surface = LossSurface.fit(wanted, all_shots, losses[None]).scaled((measured[:, -1] / losses[-1]).mean(1))
    return Forecast(pilot, surface, losses is not None, doubt, np.array(shapes), measured, units, rounds)


def _cross_validate(
    pilot: Pilot,
    testable: np.ndarray,
    folds: int,
    rounds: int,
    shapes: list[Shape],
    shots: list[int],
    sweep: Sweep,
    rng: np.random.Generator,
) -> np.ndarray:
    """[units, shapes, shots], each unit's mean loss over the rounds that held it out."""
    held_out = [fold for _ in range(rounds) for fold in np.array_split(rng.permutation(testable), folds)]
    trials = list(zip(held_out, rng.integers(2**31, size=len(held_out)).tolist(), strict=True))
    by_unit = defaultdict(list)
    for fold in sweep.map(partial(_fold_losses, pilot, shapes, shots), trials, "Training on parts of the pilot"):
        for unit, losses in fold.items():
            by_unit[unit].append(losses)
    return np.array([np.mean(losses, 0) for losses in by_unit.values()])


def require_enough(pilot: Pilot) -> None:
    fewest, count = FEWEST_UNITS[pilot.unit], int((pilot.sizes >= FEWEST_LABELS).sum())
    if count < fewest:
        raise FewlabelError(
            f"The pilot is too small to plan from. Label at least {fewest} {pilot.unit} "
            f"with {FEWEST_LABELS} labels each, and better 12 with 16; it has {count}."
        )


def _fold_losses(pilot: Pilot, shapes: list[Shape], shots: list[int], job: tuple[np.ndarray, int]) -> dict[int, object]:
    held_out, seed = job
    return pilot.losses(held_out[:MOST_TASKS], shapes, shots, max(EPISODES, min(len(held_out), MOST_TASKS)), seed)


def _shots(pilot: Pilot, asked: int | None) -> list[int]:
    """The number asked for, and a few around it, as far as a typical unit has labels to spare."""
    room = np.sort(pilot.room()[pilot.usable])[::-1]
    enough_units = max(len(room) * 3 // 4, min(len(room), 2 * pilot.ways, 10) - 1)
    to_spare = max(int(room[enough_units] * 0.8), 1)
    most = min(to_spare, max(4 * (asked or 0), 50))
    fewest = max(pilot.ways, 2) if pilot.learner.kind.has_classes else 1
    around = whole_log_steps(min(fewest, most), most, 4)
    if not asked:
        return around
    return sorted({asked, *(k for k in around if abs(np.log(k / asked)) > 0.3)})


def _pilot_shapes(pilot: Pilot, available: int, min_labels: int, depths: int, widths: int) -> list[Shape]:
    """So many widths at each of so many depths, up to the largest that the pilot can fill."""
    sizes = pilot.sizes[pilot.sizes >= FEWEST_LABELS]
    deepest, shapes = min(int(np.median(sizes)), MOST_LABELS // 6), []
    for labels in whole_log_steps(min(min_labels, deepest // 2), deepest, depths):
        widest = min(available, int((pilot.sizes >= labels).sum()), MOST_TASKS, MOST_LABELS // labels)
        shapes += [(tasks, labels) for tasks in whole_log_steps(min(4, widest), widest, widths)]
    return shapes


def _budget_shapes(costs: Costs, budget: float) -> list[Shape]:
    """Allocations along the budget, and a few with a quarter of the tasks, which tell the floor from the excess."""
    tasks, labels = costs.allocations(budget)
    deepest = min(max(labels[tasks >= min(tasks[0], 6)].max(), 8), MOST_LABELS // 12)
    halves = np.geomspace(min(costs.min_labels_per_task, deepest // 2) / 2, deepest / 2, 8)
    depths = 2 * np.unique(halves.round().astype(int))
    widths = costs.widest(budget, depths).clip(6, np.minimum(MOST_TASKS, MOST_LABELS // depths))
    shapes = list(zip(widths.tolist(), depths.tolist(), strict=True))
    return shapes + [(max(m // 4, 3), n) for m, n in shapes[1::2]]


def _agree(measured: np.ndarray, simulated: np.ndarray) -> bool:
    """Whether the level of the largest shape, and the others' losses against it, differ by little more than chance."""
    real, made = np.log(measured + 1e-12), np.log(simulated + 1e-12)

    def gap(real: np.ndarray, made: np.ndarray) -> np.ndarray:
        """How far the two lie apart, beyond two standard errors."""
        return np.abs(real.mean(0) - made.mean(0)) - 2 * np.sqrt(real.var(0) + made.var(0, ddof=1) / len(made))

    real_shape, made_shape = (losses - losses[:, -1:].mean(2, keepdims=True) for losses in (real, made))
    same_shape = gap(real_shape, made_shape) <= np.abs(real_shape.mean(0)) / 4
    return bool(same_shape.mean() >= 0.7 and gap(real[:, -1], made[:, -1]).mean() <= 0.1)
