"""`fewlabel campaign` beside the paper's algorithm with every label counted, and beside fixed allocations.

    python benchmarks/campaign_loss.py [SET ...]

The campaign runs through the command line, with the data's own labels as the answers. For each seed
all three draw on the same tasks and are scored on the same held-out quarter. The best fixed
allocation, and the better of two step sizes for the paper's algorithm, are chosen in hindsight.
"""

import contextlib
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from shared import command, data_file, with_interval

import fewlabel
from fewlabel.planning.online import hold_out
from fewlabel.planning.pilot import Pilot, subsample

SETS = {  # task, label, other columns to drop, kind, budget, task cost, new-task labels, seeds
    "exam": ("school", "score", [], "number", 1500, 20, 5, 10),
    "computers": ("person", "rating", ["profile"], "number", 600, 0, 5, 10),
    "clinc150": ("domain", "label", ["split", "fewshot_split"], "classes", 1000, 20, 30, 2),
}


def campaign(pool, label, terms):
    """The rows that it had labelled, task by task."""
    batches = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        pool.drop(columns=label).to_csv("pool.csv", index_label="id")
        while ids := command(f"campaign pool.csv {terms}")["ids"]:
            batches.append(np.array(ids, dtype=int))
            pool.loc[batches[-1], label].rename("label").to_csv("batch.csv", index_label="id")
            command("record pool.csv batch.csv")
    return np.concatenate(batches)


def losses(frame, task, label, kind, budget, task_cost, shots, seed):
    data = fewlabel.read(frame, task=task, label=label, kind=kind)
    pilot = Pilot.of(data, None, None, {})
    tests, supply = hold_out(pilot, shots, np.random.default_rng(seed))
    terms = f"--task {task} --kind {kind} --budget {budget} --task-cost {task_cost} --new-task-labels {shots}"
    bought = campaign(frame.iloc[np.sort(np.concatenate(supply))], label, f"{terms} --seed {seed}")
    training_sets = {"campaign": [bought[pilot.unit_of[bought] == unit] for unit in np.unique(pilot.unit_of[bought])]}
    for labels in (4, 6, 10, 14, 20, 30, 50, 80, 120, 200, 300):
        if 2 <= (tasks := budget // (task_cost + labels)) <= (np.array([*map(len, supply)]) >= labels).sum():
            training_sets[f"fixed {tasks} x {labels}"] = subsample(supply, (tasks, labels))
    errors = pilot.learner.errors(pilot.items, list(training_sets.values()), tests, [shots], seed)
    found = dict(zip(training_sets, (errors.sum(-1) / (tests.query >= 0).sum(1)).mean((1, 2)), strict=True))
    found |= {"tasks": len(training_sets["campaign"]), "labels": len(bought)}
    start = {"tasks": 2, "labels_per_task": shots, "validation_tasks": 2} if kind == "classes" else {}
    for step in (1, 4):
        method = fewlabel.TwoArms(
            more_tasks=step, more_labels=step * max(shots // 3, 2), trials=1, count_all=True, **start
        )
        options = {"new_task_labels": shots, "task_cost": task_cost, "method": method, "seed": seed}
        found[f"paper {step}"] = fewlabel.allocate(data, budget, **options).loss
    return found


def compare(name):
    task, label, dropped, kind, *terms, seeds = SETS[name]
    frame = pd.read_csv(data_file(f"{name}.csv"))
    if name == "clinc150":
        frame = frame[(frame.domain != "oos") & (frame.split == "test")].reset_index(drop=True)
    runs = pd.DataFrame([losses(frame.drop(columns=dropped), task, label, kind, *terms, seed) for seed in range(seeds)])
    print(
        "{}: the campaign buys {labels:.0f} labels in {tasks:.0f} tasks, loss {campaign:.4g}".format(
            name, **runs.mean()
        )
    )
    for rival in (runs.dropna(axis=1).filter(like=family).mean().idxmin() for family in ("paper", "fixed")):
        change = with_interval((runs.campaign - runs[rival]) / runs[rival].mean(), ".1%")
        print(f"  against {rival} ({runs[rival].mean():.4g}): {change}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or SETS:
        compare(name)
