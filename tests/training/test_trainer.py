import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import fewlabel
from fewlabel import FewlabelError
from fewlabel.data.kinds import CLASSES, KINDS
from fewlabel.training import augment, outer_loop
from fewlabel.training.run import Run


@pytest.fixture
def runs(monkeypatch):
    """The runs that `train` makes."""
    made, finish = [], Run.finish
    monkeypatch.setattr(Run, "finish", lambda run: made.append(run) or finish(run))
    return made


def noisy_classes(blobs):
    """Classes that differ in 4 of 24 inputs, so that there is something to learn."""
    data = blobs(classes=30, each=20, width=4)
    return fewlabel.Dataset(np.hstack([data.x, np.random.default_rng(0).normal(size=(len(data), 20))]), data.y)


def test_the_verdict_says_whether_training_helped(blobs):
    helped = fewlabel.train(noisy_classes(blobs), steps=300, lr=0.01).history
    assert helped.verdict.gain_low > 0.05 and "beats no training on 6 held-out classes" in str(helped)
    assert "not clearly better" in str(fewlabel.train(blobs(10, width=64), steps=1).history)


def test_held_out_tasks_never_reach_a_step(runs, monkeypatch):
    seen, batch = set(), Run.next_batch
    monkeypatch.setattr(Run, "next_batch", lambda run, n: seen.update((drawn := batch(run, n)).rows.ravel()) or drawn)
    data = fewlabel.sinusoid_tasks(20, 10)
    fewlabel.train(data, "maml", steps=20)
    trained, validated = set(data.task[list(seen)]), set(data.task[runs[0].stopping_set.rows.ravel()])
    assert (len(trained), len(validated)) == (16, 4) and not trained & validated


def test_early_stopping_keeps_the_best_weights(blobs):
    options = {"lr": 0.3, "validate_every": 5, "patience": 3}
    model = fewlabel.train(noisy_classes(blobs), steps=5000, **options)
    history = model.history
    assert history.steps[-1] == history.best_step + 15 < 5000
    assert min(history.validation_error) == history.validation_error[-4]
    shorter = fewlabel.train(noisy_classes(blobs), steps=history.best_step, **options)
    torch.testing.assert_close(model.tensors(), shorter.tensors(), atol=0, rtol=0)


def test_one_sgd_step_by_hand():
    """The meta-gradient is -4.48, as in the learner's own test."""
    layer = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(layer.weight)
    data = fewlabel.Dataset([[1.0], [1.0]], [1, 3], task=[0, 0], kind="number")
    options = {"fixed_split": True, "standardize": False, "validation": 0, "optimizer": "sgd"}
    model = fewlabel.train(data, "maml", backbone=layer, steps=1, inner_lr=0.1, lr=0.5, **options)
    assert model.backbone.weight.item() == pytest.approx(2.24) and layer.weight.item() == 0


def test_the_global_generator_is_left_alone(blobs):
    before = torch.get_rng_state()
    fewlabel.train(blobs(10), backbone="mlp", steps=2)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("maml", {}),
        ("fomaml", {"inner_steps": 2}),
        ("ridge", {}),
        ("protomaml", {}),
        ("protonet", {"context_strategy": "entropy"}),
    ],
)
def test_runs_side_by_side_equal_runs_alone(blobs, learner, options):
    if learner.startswith("proto"):
        datasets = [blobs(10, spread=2.0), blobs(12, each=7, spread=2.0)]
    else:
        datasets = [fewlabel.sinusoid_tasks(10, 10), fewlabel.sinusoid_tasks(25, 4)]
    options = options | {"backbone": "mlp", "steps": 6, "optimizer": "sgd", "lr": 0.01, "validation": 0}
    together = fewlabel.train_many(datasets, learner, seeds=[1, 2], **options)
    for data, seed, model in zip(datasets, [1, 2], together, strict=True):
        torch.testing.assert_close(model.tensors(), fewlabel.train(data, learner, seed=seed, **options).tensors())


