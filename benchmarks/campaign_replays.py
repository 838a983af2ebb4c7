"""Replays of campaigns on the practice families, with random items, scored on a held-out quarter of the tasks.

campaign_replays.py split   a campaign's loss over that of ten labels a task, with free tasks and with costly ones
campaign_replays.py pause   the money that pausing saves, and the loss that it costs
campaign_replays.py order   opening tasks that cover the others' unlabelled inputs, against a random order
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from family_grids import PRACTICE, SETS, kept
from scipy.spatial.distance import cdist
from shared import with_interval

from fewlabel.planning.costs import Costs
from fewlabel.planning.online import hold_out, in_rounds
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.rounds import Rounds

SHOTS = 4
AMPLE = 1280  # labels, of tasks that cost nothing
TERMS = {"free tasks": (0, 160), "costly tasks": (20, 480)}  # the cost of a task, and the budget
OPENED, EACH = 8, 10


def losses(pilot, tests, training_sets, seed):
    errors = pilot.learner.errors(pilot.items, training_sets, tests, [SHOTS], seed)
    return (errors.sum(-1) / (tests.query >= 0).sum(1)).mean((1, 2))


def split(pilot, tests, supply, seed):
    def change(task_cost, budget):
        by_rule, money = [], budget
        for rows in supply:
            if (count := min(EACH, len(rows), money - task_cost)) > 0:
                by_rule.append(rows[:count])
                money -= task_cost + count
        bought = in_rounds(pilot, supply, Rounds(budget, Costs(task_cost), SHOTS, seed))[0]
        return np.log(np.divide(*losses(pilot, tests, [bought, by_rule], seed)))

    return {name: change(*terms) for name, terms in TERMS.items()}


def pause(pilot, tests, supply, seed):
    """Against the same campaign going on, until its money or its items run out."""
    rounds, sizes = Rounds(AMPLE, Costs(), SHOTS, seed), np.array([*map(len, supply)])
    taken, pauses = 0 * sizes, []

    def bought(counts):
        return [rows[:count] for rows, count in zip(supply, counts, strict=True) if count]

    while (planned := rounds.next(taken, taken, sizes, lambda: pilot.part(bought(taken)))).more.any():  # noqa: B023
        pauses += [taken] * bool(planned.reason_to_pause)
        taken = taken + planned.more
    if not pauses:
        return {"money saved": 0.0, "more loss": 0.0}
    paused, gone_on = losses(pilot, tests, [bought(pauses[0]), bought(taken)], seed)
    return {"money saved": 1 - pauses[0].sum() / taken.sum(), "more loss": paused / gone_on - 1}


def order(pilot, tests, supply, seed):
    """The change in loss when every task's mean input is near an opened one's, or when the two groups' means agree."""
    means = np.array([pilot.items.x[rows].mean(0) for rows in supply])
    distances, count = cdist(means, means, "sqeuclidean"), min(OPENED, len(supply) // 2)

    def greedily(cost):
        chosen = []
        for _ in range(count):
            chosen.append(min(set(range(len(supply))) - set(chosen), key=lambda task: cost([*chosen, task])))
        return chosen

    covering = greedily(lambda tasks: distances[tasks].min(0).sum())
    matching = greedily(lambda tasks: np.square(means[tasks].mean(0) - means.mean(0)).sum())
    sets = [[supply[task][:EACH] for task in tasks] for tasks in (range(count), covering, matching)]
    at_random, *others = losses(pilot, tests, sets, seed)
    return dict(zip(("covering", "matching"), np.log(others / at_random), strict=True))


def replays(replay, name, seeds):
    pilot = Pilot.of(SETS[name](), None, None, {})

    def run(seed):
        return replay(pilot, *hold_out(pilot, SHOTS, np.random.default_rng(seed)), seed)

    return pd.DataFrame([kept(f"{replay.__name__}/{name}-{s}", lambda s=s: run(s)) for s in seeds]).assign(set=name)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["split", "pause", "order"])
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    names = [path.stem for paths in PRACTICE.values() for path in paths]
    runs = pd.concat(replays(globals()[given.what], name, range(10, 10 + given.seeds)) for name in names)
    print((100 * runs.groupby("set").mean()).round(1).to_string())
    for column, values in runs.drop(columns="set").items():
        print(f"{column}: {with_interval(values, '.1%')}")
