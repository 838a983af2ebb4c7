"""An answer reaches the item that the person saw, or none."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fewlabel
from fewlabel import DataWarning, FewlabelError

TEXTS = [f"my card number {n} is lost again" for n in range(1, 21)]


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def exported(cli, by, pool="pool.csv"):
    """The labels of the pool's present rows, by one of its columns."""
    Path("labels.csv").unlink(missing_ok=True)
    cli("export", pool)
    labels, rows = table("labels.csv"), table(pool)
    return dict(rows.merge(labels[["id", "label"]], on="id")[[by, "label"]].values)


def write_numbered(path="pool.csv", **columns):
    frame = pd.DataFrame(columns)
    frame.assign(id=range(1, len(frame) + 1)).to_csv(path, index=False)


def give(cli, labels, pool="pool.csv"):
    pd.DataFrame(labels.items(), columns=["id", "label"]).to_csv("given.csv", index=False)
    cli("record", pool, "given.csv")


def fill(labels, path="batch.csv"):
    batch = table(path)
    batch.assign(label=labels(batch)).to_csv(path, index=False)
    return table(path)


@pytest.mark.parametrize(("column", "values"), [("text", TEXTS), ("a", [str(n * 10) for n in range(20)])])
def test_labels_follow_their_items_when_the_pool_is_renumbered(cli, column, values):
    write_numbered(**{column: values})
    give(cli, {1: "first", 2: "second", 20: "last"})
    write_numbered(**{column: values[1:]})
    assert "2 is now 1" in cli("export pool.csv").err
    assert exported(cli, column) == {values[1]: "second", values[19]: "last"}
    give(cli, {5: "sixth"})
    write_numbered(**{column: values})
    assert exported(cli, column) == {values[0]: "first", values[1]: "second", values[5]: "sixth", values[19]: "last"}


def test_a_lone_label_does_not_pass_to_the_similar_row_that_takes_its_id(cli):
    write_numbered(text=TEXTS)
    give(cli, {1: "first"})
    write_numbered(text=TEXTS[1:])
    assert exported(cli, "text") == {}
    give(cli, {9: "tenth"})  # the store now knows the new numbering
    assert exported(cli, "text") == {TEXTS[9]: "tenth"} and len(table("labels.csv")) == 2


def test_a_deleted_customers_label_does_not_pass_to_one_with_an_equal_row(cli):
    rows = pd.DataFrame({"id": range(30), "plan": "basic", "seats": [1, *range(1, 30)]})
    rows.to_csv("pool.csv", index=False)
    give(cli, {0: "left"})
    rows[1:].to_csv("pool.csv", index=False)
    assert exported(cli, "id") == {}


def test_renamed_images_keep_their_labels(cli, write_images):
    write_images("photos", "1.png", "2.png", "3.png")
    give(cli, {"1.png": "one", "2.png": "two"}, "photos")
    Path("photos/1.png").unlink()
    for old, new in (("2", "1"), ("3", "2")):
        Path(f"photos/{old}.png").rename(f"photos/{new}.png")
    cli("export photos")
    assert dict(table("labels.csv")[["id", "label"]].values) == {"1.png": "two", "1.png~1": "one"}


def test_a_typo_fixed_under_the_same_id_keeps_its_label(cli):
    write_numbered(text=["where is my pacrel", *TEXTS])
    give(cli, {1: "delivery"})
    write_numbered(text=["where is my parcel", *TEXTS])
    assert exported(cli, "text") == {"where is my parcel": "delivery"}


def test_a_typo_fixed_without_ids_is_named_and_its_label_can_be_carried_over(cli, tiny_encoders):
    pd.DataFrame({"text": ["where is my pacrel", "I want my money back"]}).to_csv("pool.csv", index=False)
    cli("select pool.csv --encoder", tiny_encoders.text)
    fill(lambda batch: np.where(batch.text.str.contains("where"), "delivery", "refund"))
    pd.DataFrame({"text": ["where is my parcel", "I want my money back"]}).to_csv("pool.csv", index=False)
    assert "Edited or removed in pool.csv" in cli("record pool.csv batch.csv").err
    listed = cli("carry-over pool.csv")
    assert "text: where is my pacrel" in listed.out and "text: where is my parcel" in listed.out
    assert "not among the edited" in cli("carry-over pool.csv nobody", code=2).err
    assert "Carried over 1" in cli("carry-over pool.csv --all").out
    assert "edited" not in cli("export pool.csv").err
    labels = dict(table("labels.csv")[["text", "label"]].values)
    assert labels == {"where is my parcel": "delivery", "I want my money back": "refund"}


