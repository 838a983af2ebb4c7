"""The default head with many labels and many classes, and its cost beside the pool head's and `predict`'s."""

import time

import numpy as np
from clusters import nearest_mean
from shared import embeddings, label
from sklearn.preprocessing import normalize

import fewlabel


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def generated(classes, items, noise):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=items)
    return normalize(rng.normal(size=(classes, 128))[y] + noise * rng.normal(size=(items, 128))).astype(np.float32), y


def taught(x, y, labels):
    return fewlabel.ActiveTask(fewlabel.Dataset(x, [*y[:labels], *[None] * (len(y) - labels)]))


def accuracy(name, x, y, labels):
    ours = np.mean(taught(x[:-2000], y[:-2000], labels).predictor().predict(x[-2000:]) == y[-2000:])
    theirs = np.mean(nearest_mean(x[:labels], y[:labels], x[-2000:]) == y[-2000:])
    print(f"{name}, {labels:,} labels: {ours:.1%}, nearest mean {theirs:.1%}", flush=True)


if __name__ == "__main__":
    order = np.random.default_rng(0).permutation
    x, y = (np.concatenate(parts) for parts in zip(embeddings("banking77"), embeddings("clinc150"), strict=True))
    rows = order(len(y))
    x, y = normalize(x[rows]), y[rows].tolist()
    for labels in (2500, 10_000, 20_000):
        accuracy(f"Banking77 and CLINC150, {len(set(y))} classes", x, np.array(y), labels)
    for labels in (2500, 5000):
        accuracy("500 generated classes", *generated(500, 10_000, 2.4), labels)

    x, y = generated(10, 10_000, 3.0)
    steps = {}
    for head in ("auto", "pool"):
        task = label(fewlabel.ActiveTask(x[:2000], head=head), y, 200, batch=100)
        steps[head] = np.median([cpu_seconds(label, task, y, count) for count in range(201, 208)])
    print(f"tell and ask at 200 labels: {steps['auto']:.2f} s, {steps['auto'] / steps['pool']:.1f}x the pool head's")
    predict = cpu_seconds(lambda: taught(x, y, 5000).predictor().predict(x))
    print(
        f"review at 5,000 labels of 10,000: {cpu_seconds(lambda: taught(x, y, 5000).review()) / predict:.1f}x predict"
    )
