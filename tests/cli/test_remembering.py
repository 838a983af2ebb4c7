"""What the store keeps from one command to the next, and what it must not."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel.encoders.defaults import DEFAULT_ENCODERS
from fewlabel.store import database as store

VERSION_1 = Path(__file__).parents[1] / "released" / "v1"


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def stored(query, path="pool.csv.fewlabel.db"):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def setup(path="pool.csv.fewlabel.db"):
    with store.open_store(Path(path)) as opened:
        return opened.settings()["setup"]


@pytest.fixture(autouse=True)
def pool(private_folders):
    frame = pd.DataFrame({"id": range(40), "a": [*range(20), *range(100, 120)], "site": ["north", "south"] * 20})
    frame.to_csv("pool.csv", index=False)
    frame.assign(label=np.where(frame.a < 50, "small", "large"))[::3].to_csv("given.csv", index=False)
    return frame


def test_a_correction_in_the_exported_labels_is_not_overwritten(cli):
    cli("record pool.csv given.csv")
    cli("export pool.csv")
    labels = table("labels.csv")
    labels.assign(label=["tiny", *labels.label[1:]]).to_csv("labels.csv", index=False)
    assert "not recorded yet" in cli("export pool.csv", code=2).err
    Path("fix.csv").write_text("id,label\n3,medium\n")
    cli("record pool.csv fix.csv")
    assert "1 corrected" in cli("record pool.csv labels.csv").out  # and its old label for item 3 is no correction
    cli("export pool.csv")
    assert table("labels.csv").label[:3].tolist() == ["tiny", "medium", "small"]


def test_a_filter_narrows_the_items_and_not_what_is_learned_from(cli, pool):
    pool[[True, False] * 10 + [False, True] * 10].assign(label=["small"] * 10 + ["large"] * 10)[::2].to_csv(
        "given.csv", index=False
    )
    cli("record pool.csv given.csv --inputs a")
    cli("predict pool.csv --out all.csv")
    assert "from 10 labels" in cli("predict pool.csv --where site=south").out
    everything = table("all.csv")
    pd.testing.assert_frame_equal(table("predictions.csv"), everything[1::2].reset_index(drop=True))
    cli("select pool.csv --where site=south -n 40")
    assert set(table("batch.csv").id.astype(int) % 2) == {1}


def test_ids_do_not_depend_on_the_filter(cli):
    Path("pool.csv").write_text("site,a\nnorth,1\nsouth,1\n")
    cli("select pool.csv --where site=south --inputs a")
    table("batch.csv").assign(label="x").to_csv("batch.csv", index=False)
    cli("record pool.csv batch.csv")
    cli("predict pool.csv")
    assert table("predictions.csv")[["site", "source"]].values.tolist() == [
        ["north", "predicted"],
        ["south", "labelled"],
    ]


def test_the_pools_decimal_style_is_used_for_other_items(cli):
    rows = [f"{n};{weight};{label}" for n, (weight, label) in enumerate([("1,5", "light"), ("1.350,5", "heavy")] * 3)]
    Path("pool.csv").write_text("\n".join(["id;weight;label", *rows]))
    Path("new.csv").write_text("id;weight\n1;1.400\n")
    cli("predict pool.csv --items new.csv")
    assert table("predictions.csv").label.tolist() == ["heavy"]


@pytest.fixture
def shops(cli):
    data = fewlabel.linear_tasks(12, 12, inputs=2, mean=1.0)
    frame = pd.DataFrame(data.x, columns=["a", "b"]).assign(id=range(144), shop=data.task)
    Path("work").mkdir()
    frame.to_csv("work/shops.csv", index=False)
    frame.assign(label=data.y)[frame.id % 12 < 10].to_csv("sales.csv", index=False)
    cli("record work/shops.csv sales.csv --task shop")


@pytest.mark.parametrize(
    "command",
    [
        "train work/shops.csv --steps 2",
        "evaluate work/shops.csv --labels 2 --episodes 2 --strategies random",
        "plan work/shops.csv --budget 300 --new-task-labels 3 --repeats 1 --steps 2",
        "grid work/shops.csv --budget 24 --labels-per-task 4,6 --new-task-labels 3 --repeats 2 --steps 2",
    ],
)
def test_commands_that_learn_see_a_pools_store(cli, shops, command):
    assert "are used too" in cli(command).err


def test_a_project_can_be_moved_with_its_model_and_its_labels_never_need_it(cli, shops):
    fewlabel.train(fewlabel.read("sales.csv", task="shop"), steps=2).save("work/model")
    cli("select work/shops.csv -n 1 --model work/model")
    shutil.move("work", "moved")
    cli("predict moved/shops.csv")
    shutil.copytree("moved", "copy")
    shutil.rmtree("moved/model")
    cli("predict copy/shops.csv")
    assert "no model in" in cli("predict moved/shops.csv", code=2).err
    assert "Wrote 120 labels" in cli("export moved/shops.csv").out


@pytest.mark.parametrize("flag", ["--head centriod", "--policy nowhere", "--from nowhere", "--encoder nowhere"])
def test_a_bad_name_is_refused_before_it_is_stored(cli, flag):
    cli("record pool.csv given.csv", flag, code=2)
    assert not Path("pool.csv.fewlabel.db").exists()


@pytest.mark.parametrize("command", ["select", "predict", "status", "export"])
def test_every_command_that_succeeds_remembers_its_flags(cli, command):
    cli("record pool.csv given.csv")
    cli(command, "pool.csv --head centroid --separate")
    assert (setup()["head"], setup()["separate"]) == ("centroid", True)
    cli("predict pool.csv --head linear --rank nothing", code=2)
    cli("status pool.csv --shared")
    assert (setup()["head"], setup()["separate"]) == ("centroid", False)


def test_the_first_run_says_that_tasks_are_shared(cli):
    assert "--separate" in cli("select pool.csv --task site").err
    assert "--separate" not in cli("status pool.csv").err


def test_a_total_is_spent_across_the_tasks(cli):
    cli("select pool.csv --task site --total 5")
    assert len(table("batch.csv")) == 5


def test_the_encoding_is_remembered(cli):
    Path("pool.csv").write_bytes("id,a,label\n1,1,Příliš\n2,2,\n".encode("cp1250"))
    cli("status pool.csv --encoding cp1250")
    assert fewlabel.Project("pool.csv").labels() == {"1": "Příliš"}


@pytest.mark.parametrize("earlier", [None, b"id,a,label\n"])
def test_a_select_that_cannot_commit_leaves_no_batch(cli, monkeypatch, earlier):
    monkeypatch.setattr(store, "WAIT_SECONDS", 0)
    cli("record pool.csv given.csv")
    if earlier:
        Path("batch.csv").write_bytes(earlier)
    with store.open_store(Path("pool.csv.fewlabel.db")) as reading:
        reading.events()
        assert "Another program" in cli("select pool.csv", code=2).err
    assert (Path("batch.csv").read_bytes() if Path("batch.csv").exists() else None) == earlier


def test_a_project_keeps_the_default_encoder_that_it_began_with(cli, tiny_encoders, monkeypatch):
    Path("pool.csv").write_text("text,label\nmy card is lost,one\nthe app is slow,two\nmy app is lost,\n")
    monkeypatch.setitem(DEFAULT_ENCODERS, "text", tiny_encoders.text)
    cli("select pool.csv")
    monkeypatch.setitem(DEFAULT_ENCODERS, "text", tiny_encoders.other_text)
    cli("export pool.csv --predictor predictor")
    description = Path("predictor/fewlabel.json").read_text()
    assert json.dumps(tiny_encoders.text) in description and "other_text" not in description


def test_a_store_of_format_1_is_migrated_by_its_first_write_and_not_by_reading(cli):
    for name in ("pool.csv", "pool.csv.fewlabel.db"):
        shutil.copy(VERSION_1 / name, name)
    events = stored("SELECT * FROM events")
    for command in ("status", "predict", "export"):
        cli(command, "pool.csv")
    assert Path("pool.csv.fewlabel.db").read_bytes() == (VERSION_1 / "pool.csv.fewlabel.db").read_bytes()
    Path("more.csv").write_text("id,label\n011,large\n")
    cli("record pool.csv more.csv")
    assert stored("PRAGMA user_version") == [(3,)]
    assert [row[:-1] for row in stored("SELECT * FROM events")][: len(events)] == events
    assert setup()["separate"] is True
    assert setup()["default_encoders"]["text"] == "sentence-transformers/all-MiniLM-L6-v2"
    table("pool.csv").assign(id=lambda rows: rows.id[::-1].values).to_csv("pool.csv", index=False)
    with pytest.warns(fewlabel.DataWarning, match="followed"):
        labels = fewlabel.Project("pool.csv").labels()
    assert labels == {"011": "small", "010": "small", "005": "large", "004": "=größer", "000": "large"}
