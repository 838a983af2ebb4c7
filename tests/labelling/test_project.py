"""The workflow from Python, on the store that the commands use."""

import inspect
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import FewlabelError
from fewlabel.selection.strategies import STRATEGIES


@pytest.fixture
def frame():
    a = np.array([*range(20), *range(100, 120)])
    return pd.DataFrame({"id": a + 7, "a": a, "b": a / 7}, index=[f"row {n}" for n in range(40)])


def size_of(rows):
    return np.where(rows.a < 50, "small", "large")


def test_the_whole_loop_on_a_dataframe(frame):
    project = fewlabel.Project(frame, store="labels.db", who="me")
    batch = project.select(6)
    pd.testing.assert_frame_equal(batch, frame.loc[batch.index], check_dtype=False)
    assert project.pending() == batch.id.tolist()
    assert project.record(batch.assign(label=size_of(batch))).labelled == 6
    assert project.labels() == dict(zip(batch.id, size_of(batch), strict=True)) and project.pending() == []
    predictions = project.predict()
    assert predictions.label.tolist() == size_of(frame).tolist() and predictions.index.equals(frame.index)
    assert project.predict([{"a": 110, "b": 15.7}]).label.tolist() == ["large"]
    assert project.predictor().predict(frame[:1]).tolist() == ["small"]
    assert project.status().labelled == 6 and set(project.export().labelled_by) == {"me"}
    assert project.dataset().labelled.sum() == 6
    assert fewlabel.Project(frame[::-1], store="labels.db").labels() == project.labels()
    assert project.record(predictions).labelled == 0  # predictions are not labels


def test_a_dataframe_needs_a_store(frame):
    with pytest.raises(FewlabelError, match="store="):
        fewlabel.Project(frame)


def test_python_and_the_commands_share_a_store(frame, cli):
    frame.to_csv("pool.csv", index=False)
    project = fewlabel.Project("pool.csv")
    project.record({7: "small"})
    Path("more.csv").write_text("id,label\n107,large\n7,tiny\n")
    cli("record pool.csv more.csv")
    assert project.labels() == {"7": "tiny", "107": "large"}
    assert project.record({7: "small"}).corrected == 1
    assert json.loads(cli("status pool.csv --json").out)["tasks"][0]["classes"] == {"small": 1, "large": 1}


@pytest.mark.parametrize(
    ("labels", "message"),
    [({7: "small", 8: "smal"}, "Did you mean 'small'"), ({7: "small", 9999: "small"}, "no item has the id '9999'")],
)
def test_labels_are_recorded_all_or_not_at_all(frame, labels, message):
    project = fewlabel.Project(frame, store="labels.db", classes=["small", "large"])
    with pytest.raises(FewlabelError, match=message):
        project.record(labels)
    assert project.labels() == {} and project.record({}).total == 0


def test_numbers_skips_and_releases(frame):
    project = fewlabel.Project(frame, store="labels.db")
    first, second, third, fourth = project.select(4).id
    done = project.record(pd.Series({first: 1.5, second: "?", third: None}))
    assert (done.labelled, done.skipped, done.released, project.pending()) == (1, 1, 1, [fourth])
    with pytest.raises(FewlabelError, match="not a number"):
        project.record({fourth: "many"})


def test_instances_work_where_names_do_and_are_not_remembered(frame):
    class Largest(STRATEGIES["random"]):
        pass

    earlier = fewlabel.Project(frame.assign(label=size_of(frame)), store="earlier.db").predictor()
    project = fewlabel.Project(frame, store="labels.db", priors=[earlier])
    assert project.predict().label.tolist() == size_of(frame).tolist()
    project.select(1, strategy=Largest())
    assert project.export(history=True).detail[0].startswith("Largest: ")
    with pytest.raises(FewlabelError, match="no labels"):
        fewlabel.Project(frame, store="labels.db").predict()


def test_one_predictor_serves_all_tasks(frame):
    shops = pd.concat([frame.assign(shop="north"), frame.assign(shop="south", id=frame.id + 1000)])
    shops["label"] = np.where(shops.shop == "north", size_of(shops), np.where(shops.a < 50, "cheap", "dear"))
    fewlabel.Project(shops, store="labels.db", task="shop").predictor().save("predictor")
    assert fewlabel.load("predictor").predict(shops.drop(columns="label")).tolist() == shops.label.tolist()


def test_users_text_stays_text_in_a_notebook(frame):
    project = fewlabel.Project(frame.assign(shop="<i>north</i>"), store="labels.db", task="shop")
    project.record({7: "<script>x</script>", 107: "$5 or $6"})
    for html in (project.status()._repr_html_(), project.labels()._repr_html_()):
        assert "&lt;script&gt;" in html and "<script" not in html and "<i>" not in html and "$5 or $" not in html


def test_a_campaign_goes_in_steps():
    data = fewlabel.linear_tasks(3, 4, inputs=2)
    frame = pd.DataFrame(data.x, columns=["a", "b"]).assign(shop=data.task)
    project = fewlabel.Project(frame, store="labels.db", task="shop", kind="number")
    step = project.campaign(100, new_task_labels=2, task_cost=5)
    assert sum(step.opened.values()) == len(step.batch) == 12 and project.campaign().pending == 12
    project.record(step.batch.assign(label=data.y[step.batch.index]))
    step = project.campaign()
    assert step.batch.empty and step.money.spent == 27 and isinstance(step.model, fewlabel.Model)


def test_embed_gives_unit_vectors_through_the_cache(tiny_encoders):
    vectors = fewlabel.embed(["aaa", "zzz zzz", "aaa"], encoder=tiny_encoders.text)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors.shape == (3, 16) and (vectors[0] == vectors[2]).all() and (vectors[0] != vectors[1]).any()
    assert list(Path("cache").glob("vectors-*"))
    with pytest.raises(FewlabelError, match="texts and images"):
        fewlabel.embed([[1.0, 2.0]])


def test_every_argument_is_documented():
    methods = [member for name, member in vars(fewlabel.Project).items() if callable(member) and name[0] != "_"]
    for function in (fewlabel.Project, fewlabel.embed, *methods):
        for name in inspect.signature(function).parameters.keys() - {"self"}:
            assert f"    {name}: " in function.__doc__, (function, name)
