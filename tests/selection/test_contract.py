"""What every strategy in the registry must do."""

from collections import Counter

import numpy as np
import pytest
import torch

from fewlabel import ActiveTask
from fewlabel.data.columns import objects
from fewlabel.data.inputs import Inputs
from fewlabel.learners.examples import pick
from fewlabel.models import pipeline
from fewlabel.models.heads import fitted
from fewlabel.selection.strategies import STRATEGIES
from fewlabel.training.loop import Loop

CASES = [(name, kind) for name, strategy in STRATEGIES.items() for kind in strategy.kinds]
pytestmark = pytest.mark.parametrize(("strategy", "kind"), CASES)


def answers(data, kind):
    if kind == "tags":
        return objects([name] * (name != "c0") + ["odd"] * (name == "c1") for name in data.y)
    if kind == "ordered":
        return np.array([int(name[1:]) for name in data.y])
    return data.y if kind == "classes" else data.x[:, 0] - data.x[:, 1]


def labelling(data, strategy, kind, seed=0, rounds=5):
    task, asked = ActiveTask(data.x, strategy=strategy, kind=kind, seed=seed), []
    for _ in range(rounds):
        asked += task.ask(3)
        task.tell({row: answers(data, kind)[row] for row in asked[-3:]})
    return task, asked


def test_from_zero_labels_to_a_good_predictor(blobs, strategy, kind):
    data = blobs(classes=3, width=4)
    task, asked = labelling(data, strategy, kind)
    predicted, truth = task.predictor().predict(data.x), answers(data, kind)
    assert len(set(asked)) == 15 and all(type(row) is int for row in asked) and task.reason
    assert (np.mean(predicted != truth) if kind != "number" else np.mean((predicted - truth) ** 2) / truth.var()) < 0.05


def test_the_seed_decides_the_picks_and_the_chunk_size_does_not(blobs, strategy, kind, monkeypatch):
    data = blobs(spread=1.5)
    asked = labelling(data, strategy, kind)[1]
    monkeypatch.setattr(fitted, "CHUNK", 7)
    monkeypatch.setattr(fitted, "chunk_rows", lambda x: 7)
    assert labelling(data, strategy, kind)[1] == asked


def test_nothing_is_offered_twice_nor_a_copy_and_the_pool_runs_out(blobs, strategy, kind):
    x = np.tile(blobs(classes=2, each=4).x, (3, 1))
    task = ActiveTask(x, strategy=strategy, kind=kind)
    task.tell({8: 0.5 if kind == "number" else "1"})
    task.skip([17])
    first, second = task.ask(2), task.ask(100)
    assert sorted(row % 8 for row in first + second) == [2, 3, 4, 5, 6, 7]
    assert task.ask(1) == []
    task.release(first)
    assert sorted(task.ask(5)) == sorted(first)


def test_identical_items_and_a_pool_of_one(strategy, kind):
    assert len(ActiveTask(np.zeros((6, 3)), strategy=strategy, kind=kind).ask(4)) == 1
    assert ActiveTask([[1.0]], strategy=strategy, kind=kind).ask(4) == [0]


def test_ties_do_not_favour_the_top_of_the_file(strategy, kind):
    firsts = Counter(ActiveTask(np.eye(64)[:4], strategy=strategy, kind=kind, seed=seed).ask()[0] for seed in range(40))
    assert len(firsts) == 4


def test_a_batch_of_ragged_pools(blobs, strategy, kind):
    data = blobs(classes=3, each=4)
    x = torch.from_numpy(data.x).expand(3, -1, -1)
    mask = torch.arange(12) < torch.tensor([[12], [7], [2]])
    truth = (torch.arange(12) // 4).expand(3, -1)
    built = pipeline.Pipeline.build(Inputs.of(data.x), None, "auto", None, "cpu")
    loop = Loop(built, x, mask, kind, STRATEGIES[strategy](), np.random.default_rng(0))
    loop.clear(ways=3)
    truth = torch.eye(3)[truth] if kind == "tags" else truth
    rows = loop.run(lambda rows: pick(truth, rows), 6, batch=2).tolist()
    assert [len(set(row) - {-1}) for row in rows] == [6, 6, 2]
    assert max(rows[1]) < 7 and sorted(rows[2]) == [-1, -1, -1, -1, 0, 1]
