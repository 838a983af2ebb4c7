"""`tell` then `ask` on pools of 384-wide vectors, beside a query of scikit-activeml's MaxHerding."""

import multiprocessing
import resource

import numpy as np
from shared import label, seconds

import fewlabel


def clustered(size):
    rng = np.random.default_rng(0)
    y, x = rng.integers(20, size=size), rng.standard_normal((size, 384), dtype=np.float32)
    centres = rng.standard_normal((20, 384), dtype=np.float32)
    for start in range(0, size, 10_000):
        x[start : start + 10_000] += centres[y[start : start + 10_000]]
    return x, y


def with_fewlabel(size):
    x, y = clustered(size)
    tasks = []
    first = seconds(lambda: tasks.append(label(fewlabel.ActiveTask(x), y, 20, 20)))
    step = np.median([seconds(label, tasks[0], y, count) for count in range(21, 31)])
    return first, step, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def with_maxherding(size):
    from skactiveml.pool import MaxHerding

    x, y = clustered(size)
    known = np.where(np.arange(size) < 20, y, np.nan)
    return min(seconds(MaxHerding(random_state=0).query, x, known) for _ in range(2))


def in_a_fresh_process(job, size):
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        return fresh.apply(job, (size,))


if __name__ == "__main__":
    steps = {}
    for size in (10_000, 20_000, 100_000, 1_000_000):
        first, steps[size], memory = in_a_fresh_process(with_fewlabel, size)
        print(
            f"{size:,}: first batch {first:.1f} s, then {steps[size] * 1e3:.0f} ms a label, {memory:.1f} GB", flush=True
        )
    peer = in_a_fresh_process(with_maxherding, 20_000)
    print(f"At 20,000, MaxHerding takes {peer:.1f} s: {peer / steps[20_000]:.0f}x as long")
