"""Damaged files and Ctrl-C: a clear error or the right answer, and nothing half written."""

import itertools
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import FewlabelError
from fewlabel.encoders.cache import cached_outputs
from fewlabel.store.opening import open_pool
from fewlabel.sweeps.engine import Sweep

LABELS = {str(n): "ab"[n % 2] for n in range(10)}


@pytest.fixture(autouse=True)
def labelled_pool(private_folders, cli):
    pd.DataFrame({"id": range(30), "a": np.arange(30) % 2 + np.arange(30) / 99}).to_csv("pool.csv", index=False)
    pd.DataFrame(LABELS.items(), columns=["id", "label"]).to_csv("first.csv", index=False)
    cli("record pool.csv first.csv")


def outcomes_of_damage(path, read):
    """What `read` gives with one byte changed, in many places. None stands for a refusal."""
    good, rng = path.read_bytes(), np.random.default_rng(0)
    for position in rng.choice(np.flatnonzero(np.frombuffer(good, np.uint8) > 32), 150):
        bad = good[:position] + bytes([rng.choice(list(b"b7\xff"))]) + good[position + 1 :]
        path.write_bytes(bad)
        try:
            yield read()
        except FewlabelError:
            yield None
        assert path.read_bytes() == bad


def test_a_damaged_store_never_gives_other_labels():
    found = list(outcomes_of_damage(Path("pool.csv.fewlabel.db"), lambda: open_pool(Path("pool.csv")).labels()))
    assert None in found and all(labels in (None, LABELS) for labels in found)


@pytest.mark.parametrize("file", ["*.json", "*.safetensors"])
def test_a_damaged_predictor_never_predicts_otherwise(cli, file):
    cli("export pool.csv --predictor saved")

    def predict():
        return fewlabel.load("saved").predict_proba([{"a": 0.4}]).tolist()

    right, found = predict(), list(outcomes_of_damage(next(Path("saved").glob(file)), predict))
    assert None in found and all(probabilities in (None, right) for probabilities in found)


@pytest.mark.parametrize("damage", ["bytes", "row"])
def test_a_damaged_vector_cache_is_named_and_left_alone(damage):
    def vectors():
        return cached_outputs("key", [b"a", b"b"], lambda rows: [(rows, {"text": np.ones((len(rows), 3))})])

    vectors()
    [path] = Path("cache").glob("vectors-*")
    if damage == "bytes":
        path.write_bytes(b"<html>" * 99)
    else:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE vectors SET vector = x'00' WHERE digest = x'61'")
    before = path.read_bytes()
    with pytest.raises(FewlabelError, match=f"{path.name}.*Delete it"):
        vectors()
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", ["", "[1]", '{"other": 1}'])
def test_a_damaged_sweep_cell_is_worked_out_again(content):
    Sweep(cache="cells").map(abs, [-2], "")
    next(Path("cells").iterdir()).write_text(content)
    assert Sweep(cache="cells").map(abs, [-2], "") == [2]


@pytest.mark.parametrize(
    "command",
    [
        "select pool.csv --out out/batch.xlsx",
        "select pool.csv --out out/tasks.json",
        "predict pool.csv --out out/predictions.csv",
        "export pool.csv --out out/labels.csv --predictor out/predictor",
        "train tasks.npz --task task --learner maml --steps 2 --out out/model --report out/report.html",
    ],
)
def test_ctrl_c_at_any_write_leaves_whole_files_and_every_label(cli, monkeypatch, command):
    data = fewlabel.linear_tasks(12, 8)
    np.savez("tasks.npz", x=data.x, y=data.y, task=data.task_codes())
    sync, interrupted = os.fsync, 0
    for allowed in itertools.count():
        calls = itertools.count()

        def interrupting(file, calls=calls, allowed=allowed):
            if next(calls) == allowed:
                os.ftruncate(file, 3)
                raise KeyboardInterrupt
            sync(file)

        monkeypatch.setattr(os, "fsync", interrupting)
        if cli(command, code=None).code == 0:
            break
        interrupted += 1
        pool = open_pool(Path("pool.csv"))
        assert pool.labels() == LABELS and not pool.snapshot.pending
        assert all(path.stat().st_size > 3 for path in Path("out").rglob("*") if path.is_file())
        assert all(json.loads(path.read_bytes()) for path in Path("out").rglob("*.json"))
    assert interrupted
