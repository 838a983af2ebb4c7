"""Where each class is a cluster: how many random labels, with the nearest class mean, match a few chosen ones?

An episode has five test classes, each with 1 to 100 items in the pool and 25 others to be scored on.
"""

import argparse

import numpy as np
from shared import embeddings, label, with_interval
from sklearn.preprocessing import normalize

import fewlabel

WAYS, SCORED, CHOSEN = 5, 25, 10
RANDOM = np.array([5, 10, 20, 35, 50, 75, 100, 150, 250])


def nearest_mean(x, y, items):
    names = np.unique(y)
    return names[(items @ normalize([x[y == name].mean(0) for name in names]).T).argmax(1)]


def episode(x, y, seed):
    """The accuracy from chosen labels, and from each number of random ones."""
    rng = np.random.default_rng([seed, 2])
    members = [rng.permutation(np.flatnonzero(y == name)) for name in rng.choice(np.unique(y), WAYS, replace=False)]
    held = np.concatenate([rows[:SCORED] for rows in members])
    pool = rng.permutation(np.concatenate([rows[SCORED:][: rng.integers(1, 101)] for rows in members]))
    task = label(fewlabel.ActiveTask(x[pool], classes=sorted(set(y[pool])), seed=seed), y[pool], CHOSEN)
    orders = [rng.permutation(pool) for _ in range(5)]
    at_random = [[np.mean(nearest_mean(x[o[:n]], y[o[:n]], x[held]) == y[held]) for n in RANDOM] for o in orders]
    return [np.mean(task.predictor().predict(x[held]) == y[held]), *np.mean(at_random, 0)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100)
    savings = []
    for name in ("banking77", "clinc150", "cifar100", "mini_imagenet"):
        x, y = embeddings(name, "test")
        ours, *random = np.transpose([episode(normalize(x), y, seed) for seed in range(parser.parse_args().episodes)])
        savings.append(np.interp(ours.mean(), np.maximum.accumulate(np.mean(random, 1)), RANDOM) / CHOSEN)
        print(
            f"{name}: {with_interval(ours, '.1%')}, random {random[1].mean():.1%}, saving {savings[-1]:.1f}x",
            flush=True,
        )
    print(f"Geometric mean of the savings: {np.exp(np.mean(np.log(savings))):.1f}x")
