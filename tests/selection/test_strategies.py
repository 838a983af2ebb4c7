from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.stats import entropy

import fewlabel
from fewlabel import ActiveTask, geometry
from fewlabel.data.kinds import NUMBER
from fewlabel.learners.beliefs import NumberBeliefs
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.strategies import STRATEGIES
from fewlabel.selection.strategies.batchbald import most_informative


def test_entropy_asks_for_the_least_certain(blobs):
    data = blobs(classes=3, spread=2.0)
    task = ActiveTask(data.x, strategy="entropy")
    task.tell({row: data.y[row] for row in (0, 30, 60)})
    [model] = task.predictor().models  # a strategy reads the head, before its probabilities are corrected
    scores = entropy(model.head.distribution(model.features(data)).expected(), axis=1)
    scores[[0, 30, 60]] = -1
    assert task.ask(4) == np.argsort(-scores)[:4].tolist()


def test_with_a_learners_own_head_auto_finds_the_classes_and_then_asks_for_the_least_certain(blobs):
    data = blobs(classes=4, spread=0.3)
    model = fewlabel.train(data, "protonet", ways=3, steps=0, validation=0)
    task = ActiveTask(data.x, model, head="model")
    first = task.ask(4)
    assert len(set(data.y[first])) == 4
    task.tell({row: data.y[row] for row in [*first, *task.ask(8)]})
    doubt = entropy(task.predictor().predict_proba(data.x), axis=1)
    doubt[list(task.labels)] = -1
    assert task.ask(6) == np.argsort(-doubt)[:6].tolist()


@pytest.mark.parametrize("strategy", ["coverage", "auto"])
def test_one_item_from_each_cluster_even_across_open_batches(blobs, strategy):
    data = blobs(classes=6, width=64)
    task = ActiveTask(data.x, strategy=strategy)
    assert len(set(data.y[task.ask(2) + task.ask(4)])) == 6


def test_a_large_pool_is_covered_through_a_sample(blobs, monkeypatch):
    monkeypatch.setattr(geometry, "SAMPLE_SIZE", 50)
    data = blobs(classes=4, each=100, width=64)
    task = ActiveTask(data.x, strategy="coverage")
    assert len(set(data.y[task.ask(4)])) == 4
    assert len(set(task.ask(200))) == 200


def test_variance_picks_what_brute_force_picks():
    factor = np.random.default_rng(0).normal(size=(30, 4))
    kernel, expected = factor @ factor.T, []

    def remaining(rows):
        return np.trace(
            kernel
            - kernel[:, rows] @ np.linalg.solve(kernel[np.ix_(rows, rows)] + 0.5 * np.eye(len(rows)), kernel[rows])
        )

    for _ in range(5):
        expected.append(min(set(range(30)) - set(expected), key=lambda row: remaining([*expected, row])))
    mask = torch.ones(1, 30, dtype=torch.bool)
    beliefs = NumberBeliefs(torch.zeros(1, 30), torch.tensor(factor)[None], torch.tensor([[0.5]]))
    fits = SimpleNamespace(beliefs=lambda rows: beliefs, default=())
    outlook = Outlook(NUMBER, lambda: fits, None, ~mask, mask * 0.0, ~mask, False, None)
    assert STRATEGIES["variance"]().pick(mask, outlook, mask, 5, np.random.default_rng(0)).tolist() == [expected]


def test_variance_counts_pending_items():
    x = np.random.default_rng(0).normal(size=(50, 5))
    whole, halves = (ActiveTask(x, kind="number") for _ in range(2))
    assert whole.ask(4) == halves.ask(2) + halves.ask(2)


def test_auto_saves_labels_on_real_texts(real_data):
    data = fewlabel.read(real_data / "embeddings/banking77.npz", where="fewshot_split=val")
    assert fewlabel.evaluate(data, labels=[10], strategies=["auto"], episodes=30).score("auto", 10).random_labels > 25


def test_margin_asks_for_the_closest_call(blobs):
    data = blobs(classes=3, spread=2.0)
    task = ActiveTask(data.x, strategy="margin")
    task.tell({row: data.y[row] for row in (0, 30, 60)})
    margins = np.diff(np.sort(task.predictor().predict_proba(data.x))[:, -2:])[:, 0]
    margins[[0, 30, 60]] = 2
    assert task.ask(3) == margins.argsort()[:3].tolist()


def test_batchbald_takes_no_two_items_that_tell_the_same():
    """Items 0 and 1 reveal the same bit of the member, item 2 the other bit, and item 3 is noise."""
    first_class = torch.tensor([[0, 0, 0.05, 0.5], [0, 0, 0.95, 0.5], [1, 1, 0.05, 0.5], [1, 1, 0.95, 0.5]])
    p = torch.stack([first_class, 1 - first_class], -1)[None]
    [[first, second]] = most_informative(p, torch.ones(1, 4, dtype=torch.bool), 2, np.random.default_rng(0)).tolist()
    assert first in (0, 1) and second == 2


@pytest.mark.parametrize("strategy", ["badge", "uherding"])
def test_a_batch_spreads_over_the_uncertain_places(strategy):
    """Three sure corners, and a tight clump of doubt on each of two borders."""
    corners = np.eye(64)[:3]
    places = np.vstack([corners, [0.51, 0.49, 0] @ corners, [0, 0.49, 0.51] @ corners])
    x = np.repeat(places, 20, 0) + 1e-3 * np.random.default_rng(0).normal(size=(100, 64))
    task = ActiveTask(x, strategy=strategy, head="centroid")
    task.tell({0: "a", 20: "b", 40: "c"})
    assert sorted(row // 20 for row in task.ask(2)) == [3, 4]


def test_auto_looks_beyond_its_sample_in_a_large_pool(blobs, monkeypatch):
    monkeypatch.setattr(geometry, "SAMPLE_SIZE", 40)
    data = blobs(classes=4, each=100, width=64)
    task = ActiveTask(data.x)
    task.tell({row: data.y[row] for row in task.ask(8)})
    assert len(task.classes) == 4 and len(set(task.ask(100))) == 100