def test_recomputed_inputs_are_noticed_and_carried_over_by_id(cli):
    write_numbered(a=range(20))
    give(cli, {1: "low", 20: "high"})
    write_numbered(a=np.arange(20) + 0.5)
    assert "now have the ids 1, 20" in cli("export pool.csv").err and exported(cli, "a") == {}
    with pytest.warns(DataWarning):
        project = fewlabel.Project("pool.csv")
    assert project.carry_over().new_id.tolist() == ["1", "20"]
    assert project.labels() == {"1": "low", "20": "high"} and exported(cli, "a") == {"0.5": "low", "19.5": "high"}


@pytest.mark.parametrize("has_its_own_batch", [False, True])
def test_another_pools_batch_is_refused(cli, tiny_encoders, has_its_own_batch):
    write_numbered("a.csv", text=TEXTS)
    write_numbered("b.csv", text=[text.replace("lost", "late") for text in TEXTS])
    if has_its_own_batch:
        cli("select b.csv -n 20 --out own.csv --encoder", tiny_encoders.text)
    cli("select a.csv --encoder", tiny_encoders.text)
    fill(lambda _: "lost")
    assert "another pool's batch" in cli("record b.csv batch.csv", code=2).err
    assert exported(cli, "text", "b.csv") == {}


def test_another_folders_batch_is_refused(cli, write_images, tiny_encoders):
    write_images("a", "1.png")
    Path("b").mkdir()
    Image.new("RGB", (8, 8), "white").save("b/1.png")
    cli("select a --encoder", tiny_encoders.image)
    fill(lambda _: "blue")
    assert "another pool's batch" in cli("record b batch.csv", code=2).err


@pytest.mark.parametrize("damage", [lambda id: id[:15] + "0", lambda id: f"{int(id):.5E}"])
def test_ids_that_excel_damaged_are_recovered_from_the_inputs(cli, damage):
    ids = [str(4000123456789010 + n) for n in range(20)]
    pd.DataFrame({"id": ids, "a": range(20)}).to_csv("pool.csv", index=False)
    cli("select pool.csv -n 6")
    batch = fill(lambda batch: "class " + batch.a)
    batch.assign(id=batch.id.map(damage))[["id", "label"]].to_csv("bare.csv", index=False)
    assert "a spreadsheet may have changed it" in cli("record pool.csv bare.csv", code=2).err
    batch.assign(id=batch.id.map(damage)).to_csv("batch.csv", index=False)
    cli("record pool.csv batch.csv")
    assert exported(cli, "a") == dict(batch[["a", "label"]].values)


def test_a_batch_may_be_saved_in_a_poorer_encoding_and_have_a_typo_mended(cli, tiny_encoders):
    write_numbered(text=["Zażółć gęślą jaźń", "where is my pacrel", "返金してください"])
    cli("select pool.csv --encoder", tiny_encoders.text)
    fill(lambda batch: "class " + batch.id)
    content = Path("batch.csv").read_text("utf-8").replace("pacrel", "parcel")
    Path("batch.csv").write_bytes(content.encode("ascii", "replace"))
    cli("record pool.csv batch.csv")
    assert exported(cli, "id") == {n: f"class {n}" for n in "123"}


def test_a_renamed_pool_points_to_the_store_beside_it(cli):
    write_numbered(a=range(5))
    give(cli, {1: "low"})
    shutil.move("pool.csv", "renamed.csv")
    assert "pool.csv.fewlabel.db beside it" in cli("status renamed.csv").err