@pytest.mark.parametrize("case", ["conv4", "dropout", "active"])
def test_a_resumed_run_equals_an_unbroken_one(blobs, stripes, monkeypatch, case):
    data = stripes(8, 4) if case == "conv4" else blobs(10, spread=2.0)
    options = {
        "conv4": {"backbone": "conv4", "ways": 2, "augment": ["shift", "flip", "turn"], "validation": 0},
        "dropout": {"backbone": nn.Sequential(nn.Linear(8, 8), nn.Dropout(), nn.BatchNorm1d(8)), "optimizer": "sgd"},
        "active": {"learner": "maml", "query_strategy": "entropy", "disjoint": True, "context_size": 5},
    }[case] | {"steps": 10, "validate_every": 4}
    unbroken, step, calls = fewlabel.train(data, **options), outer_loop.OuterLoop._step, []

    def dying_step(*arguments):
        calls.append(1)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(outer_loop.OuterLoop, "_step", dying_step)
    with pytest.raises(KeyboardInterrupt):
        fewlabel.train(data, checkpoint="run", **options)
    resumed = fewlabel.train(data, checkpoint="run", **options)
    assert len(calls) == 7 + 6 and resumed.history == unbroken.history
    torch.testing.assert_close(resumed.tensors(), unbroken.tensors(), atol=0, rtol=0)
    with pytest.raises(FewlabelError, match="other data or options"):
        fewlabel.train(data, checkpoint="run", seed=1, **options)


