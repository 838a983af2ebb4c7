"""Plans from small pilots of real data, judged by a grid search on the other tasks.

    python benchmarks/plan_backtest.py [--pilots 20] [--repeats 50] [SET ...]

A pilot is 12 tasks, or half of all, x 16 labels. The grid has paired repeats, each with a quarter of the tasks
held out, and a pilot's truth is the loss on the tasks outside it. Regret is an allocation's loss over the
grid's best, read off the grid between its points. Width is the median interval over the expected loss.
To buy nothing more forgoes the share of the loss that the grid's best saves over a pilot's shape.
Each family is left out of the typical curve that its own plans start from.
Finished work is kept in .benchmarks/, so a rerun resumes, also with more pilots or repeats.
"""

import argparse
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
from family_grids import FIRST_SEED, SET_ASIDE, SETS, SHOTS, TASK_COSTS, Family, kept, usual_prices
from shared import with_interval

import fewlabel
from fewlabel.data.dataset import rows_by_code


def planned(family, task_cost, prices, seed):
    """The pilot's tasks, and what the plan says."""
    rng, (tasks, labels), (budget, shapes) = np.random.default_rng(seed), family.pilot_shape, family.line(task_cost)
    units, own = rows_by_code(family.data.task_codes()), rng.permutation(len(family.sizes))[:tasks]
    pilot = family.data.take(np.concatenate([rng.permutation(units[n])[:labels] for n in own]))
    terms = {"task_cost": task_cost, "min_labels_per_task": shapes[0][1], "max_labels_per_task": shapes[-1][1]}
    with patch("fewlabel.planning.learning_curve.USUAL_PRICES", prices):
        plan = fewlabel.plan(pilot, budget, new_task_labels=SHOTS, seed=seed, cache=".benchmarks/trials", **terms)
    return own.tolist(), plan.labels_per_task, plan.loss, plan.loss_interval, plan.pilot_is_enough


def backtest(family, pilots, repeats):
    grid, prices = family.grid(repeats), usual_prices(repeats, without=family.name)
    for task_cost in TASK_COSTS:
        (budget, shapes), rows, depths, forgone = family.line(task_cost), [], [], []
        for seed in range(FIRST_SEED, FIRST_SEED + pilots):
            name = f"plans/{family.name}-{task_cost}-{seed}-{repeats}"
            own, depth, loss, (low, high), is_enough = kept(name, partial(planned, family, task_cost, prices, seed))
            losses = grid.drop(own, errors="ignore").mean()
            line = losses[shapes].to_numpy()
            truth, rule = np.interp(np.log([depth, 10]), np.log([n for _, n in shapes]), line)
            rows.append([truth / line.min() - 1, rule / line.min() - 1, low <= truth <= high, (high - low) / loss])
            depths.append(depth)
            forgone += [f"{1 - line.min() / losses[family.pilot_shape]:.1%}"] * is_enough
        row = [*np.mean(rows, 0)[:3], np.median(rows, 0)[3]]
        print(f"{family.name}, task cost {task_cost}, budget {budget}: {summary(row)}")
        print("  planned:", *sorted(depths), *["| to buy nothing more forwent", *forgone] * bool(forgone))
        print("  grid:", *(f"{n}: {loss:.3f}" for (_, n), loss in zip(shapes, line / line.min(), strict=True)))
        yield row


def summary(row):
    return "regret of the plan {:.2%}, of ten a task {:.2%}; intervals cover {:.0%}, width {:.0%}".format(*row)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--pilots", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=50)
    given = parser.parse_args()
    # A set's two costs share its pilots.
    by_set = np.array([np.mean([*backtest(Family(name), given.pilots, given.repeats)], 0) for name in given.sets])
    print("Mean:", summary(by_set.mean(0)))
    if (is_set_aside := np.isin(given.sets, SET_ASIDE)).any():
        print("Of the sets that had no part in development:", summary(by_set[is_set_aside].mean(0)))
    for name, share in (("that", 1), ("two thirds of that", 2 / 3)):
        excess = with_interval(by_set[:, 0] - share * by_set[:, 1], ".2%")
        print(f"Over the sets, the plan's regret less {name} of ten a task: {excess}")
