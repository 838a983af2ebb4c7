"""What a column of guesses adds to 50 labels on the everyday sets, in macro F1 on the pool's unlabelled items.

Each set gets three sources: 85% right with random errors, 85% right with errors in one region, and useless.
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from shared import data_file, with_interval
from sklearn.metrics import f1_score

import fewlabel
from fewlabel.encoders.encoder import Encoder

POOL, LABELS, BATCH, WRONG = 1000, 50, 10, 0.15


def sources(data, y, rng):
    names, codes = np.unique(y, return_inverse=True)
    x = Encoder.fit(data.inputs)(data.inputs).numpy()
    nearness = (x - x.mean(0)) @ (x[rng.integers(len(x))] - x.mean(0))
    at_random = (codes + rng.integers(1, len(names), len(y))) % len(names)
    return {
        "random errors": names[np.where(rng.random(len(y)) < WRONG, at_random, codes)],
        "systematic errors": names[(codes + (nearness > np.quantile(nearness, 1 - WRONG))) % len(names)],
        "useless": rng.permutation(y),
    }


def score(frame, y, guesses, seed):
    """Of the model, and of the guesses alone on the same items."""
    pool, named = (frame, {}) if guesses is None else (frame.assign(old=guesses), {"guess": "old"})
    store, given = f"{tempfile.mkdtemp()}/labels.db", []
    project = fewlabel.Project(pool.assign(id=range(len(y))), store=store, kind="classes", seed=seed, **named)
    while len(given) < LABELS:
        given += (batch := project.select(BATCH).id.tolist())
        project.record({row: y[row] for row in batch})
    rest = np.delete(np.arange(len(y)), given)
    predicted = project.predict().label.to_numpy()[rest]
    return [
        f1_score(y[rest], labels, average="macro") for labels in (predicted, (y if guesses is None else guesses)[rest])
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    rows = []
    for path in [
        path for folder in ("texts", "tables") for path in sorted(data_file(f"everyday/{folder}").glob("*.csv"))
    ]:
        whole = pd.read_csv(path)
        for seed in range(parser.parse_args().seeds):
            rng = np.random.default_rng(seed)
            part = whole.take(rng.permutation(len(whole))[:POOL]).reset_index(drop=True)
            frame, y = part.drop(columns="label"), part.label.to_numpy(str)
            alone, guessed = score(frame, y, None, seed)[0], sources(fewlabel.read(frame), y, rng)
            rows += [(path.stem, name, alone, *score(frame, y, g, seed)) for name, g in guessed.items()]
    table = pd.DataFrame(rows, columns=["set", "source", "labels alone", "both", "guesses alone"])
    print((100 * table.groupby(["source", "set"]).mean()).round(1).to_string())
    for name, of_source in table.groupby("source"):
        for rival in ("labels alone", "guesses alone"):
            print(f"{name}: {with_interval(100 * (of_source.both - of_source[rival]), '.1f')} points over the {rival}")
