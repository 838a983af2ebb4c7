"""Where the saving comes from: each head with each strategy, on the same 5-way episodes. And what class names add."""

import sys

import numpy as np
from shared import data_file, label, with_interval

import fewlabel


def parts(name, split):
    data = fewlabel.read(data_file(f"embeddings/{name}.npz"), where=f"fewshot_split={split}")
    for head, strategies in (
        ("centroid", ["random", "auto"]),
        ("pool", ["random", "margin", "uherding", "badge", "batchbald", "auto"]),
        ("auto", ["random", "auto"]),
    ):
        scores = fewlabel.evaluate(data, labels=[10], strategies=strategies, head=head).scores
        print(f"{name}, {head} head:", ", ".join(f"{s.strategy} {s.value:.1%}" for s in scores), flush=True)


def free_knowledge(split):
    data = fewlabel.read(data_file("banking77.csv"), where=f"fewshot_split={split}")
    results = {}
    for seed in range(30):
        rng = np.random.default_rng(seed)
        names = rng.choice(sorted(set(data.y)), 5, replace=False).tolist()
        rows = rng.permutation(np.flatnonzero(np.isin(data.y, names)))
        earlier, pool, held = data.take(rows[:25]), data.take(rows[25:275]), data.take(rows[275:])
        prior = fewlabel.ActiveTask(earlier).predictor()
        renamed = dict(zip(names, names[1:] + names[:1], strict=True))
        stale = fewlabel.ActiveTask(fewlabel.Dataset(earlier.inputs, [renamed[name] for name in earlier.y])).predictor()
        starts = {
            "nothing": {},
            "names": {"classes": names},
            "an earlier task": {"priors": [prior]},
            "one whose names all moved": {"priors": [stale]},
        }
        for start, options in starts.items():
            task = fewlabel.ActiveTask(fewlabel.Dataset(pool.inputs), seed=seed, **options)
            for count in (0, 5, 15):
                if label(task, pool.y, count).labels or options:
                    results.setdefault(start, {}).setdefault(count, []).append(
                        np.mean(task.predictor().predict(held) == held.y)
                    )
    for start, by_count in results.items():
        print(
            f"From {start}:", ", ".join(f"{n} labels {with_interval(scores, '.1%')}" for n, scores in by_count.items())
        )


if __name__ == "__main__":
    [split] = sys.argv[1:] or ["test"]
    free_knowledge(split)
    for name in ("banking77", "cifar100"):
        parts(name, split)
