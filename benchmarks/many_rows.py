"""`select` and `status` on 50,000 rows of ten numbers in five classes, of which 20,000 have labels.

Each runs in a process of its own, on one thread, beside `import torch` and the source in --release.
"""

import argparse
import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd


def cost(folder, words, source=None):
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | ({"PYTHONPATH": source} if source else {})
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, used = os.wait4(subprocess.Popen([sys.executable, *words], cwd=folder, env=environment, **quiet).pid, 0)
    assert status == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6


def write_pool(folder):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50_000, 10))
    scores = x @ rng.normal(size=(10, 5)) + np.sin(2 * x) @ rng.normal(size=(10, 5)) + rng.normal(size=(len(x), 5))
    y = pd.Series(np.array(list("abcde"))[scores.argmax(1)])
    pd.DataFrame(x.round(4)).add_prefix("x").assign(label=y[:20_000]).to_csv(f"{folder}/pool.csv", index=False)
    return y


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="the absolute path of a folder that holds an earlier fewlabel package")
    for source in dict.fromkeys([None, parser.parse_args().release]):
        with tempfile.TemporaryDirectory() as folder:
            y, torch = write_pool(folder), cost(folder, ["-c", "import torch"])[0]
            for job in ("select", "status", "predict"):
                time, memory = cost(folder, ["-m", "fewlabel", job, "pool.csv"], source)
                print(
                    f"{source or 'now'}, {job}: {time:.1f} s, {time / torch:.1f}x import torch, {memory:.2f} GB",
                    flush=True,
                )
            print(f"  accuracy {np.mean((pd.read_csv(f'{folder}/predictions.csv').label == y)[20_000:]):.1%}")
