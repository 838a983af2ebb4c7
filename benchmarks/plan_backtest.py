"""Plans from small pilots of real data, judged by a grid search on the other tasks.

    python benchmarks/plan_backtest.py [--pilots 20] [--repeats 50] [SET ...]

A pilot is 12 tasks, or half of all, x 16 labels. The grid has paired repeats, each with a quarter of the tasks
held out, and a pilot's truth is the loss on the tasks outside it. Regret is an allocation's loss over the
grid's best, read off the grid between its points. Width is the median interval over the expected loss.
To buy nothing more forgoes the share of the loss that the grid's best saves over a pilot's shape.
The learner is `train`'s default unless the set names one.
Finished work is cached in .benchmarks/, so a rerun resumes, also with more pilots or repeats.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from shared import data_file, embeddings, with_interval
from sklearn.decomposition import PCA

import fewlabel
from fewlabel.data.dataset import codes, rows_by_code
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.simulation import TaskSimulator
from fewlabel.sweeps.engine import Sweep

TASKS, LABELS, SHOTS, CACHE = 12, 16, 5, ".benchmarks"
DEPTHS = np.array([2, 4, 6, 10, 16, 24, 36, 56, 90, 140])


def table(name, task, label, **columns):
    return fewlabel.read(data_file(f"{name}.csv"), task=task, label=label, kind="number", **columns)


def banking77():
    x, y = embeddings("banking77")
    return fewlabel.Dataset(PCA(64, random_state=0).fit_transform(x), y)  # a sixth of the width, for speed


def family(name):
    return fewlabel.read(data_file(f"everyday/families/{name}.csv"), task="task", label="label", kind="classes")


def reviews(name):
    data = pd.read_csv(data_file(f"everyday/families/{name}.csv"))
    return fewlabel.Dataset(
        np.load(data_file(f"everyday/families/{name}.e5.npy")).astype(np.float32), data.label, data.task
    )


SETS = {
    "aggression": (partial(family, "aggression"), {}),
    "crackers": (partial(family, "crackers"), {}),
    "reviews": (partial(reviews, "reviews"), {}),
    "reviews_own_line": (partial(reviews, "reviews_own_line"), {}),
    "computers": (partial(table, "computers", "person", "rating", exclude="profile"), {}),
    "cheese": (partial(table, "cheese", "retailer", "volume"), {}),
    "exam": (partial(table, "exam", "school", "score"), {}),
    "chem97": (partial(table, "chem97", "school", "score", inputs=["gender", "age", "gcsescore"]), {}),
    "parkinsons": (partial(table, "parkinsons", "subject", "total_UPDRS", exclude="motor_UPDRS", time="test_time"), {}),
    "sinusoids": (partial(fewlabel.sinusoid_tasks, 600, 140), {}),
    "banking77": (banking77, {"ways": 4, "steps": 50}),
    "sinusoids_maml": (
        partial(fewlabel.sinusoid_tasks, 600, 140),
        {"learner": "maml", "backbone": "mlp", "inner_lr": 0.01},
    ),
}


def equation_9(pilot, budget):
    """Labels per task by the square-root law, with the spread and noise that a linear model finds in the pilot."""
    inputs, noise, spread = 64, 1, 1  # for classes, which the equation has no way to describe
    if pilot.kind == "number":
        simulator = TaskSimulator.fit(prepared := Pilot.of(pilot, "ridge", None, {}))
        features = np.column_stack([prepared.items.x, np.ones(len(pilot))])
        inputs, noise, spread = (
            features.shape[1],
            simulator.noise**0.5,
            np.square(features @ simulator.root).sum(1).mean() ** 0.5,
        )
    return budget / max(fewlabel.LinearTheory(inputs, noise, spread).paper_tasks(budget / 2), 2)


def grid_repeat(everything, shapes, seed):
    count = round(len(everything.usable) / 4)
    held_out = np.random.default_rng([seed, 1]).choice(everything.usable, count, replace=False)
    return everything.losses(held_out, shapes, [SHOTS], 2 * count + 50, seed)


def grid_by_task(everything, shapes, seeds):
    """{task: its loss in each cell}, over the repeats that held it out."""
    losses = {}
    for repeat in Sweep(cache=CACHE).map(partial(grid_repeat, everything, shapes), seeds, "Grid"):
        for unit, loss in repeat.items():
            losses.setdefault(int(unit), []).append(np.ravel(loss))
    return {unit: np.mean(rows, 0) for unit, rows in losses.items()}


def judge(plan, pilot, budget, depths, losses):
    """The three regrets, whether the interval covers, and its width."""
    truth, *rules = np.interp(np.log([plan.labels_per_task, 10, equation_9(pilot, budget)]), np.log(depths), losses)
    low, high = plan.loss_interval
    return [*(np.array([truth, *rules]) / losses.min() - 1), low <= truth <= high, (high - low) / plan.loss]


def backtest(name, count, repeats, first_seed):
    make, options = SETS[name]
    data, rngs = make(), [np.random.default_rng(first_seed + n) for n in range(count)]
    units = rows_by_code(codes(data.y) if data.task is None else data.task_codes())
    data = data.take(np.concatenate([rows for rows in units if len(rows) >= LABELS]))
    everything = Pilot.of(data, options.get("learner"), None, {n: v for n, v in options.items() if n != "learner"})
    units = rows_by_code(everything.unit_of)
    tasks = min(TASKS, len(units) // 2)
    chosen = [rng.permutation(len(units))[:tasks] for rng in rngs]
    pilots = [
        data.take(np.concatenate([rng.permutation(units[n])[:LABELS] for n in own]))
        for own, rng in zip(chosen, rngs, strict=True)
    ]
    most_tasks, deepest = len(units) - round(len(units) / 4), int(np.median(everything.sizes))
    for task_cost in (0, 20):
        # Three times the pilot's cost, or what the tasks can fill at ten labels each.
        budget = min(3 * tasks * (task_cost + LABELS), most_tasks * (task_cost + 10))
        least, most = max(2, -(-budget // most_tasks) - task_cost), min(deepest, budget // 4 - task_cost)
        depths = [least, *DEPTHS[(least < DEPTHS) & (most > DEPTHS)].tolist(), most]
        shapes = [(budget // (task_cost + n), n) for n in depths]
        by_task = grid_by_task(everything, [*shapes, (tasks, LABELS)], range(first_seed, first_seed + repeats))
        terms = {"task_cost": task_cost, "min_labels_per_task": least, "max_labels_per_task": most, **options}
        rows, plans, forgone = [], [], []
        for seed, (own, pilot) in enumerate(zip(chosen, pilots, strict=True), first_seed):
            plans.append(fewlabel.plan(pilot, budget, new_task_labels=SHOTS, seed=seed, cache=CACHE, **terms))
            losses, [alone] = np.split(np.mean([loss for unit, loss in by_task.items() if unit not in own], 0), [-1])
            forgone += [f"{1 - losses.min() / alone:.1%}"] * plans[-1].pilot_is_enough
            rows.append(judge(plans[-1], pilot, budget, depths, losses))
        row = [*np.mean(rows, 0)[:4], np.median(rows, 0)[4]]
        print(f"{name}, task cost {task_cost}, budget {budget}: {summary(row)}")
        print("  over the pilots, the plan's less that of ten:", with_interval([r[0] - r[1] for r in rows], ".2%"))
        print(f"  {len(forgone)} plans of {count} said to buy nothing more, and so forwent:", *forgone)
        print("  planned:", *sorted(f"{plan.labels_per_task:3}{plan.source[:2]}" for plan in plans))
        print(
            "  grid:", *(f"{n}: {loss:.3f}" for n, loss in zip(depths, losses / losses.min(), strict=True)), flush=True
        )
        yield row


def summary(row):
    text = "regret of the plan {:.2%}, of ten a task {:.2%}, of equation 9 {:.2%}; intervals cover {:.0%}, width {:.0%}"
    return text.format(*row)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--pilots", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--seed", type=int, default=2000, help="the first; the planner was developed on lower ones")
    given = parser.parse_args()
    rows = [row for name in given.sets for row in backtest(name, given.pilots, given.repeats, given.seed)]
    print("Mean:", summary(np.mean(rows, 0)))
    by_set = np.reshape(rows, (len(given.sets), 2, -1)).mean(1)  # a set's two costs share its pilots
    for name, share in (("that", 1), ("half that", 0.5)):
        excess = with_interval(by_set[:, 0] - share * by_set[:, 1], ".2%")
        print(f"Over the sets, the plan's regret less {name} of ten a task: {excess}")
