import numpy as np
import pytest
import torch
from sklearn.datasets import make_moons

import fewlabel
from fewlabel import ActiveTask
from fewlabel.learners.examples import Examples
from fewlabel.models.heads import pool
from fewlabel.policy.networks import shipped_policy


def accuracy(x, y, rows, head="pool"):
    task = ActiveTask(x, head=head)
    task.tell({row: y[row] for row in rows})
    return np.mean(task.predictor().predict(x) == y)


def test_the_unlabelled_pool_helps(blobs):
    data = blobs(classes=4, each=60, width=64, spread=3.0)
    scores = [[accuracy(data.x, data.y, range(n, 240, 60), head) for n in range(5)] for head in ("centroid", "pool")]
    assert 1 - np.mean(scores[1]) < (1 - np.mean(scores[0])) / 2


def test_classes_that_no_prototype_can_hold():
    x, y = make_moons(400, noise=0.08, random_state=0)
    assert accuracy(x, y, range(40)) > 0.97 > 0.9 > accuracy(x, y, range(40), "centroid")
    x = np.random.default_rng(0).normal(size=(400, 2))
    assert accuracy(x, x.prod(1) > 0, range(100)) > 0.88


def test_a_pool_is_the_same_alone_as_in_a_ragged_batch(blobs):
    head, x = pool.PoolHead(lambda: shipped_policy(torch.device("cpu"))), torch.from_numpy(blobs(spread=2.0).x)
    y, real = (torch.arange(150) // 30).expand(2, -1), torch.arange(150) < torch.tensor([[150], [70]])

    def probabilities(tasks, size):
        vectors, mask = x.expand(2, -1, -1)[tasks, :size], real[tasks, :size]
        labelled = Examples(vectors, y[tasks, :size], mask & (torch.arange(size) % 13 == 0), ways=5)
        return head.bind(head.fit(head.statistics(vectors, mask), labelled))(vectors).probabilities()[-1, :70]

    torch.testing.assert_close(probabilities([0, 1], 150), probabilities([1], 70), atol=1e-3, rtol=0)


def test_too_many_labels_are_thinned_but_a_rare_class_keeps_its_own(blobs, monkeypatch):
    monkeypatch.setattr(pool, "MOST_LABELS", 10)
    data = blobs(classes=2, each=100, width=64)
    assert accuracy(data.x, data.y, range(101)) == 1


def test_150_classes_with_copies(blobs):
    data = blobs(classes=150, each=4, width=64)
    task = ActiveTask(np.tile(data.x, (2, 1)))
    for _ in range(4):
        task.tell({row: data.y[row] for row in task.ask(50)})
    assert np.mean(task.predictor().predict(data.x) == data.y) > 0.9


def test_probabilities_are_calibrated_on_real_images(real_data):
    data = fewlabel.read(real_data / "embeddings/cifar100.npz", where="fewshot_split=val")
    task = ActiveTask(data.x)
    for _ in range(5):
        task.tell({row: data.y[row] for row in task.ask(16)})
    rest = data.take(np.delete(np.arange(len(data)), list(task.labels)))
    confidence, right = task.predictor().predict_proba(rest.x).max(1), task.predictor().predict(rest.x) == rest.y
    assert np.abs(np.bincount((confidence * 5).astype(int), confidence - right)).sum() / len(rest) < 0.07


def test_none_of_these(blobs):
    data = blobs(classes=5, each=40, width=64)
    ActiveTask(data.take(slice(0, 160, 4))).predictor().save("predictor")
    unfamiliar = fewlabel.load("predictor").is_unfamiliar(data.x)
    assert unfamiliar[160:].all() and unfamiliar[:160].mean() == pytest.approx(0.05, abs=0.06)


@pytest.mark.parametrize("head", ["pool", "auto"])
def test_hundreds_of_noisy_classes_are_not_behind_the_nearest_mean(head):
    rng, y = np.random.default_rng(0), np.arange(1500) % 150
    x = rng.normal(size=(150, 64))[y] + 1.8 * rng.normal(size=(1500, 64))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    means = x[:900].reshape(6, 150, 64).mean(0)
    by_means = (x[900:] @ (means / np.linalg.norm(means, axis=1, keepdims=True)).T).argmax(1)
    task = ActiveTask(fewlabel.Dataset(x, [*y[:900], *[None] * 600]), head=head)
    assert np.mean(task.predictor().predict(x[900:]) == y[900:]) >= np.mean(by_means == y[900:]) - 0.01
