"""What every learner in the registry must do."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

import fewlabel
from fewlabel.learners import LEARNERS
from fewlabel.learners.examples import Examples

CASES = [
    (name, kind, backbone)
    for name, cls in LEARNERS.items()
    for kind in cls.kinds
    for backbone in ("linear", "mlp", "conv4")
]


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request, blobs, stripes):
    """A briefly trained model, and a new task for it."""
    name, kind, backbone = request.param

    def make(seed, tasks):
        if backbone == "conv4":
            images = stripes(classes=3, each=4 * tasks, seed=seed)
            y = images.y if kind == "classes" else [image.mean() / 10 for image in images.x]
            return fewlabel.Dataset(images.inputs, y, task=np.arange(len(y)) % tasks)
        if kind == "number":
            return fewlabel.linear_tasks(tasks, 30, inputs=3, mean=1.0, noise=0.1, seed=seed)
        data = blobs(classes=3 * tasks, each=10, seed=seed)
        return fewlabel.Dataset(data.x, data.y, task=np.arange(len(data)) // 30)

    steps = 2 if backbone == "conv4" else 150
    rate = {"lr": 0.02} if kind == "number" and backbone != "conv4" else {}
    model = fewlabel.train(make(0, 6), name, backbone=backbone, steps=steps, tasks_per_step=3, validation=0, **rate)
    return model, make(1, 1)


def examples(model, data, rows):
    """Prepared examples [tasks, items] of these rows; -1 is padding."""
    from fewlabel.encoders.encoder import network_input

    rows = np.array(rows)
    mask = torch.tensor(rows >= 0)
    x = model.learner.prepare(network_input(model.encoder(data.inputs)[rows]), mask)
    if model.kind == "number":
        return Examples(x, torch.tensor(data.y[rows] / data.y.std()).float(), mask)
    return Examples(x, torch.tensor(np.unique(data.y, return_inverse=True)[1][rows]), mask, ways=3)


def outputs(beliefs):
    return beliefs.probabilities() if hasattr(beliefs, "logits") else beliefs.mean


def test_a_task_is_the_same_alone_as_in_a_ragged_batch(case):
    model, data = case
    last = len(data) - 1
    queries = examples(model, data, [[2, 6, 9]] * 2).x
    together = model.learner.adapt(examples(model, data, [[0, 1, 5, 7, last], [3, last, -1, -1, -1]]))(queries)
    alone = model.learner.adapt(examples(model, data, [[3, last]]))(examples(model, data, [[6]]).x)
    torch.testing.assert_close(outputs(together)[1, 1], outputs(alone)[0, 0], atol=1e-4, rtol=1e-3)


def test_adapting_mutates_nothing(case):
    model, data = case
    before = copy.deepcopy(model.learner.state_dict())
    context = examples(model, data, [[0, 5, len(data) - 1]])
    adapted = model.learner.adapt(context)
    first = outputs(adapted(context.x))
    model.learner.adapt(examples(model, data, [[1, 2, 8]]))(context.x)
    assert torch.equal(outputs(adapted(context.x)), first)
    torch.testing.assert_close(model.learner.state_dict(), before, atol=0, rtol=0)


def test_empty_and_one_class_contexts(case):
    model, data = case
    context = examples(model, data, [[0, 1]])
    assert outputs(model.learner.adapt(replace(context, mask=~context.mask))(context.x)).isfinite().all()
    if model.kind == "classes":
        assert outputs(model.learner.adapt(context)(context.x)).tolist() == [[[1, 0, 0]] * 2]


@pytest.mark.parametrize("head", ["auto", "model"])
def test_label_predict_save_and_load(case, head):
    model, data = case
    pool = fewlabel.Dataset(data.inputs)
    model.save("model")

    def label(model):
        task = fewlabel.ActiveTask(pool, model, head=head)
        for _ in range(3):
            task.tell({row: data.y[row] for row in task.ask(3)})
        return task.predictor()

    label(model).save("predictor")
    predicted = label(model).predict(pool)
    np.testing.assert_array_equal(label(fewlabel.load("model")).predict(pool), predicted)
    np.testing.assert_array_equal(fewlabel.load("predictor").predict(pool), predicted)
    if model.blueprint.backbone != "conv4":  # two steps teach that one nothing
        error = (
            np.mean(predicted != data.y)
            if model.kind == "classes"
            else np.mean((predicted - data.y) ** 2) / data.y.var()
        )
        assert error < 0.2


@pytest.mark.filterwarnings("ignore::fewlabel.DataWarning")
def test_evaluate(case):
    model, data = case
    result = fewlabel.evaluate(data, model, labels=[3], episodes=2)
    assert [score.strategy for score in result.scores] == ["random", "entropy", "auto"]
    assert all(0 <= score.low <= score.high < np.inf for score in result.scores)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_agrees_with_the_cpu(case):
    model, data = case
    cpu, gpu = (fewlabel.ActiveTask(data, model, device=device).predictor() for device in ("cpu", "cuda"))
    predict = "predict_proba" if model.kind == "classes" else "predict"
    np.testing.assert_allclose(getattr(gpu, predict)(data), getattr(cpu, predict)(data), atol=0.02, rtol=0.02)
