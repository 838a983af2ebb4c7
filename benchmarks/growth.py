"""Time and memory of each job at a usual size and at ten times that, each in a fresh process on one thread.

Memory is the peak beyond what the process held when the job began. A small run first takes the imports out of both.
"""

import contextlib
import multiprocessing
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from shared import command, seconds

import fewlabel


def write_pool(rows):
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=rows)
    table = pd.DataFrame((rng.normal(size=(rows, 12)) + rng.normal(size=(10, 12))[y]).round(3)).add_prefix("x")
    table.assign(
        shop=rng.choice(["north", "south"], rows), label=np.where(np.arange(rows) < 100, y.astype(str), "")
    ).to_csv("pool.csv", index=False)


def read(rows):
    write_pool(rows)
    return lambda: fewlabel.read("pool.csv")


def encode(texts):
    words = np.random.default_rng(texts).choice(["my", "card", "was", "not", "sent", "to", "the", "bank"], (texts, 12))
    return lambda: fewlabel.embed([" ".join(text) for text in words])


def select(rows):
    write_pool(rows)
    return lambda: command(f"select pool.csv --out batch{rows}.csv")


def predict(rows):
    write_pool(rows)
    return lambda: command("predict pool.csv")


def train(tasks):
    data = fewlabel.linear_tasks(tasks, 20, mean=0.3)
    return lambda: fewlabel.train(data)


def plan(tasks):
    data = fewlabel.linear_tasks(tasks, 20, mean=0.3)
    return lambda: fewlabel.plan(data, 200 * tasks, task_cost=20, new_task_labels=5, repeats=1)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(job, size):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["FEWLABEL_CACHE"] = folder
        job(8 if job is plan else 150)()
        run = job(size)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = megabytes("VmRSS")
        return seconds(run), megabytes("VmHWM") - before


if __name__ == "__main__":
    for job, size in ((read, 20_000), (encode, 500), (select, 20_000), (predict, 20_000), (train, 500), (plan, 20)):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
            (time, memory), (more_time, more_memory) = (fresh.apply(measure, (job, n)) for n in (size, 10 * size))
        print(
            f"{job.__name__} {size:,} and {10 * size:,}: {time:.1f} s and {more_time:.1f} s ({more_time / time:.1f}x), "
            f"{memory:.0f} MB and {more_memory:.0f} MB",
            flush=True,
        )