def test_a_checkpoint_survives_a_kill():
    script = """
import os, torch, fewlabel
torch.set_num_threads(1)
syncs = []
os.fsync = lambda file: syncs.append(1) or len(syncs) < 3 or os.kill(os.getpid(), 9)
fewlabel.train(fewlabel.sinusoid_tasks(20, 10), "maml", backbone="mlp", steps=50, validate_every=10, checkpoint="run")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode != 0
    data, options = fewlabel.sinusoid_tasks(20, 10), {"backbone": "mlp", "steps": 50, "validate_every": 10}
    assert list(Path("run").glob("checkpoint.*"))
    resumed, unbroken = (fewlabel.train(data, "maml", checkpoint=path, **options) for path in ("run", None))
    torch.testing.assert_close(resumed.tensors(), unbroken.tensors(), atol=0, rtol=0)


def test_steps_leave_no_tensors_behind(monkeypatch):
    import gc

    counts, record = [], Run.record

    def counting(run, *arguments):
        record(run, *arguments)
        gc.collect()
        counts.append(sum(type(thing) is torch.Tensor for thing in gc.get_objects()))

    monkeypatch.setattr(Run, "record", counting)
    fewlabel.train(fewlabel.sinusoid_tasks(20, 10), "maml", backbone="mlp", steps=300, validation=0)
    assert counts[1] == counts[-1]


@pytest.mark.parametrize("learner", ["protonet", "maml", "protomaml"])
@pytest.mark.parametrize("modality", ["text", "image"])
def test_only_an_encoders_last_layers_are_trained_and_saved(tiny_encoders, stripes, learner, modality):
    from safetensors.torch import load_file

    images = stripes(4, 4)
    data = (
        images if modality == "image" else fewlabel.Dataset([f"{y} item {n}" for n, y in enumerate(images.y)], images.y)
    )
    folder = getattr(tiny_encoders, modality)
    model = fewlabel.train(
        data, learner, encoder=folder, unfreeze=1, image_size=28, steps=3, lr=0.01, inner_lr=0.01, validation=0
    )
    original, trained = load_file(f"{folder}/model.safetensors"), model.backbone.encoder.network.state_dict()
    changed = {name for name in original.keys() & trained.keys() if not torch.equal(original[name], trained[name])}
    assert changed and all(".1." in name for name in changed)
    assert all(".1." in name for name in model.tensors() if name.startswith("backbone"))
    model.save("model")
    before, after = (fewlabel.ActiveTask(data, m).predictor().predict_proba(data) for m in (model, "model"))
    np.testing.assert_allclose(before, after)


def test_a_checkpoint_of_version_1_resumes_with_its_encoder(tiny_encoders, monkeypatch):
    data = fewlabel.Dataset([f"class {n % 4} item {n}" for n in range(24)], np.arange(24) % 4)
    options = {"encoder": tiny_encoders.text, "steps": 4, "validate_every": 2, "validation": 0}

    def stop(step, _):
        if step == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as earlier:
        earlier.setattr("fewlabel.training.trainer.encoder_version", lambda _: 1)
        unbroken = fewlabel.train(data, **options)
        with pytest.raises(KeyboardInterrupt):
            fewlabel.train(data, checkpoint="run", watch=stop, **options)
    for _ in range(2):  # and again from what the resumed run saved
        resumed = fewlabel.train(data, checkpoint="run", **options)
        assert resumed.encoder == unbroken.encoder and resumed.encoder.version == 1
        torch.testing.assert_close(resumed.tensors(), unbroken.tensors(), atol=0, rtol=0)
    assert fewlabel.train(data, checkpoint="new", **options).encoder.version == 2


def test_conv4_learns_from_pixels(stripes):
    history = fewlabel.train(stripes(8), backbone="conv4", ways=4, steps=12, validate_every=6, validation=0).history
    assert history.training_loss[2] < history.training_loss[1] < np.log(4)


def test_augmentations():
    rng, x = np.random.default_rng(0), torch.arange(400).view(20, 20, 1).expand(1, 12, 20, 20, 3)
    y = torch.arange(12)[None] % 3
    moves = (augment.shift(x, y, rng) - x)[0, :, 10, 10, 0].tolist()
    assert len(set(moves)) > 3 and set(moves) <= {20 * down + right for down in range(-2, 3) for right in range(-2, 3)}
    assert set(augment.flip(x, y, rng)[0, :, 0, 0, 0].tolist()) == {0, 19}
    corners = augment.turn(x, y, rng)[0, :, 0, 0, 0].tolist()
    assert corners == corners[:3] * 4 and set(corners) <= {0, 19, 380, 399} and len(set(corners)) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "protonet"}, "not for number"),
        ({"step": 3}, "Did you mean 'steps'"),
        ({"validation": 1}, "below 1"),
        ({"learner": "maml", "backbone": "conv4"}, "takes one column of images"),
        ({"learner": "maml", "backbone": nn.Linear(3, 1)}, r"batch of shape \[2, 8\]"),
        ({"learner": "maml", "backbone": nn.Linear(8, 2)}, "one output, not 2"),
        ({"learner": "maml", "inner_lr": 1e3, "inner_steps": 20, "steps": 2}, "diverged"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(FewlabelError, match=message):
        fewlabel.train(fewlabel.linear_tasks(10, 10), **options)


def test_training_imports_only_torch_numpy_and_scipy():
    script = """
import sys
for name in "pandas sklearn transformers PIL rich typer matplotlib safetensors platformdirs".split():
    sys.modules[name] = None
import fewlabel
print(fewlabel.train(fewlabel.sinusoid_tasks(10, 10), "maml", steps=2).history.steps)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[0, 2]\n"


@pytest.mark.parametrize(
    "call",
    [
        lambda data: fewlabel.train(data, "protonet"),
        lambda data: fewlabel.plan(data, 100, new_task_labels=2, steps=5),
        lambda data: fewlabel.grid(data, 100, new_task_labels=2, learner="ridge"),
        lambda data: fewlabel.allocate(data, 100, new_task_labels=2, learner=fewlabel.LinearMAML()),
    ],
)
def test_a_kind_without_a_learner_is_refused(blobs, monkeypatch, call):
    monkeypatch.setitem(KINDS, "ranks", type(CLASSES)("ranks"))
    data = blobs()
    with pytest.raises(FewlabelError, match="Only the hierarchical model learns ranks"):
        call(fewlabel.Dataset(data.x, data.y, task=np.arange(len(data)) % 10, kind="ranks"))
