"""An ONNX export against the full predictor on the everyday sets: agreement on items outside the pool, and start-up.

Start-up is the CPU time of a fresh process that loads the predictor and answers for one item.
"""

import contextlib
import sys
import tempfile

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
    "tags/banking": {"kind": "tags"},
}
LABELS, HELD_OUT = 150, 300
FULL = "import fewlabel; fewlabel.load('full').predict([{item}])"
EXPORTED = "import sys; sys.path.insert(0, 'onnx'); from predictor import Predictor; Predictor().predict([{item}])"


def measure(name, settings):
    table = pd.read_csv(data_file(f"everyday/{name}.csv")).sample(frac=1, random_state=0)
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
