"""Files of each format version must keep opening, whole. Add a folder for a new version, and never edit one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import fewlabel

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(folder.name for folder in HERE.glob("v*")))
def expected(request):
    """Copies a version's files here, and gives what they predicted when they were written."""
    shutil.copytree(HERE / request.param, ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_bytes())


def test_a_store_gives_its_whole_history_and_takes_more(expected, cli):
    cli("export pool.csv --history --out now.csv")
    assert Path("now.csv").read_bytes() == Path("history.csv").read_bytes()
    Path("more.csv").write_text("id,label\n011,large\n")
    assert json.loads(cli("record pool.csv more.csv --json").out)["total"] == 5


def test_a_predictor_predicts_as_it_did(expected):
    predictor = fewlabel.load("predictor")
    assert predictor.classes_.tolist() == ["=größer", "large", "small"]
    np.testing.assert_allclose(predictor.predict_proba("pool.csv"), expected["predictor"], atol=1e-3)


@pytest.mark.parametrize("learner", ["ridge", "maml"])
def test_a_model_adapts_as_it_did(expected, learner):
    task = fewlabel.ActiveTask(fewlabel.Dataset([[0, 1], [1, 0]], [1.5, 0.5]), fewlabel.load(learner))
    np.testing.assert_allclose(task.predictor().predict([[1, 1], [2, 0]]), expected[learner], atol=1e-3)


def test_a_finished_checkpoint_gives_its_model(expected, caplog):
    data = fewlabel.read("tasks.csv", task="task", kind="number")
    with caplog.at_level("INFO", "fewlabel"):
        model = fewlabel.train(data, "maml", backbone="mlp", steps=20, checkpoint="checkpoint")
    assert "Resuming from step 20" in caplog.text
    torch.testing.assert_close(model.tensors(), fewlabel.load("maml").tensors())


def test_an_interrupted_run_ends_where_the_release_did(caplog):
    """The release that wrote v1 was stopped after step 10 of this call, and also ran it unbroken."""
    shutil.copytree(HERE / "interrupted_v1", ".", dirs_exist_ok=True)
    data, steps = fewlabel.read(HERE / "v1/tasks.csv", task="task", kind="number"), []
    options = {"backbone": "mlp", "steps": 20, "validate_every": 10, "tasks_per_step": 2, "validation": 0}
    with caplog.at_level("INFO", "fewlabel"):
        model = fewlabel.train(
            data, "maml", checkpoint="checkpoint", watch=lambda step, _: steps.append(step), **options
        )
    assert "Resuming from step 10" in caplog.text and steps == [20]
    unbroken = fewlabel.load("unbroken")
    torch.testing.assert_close(model.tensors(), unbroken.tensors(), atol=1e-4, rtol=0)
    assert model.history.training_loss[1:] == pytest.approx(unbroken.history.training_loss[1:], rel=1e-4)


KINDS = HERE / "kinds_v2"


@pytest.mark.parametrize(("name", "then"), json.loads((KINDS / "expected.json").read_bytes()).items())
def test_every_kind_of_predictor_gives_its_numbers(name, then):
    items, loaded = pd.read_csv(KINDS / "items.csv"), fewlabel.load(KINDS / name)
    now = getattr(loaded, "prior", loaded).predictions(items[: len(then["label"])])
    for part, values in then.items():
        if part == "label" and loaded.kind != "number":
            assert now.label.tolist() == values
        else:
            np.testing.assert_allclose(getattr(now, part), values, rtol=1e-3, atol=1e-4)


def test_a_store_of_tags_keeps_its_labels_settings_and_history_through_a_write(cli):
    shutil.copytree(KINDS, ".", dirs_exist_ok=True)
    for _ in range(2):
        cli("export pool.csv --out now.csv")
        assert pd.read_csv("labels.csv").equals(pd.read_csv("now.csv")[pd.read_csv("labels.csv").columns])
        cli("export pool.csv --history --out events.csv")
        assert Path("events.csv").read_bytes().startswith(Path("history.csv").read_bytes())
        assert fewlabel.Project("pool.csv").select(1).customer.tolist() == ["north", "south", "west"]