class Office:
    """People who change the pool and fill in batches. Each label names the row that its author saw."""

    def __init__(self, rng, encoder):
        self.rng, self.batches, self.recorded = rng, [], set()
        self.has_ids, self.has_text = rng.random() < 0.8, rng.random() < 0.5
        self.options = {"encoder": encoder} if self.has_text else {}
        self.rows, self.made = self.new_rows(range(24)), 24
        self.save()

    def new_rows(self, numbers):
        rows = pd.DataFrame({"truth": [f"row {n}" for n in numbers], "id": [n + 1 for n in numbers]})
        return rows.assign(
            site=[("north", "south")[n % 2] for n in numbers],
            text=[f"my card number {n} is lost again" for n in numbers],
            a=[n * 1.25 for n in numbers],
            b=[n % 3 for n in numbers],
        )

    def save(self):
        columns = ["id"] * self.has_ids + ["site", *(["text"] if self.has_text else ["a", "b"])]
        self.rows[self.rng.permutation(columns)].to_csv("pool.csv", index=False, sep=self.rng.choice([",", ";"]))

    def change_the_pool(self):
        rows, rng = self.rows, self.rng
        match rng.integers(4):
            case 0:
                rows = rows.drop(rows.index[rng.choice(len(rows), 2)])
            case 1:
                rows = rows.sample(frac=1, random_state=rng)
            case 2:
                rows, self.made = pd.concat([self.new_rows([self.made + 100]), rows]), self.made + 1
            case 3:
                edited = np.arange(len(rows)) == rng.integers(len(rows))
                rows = rows.assign(text=rows.text.mask(edited, rows.text + "!"), b=rows.b + 10 * edited)
        self.rows = rows.reset_index(drop=True)
        if rng.random() < 0.6:
            self.rows["id"] = np.arange(len(rows)) + 1
        self.rows["id"] = self.rows.id.mask(self.rows.id.duplicated(), 1000 + self.made)
        self.save()

    def select(self):
        where = {"site": self.rng.choice(["north", "south"])} if self.rng.random() < 0.3 else ()
        project = fewlabel.Project("pool.csv", where=where, exclude="site", **self.options)
        seen = project.select(3, strategy="random", out="batch.csv").index
        batch = table("batch.csv").assign(label=self.rows.truth[seen].tolist()).sample(frac=1, random_state=self.rng)
        self.batches.append(batch[["id", "label"]] if self.rng.random() < 0.3 else batch)

    def record(self):
        number = self.rng.integers(len(self.batches))
        batch, suffix = self.batches[number], ("csv", "xlsx")[number % 2]
        if suffix == "xlsx":
            batch.to_excel(f"{number}.xlsx", index=False)
        else:
            batch.replace(r"^(\d+)\.(\d+)$", r"\1,\2", regex=True).to_csv(f"{number}.csv", index=False, sep=";")
        try:
            fewlabel.Project("pool.csv").record(f"{number}.{suffix}")
            self.recorded |= set(batch.label)
        except FewlabelError:
            assert list(batch) == ["id", "label"], "a batch that shows its items is never ambiguous"


@pytest.mark.parametrize("seed", range(16))
def test_an_answer_never_reaches_another_item_than_the_one_that_was_seen(seed, tiny_encoders):
    office = Office(np.random.default_rng(seed), tiny_encoders.text)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        office.select()
        for _ in range(12):
            office.rng.choice([office.change_the_pool, office.select, office.record], p=[0.4, 0.2, 0.4])()
            project = fewlabel.Project("pool.csv")
            labels = project.dataset().y[: len(office.rows)]
            assert all(label in (None, truth) for label, truth in zip(labels, office.rows.truth, strict=True))
            assert set(project.labels().values()) == office.recorded


@pytest.mark.parametrize("row", ['"1,234.50",02/03/2024', '"1234,5",3.2.2024', "1234.5,45325"])
def test_numbers_and_dates_may_be_respelled_but_not_changed(cli, row):
    Path("pool.csv").write_text("id,amount,opened\n1,1234.5,2024-02-03\n2,7,2024-05-20\n")
    Path("batch.csv").write_text(f"id,amount,opened,label\n2,{row},x\n")
    assert "another item" in cli("record pool.csv batch.csv", code=2).err
    Path("batch.csv").write_text(f"id,amount,opened,label\n1,{row},x\n")
    cli("record pool.csv batch.csv")
    assert exported(cli, "id") == {"1": "x"}
