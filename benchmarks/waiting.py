"""What a user of the commands waits for. Each runs in a new process on one thread, and is timed in CPU seconds.

    FEWLABEL_DATA=... python benchmarks/waiting.py [first_batch] [cached] [streaming]

first_batch: `select` on 100,000 new texts, against a process that encodes 5,000 others like them.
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
    real = pd.concat(map(pd.read_csv, sorted(data_file("everyday/texts").glob("*.csv"))))["text"]
    texts = real.sample(105_002, replace=True, random_state=0, ignore_index=True)
    texts += " #" + texts.index.astype(str)  # no two are alike, so the cache never answers
    for name, part in {"pool": texts[:100_000], "others": texts[100_000:-2], "two": texts[-2:]}.items():
        part.to_frame("text").to_csv(f"{name}.csv", index=False)
    run_python(ENCODE.format("two.csv"))  # the encoder is converted once on a machine
    start, encode = (run_python(ENCODE.format(name)).seconds for name in ("two.csv", "others.csv"))
    select = run_command("select pool.csv").seconds
    print(
        f"First batch of 100,000 texts: {select:.1f} s, against {encode:.1f} s to encode 5,000: "
        f"{select / encode:.2f}x (target 1x). Without that process's start, {select / (encode - start):.2f}x"
    )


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
