"""Tasks that learn together.

families.py newcomers   a task with no labels, or four, beside the others' pooled logistic regression
families.py total       `select(total=)` against an equal share of random labels, with the same model
families.py numbers     against statsmodels' MixedLM, with five labels a task (`make peers`)
families.py scale       1,000 tasks of 100 items with 10 labels each, beside the source in --release
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from shared import data_file, everyday_sets, points, with_interval
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize, scale

import fewlabel


def project_of(frame, kind, y, rows, **options):
    """With the labels of these rows."""
    pool = frame.assign(id=range(len(frame)), label=pd.Series(y).where(np.isin(np.arange(len(y)), rows)).to_numpy())
    return fewlabel.Project(pool, store=f"{tempfile.mkdtemp()}/labels.db", task="task", kind=kind, **options)


def predicted(frame, kind, y, rows):
    return project_of(frame, kind, y, rows).predict(frame).label.to_numpy().astype(np.asarray(y).dtype)


def places(frame, seed):
    """Each row's place in a random order of its task."""
    return frame.sample(frac=1, random_state=seed).groupby("task").cumcount().sort_index().to_numpy()


def newcomers(seeds):
    for name, frame, y, kind in everyday_sets("families"):
        if "text" in frame:
            x = normalize(scale(fewlabel.embed(frame.text.tolist()), with_std=False)) * 3
        else:
            x = scale(pd.get_dummies(frame.drop(columns="task"), dtype=float))
        with_offsets = np.hstack([x, pd.get_dummies(frame.task, dtype=float)])
        for own in (0, 4):
            scores = []
            for seed in seeds:
                is_new = frame.task.isin(np.random.default_rng(seed).permutation(frame.task.unique())[::3]).to_numpy()
                known = places(frame, seed) < np.where(is_new, own, 10)
                pooled = LogisticRegression(class_weight="balanced", max_iter=300).fit(with_offsets[known], y[known])
                both = predicted(frame, kind, y, np.flatnonzero(known).tolist()), pooled.predict(with_offsets)
                scores.append([points(y[is_new & ~known], labels[is_new & ~known]) for labels in both])
            ours, theirs = np.transpose(scores)
            print(
                f"{name}, {own} labels: {ours.mean():.1f}, {with_interval(ours - theirs, '.1f')} over pooling",
                flush=True,
            )


def total(seeds, each=6):
    """Both are scored on the half of each task that neither may label, and random labels take at most half the rest."""
    leads = []
    for name, frame, y, kind in everyday_sets("families"):
        # Selection passes over the copies of a held item, which random labels could otherwise use.
        frame, y = frame.drop_duplicates().reset_index(drop=True), y[~frame.duplicated()]
        sizes = frame.groupby("task").task.transform("size").to_numpy()
        for seed in seeds:
            place = places(frame, seed)
            held = place >= sizes / 2
            random = np.flatnonzero(place < np.minimum(each, sizes / 4)).tolist()
            project, rows, budget = project_of(frame, kind, y, [], seed=seed), [], 2 * len(random) // 3
            project.record(dict.fromkeys(np.flatnonzero(held).tolist(), "?"))
            for spent in np.linspace(0, budget, 7)[1:].astype(int):
                rows += (batch := project.select(total=spent - len(rows)).id.tolist())
                project.record({row: y[row] for row in batch})
            ours, theirs = (points(y[held], predicted(frame, kind, y, given)[held]) for given in (rows, random))
            leads.append(ours - theirs)
            print(f"{name}: {len(rows)} chosen {ours:.1f}, {len(random)} random {theirs:.1f}", flush=True)
    print(f"Two thirds of the labels lead by {with_interval(leads, '.1f')} points")


def numbers(seeds):
    from ridge_accuracy import SETS, STRUCTURES, design, mixed_model

    for name, (task, label, exclude) in SETS.items():
        frame, errors = pd.read_csv(data_file(name)).rename(columns={task: "task"}), []
        (x, slopes), y = design(frame, "task", [label, *exclude]), frame[label].to_numpy(float)
        inputs = frame.drop(columns=[label, *exclude])
        for seed in seeds:
            known = places(frame, seed) < 5
            made = [predicted(inputs, "number", y, np.flatnonzero(known).tolist())]
            for structure in STRUCTURES:
                peer = mixed_model(x[known], y[known], frame.task[known].to_numpy(), slopes, structure)
                made.append(np.zeros(len(y)))
                for rows in frame.groupby("task").indices.values():
                    made[-1][rows] = peer(x[rows[known[rows]]], y[rows[known[rows]]], x[rows])
            errors.append([np.square(values - y)[~known].mean() for values in made])
        ours, *theirs = np.transpose(errors)
        excess = with_interval(ours / min(theirs, key=np.mean) - 1, ".1%")
        print(f"{name}: squared error {excess} over MixedLM's best structure", flush=True)


def at_scale(release):
    """The commands, each in a process of its own."""
    rng, sources = np.random.default_rng(0), [(250, None), (1000, None), *([(1000, release)] if release else [])]
    for tasks, source in sources:
        frame = pd.DataFrame(rng.normal(size=(100 * tasks, 10))).add_prefix("x")
        frame["task"] = np.repeat(np.arange(tasks), 100)
        y = np.where(frame.x0 + frame.x1 + rng.normal(size=tasks)[frame.task] > 0, "yes", "no")
        environment = os.environ | ({"PYTHONPATH": source} if source else {})
        with tempfile.TemporaryDirectory() as folder:
            frame.assign(label=np.where(frame.index % 100 < 10, y, "")).to_csv(f"{folder}/pool.csv", index=False)
            for job in ("predict pool.csv", "select pool.csv -n 2"):
                words = [sys.executable, "-m", "fewlabel", *job.split(), "--task", "task"]
                child = subprocess.Popen(words, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
                _, status, used = os.wait4(child.pid, 0)
                assert status == 0
                cost = f"{used.ru_utime + used.ru_stime:.0f} CPU seconds, {used.ru_maxrss / 1e6:.2f} GB"
                print(f"{tasks} tasks{', the release' * bool(source)}: {words[3]} {cost}", flush=True)


if __name__ == "__main__":
    parts = {"newcomers": newcomers, "total": total, "numbers": numbers, "scale": at_scale}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--release", help="the absolute path of a folder that holds an earlier fewlabel package")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[options.part](options.release if options.part == "scale" else range(options.seeds))
