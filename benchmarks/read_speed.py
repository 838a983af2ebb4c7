"""Reading a CSV into a Dataset, against pandas.read_csv, in CPU time. The table is generated.

python benchmarks/read_speed.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fewlabel

ROWS = 200_000
REPEATS = 7


def customers(rows: int) -> pd.DataFrame:
    """14 mixed columns, of which one is the label."""
    rng = np.random.default_rng(0)
    words = np.array(["card", "order", "late", "refund", "please", "help", "my", "not", "arrived", "twice", "bill"])
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "visits": rng.poisson(6, rows),
            "tenure": rng.integers(0, 120, rows),
            "income": rng.lognormal(10, 0.6, rows).round(2),
            "balance": rng.normal(500, 900, rows).round(2),
            "score": rng.random(rows).round(4),
            "discount": np.where(rng.random(rows) < 0.3, np.nan, rng.random(rows).round(2)),
            "plan": rng.choice(["basic", "plus", "pro"], rows),
            "country": rng.choice([f"country{n}" for n in range(60)], rows),
            "channel": rng.choice(["web", "phone", "shop", ""], rows),
            "active": rng.choice(["yes", "no"], rows),
            "joined": np.datetime64("2015-01-01") + rng.integers(0, 3000, rows),
            "remark": [f"{a}, {' '.join(rest)}" for a, *rest in rng.choice(words, (rows, 8)).tolist()],
            "label": rng.choice(["stays", "leaves", ""], rows),
        }
    )


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def read_with_ids(path: Path) -> object:
    """Derived ids are made when they are first used, which a labelling project does at once."""
    return fewlabel.read(path).ids


def main() -> None:
    with_text = customers(ROWS)
    without_text = with_text.assign(remark=with_text["remark"].str.partition(",")[0])
    cases = {"an id column": fewlabel.read, "no ids": fewlabel.read, "no ids, and deriving them": read_with_ids}
    with tempfile.TemporaryDirectory() as folder:
        for name, table in {"with a text": with_text, "numbers, dates and categories": without_text}.items():
            for case, read in cases.items():
                table.to_csv(path := Path(folder, "pool.csv"), index=case == "an id column", index_label="id")
                readers = [partial(read, path), partial(pd.read_csv, path)]
                ours, theirs = np.median([list(map(cpu_seconds, readers)) for _ in range(REPEATS)], axis=0)
                print(f"{name}, {case}: {ours:.2f} s, pandas {theirs:.2f} s: {ours / theirs:.1f}x")


if __name__ == "__main__":
    main()
