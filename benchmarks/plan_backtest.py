"""Plans from small pilots of real data, judged by a grid search on the other tasks.

    python benchmarks/plan_backtest.py [SET ...]

Pilots of 12 tasks x 16 labels come from a third of each set's tasks, and the grid runs
on the rest. Regret is an allocation's loss over the grid's best, read off the grid between its points.
Finished work is cached in .benchmarks/, so a rerun resumes.
"""

import sys
import warnings
from functools import partial

import numpy as np
from shared import data_file, embeddings
from sklearn.decomposition import PCA

import fewlabel
from fewlabel.data.dataset import codes, rows_by_code
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.simulation import World

TASKS, LABELS, SHOTS, PILOTS, REPEATS, CACHE = 12, 16, 5, 20, 50, ".benchmarks"
DEPTHS = np.array([2, 4, 6, 10, 16, 24, 36, 56, 90, 140])


def table(name, task, label, **columns):
    return fewlabel.read(data_file(f"{name}.csv"), task=task, label=label, kind="number", **columns)


def banking77():
    x, y = embeddings("banking77")
    return fewlabel.Dataset(PCA(64, random_state=0).fit_transform(x), y)  # a sixth of the width, for speed


SETS = {
    "computers": (partial(table, "computers", "person", "rating", exclude="profile"), {}),
    "cheese": (partial(table, "cheese", "retailer", "volume"), {}),
    "exam": (partial(table, "exam", "school", "score"), {}),
    "chem97": (partial(table, "chem97", "school", "score", inputs=["gender", "age", "gcsescore"]), {}),
    "parkinsons": (partial(table, "parkinsons", "subject", "total_UPDRS", exclude="motor_UPDRS", time="test_time"), {}),
    "banking77": (banking77, {"ways": 4, "steps": 50}),
    "sinusoids": (partial(fewlabel.sinusoid_tasks, 600, 140), {"learner": "maml", "backbone": "mlp", "inner_lr": 0.01}),
}


def equation_9(pilot, budget):
    """Labels per task by the square-root law, with the spread and noise that a linear model finds in the pilot."""
    inputs, noise, spread = 64, 1, 1  # for classes, which the equation has no way to describe
    if pilot.kind == "number":
        world = World.fit(prepared := Pilot.of(pilot, None, None, {}))
        features = np.column_stack([prepared.items.x, np.ones(len(pilot))])
        inputs, noise, spread = (
            features.shape[1],
            world.noise**0.5,
            np.square(features @ world.root).sum(1).mean() ** 0.5,
        )
    return budget / max(fewlabel.LinearTheory(inputs, noise, spread).paper_tasks(budget / 2), 2)


def backtest(name):
    make, options = SETS[name]
    data, rng = make(), np.random.default_rng(0)
    units = rows_by_code(codes(data.y) if data.task is None else data.task_codes())
    units = [units[n] for n in rng.permutation(len(units)) if len(units[n]) >= LABELS]
    share = max(len(units) // 3, TASKS + 2)
    others = data.take(np.concatenate(units[share:]))
    pilots = [
        data.take(np.concatenate([rng.permutation(units[n])[:LABELS] for n in rng.permutation(share)[:TASKS]]))
        for _ in range(PILOTS)
    ]
    most_tasks = len(units) - share - round((len(units) - share) / 4)
    deepest = int(np.median(list(map(len, units))))
    for task_cost in (0, 20):
        # Three times the pilot's cost, or what the other tasks can fill at ten labels each.
        budget = min(3 * TASKS * (task_cost + LABELS), most_tasks * (task_cost + 10))
        shared = {"new_task_labels": SHOTS, "task_cost": task_cost, "cache": CACHE, **options}
        widest = max(2, -(-budget // most_tasks) - task_cost)
        depths = [widest, *DEPTHS[(DEPTHS > widest) & (DEPTHS < deepest)].tolist(), deepest]
        [grid] = fewlabel.grid(others, budget, labels_per_task=depths, repeats=REPEATS, **shared).allocations
        depths, losses = np.array([(a.labels_per_task, a.loss) for a in grid]).T
        limits = {"min_labels_per_task": int(depths[0]), "max_labels_per_task": int(depths[-1])}
        plans = [fewlabel.plan(pilot, budget, seed=n, **limits, **shared) for n, pilot in enumerate(pilots)]
        loss_at = partial(np.interp, xp=np.log(depths), fp=losses)
        truth = loss_at(np.log([plan.labels_per_task for plan in plans]))
        rules = [truth, loss_at(np.log(10)), loss_at(np.log([equation_9(pilot, budget) for pilot in pilots]))]
        low, high = np.array([plan.loss_interval for plan in plans]).T
        row = [*(np.mean(loss) / losses.min() - 1 for loss in rules), np.mean((low <= truth) & (truth <= high))]
        row.append(np.median((high - low) / truth))
        simulated = sum(plan.source == "simulation" for plan in plans)
        chosen = np.quantile([plan.labels_per_task for plan in plans], [0.1, 0.5, 0.9]).round()
        print(f"{name}, task cost {task_cost}, budget {budget}: {summary(row)}")
        print(
            f"  planned depths {chosen}, {simulated} simulated; grid",
            dict(zip(depths.tolist(), (losses / losses.min()).round(3).tolist(), strict=True)),
            flush=True,
        )
        yield row


def summary(row):
    text = "regret of the plan {:.2%}, of ten a task {:.2%}, of equation 9 {:.2%}; intervals cover {:.0%}, width {:.0%}"
    return text.format(*row)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("Mean:", summary(np.mean([row for name in sys.argv[1:] or SETS for row in backtest(name)], 0)))
