"""The table of predictions: in parts, for tags, and for items unlike the pool."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from fewlabel import DataWarning, FewlabelError
from fewlabel.data.kinds import TAGS
from fewlabel.data.kinds.distribution import Rule
from fewlabel.data.kinds.tags import TagDistribution
from fewlabel.exchange import predicting
from fewlabel.exchange.prediction_cells import LabelRule, predicted_cells
from fewlabel.models.predictions import Predictions

LOGITS = logit([[0.9, 0.5], [0.1001, 0.25], [0.6, 1e-9]])
OF_TAGS = TagDistribution(LOGITS, LOGITS + 0.1)


@pytest.mark.parametrize(
    ("rule", "labels", "confidence"),
    [
        (LabelRule(), ["a; b", "none", "b"], [0.45, 0.675, 0.6]),
        (LabelRule(threshold=0.7), ["b", "none", "none"], [0.45, 0.675, 0.4]),
        (LabelRule(threshold=0.1), ["a; b", "a; b", "b"], [0.45, 0.025, 0.6]),
        (LabelRule("a", 0.1), ["a; b", "a", "b"], [0.45, 0.225, 0.6]),
    ],
)
def test_a_threshold_is_for_the_ranked_tag_or_for_all(rule, labels, confidence):
    made = Predictions.of(np.arange(3), TAGS, ["b", "a"], OF_TAGS.decided(rule.over(Rule(), TAGS, ["b", "a"])))
    cells = predicted_cells(TAGS, made, rule)
    assert list(cells["label"]) == labels and list(cells["confidence"]) == pytest.approx(confidence, abs=1e-3)
    assert cells["probability of a"] == [0.5, 0.25, 0.0]


def test_tags_are_written_ranked_and_corrected(project, table):
    tagged, truth = project("tags"), table()["tags"]
    found = tagged.predict(out="predictions.csv")
    assert list(found)[:6] == ["id", "label", "confidence", "source", "probability of heavy", "probability of red"]
    assert (found["label"] == truth).mean() > 0.85 and "none" in set(found["label"][60:])
    assert found["probability of red"][:60].tolist() == truth[:60].str.contains("red").tolist()
    ranked = tagged.predict(rank="red")
    assert ranked["probability"].is_monotonic_decreasing
    np.testing.assert_allclose(ranked["probability"], ranked["probability of red"], atol=1e-4)

    written = pd.read_csv("predictions.csv")
    written.loc[100, "label"] = "red; blue"
    written.to_csv("predictions.csv", index=False)
    tagged.record("predictions.csv")
    assert len(labels := tagged.labels()) == 61 and labels[written["id"][100]] == ("blue", "red")


def test_an_input_does_not_take_a_tags_column(project, table):
    found = project("tags", rows=table().rename(columns={"weight": "probability of red"})).predict()
    assert found["probability of red"].max() == 1
    assert found["probability of red (input)"].tolist() == table()["weight"].tolist()


@pytest.mark.parametrize("rank", [None, "heavy"])
def test_parts_give_the_table_that_the_whole_does(project, table, monkeypatch, rank):
    shops = project(task="shop")
    pd.concat([table(30, seed=1)] * 3).to_csv("new.csv", index=False)
    whole = shops.predict("new.csv", rank=rank)
    monkeypatch.setattr(predicting, "PART_ROWS", 20)
    monkeypatch.setattr(predicting, "MERGED_ROWS", 3)
    counts = shops.write_predictions("out.csv", "new.csv", rank=rank)
    found = pd.read_csv("out.csv", dtype={"number": str})
    assert (counts.items, counts.predicted, counts.labels, list(found)) == (90, 90, 60, list(whole))
    assert not rank or found["probability"].is_monotonic_decreasing
    found, whole = (frame.set_index("id").sort_index() if rank else frame.set_index("id") for frame in (found, whole))
    pd.testing.assert_frame_equal(found, whole, check_dtype=False, atol=2e-4)


def test_rows_are_written_before_the_rest_is_read_and_a_late_fault_changes_nothing(project, table, monkeypatch):
    new, seen = table(100, seed=1).astype({"weight": str}), []
    new.loc[95, "weight"] = "heavy"
    new.to_csv("new.csv", index=False)
    Path("out.csv").write_text("earlier\n")
    monkeypatch.setattr(predicting, "PART_ROWS", 20)
    with pytest.raises(FewlabelError, match="row 97: 'heavy'"):
        project().write_predictions("out.csv", "new.csv")
    assert Path("out.csv").read_text() == "earlier\n"
    monkeypatch.setattr(predicting, "write_table", lambda path, header, rows: seen.extend(rows))
    with pytest.raises(FewlabelError):
        project().write_predictions("out.csv", "new.csv")
    assert len(seen) == 80


@pytest.mark.parametrize("options", [{}, {"task": "shop", "separate": True}])
def test_items_unlike_the_pool_are_warned_of(project, table, options):
    doubled = project(rows=pd.concat([table()] * 2, ignore_index=True), **options)
    with warnings.catch_warnings(action="error"):
        doubled.predict(new := table(200, seed=1))
        doubled.predict(new[:1].assign(age=400))
    with pytest.warns(DataWarning, match=r"About 5\d% of these items are unlike the pool's"):
        doubled.predict(new.assign(age=np.where(new.index < 100, 400, new["age"])))
