"""An ONNX export against the full predictor on real data: agreement on items outside the pool, and start-up.

Start-up is the CPU time of a fresh process that loads the predictor and answers for one item.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from processes import run_python
from shared import data_file

import fewlabel

SETS = {
    "tables/adult": {},
    "tables/segment": {},
    "tables/credit": {},
    "numbers/ames": {"kind": "number"},
    "numbers/concrete": {"kind": "number"},
    "families/crackers": {"task": "task"},
    "families/aggression": {"task": "task"},
    "texts/trec": {},
    "texts/sst2": {},
    "families/reviews": {"task": "task"},
    "tags/banking": {"kind": "tags"},
    "cifar100": {},
}
LABELS, HELD_OUT = 150, 300
FULL = "import fewlabel; fewlabel.load('full').predict([{item}])"
EXPORTED = "import sys; sys.path.insert(0, 'onnx'); from predictor import Predictor; Predictor().predict([{item}])"


def photos():
    """600 of ten classes, as files."""
    table = pd.read_parquet(data_file("cifar100.parquet"), columns=["image", "label"])
    table = table[table["label"].isin(table["label"].unique()[:10])].sample(600, random_state=0)
    paths = [f"{row}.jpg" for row in table.index]
    for path, image in zip(paths, table["image"], strict=True):
        Path(path).write_bytes(image["bytes"])
    return table.assign(image=paths)


def measure(name, settings):
    table = photos() if name == "cifar100" else pd.read_csv(data_file(f"everyday/{name}.csv"))
    table = table.sample(frac=1, random_state=0)
    held_out, pool = table[:HELD_OUT].drop(columns="label"), table[HELD_OUT:]
    pool.assign(label=pool["label"].where(np.arange(len(pool)) < LABELS)).to_csv("pool.csv", index=False)
    predictor = fewlabel.Project("pool.csv", **settings).predictor()
    exported = fewlabel.export_onnx(predictor, "onnx", held_out)
    predictor.save("full")
    item = held_out.dropna().to_dict("records")[0]
    full, onnx = (run_python(code.format(item=item)).seconds for code in (FULL, EXPORTED))
    print(
        f"{name}: agrees on {exported.agreement:.1%}; {exported.megabytes:.1f} MB; "
        f"starts in {onnx:.2f} s against {full:.2f} s ({onnx / full:.2f}x)",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            measure(name, SETS[name])
