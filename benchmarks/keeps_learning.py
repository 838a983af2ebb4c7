"""`auto` beside margin sampling with logistic regression, where coverage and prototypes are known to struggle.

Both label the same pools, in the same batches. The peer's C is the best of a grid on the scored items.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from shared import data_file, embeddings, label, with_interval
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import normalize

import fewlabel


def with_fewlabel(pool, truth, items, budgets, batch, known, seed, find=None):
    task = fewlabel.ActiveTask(pool, classes=sorted(set(truth)), seed=seed)
    task.tell({row: truth[row] for row in known})
    while find and len(task.labels) < budgets[0] // 2:
        task.tell({row: truth[row] for row in task.find(find, batch)})
    return [label(task, truth, budget, batch).predictor().predict(items) for budget in budgets]


def with_margin(pool, truth, items, budgets, batch, known, seed, strength):
    pool, rows, rng, predictions = normalize(pool), list(known), np.random.default_rng(seed), []

    def fitted():
        return LogisticRegression(C=strength, class_weight="balanced").fit(pool[rows], truth[rows])

    for budget in budgets:
        while len(rows) < budget:
            margins = rng.random(len(pool))
            if len(set(truth[rows])) > 1:
                margins = np.diff(np.sort(fitted().predict_proba(pool))[:, -2:])[:, 0]
            margins[rows] = np.inf
            rows += list(margins.argsort()[: min(batch, budget - len(rows))])
        predictions.append(fitted().predict(normalize(items)))
    return predictions


def compare(name, make, budgets, batch, seeds, score=accuracy_score, find=None):
    results = {}
    for seed in range(seeds):
        x, y, known = make(np.random.default_rng(seed))
        order = np.random.default_rng(seed).permutation(len(y))
        pool, held = np.split(order, [len(y) * 3 // 4])
        problem = (x[pool], y[pool], x[held], budgets, batch, np.flatnonzero(y[pool] == known)[:1], seed)
        runs = {"auto": with_fewlabel(*problem)} | {C: with_margin(*problem, C) for C in (10, 100)}
        runs |= {"find, then auto": with_fewlabel(*problem, find)} if find else {}
        for method, predictions in runs.items():
            results.setdefault(method, []).append([100 * score(y[held], predicted) for predicted in predictions])
    for n, budget in enumerate(budgets):
        scores = {method: np.array(rows)[:, n] for method, rows in results.items()}
        peer = max(scores.pop(10), scores.pop(100), key=np.mean)
        for method, ours in scores.items():
            change = with_interval(ours - peer, ".1f")
            print(
                f"{name}, {budget} labels: {method} {ours.mean():.1f}, margin {peer.mean():.1f} ({change})", flush=True
            )


def main(split="test"):
    warnings.simplefilter("ignore")
    banking, (clinc, intents) = embeddings("banking77"), embeddings("clinc150")
    domains = pd.read_csv(data_file("clinc150.csv")).groupby("label").domain.first()[intents].to_numpy(str)
    digits, numbers = load_digits(return_X_y=True)

    def one_percent(rng):
        x, y = embeddings(rng.choice(["banking77", "clinc150"]), split)
        rare = y == rng.choice(np.unique(y))
        keep = ~rare | (rare.cumsum() <= (~rare).sum() / 99)
        return x[keep], np.where(rare, "rare", "rest")[keep], "rare"

    def rare_f1(truth, predicted):
        return f1_score(truth, predicted, pos_label="rare")

    compare("A 1% class, F1", one_percent, [50], 5, 20, rare_f1, find="rare")
    if split == "test":
        compare("CLINC's domains", lambda rng: (clinc[domains != "oos"], domains[domains != "oos"], None), [100], 5, 5)
        compare("Odd or even digits", lambda rng: (digits - digits.mean(0), numbers % 2, None), [100], 5, 5)
        compare("All of banking77", lambda rng: (*banking, None), [385, 770], 35, 3)


if __name__ == "__main__":
    main(*sys.argv[1:])
