"""Whether the labels that a campaign bought last made its model worse."""

import numpy as np

from fewlabel.data.dataset import rows_by_code
from fewlabel.planning.forecast import EPISODES, FEWEST_UNITS, FOLDS, MOST_TASKS
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.rounds import GROWTH

STAGES = 3


def best_stage(pilot: Pilot, shots: int, seed: int) -> int:
    """How many of the pilot's labels, which are in the order of buying, give the best model.

    The models of all labels, and of those that earlier rounds had, are scored on the same left-out tasks.
    An earlier one has to win by more than chance, or paid labels would often be thrown away for nothing.
    """
    from scipy import stats

    rng, units, total = np.random.default_rng(seed), rows_by_code(pilot.unit_of), len(pilot.unit_of)
    stages = [total // GROWTH**back for back in range(STAGES)]
    stages = [count for count in stages if (np.bincount(pilot.unit_of[:count]) > 1).sum() >= FEWEST_UNITS["tasks"]]
    testable = rng.permutation(np.flatnonzero(pilot.room() >= shots))[:MOST_TASKS]
    if len(stages) < 2 or len(testable) < FEWEST_UNITS["tasks"]:
        return total
    losses: list[np.ndarray] = []
    # Dealt in the order of opening, so that no fold holds out most of an early stage.
    for held_out in (np.sort(testable)[fold::FOLDS] for fold in range(FOLDS)):
        others = [units[unit] for unit in np.setdiff1d(pilot.usable, held_out)]
        training_sets = [[rows[rows < count] for rows in others if (rows < count).sum() > 1] for count in stages]
        tests = pilot.tests(held_out, shots, max(EPISODES, len(held_out)), rng)
        losses += pilot.losses_after(training_sets, tests, [shots], seed).values()
    saved = np.array(losses)[:, :1, 0] - np.array(losses)[:, :, 0]  # [tasks, stages]
    surely_saved = saved.mean(0) - stats.t.ppf(0.975, len(saved) - 1) * stats.sem(saved)
    return stages[int(surely_saved.argmax())]
