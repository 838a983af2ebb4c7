import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import fewlabel
from fewlabel import FewlabelError


@pytest.fixture
def saved(blobs):
    model = fewlabel.train(blobs(10), steps=3)
    model.save("model")
    return model


def test_a_model_is_json_and_safetensors_and_keeps_its_history(saved):
    Path("model/notes.txt").write_text("mine")
    saved.save("model")
    assert sorted(path.suffix for path in Path("model").iterdir()) == [".json", ".safetensors", ".txt"]
    assert fewlabel.load("model").history == saved.history


def test_a_failed_save_leaves_the_old_model(saved, blobs, monkeypatch):
    other, replace = fewlabel.train(blobs(10), backbone="mlp", steps=1), Path.replace

    def fail_on_the_description(path, target):
        if target.suffix == ".json":
            raise OSError(28, "No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_description)
    with pytest.raises(FewlabelError, match="No space left"):
        other.save("model")
    assert fewlabel.load("model").blueprint == saved.blueprint and not list(Path("model").glob(".*"))


def test_missing_damaged_and_newer_models(saved):
    with pytest.raises(FewlabelError, match="no model in nowhere"):
        fewlabel.load("nowhere")
    [weights] = Path("model").glob("*.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"\xff")
    with pytest.raises(FewlabelError, match="damaged"):
        fewlabel.load("model")
    Path("model/fewlabel.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(FewlabelError, match="newer fewlabel"):
        fewlabel.load("model")


def test_a_plain_stack_loads_without_its_code_and_any_other_backbone_with_it(blobs):
    def normed():
        return nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4))

    x = torch.randn(3, 8)
    stack = fewlabel.train(blobs(10), backbone=nn.Sequential(nn.Linear(8, 4), nn.Tanh()), steps=3)
    stack.save("stack")
    assert torch.equal(fewlabel.load("stack").backbone(x), stack.backbone(x))
    own = fewlabel.train(blobs(10), backbone=normed(), steps=3, validation=0)
    own.save("own")
    assert torch.equal(fewlabel.load("own", backbone=normed()).backbone(x), own.backbone(x))
    with pytest.raises(FewlabelError, match="backbone=YourModule"):
        fewlabel.load("own")
    with pytest.raises(FewlabelError, match="do not fit the backbone"):
        fewlabel.load("own", backbone=nn.Linear(8, 4))


def test_a_predictor_takes_rows_in_any_form():
    import pandas as pd

    frame = pd.DataFrame({"size": [1, 2, 9, 10], "zip": ["01", "01", "02", "02"], "label": [0, 0, 2, 2]})
    fewlabel.ActiveTask(frame).predictor().save("predictor")
    predictor = fewlabel.load("predictor")
    rows = [{"zip": "01", "size": None, "other": "x"}, {"zip": "77", "size": 11}]
    pd.DataFrame(rows).to_csv("new.csv", index=False)
    for items in (rows, pd.DataFrame(rows), "new.csv"):
        assert predictor.predict(items).tolist() == [0, 2]
    np.testing.assert_allclose(predictor.predict_proba(rows).sum(1), 1)
