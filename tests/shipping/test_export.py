"""An export against the full predictor, which shares none of its arithmetic."""

import json
import subprocess
import sys
import tomllib
from importlib.metadata import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import FewlabelError
from fewlabel.encoders import conversion
from fewlabel.models.process.posterior import Posterior
from fewlabel.shipping import standalone

PACKAGES = ("numpy", "onnxruntime", "tokenizers", "pillow")
RUN = """
import importlib.util, json, sys
assert not any(map(importlib.util.find_spec, ["torch", "fewlabel", "scipy", "pandas", "transformers"]))
sys.path.insert(0, "onnx")
from predictor import Predictor
print(json.dumps(Predictor().predict(json.load(sys.stdin))))
"""


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """Runs a Python that has the standard library and PACKAGES, and gives what it printed."""
    site = tmp_path_factory.mktemp("site")
    for package in PACKAGES:
        tops = {file.parts[0]: file.locate().parents[len(file.parts) - 2] for file in files(package) if file.parts[1:]}
        for name in tops.keys() - {".."}:
            (site / name).symlink_to(tops[name])

    def run(*arguments, input=None):
        command, alone = [sys.executable, "-S", *arguments], {"PYTHONPATH": str(site)}
        done = subprocess.run(command, input=input, env=alone, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def assert_same(answers, full, tolerance=1e-4):
    found = pd.DataFrame(answers)
    np.testing.assert_allclose(found["confidence"], full.confidence, atol=tolerance)
    if full.interval is not None:
        np.testing.assert_allclose(found["label"], full.label, rtol=tolerance)
        np.testing.assert_allclose(found["interval"].tolist(), full.interval, rtol=tolerance, atol=tolerance)
    else:
        assert found["label"].tolist() == full.label.tolist()
        probabilities = pd.DataFrame(found["probabilities"].tolist(), columns=full.classes).fillna(0)
        np.testing.assert_allclose(probabilities.astype(float), full.probabilities, atol=tolerance)


def assert_exports_exactly(predictor, items):
    fewlabel.export_onnx(predictor, "onnx")
    assert_same(standalone.Predictor("onnx").predict(items.to_dict("records")), predictor.predictions(items))


@pytest.mark.parametrize("task", [None, "shop"])
@pytest.mark.parametrize("kind", ["classes", "number", "tags"])
def test_tables(project, table, kind, task):
    new = table(40, seed=1)
    new.loc[0, ["weight", "colour", "day"]] = None, "unheard of", None
    new.loc[1, ["weight", "colour", "shop"]] = -300, " GREEN", "a new shop"
    new.loc[2, "shop"] = "North"
    assert_exports_exactly(project(kind, task=task).predictor(), new)


@pytest.mark.parametrize("kind", ["classes", "number"])
def test_guesses_and_a_single_label(project, table, kind):
    rows = table()
    assert_exports_exactly(project(kind, 1, rows, store="one.db").predictor(), table(20, seed=1))
    assert_exports_exactly(project(kind, 12, rows.assign(old=rows[kind]), guess="old").predictor(), table(20, seed=1))


@pytest.mark.parametrize("kind", ["classes", "number"])
def test_a_task_with_a_rule_of_its_own(project, table, monkeypatch, kind):
    monkeypatch.setattr(Posterior, "unusual_tasks", lambda *_: np.array([1]))
    assert_exports_exactly(project(kind, task="shop").predictor(), table(30, seed=1))


def test_separate_tasks_stay_apart(project, table):
    rows, new = table(), table(30, seed=1).assign(shop="north")
    assert_exports_exactly(project(rows=rows, task="shop", separate=True).predictor(), new)
    before = standalone.Predictor("onnx").predict(new.to_dict("records"))
    rows.loc[rows["shop"] != "north", "classes"] = "secret"
    fewlabel.export_onnx(project(rows=rows, task="shop", separate=True, store="other.db").predictor(), "onnx")
    exported = standalone.Predictor("onnx")
    assert exported.predict(new.to_dict("records")) == before
    with pytest.raises(ValueError, match="'west' has no labels"):
        exported.predict(new.assign(shop="west").to_dict("records"))


@pytest.mark.parametrize("width", [3, 70])
def test_vectors_with_whole_numbers_for_classes(blobs, width):
    x = blobs(classes=3, width=width, spread=2).x
    (task := fewlabel.ActiveTask(x)).tell({row: row // 30 for row in range(0, 90, 4)})
    assert fewlabel.export_onnx(task.predictor(), "onnx", x).agreement == 1
    assert_same(standalone.Predictor("onnx").predict(x), task.predictor().predictions(x))


@pytest.mark.parametrize(("kind", "smallest_for_8_bits"), [("classes", 0), ("tags", 10**7)])
def test_texts_without_torch_or_fewlabel(tickets, tiny_encoders, bare_python, monkeypatch, kind, smallest_for_8_bits):
    monkeypatch.setattr(conversion, "SMALLEST_BYTES", smallest_for_8_bits)
    texts = [*tickets()[-6:], "", "Caf\N{LATIN SMALL LETTER E WITH ACUTE} \N{GRINNING FACE}!", "refund my card " * 90]
    classes = {"card": "a lost card", "refund": "money back", "login": "passwords", "fraud": "theft"}
    predictor = fewlabel.Project("tickets.csv", kind=kind, classes=classes, encoder=tiny_encoders.text).predictor()
    fewlabel.export_onnx(predictor, "onnx")
    assert_same(json.loads(bare_python("-c", RUN, input=json.dumps(texts))), predictor.predictions(texts), 2e-3)
    assert "refund" in bare_python("onnx/example.py")
    ours = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["dependencies"]
    assert Path("onnx/requirements.txt").read_text().split() == [r for r in ours if r.startswith(("onnxr", "token"))]


def test_images_without_torch_or_fewlabel(write_images, tiny_encoders, bare_python):
    write_images("photos", *(f"{'dark' if n < 5 else 'light'}/{n}.png" for n in range(10)))
    predictor, paths = fewlabel.Project("photos", encoder=tiny_encoders.image).predictor(), [*Path().glob("photos/*/*")]
    assert fewlabel.export_onnx(predictor, "onnx", paths).agreement == 1
    answers = json.loads(bare_python("-c", RUN, input=json.dumps(list(map(str, paths)))))
    assert_same(answers, predictor.predictions(paths), 2e-3)
    assert "light" in bare_python("onnx/example.py")


def test_the_command_reports_agreement_and_its_example_runs(project, table, cli, bare_python):
    project("number", task="shop").predictor()
    assert "agrees with the full predictor on 100.0% of 90 items" in cli("export pool.csv --onnx onnx").out
    assert len(bare_python("onnx/example.py").split()) == 4 and not Path("labels.csv").exists()
    table(25, seed=1).to_csv("new.csv", index=False)
    said = json.loads(cli("export pool.csv --onnx onnx --items new.csv --predictor full --json").out)
    assert (said["onnx"]["compared"], said["onnx"]["agreement"], sorted(said["written"])) == (25, 1, ["full", "onnx"])


def test_a_difference_is_reported(project, monkeypatch):
    monkeypatch.setattr(standalone, "standardised", lambda x, view: np.zeros((len(x), 1 + view["flag_missing"])))
    with pytest.warns(fewlabel.DataWarning, match="differs from the full"):
        assert project().export_onnx("onnx").agreement < 0.9


def test_refusals_change_nothing(project, cli):
    project().predictor()
    Path("mine").mkdir()
    Path("mine/example.py").write_text("mine")
    assert "holds other files" in cli("export pool.csv --onnx mine --out labels.csv", code=2).err
    assert "is a file" in cli("export pool.csv --onnx pool.csv", code=2).err
    assert "same folder" in cli("export pool.csv --onnx onnx --predictor onnx", code=2).err
    assert "--onnx" in cli("export pool.csv --items pool.csv", code=2).err
    assert "fewlabel serve" in cli("export pool.csv --onnx onnx --head centroid", code=2).err
    assert Path("mine/example.py").read_text() == "mine" and not [*Path().glob("onnx"), *Path().glob("labels.csv")]
    with pytest.raises(FewlabelError, match="no model in"):
        fewlabel.export_onnx("nowhere", "onnx")


def test_a_new_export_leaves_nothing_of_the_last(project):
    project(task="shop", separate=True).export_onnx("onnx")
    Path("onnx/notes.txt").write_text("mine")
    project(store="other.db").export_onnx("onnx")
    assert [path.name for path in Path("onnx").glob("*.onnx")] == ["head0.onnx"] and Path("onnx/notes.txt").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"weight": "heavy"}, "weight must be a number"), ({"day": "31/1"}, "day must be a date"), (None, "as a dict")],
)
def test_the_export_names_a_bad_item(project, table, change, message):
    project(labelled=10).export_onnx("onnx")
    with pytest.raises(ValueError, match=message):
        standalone.Predictor("onnx").predict([change and table(1).to_dict("records")[0] | change])
