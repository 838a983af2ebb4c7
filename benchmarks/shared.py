"""What the benchmarks have in common."""

import contextlib
import io
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, r2_score
from sklearn.preprocessing import normalize, scale

import fewlabel
from fewlabel.cli import main


def data_file(name):
    if "FEWLABEL_DATA" not in os.environ:
        sys.exit("Set FEWLABEL_DATA to the folder that holds the data sets; see docs/figures.md.")
    return Path(os.environ["FEWLABEL_DATA"]) / name


def command(line):
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as log:
        try:
            main([*line.split(), "--json"])
        except SystemExit as stop:
            assert not stop.code, log.getvalue()
    return json.loads(out.getvalue())


def with_interval(values, spec=".3f"):
    """The mean and its 95% interval."""
    return f"{np.mean(values):{spec}} ± {1.96 * np.std(values, ddof=1) / len(values) ** 0.5:{spec}}"


def seconds(function, *arguments, clock=time.perf_counter):
    start = clock()
    function(*arguments)
    return clock() - start


def step_seconds(trainers, short, long, repeats=5):
    """CPU seconds a step for each `train(steps)`: a long run less a short one, so that set-up cancels.

    The contenders take turns, so that a busy machine slows them alike.
    """
    times = [
        [[seconds(train, n, clock=time.process_time) for n in (short, long)] for train in trainers]
        for _ in range(repeats)
    ]
    return np.diff(np.min(times, 0))[:, 0] / (long - short)


def embeddings(name, split=None):
    """Vectors and labels, of one split of the classes or of all."""
    arrays = np.load(data_file(f"embeddings/{name}.npz"))
    keep = slice(None) if split is None else arrays["fewshot_split"] == split
    return arrays["x"][keep].astype(np.float32), arrays["y"][keep]


def label(task, truth, count, batch=1):
    """Answer the task's questions until it has `count` labels."""
    while len(task.labels) < count and (rows := task.ask(min(batch, count - len(task.labels)))):
        task.tell({row: truth[row] for row in rows})
    return task


def sets_in(paths):
    """Each set's name, inputs, labels and kind."""
    for path in paths:
        frame, folder = pd.read_csv(path), path.parent.name
        yield (
            f"{folder}/{path.stem}",
            frame,
            frame.pop("label").to_numpy(),
            "number" if folder == "numbers" else "classes",
        )


def everyday_sets(*folders):
    return sets_in(path for folder in folders for path in sorted(data_file(f"everyday/{folder}").glob("*.csv")))


def unseen_sets(*folders):
    """Those that played no part in development."""
    return sets_in(path for folder in folders for path in practice_files(folder, set_aside=True))


def practice_files(folder, set_aside):
    """Every third set, by name, is set aside: nothing is tuned or trained on it."""
    paths = sorted(data_file(f"practice/{folder}").glob("*.csv"))
    return [path for n, path in enumerate(paths) if (n % 3 == 2) == set_aside]


def development_files(folder):
    return [*sorted(data_file(f"everyday/{folder}").glob("*.csv")), *practice_files(folder, set_aside=False)]


def project_of(frame, **options):
    """A project whose ids are the row numbers, with a store of its own."""
    return fewlabel.Project(frame.assign(id=range(len(frame))), store=f"{tempfile.mkdtemp()}/labels.db", **options)


def by_hand(frame):
    """Features, and the logistic regression that one would fit to them. Texts get our own encoder's vectors."""
    if "text" in frame:
        return normalize(scale(fewlabel.embed(frame.text.tolist()), with_std=False)), LogisticRegression(C=10)
    table = pd.get_dummies(frame, dtype=float)
    return scale(table.fillna(table.mean())), LogisticRegression(C=0.5, max_iter=300)


def halves(size, seed):
    """The rows of a pool, and of the 40% that are held out."""
    order = np.random.default_rng([seed, 1]).permutation(size)
    return order[: size * 3 // 5], order[size * 3 // 5 :]


def task_on(items, rows, **options):
    """An ActiveTask whose ids are places among these rows."""
    pool = items.iloc[rows].assign(id=range(len(rows))) if isinstance(items, pd.DataFrame) else items[rows]
    return fewlabel.ActiveTask(pool, **options)


def points(truth, predicted):
    """R² or macro F1, in hundredths."""
    is_number = np.asarray(predicted).dtype.kind == "f"
    return 100 * (r2_score(truth, predicted) if is_number else f1_score(truth, list(predicted), average="macro"))
