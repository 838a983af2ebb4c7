"""Is `status` right about stopping, and about how good the model is? Replays on the sets that were set aside."""

import argparse
import warnings

import numpy as np
import pandas as pd
from shared import halves, label, points, task_on, unseen_sets

REVIEWED_AT = (25, 50, 100, 200)


def replay(name, items, y, kind, seed):
    pool, held = halves(len(y), seed)
    task, test = task_on(items, pool, kind=kind, seed=seed), getattr(items, "iloc", items)[held]
    reviewed = [count for count in REVIEWED_AT if 3 * count <= len(pool)]
    predicted, reviews = {}, {}
    for count in sorted({times * count for count in reviewed for times in (1, 2, 3)}):
        predicted[count] = label(task, y[pool], count, batch=max(10, count // 6)).predictor().predict(test)
        reviews[count] = task.review() if count in reviewed else None
    for count in reviewed:
        now, curve = predicted[count], reviews[count].curve
        value = np.sqrt(np.square(now - y[held]).mean()) if kind == "number" else np.mean(now == y[held])
        twice, thrice = (points(y[held], predicted[times * count]) - points(y[held], now) for times in (2, 3))
        if curve:
            said = reviews[count].reason.enough, reviews[count].reason.code, 100 * curve.gain
            yield name, count, *said, twice, thrice, curve.value, value, curve.low <= value <= curve.high


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--csv", help="also write every review here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(options.seed, options.seed + options.seeds)
    columns = ["set", "labels", "stop", "code", "forecast", "twice", "thrice", "estimate", "value", "covered"]
    sets = unseen_sets("texts", "languages", "tables", "numbers")
    runs = pd.DataFrame([row for known in sets for seed in seeds for row in replay(*known, seed)], columns=columns)
    if options.csv:
        runs.to_csv(options.csv, index=False)
    flat = runs[runs.thrice < 1]
    for code, said in runs[runs.stop].groupby("code"):
        print(f"Of {len(said)} stops as {code}, tripling gained over 3 points in {(said.thrice > 3).mean():.0%}.")
    print(f"Of {len(flat)} times that tripling gained under 1 point, it had said stop in {flat.stop.mean():.0%}.")
    print(
        f"Doubling was forecast to add {runs.forecast.median():.1f} in the median, and added {runs.twice.median():.1f}."
    )
    print(f"The estimate's range held the held-out value in {runs.covered.mean():.0%} of {len(runs)} reviews.")
