"""Real families of tasks, and what each allocation of a budget gives on them: the truth that plans are judged by.

    python benchmarks/family_grids.py [--repeats 3]

This prints the typical curve that a plan starts from, which is fitted to the families that are not set aside.
Finished grids are kept in .benchmarks/grids. Delete that folder when the model changes.
"""

import argparse
import json
import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from shared import data_file

import fewlabel
from fewlabel.data.dataset import rows_by_code
from fewlabel.planning.learning_curve import usual_terms
from fewlabel.planning.pilot import Pilot

TASKS, LABELS, SHOTS, TASK_COSTS = 12, 16, 5, (0, 20)
DEPTHS = np.array([2, 4, 6, 10, 16, 24, 36, 56, 90, 140])
SMALL = [(3, 4), (3, 16), (6, 8), (9, 4), (9, 8), (24, 4)]  # where a curve is steep
MOST_SCORED, FIRST_SEED = 60, 2000


def table(name, task, label, kind="number", **columns):
    return fewlabel.read(data_file(f"{name}.csv"), task=task, label=label, kind=kind, **columns)


def reviews(name):
    data = pd.read_csv(data_file(f"everyday/families/{name}.csv"))
    vectors = np.load(data_file(f"everyday/families/{name}.e5.npy")).astype(np.float32)
    return fewlabel.Dataset(vectors, data.label, data.task)


PRACTICE = {
    kind: sorted(data_file(f"practice/{folder}").glob("*.csv"))
    for folder, kind in [("families", "classes"), ("families_of_numbers", "number")]
}
SET_ASIDE = [path.stem for paths in PRACTICE.values() for path in paths[2::3]]
SETS = {
    "aggression": partial(table, "everyday/families/aggression", "task", "label", "classes"),
    "crackers": partial(table, "everyday/families/crackers", "task", "label", "classes"),
    "reviews": partial(reviews, "reviews"),
    "reviews_own_line": partial(reviews, "reviews_own_line"),
    "computers": partial(table, "computers", "person", "rating", exclude="profile"),
    "cheese": partial(table, "cheese", "retailer", "volume"),
    "exam": partial(table, "exam", "school", "score"),
    "chem97": partial(table, "chem97", "school", "score", inputs=["gender", "age", "gcsescore"]),
    "parkinsons": partial(table, "parkinsons", "subject", "total_UPDRS", exclude="motor_UPDRS", time="test_time"),
    "sinusoids": partial(fewlabel.sinusoid_tasks, 600, 140),
} | {
    path.stem: partial(fewlabel.read, path, task="task", label="label", kind=kind)
    for kind, paths in PRACTICE.items()
    for path in paths
}


def kept(name, work):
    """What `work` gives, or gave in an earlier run."""
    if not (file := Path(f".benchmarks/{name}.json")).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(work()))
    return json.loads(file.read_text())


@dataclass
class Family:
    """Its tasks that can fill a pilot: 12 tasks, or half of all, of 16 labels, or as many as half of them have."""

    name: str

    @cached_property
    def data(self):
        tasks = rows_by_code((data := SETS[self.name]()).task_codes())
        least = LABELS if sum(len(rows) >= LABELS for rows in tasks) >= TASKS else np.median([*map(len, tasks)])
        return data.take(np.concatenate([rows for rows in tasks if len(rows) >= least]))

    @cached_property
    def everything(self):
        return Pilot.of(self.data, None, None, {})

    @cached_property
    def sizes(self):
        return kept(f"grids/{self.name}", lambda: np.bincount(self.data.task_codes()).tolist())

    @property
    def pilot_shape(self):
        return min(TASKS, len(self.sizes) // 2), min(LABELS, *self.sizes)

    @property
    def most_tasks(self):
        return len(self.sizes) - round(len(self.sizes) / 4)

    def line(self, task_cost):
        """A budget and its shapes: three times the pilot's cost, or what the tasks can fill at ten labels each."""
        tasks, labels = self.pilot_shape
        budget = min(3 * tasks * (task_cost + labels), self.most_tasks * (task_cost + min(10, labels)))
        least = max(2, -(-budget // self.most_tasks) - task_cost)
        most = min(int(np.median(self.sizes)), budget // 4 - task_cost)
        depths = sorted({least, *DEPTHS[(least < DEPTHS) & (most > DEPTHS)].tolist(), most})
        return budget, [(budget // (task_cost + n), n) for n in depths]

    def grid(self, repeats):
        """[tasks, shapes] losses, each task's over the repeats that held it out. The columns are shapes."""
        small = [(m, n) for m, n in SMALL if m <= self.most_tasks and n <= min(self.sizes)]
        shapes = sorted({self.pilot_shape, *small, *(shape for cost in TASK_COSTS for shape in self.line(cost)[1])})

        def repeat(seed):
            count = min(len(self.sizes) - self.most_tasks, MOST_SCORED)
            held_out = np.random.default_rng([seed, 1]).choice(len(self.sizes), count, replace=False)
            return self.everything.losses(held_out, shapes, [SHOTS], 2 * count + 50, seed)

        seeds = range(FIRST_SEED, FIRST_SEED + repeats)
        runs = [kept(f"grids/{self.name}-{seed}", partial(repeat, seed)) for seed in seeds]
        tasks, rows = zip(*((int(task), np.ravel(row)) for run in runs for task, row in run.items()), strict=True)
        return pd.DataFrame(list(rows), tasks, pd.MultiIndex.from_tuples(shapes)).groupby(level=0).mean()


def usual_prices(repeats, without=None):
    """By robust regression of each family's logarithmic losses, against that of its pilot's shape."""
    terms, changes = [], []
    for family in (Family(name) for name in SETS if name not in (*SET_ASIDE, without)):
        losses = family.grid(repeats).mean()
        terms.append(usual_terms(list(losses.index)) - usual_terms([family.pilot_shape]))
        changes.append(np.log(losses / losses[family.pilot_shape]))
    terms, changes = np.concatenate(terms), np.concatenate(changes)
    return least_squares(lambda x: terms @ x - changes, np.ones(3), bounds=(0, np.inf), loss="soft_l1", f_scale=0.03).x


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    print("USUAL_PRICES:", usual_prices(parser.parse_args().repeats).round(2))
