"""What a user of the commands waits for. Each runs in a new process on one thread, and is timed in CPU seconds.

    FEWLABEL_DATA=... python benchmarks/waiting.py [first_batch] [cached] [streaming]

first_batch: `select` on new pools of long, short and foreign texts, and of photos. An article is four reviews.
cached: `select`, `predict` and `status` on 2,000 encoded texts with 100 labels, against `import torch`.
streaming: the peak memory of `predict --items` on two million generated rows, against a twentieth of them.
"""

import argparse
import contextlib
import os
import tempfile

os.environ |= {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import numpy as np
import pandas as pd
from processes import run_command, run_python
from read_speed import customers
from shared import data_file

REPEATS = 5
LABELS = 100
ENCODE = "import fewlabel; fewlabel.embed({!r})"


def first_batch():
    def texts(*patterns):
        return pd.concat(pd.read_csv(file) for p in patterns for file in sorted(data_file(".").glob(p)))["text"]

    def distinct(real, count, joined=1):
        """Numbered, so that the cache never answers."""
        drawn = real.sample(count * joined, replace=True, random_state=0).to_numpy().reshape(count, joined)
        return pd.DataFrame({"text": [f"{' '.join(parts)} #{n}" for n, parts in enumerate(drawn)]})

    def select(name, pool, flags=""):
        pool[:-2].to_parquet(file := f"{name.split()[0]}.parquet")
        pool[-2:].to_parquet(f"two_{file}")
        run_command(f"select two_{file} {flags}")  # the encoder is converted once on a machine
        seconds = run_command(f"select {file} {flags}").seconds
        print(f"First batch of {len(pool) - 2:,} {name}: {seconds:.1f} s (target 20)", flush=True)
        return seconds

    articles = distinct(texts("practice/texts/long_reviews.csv"), 1104, joined=4)
    seconds = select("articles", articles[:1002])
    articles[-2:].to_csv("two.csv", index=False)
    articles[-102:-2].to_csv("hundred.csv", index=False)
    start, hundred = (run_python(ENCODE.format(file)).seconds for file in ("two.csv", "hundred.csv"))
    whole = 10 * (hundred - start)
    print(f"  Encoding them all takes {whole:.0f} s, by a tenth of them: {seconds / whole:.2f}x (target 0.2x)")
    select("short texts", distinct(texts("everyday/texts/*.csv"), 100_002))
    select("foreign texts", distinct(texts("practice/languages/*.csv"), 10_002))
    photos = pd.read_parquet(data_file("mini_imagenet.parquet"), columns=["image"])
    select("photos", photos.sample(5002, random_state=0), "--image-size 224")


def cached():
    pool = pd.read_csv(data_file("everyday/texts/trec.csv"))[:2000]
    pool.assign(label=pool["label"][:LABELS]).to_csv("pool.csv", index=False)
    run_command("predict pool.csv")
    commands = ["select pool.csv --release", "predict pool.csv", "status pool.csv"]
    rounds = [[run_python("import torch"), *map(run_command, commands)] for _ in range(REPEATS)]
    torch, *ours = np.median([[run.seconds for run in runs] for runs in rounds], axis=0)
    for command, seconds in zip(commands, ours, strict=True):
        print(
            f"{command.split()[0]} on 2,000 cached texts: {seconds:.2f} s, against {torch:.2f} s for `import torch`: "
            f"{seconds / torch:.2f}x (target 2.5x)"
        )


def streaming():
    table = customers(2_000_000).drop(columns=["remark", "label"])
    pool = table[:2000].assign(label=(table["income"] > 300 * table["tenure"]).map({True: "stays", False: "leaves"}))
    pool.assign(label=pool["label"][:LABELS]).to_csv("pool.csv", index=False)
    for rows in (len(table) // 20, len(table)):
        table[:rows].to_csv("items.csv", index=False)
        run = run_command("predict pool.csv --items items.csv")
        print(f"{rows:,} rows of 12 columns: {run.gigabytes:.2f} GB at the peak (target 1.5), in {run.seconds:.0f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (first_batch, cached, streaming)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["FEWLABEL_CACHE"] = f"{folder}/cache"
            parts[name]()
