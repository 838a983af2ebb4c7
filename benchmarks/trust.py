"""Calibration, "none of these", and the audit's intervals. Give `val` to use the validation classes."""

import sys

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from shared import data_file, embeddings, label
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import fewlabel

SETS = ("banking77", "clinc150", "cifar100", "mini_imagenet")


def episode(x, y, ways, rng):
    """An imbalanced pool and 25 held-back items of each class."""
    members = [rng.permutation(np.flatnonzero(y == name)) for name in rng.choice(np.unique(y), ways, replace=False)]
    return np.concatenate([rows[25 : 25 + rng.integers(5, 101)] for rows in members]), np.concatenate(
        [rows[:25] for rows in members]
    )


def calibration_error(confidence, right):
    bins = np.minimum((10 * confidence).astype(int), 9)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def calibration(name, split):
    x, y = embeddings(name, split)
    cells = []
    for ways, strategy, episodes in ((5, "auto", 20), (5, "random", 20), (20, "auto", 5)):
        outcomes = []
        for seed in range(episodes if ways <= len(set(y)) else 0):
            pool, held = episode(x, y, ways, np.random.default_rng(seed))
            task = fewlabel.ActiveTask(x[pool], strategy=strategy, classes=sorted(set(y[pool])), seed=seed)
            predictor = label(task, y[pool], 5 * ways, ways).predictor()
            outcomes.append([predictor.predict_proba(x[held]).max(1), predictor.predict(x[held]) == y[held]])
        if outcomes:
            cells.append(f"{ways}-way {strategy} {calibration_error(*np.hstack(outcomes)):.3f}")
    print(f"Calibration error on {name} at five labels a class:", ", ".join(cells), flush=True)


def out_of_scope():
    rows = pd.read_csv(data_file("clinc150.csv")).sample(8000, random_state=0)
    x, y = normalize(fewlabel.embed(rows.text.tolist())), rows.label.to_numpy()
    pool, held = np.split(np.flatnonzero(y != "oos"), [6000])
    items = np.concatenate([held, np.flatnonzero(y == "oos")])
    for strategy in ("auto", "random"):
        task = label(fewlabel.ActiveTask(x[pool], strategy=strategy, classes=sorted(set(y[pool]))), y[pool], 750, 150)
        predictor, outside = task.predictor(), y[items] == "oos"
        flagged, auroc = predictor.is_unfamiliar(x[items]), roc_auc_score(outside, predictor.novelty(x[items]))
        print(
            f"CLINC out of scope, 750 {strategy} labels: AUROC {auroc:.3f}; "
            f'"none of these" for {flagged[outside].mean():.0%} of them, {flagged[~outside].mean():.1%} of the rest',
            flush=True,
        )


def audits(split, replays=400, size=40):
    """Each replay labels a new pool, with half of the audit mixed in midway and half at the end."""
    sets, covered, widths = [embeddings(name, split) for name in SETS[:3]], [], []
    for seed in range(replays):
        x, y = sets[seed % 3]
        pool = np.concatenate(episode(x, y, 6, np.random.default_rng(seed)))
        task = fewlabel.ActiveTask(x[pool], seed=seed)
        for _ in range(2):
            label(task, y[pool], len(task.labels) + 8, 8)
            task.tell({row: y[pool[row]] for row in task.audit(size // 2)})
        rest = np.delete(pool, list(task.labels))
        truth, estimate = np.mean(task.predictor().predict(x[rest]) == y[rest]), task.review().audit.accuracy
        wilson = binomtest(round(estimate.value * size), size).proportion_ci(0.9, "wilson")
        covered.append(estimate.low <= truth <= estimate.high)
        widths.append([estimate.high - estimate.low, wilson.high - wilson.low])
    ours, wilson = np.mean(widths, 0)
    print(
        f"Audit intervals cover in {np.mean(covered):.1%} of {replays} replays, at {ours / wilson:.3f}x Wilson's width"
    )


def main(split="test"):
    for name in SETS if split == "test" else SETS[:3]:
        calibration(name, split)
    audits(split)
    if split == "test":
        out_of_scope()


if __name__ == "__main__":
    main(*sys.argv[1:])
