"""select, record, predict, status and export, as a user runs them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def size_of(rows):
    return np.where(rows.a.astype(float) < 50, "small", "large")


def fill(labels=size_of, path="batch.csv"):
    batch = table(path)
    batch["label"] = labels(batch) if callable(labels) else labels
    batch.to_csv(path, index=False)
    return batch


def exported(cli, pool="pool.csv"):
    cli("export", pool)
    return dict(table("labels.csv")[["id", "label"]].values)


@pytest.fixture(autouse=True)
def pool(private_folders):
    frame = pd.DataFrame({"a": [*range(10), *range(100, 110)], "b": [0.5, 0.25] * 10})
    frame["b"] = frame.a / 7
    frame.to_csv("pool.csv", index=False)
    return frame


def test_the_whole_loop(cli):
    for _ in range(2):
        cli("select pool.csv -n 3")
        assert list(table("batch.csv")) == ["id", "a", "b", "label"]
        fill()
        assert "Recorded 3 new labels" in cli("record pool.csv batch.csv --who me").out
    assert "0 new labels, 3 already recorded" in cli("record pool.csv batch.csv --who me").out
    cli("predict pool.csv")
    predictions = table("predictions.csv")
    assert predictions.label.tolist() == size_of(predictions).tolist() and len(predictions) == 20
    assert predictions.confidence[predictions.source == "labelled"].tolist() == ["1.0"] * 6

    cli("export pool.csv --out labels.csv --predictor predictor")
    labels = table("labels.csv")
    assert set(labels.labelled_by) == {"me"} and labels.asked_because.str.startswith("auto: ").all()
    assert fewlabel.load("predictor").predict([{"a": 3, "b": 0.4}]).tolist() == ["small"]
    cli("export pool.csv --history")
    assert table("history.csv").action.tolist() == (["asked"] * 3 + ["labelled"] * 3) * 2
    Path("new.csv").write_text("b;a\n15;104\n")
    cli("predict pool.csv --items new.csv")
    assert table("predictions.csv").label.tolist() == ["large"]


def test_pending_items_wait_until_they_are_released(cli):
    cli("select pool.csv -n 12 --out one.csv")
    assert "12 items of earlier batches" in cli("select pool.csv -n 12 --out two.csv").out
    assert len(set(table("one.csv").id) | set(table("two.csv").id)) == 20 and len(table("two.csv")) == 8
    assert "--release" in cli("select pool.csv", code=2).err
    fill(["small", "?", *[""] * 6], "two.csv")
    assert "1 skipped, 6 left empty" in cli("record pool.csv two.csv").out
    cli("select pool.csv -n 20")
    assert set(table("batch.csv").id) == set(table("two.csv").id[2:])
    cli("select pool.csv -n 20 --release")
    assert len(table("batch.csv")) == 18


def test_a_spreadsheet_resaves_resorts_and_half_fills_the_batch(cli, pool):
    pool.assign(id=[f"{n:03}" for n in range(20)]).to_csv("pool.csv", index=False)
    Path("classes.txt").write_text("small\nlarge\n")
    cli("select pool.csv --classes classes.txt")
    Path("batch.csv").write_text("My labels\n\nLabel;ID;\nLARGE ;17;\n;3;\n;;\nSmall;7;not sure\n", encoding="utf-16")
    cli("record pool.csv batch.csv")
    assert exported(cli) == {"007": "small", "017": "large"}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("2,smal", "row 3: 'smal' is not in the class list. Did you mean 'small'"),
        ("2,small;large", "row 3"),
        ("99,small", "row 3: no item has the id '99'"),
        (",small", "row 3: the id is empty"),
        ("1,large", "row 3: item 1 is 'large' here but 'small' above"),
    ],
)
def test_a_bad_batch_is_refused_whole(cli, pool, bad, message):
    pool.to_csv("pool.csv", index_label="id")
    Path("classes.txt").write_text("small\nlarge\n")
    cli("select pool.csv --classes classes.txt")
    before = Path("pool.csv.fewlabel.db").read_bytes()
    Path("batch.csv").write_text(f"id,label\n1,small\n{bad}\n")
    assert message in cli("record pool.csv batch.csv", code=2).err
    assert Path("pool.csv.fewlabel.db").read_bytes() == before


def test_a_likely_typo_draws_a_warning_without_a_class_list(cli):
    cli("select pool.csv -n 3")
    fill(["refund", "Refund", "refnud"])
    assert "'refnud' is close to 'refund'" in cli("record pool.csv batch.csv").err
    assert sorted(exported(cli).values()) == ["refnud", "refund", "refund"]


@pytest.mark.parametrize("command", ["select", "predict", "export"])
def test_no_command_overwrites_unrecorded_labels_or_the_pool(cli, command):
    cli("select pool.csv")
    fill()
    before = Path("batch.csv").read_bytes()
    assert "not recorded yet" in cli(command, "pool.csv --out batch.csv", code=2).err
    assert "overwrite the pool" in cli(command, "pool.csv --out pool.csv", code=2).err
    assert Path("batch.csv").read_bytes() == before


def test_next_weeks_export_keeps_every_label(cli, pool):
    pool.assign(label=["tiny", "small", *[""] * 18]).to_csv("pool.csv", index=False)
    cli("select pool.csv -n 20")
    assert len(table("batch.csv")) == 18
    fill(lambda rows: np.where(rows.a == "105", "large", ""))
    cli("record pool.csv batch.csv")
    before = exported(cli)
    assert sorted(before.values()) == ["large", "small", "tiny"]

    # Sorted anew, with another column, no labels, a new row, and without the only large item.
    later = pd.concat([pool[pool.a != 105], pd.DataFrame({"a": [111], "b": [16.0]})]).assign(owner="x")
    later.iloc[::-1, ::-1].to_csv("pool.csv", index=False, sep=";")
    assert exported(cli) == before
    cli("predict pool.csv")
    assert table("predictions.csv").set_index("a").label[["111", "0", "1"]].tolist() == ["large", "tiny", "small"]


def test_the_later_of_a_files_label_and_a_correction_wins(cli):
    Path("pool.csv").write_text("id,a,label\n1,1,cat\n2,2,\n")
    Path("fix.csv").write_text("id,label\n1,dog\n")
    assert "1 corrected" in cli("record pool.csv fix.csv").out
    assert exported(cli) == {"1": "dog"}
    Path("pool.csv").write_text("id,a,label\n1,1,fox\n2,2,\n")
    assert exported(cli) == {"1": "fox"}


def test_changing_the_inputs_keeps_the_ids(cli):
    cli("select pool.csv -n 4")
    batch = fill()
    cli("record pool.csv batch.csv --inputs a")
    assert exported(cli) == dict(batch[["id", "label"]].values)
    assert "another store" in cli("status pool.csv --id a", code=2).err


def test_each_task_has_its_own_classes_batch_predictor_and_row(cli, pool):
    pd.concat([pool.assign(shop="north"), pool.assign(shop="../south")]).to_csv("pool.csv", index=False)
    Path("classes.csv").write_text("shop,class\nnorth,small\nnorth,large\n../south,cheap\n../south,dear\n")

    def truth(rows):
        return np.where(rows.shop == "north", size_of(rows), np.where(size_of(rows) == "small", "cheap", "dear"))

    cli("select pool.csv --task shop --classes classes.csv -n 4")
    fill(size_of)
    assert "not in the class list" in cli("record pool.csv batch.csv", code=2).err
    fill(truth)
    cli("record pool.csv batch.csv")
    tasks = json.loads(cli("status pool.csv --json").out)["tasks"]
    assert [(t["task"], t["labelled"], list(t["classes"])) for t in tasks] == [
        ("north", 4, ["small", "large"]),
        ("../south", 4, ["cheap", "dear"]),
    ]
    cli("predict pool.csv")
    assert table("predictions.csv").label.tolist() == truth(table("predictions.csv")).tolist()
    cli("export pool.csv --predictor out")
    assert fewlabel.load("out").predict(table("pool.csv")).tolist() == truth(table("pool.csv")).tolist()


def test_numbers(cli):
    cli("select pool.csv -n 5 --out batch.xlsx")
    batch = pd.read_excel("batch.xlsx")
    batch.assign(label=[f"{a / 2 + 0.25}".replace(".", ",") for a in batch.a]).to_excel("batch.xlsx", index=False)
    cli("record pool.csv batch.xlsx")
    cli("predict pool.csv")
    predictions = pd.read_csv("predictions.csv")
    np.testing.assert_allclose(predictions.label, predictions.a / 2 + 0.25, atol=0.5)
    assert predictions.confidence.min() > 0.9


def test_texts_and_images(cli, tiny_encoders, write_images):
    pd.DataFrame({"text": ["=1+1 is a sum", "@you where is it", "plain words"]}).to_csv("texts.csv", index=False)
    cli("select texts.csv --encoder", tiny_encoders.text)
    assert sorted(fill(["-x", "=y", "=y"]).text) == ["'=1+1 is a sum", "'@you where is it", "plain words"]
    cli("record texts.csv batch.csv")
    cli("export texts.csv --predictor predictor")
    assert fewlabel.load("predictor").classes_.tolist() == ["-x", "=y"]

    write_images("photos", "ok/a.png", "b.png", "c.png")
    cli("select photos -n 1 --out out/batch.csv --encoder", tiny_encoders.image)
    assert Path("out", fill(["bad"], "out/batch.csv").image[0]).is_file()
    cli("record photos out/batch.csv")
    cli("predict photos")
    assert sorted(table("predictions.csv").source) == ["labelled", "labelled", "predicted"]


def test_an_audit_is_mixed_in_and_status_reports_it(cli):
    pd.DataFrame({"a": [*range(30), *range(100, 130)]}).to_csv("pool.csv", index=False)
    cli("select pool.csv -n 4 --audit 28")
    fill()
    cli("record pool.csv batch.csv")
    [task] = json.loads(cli("status pool.csv --json").out)["tasks"]
    audit = task["review"]["audit"]
    assert task["review"]["advice"].startswith("You can stop") and task["review"]["enough"] is True
    drawn = audit["accuracy"]["items"]  # the ordinary part of a batch has random items too
    assert (task["labelled"], audit["accuracy"]["value"]) == (32, 1) and 28 <= drawn < 32
    assert 0.5 <= audit["majority"]["value"] < 0.8
    assert audit["accuracy"]["low"] == pytest.approx(drawn / (drawn + 1.645**2), abs=0.001)
    assert "Precision" in cli("status pool.csv").out


def test_find_rank_threshold_and_none_of_these(cli, pool):
    pool.assign(label=["small"] * 4 + [""] * 12 + ["large"] * 4).to_csv("pool.csv", index=False)
    cli("select pool.csv --find Large -n 6")
    assert set(size_of(table("batch.csv"))) == {"large"}
    cli("predict pool.csv --rank large")
    ranked = pd.read_csv("predictions.csv")
    assert ranked.probability.is_monotonic_decreasing and ranked.label.tolist() == ["large"] * 10 + ["small"] * 10
    cli("predict pool.csv --rank large --threshold 0")
    assert table("predictions.csv").label.tolist().count("small") == 4
    Path("new.csv").write_text("a,b\n1,0.14\n55,7.9\n")
    cli("predict pool.csv --items new.csv --none-of-these")
    assert table("predictions.csv").label.tolist() == ["small", "none of these"]
    cli("predict pool.csv --items new.csv --threshold 0.9")
    assert table("predictions.csv").label.tolist() == ["small", ""]
    assert "Did you mean 'large'" in cli("predict pool.csv --rank larg", code=2).err


def test_from_earlier_predictors_and_descriptions(cli, tiny_encoders):
    for name, text in (("one", "aaa aaa aaa"), ("two", "zzz zzz zzz")):
        Path(f"{name}.csv").write_text(f"text,label\n{text},{name}\n")
        cli(f"export {name}.csv --predictor {name} --encoder", tiny_encoders.text)
    Path("texts.csv").write_text("text\naaa aaa aaa\nzzz zzz zzz\n")
    cli("predict texts.csv --from one two")
    assert table("predictions.csv").label.tolist() == ["one", "two"]
    Path("classes.txt").write_text("A: aaa aaa aaa\nZ: zzz zzz zzz\n")
    cli("predict texts.csv --classes classes.txt --encoder", tiny_encoders.text)
    assert table("predictions.csv").label.tolist() == ["A", "Z"]


def test_only_what_a_person_changed_in_the_predictions_is_recorded(cli, pool):
    pool.assign(ticket=range(500, 520), secret="x").to_csv("pool.csv", index=False)
    cli("select pool.csv -n 4 --inputs a,b --exclude secret")
    fill()
    cli("record pool.csv batch.csv")
    cli("predict pool.csv")
    predictions = table("predictions.csv")
    assert predictions.ticket.tolist() == [str(n) for n in range(500, 520)] and "secret" not in predictions
    predictions.loc[row := predictions.source.eq("predicted").idxmax(), "label"] = "medium"
    predictions.to_csv("predictions.csv", index=False)
    assert "not recorded yet" in cli("predict pool.csv", code=2).err
    assert "Recorded 1 new labels. There are 5" in cli("record pool.csv predictions.csv").out
    assert exported(cli)[predictions.id[row]] == "medium"
    cli("predict pool.csv")


def test_an_old_batch_leaves_later_corrections_alone(cli):
    cli("select pool.csv -n 3")
    batch = fill(["small", "Smlal", "??"])
    assert "1 skipped" in (printed := cli("record pool.csv batch.csv")).out and "close to 'small'" in printed.err
    batch[1:2].assign(label="small").to_csv("fix.csv", index=False)
    cli("record pool.csv fix.csv")
    assert "Changed since batch.csv was recorded" in cli("record pool.csv batch.csv").err
    assert set(exported(cli).values()) == {"small"}
    cli("select pool.csv")


def test_another_pools_empty_batch_holds_no_labels(cli, pool):
    (pool + 1000).to_csv("other.csv", index=False)
    cli("select other.csv")
    cli("select pool.csv")
    assert table("batch.csv").a.astype(int).max() < 1000
