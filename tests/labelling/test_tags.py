"""Tags through the files, the store and Label Studio."""

import json
from pathlib import Path
from xml.etree.ElementTree import parse

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import DataWarning, FewlabelError

TAGS = [("billing", "refund"), ("billing",), (), None, ("refund",)]
LISTS = [None if tags is None else list(tags) for tags in TAGS]
SIZES = [1.5, 2.5, 3.5, 4.5, 5.5]


@pytest.mark.parametrize(
    "cells",
    [
        ["billing;refund", "billing", "none", "", "refund"],
        [" refund ; billing;", "billing", "None", "", "Refund."],
        ["billing, refund", "billing", "none", "", "refund"],
        ["billing|refund", "billing", "none", "#N/A", "refund"],
        ["['billing', 'refund']", "['billing']", "[]", "", "['refund']"],
    ],
)
@pytest.mark.filterwarnings("ignore::fewlabel.DataWarning")
def test_joined_cells(cells):
    pd.DataFrame({"size": SIZES, "label": cells}).to_csv("pool.csv", index=False)
    assert fewlabel.read("pool.csv", kind="tags").y.tolist() == TAGS


@pytest.mark.parametrize("name", ["pool.jsonl", "pool.parquet"])
def test_lists_are_tags_unasked(name):
    frame = pd.DataFrame({"size": SIZES, "label": LISTS})
    frame.to_parquet(name) if "parquet" in name else frame.to_json(name, orient="records", lines=True)
    data = fewlabel.read(name)
    assert (data.kind, data.y.tolist()) == ("tags", TAGS)
    assert fewlabel.Dataset(np.eye(5), LISTS).y.tolist() == TAGS


def test_a_column_for_each_tag():
    Path("pool.csv").write_text("size,billing,refund\n1.5,1,1\n2.5,TRUE,\n3.5,0,0\n4.5,,\n5.5,no,x\n")
    data = fewlabel.read("pool.csv", label="billing,refund")
    assert (data.kind, data.y.tolist(), list(data.inputs.schema)) == ("tags", TAGS, ["size"])
    Path("pool.csv").write_text("size,billing,refund\n1.5,1,0\n2.5,0,1\n")
    with pytest.warns(DataWarning, match='--label "billing,refund"'):
        fewlabel.read("pool.csv", kind="tags")
    Path("pool.csv").write_text("size,billing,refund\n1.5,1,0\n2.5,0,2\n")
    with pytest.raises(FewlabelError, match="row 3: refund is '2'"):
        fewlabel.read("pool.csv", label="billing,refund")


def test_classes_that_look_like_joined_tags_draw_a_note(recwarn):
    assert fewlabel.read(pd.DataFrame({"size": [1.5, 2.5], "label": ["Oslo, Norway", "Rome, Italy"]})).kind == "classes"
    assert not recwarn
    with pytest.warns(DataWarning, match="--kind tags"):
        assert fewlabel.read(pd.DataFrame({"size": [1.5, 2.5], "label": ["a;b", "a"]})).kind == "classes"


def true_tags(row):
    return [name for name in "abc" if row[name] > 0]


@pytest.fixture
def frame():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)).round(3), columns=list("abc"))
    frame.to_csv("pool.csv", index_label="id")
    return frame


def test_the_loop_on_the_command_line(frame, cli):
    cli("select pool.csv --kind tags -n 50")
    batch = pd.read_csv("batch.csv")
    batch["label"] = [";".join(true_tags(row)) or "none" for _, row in batch.iterrows()]
    batch.loc[0, "label"] = ""
    batch.to_csv("batch.csv", index=False)
    assert "Recorded 49 new labels, 1 left empty" in cli("record pool.csv batch.csv").out
    assert "49 already recorded" in cli("record pool.csv batch.csv").out
    assert "of the tags are right" in cli("status pool.csv").out
    cli("export pool.csv")
    exported = fewlabel.read("labels.csv", kind="tags")
    assert [list(tags) for tags in exported.y] == [true_tags(frame.loc[int(item)]) for item in exported.ids]
    cli("export pool.csv --predictor tagger")
    predicted = fewlabel.load("tagger").predict(frame)
    assert np.mean([list(p) == true_tags(row) for p, (_, row) in zip(predicted, frame.iterrows(), strict=True)]) > 0.8


def test_a_wrong_label_changes_nothing(frame):
    project = fewlabel.Project("pool.csv")
    project.record({0: ["a", "b"], 1: []})
    for label, cause in [("a, c", "Join them with ';'"), ("a;none", "beside 'none'")]:
        with pytest.raises(FewlabelError, match=cause):
            project.record({2: "d", 3: label})
    assert project.labels() == {"0": ("a", "b"), "1": ()}


def test_a_late_tag_is_unknown_for_earlier_labels(frame):
    project = fewlabel.Project("pool.csv", kind="tags")
    project.record({n: [tag for tag in true_tags(frame.loc[n]) if tag != "c"] for n in range(100)})
    project.record({n: true_tags(frame.loc[n]) for n in range(100, 125)})
    found = ["c" in tags for tags in project.predictor().predict(frame[:100])]
    assert np.mean(found == (frame.c[:100] > 0)) > 0.75  # taken for absent, it would be right for half


def test_label_studio_takes_several_choices_or_none(frame):
    project = fewlabel.Project("pool.csv", kind="tags")
    project.record({n: true_tags(frame.loc[n]) for n in range(30)})
    items = project.select(4, out="tasks.json")["id"].tolist()
    assert parse("tasks.xml").find("Choices").get("choice") == "multiple"
    tasks = json.loads(Path("tasks.json").read_text())
    suggested = [task for task in tasks if "predictions" in task]
    assert len(suggested) == 3  # the fourth is a random item, by which the model is judged
    assert all(set(task["predictions"][0]["result"][0]["value"]["choices"]) <= set("abc") for task in suggested)

    ticked = {"from_name": "label", "type": "choices", "value": {"choices": ["c", "a"]}}
    typed = {"from_name": "new_class", "type": "textarea", "value": {"text": ["d"]}}
    for task, result in zip(tasks, [[ticked], [ticked, typed], []], strict=False):
        task["annotations"] = [{"result": result, "completed_by": 1, "updated_at": "2025-01-01T10:00:00Z"}]
    Path("export.json").write_text(json.dumps(tasks))
    project.record("export.json")
    assert [project.labels().get(item) for item in items] == [("a", "c"), ("a", "c", "d"), (), None]
