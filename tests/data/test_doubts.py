"""Labels and columns that could mean two things, or that would mislead a model."""

import json
from datetime import datetime, time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fewlabel import Dataset, FewlabelError, Project, read
from fewlabel.store.guessing import guesses_of
from fewlabel.store.opening import Layout, open_pool

TEXTS = [f"my parcel number {n} never came" for n in range(12)]


def labelled(labels, name="t.csv", column="label"):
    pd.DataFrame({"id": range(len(labels)), "size": np.arange(len(labels)) % 7, column: labels}).to_csv(
        name, index=False
    )
    return name


@pytest.mark.parametrize(
    "codes", [["1.1", "1.10", "2.3"], ["1.2", "1.10", "2.3"] * 2, ["1,1", "1,10"], ["1.1", "1.1.2"]]
)
def test_codes_that_look_like_numbers_need_a_kind(codes):
    with pytest.raises(FewlabelError, match="--kind classes"):
        read(labelled(codes))
    assert read("t.csv", kind="classes").y.tolist() == codes
    project = Project(labelled([None] * 6, "pool.csv"))
    with pytest.raises(FewlabelError, match="--kind classes"):
        project.record("t.csv")
    assert not project.labels()


@pytest.mark.parametrize("numbers", [["1.10", "2.35", "1.10"] * 2, ["1.1", "1.25", "2"] * 2, ["3.5", "12.50", "7.25"]])
def test_ordinary_numbers_need_no_kind(numbers):
    assert read(labelled(numbers)).y.tolist() == list(map(float, numbers))


def test_a_wrong_kind_can_be_undone():
    labelled(["2.10", "2.10", None, None], "pool.csv")
    Project("pool.csv").record({1: "3.10", 2: "1.10", 3: "1.1"})
    assert Project("pool.csv").dataset().y.tolist() == [2.1, 3.1, 1.1, 1.1]
    (project := Project("pool.csv", kind="classes")).record({})
    assert project.dataset().y.tolist() == Project("pool.csv").dataset().y.tolist() == ["2.10", "3.10", "1.10", "1.1"]
    assert Project("pool.csv", kind="number").dataset().y.tolist() == [2.1, 3.1, 1.1, 1.1]


@pytest.mark.parametrize("labels", [[0, 1, 2, -1], [0, 1, -1, -1], [0.0, 1.0, -1.0, -1.0], [-1, -1]])
def test_minus_one_could_be_no_label(labels):
    for source in (labelled(labels), pd.read_csv("t.csv")):
        with pytest.raises(FewlabelError, match=r"'-1.*could be a label, or stand for none"):
            read(source)
        assert read(source, kind="classes").labelled.all()


@pytest.mark.parametrize("labels", [[-1, 0, 1], [-1, -1, 1], [-2, -1, -1, 0, 1, 2], ["-1", "-1", "0", "2", ""]])
def test_minus_one_on_a_scale_is_a_class(labels):
    assert read(labelled(labels)).y[:2].tolist() == list(map(str, labels[:2]))


def test_minus_one_among_guesses():
    def guesses(column, classes=None):
        pool = open_pool(labelled(column, column="rule"), layout=Layout(guess=["rule"]), classes=classes)
        return list(guesses_of(pool)["rule"].values())

    assert guesses([0, -1, 1, 2]) == ["0", "1", "2"]
    assert guesses([0, -1, -1, 1], classes=[0, 1]) == ["0", "1"]
    assert guesses([0, -1, -1, 1], classes=[-1, 0, 1]) == ["0", "-1", "-1", "1"]
    with pytest.raises(FewlabelError, match="stand for no guess"):
        guesses([0, -1, -1, 1])


@pytest.mark.parametrize("label", [datetime(2024, 1, 4), time(1, 2), "04-Jan", "May-24"])
def test_a_class_that_a_spreadsheet_made_a_date_of(label):
    sheet = (book := openpyxl.Workbook()).active
    for row in [["id", "size", "label"], [0, 0, "25-49"], [1, 1, label]]:
        sheet.append(row)
    book.save("t.xlsx")
    for take in (read, Project(labelled([None] * 2), kind="classes").record):
        with pytest.raises(FewlabelError, match=r"row 3: .* is a date or time.* Format the column as Text"):
            take("t.xlsx")


@pytest.mark.parametrize(("kind", "format"), [(None, "@"), ("number", "General")])
def test_a_batch_keeps_classes_as_they_are_typed(cli, kind, format):
    cli("select", labelled([None] * 6), "-n 2 --strategy random --out b.xlsx", f"--kind {kind}" if kind else "")
    assert [row[-1].number_format for row in openpyxl.load_workbook("b.xlsx").active["2:3"]] == [format] * 2


def test_a_point_that_could_mark_thousands(file, cli):
    for content in ("size;label\n1;1.400\n2;2.350\n", "size;label\n1.400;a\n950;b\n"):
        with pytest.raises(FewlabelError, match=r"row 2: '1\.400' .* thousands point\. Say which with --style"):
            read(file(content))
    assert read(file("size;label\n1,5;1.400\n2;2.350\n"), kind="number").y.tolist() == [1400, 2350]
    assert read(file("size,label\n1.5,1.400\n2,2.350\n")).y.tolist() == [1.4, 2.35]

    labelled([None] * 3, "pool.csv")
    assert "--style" in cli("record pool.csv", labelled(["1.400", "2.350"]), "--kind number", code=2).err
    cli("record pool.csv t.csv --kind number", Path("--style=label=decimal comma"))
    cli("record pool.csv", file("id,label\n2,3.125\n"))
    assert Project("pool.csv").dataset().y.tolist() == [1400, 2350, 3125]


def test_our_own_export_is_never_in_doubt():
    (project := Project(labelled([None] * 3))).record({0: 1.234, 1: 2.345})
    project.export("labels.csv")
    assert read("labels.csv").y.tolist() == [1.234, 2.345]


@pytest.mark.parametrize("option", ["Price (fees, taxes)", "Price [fees, taxes]", "Yes, but late"])
def test_a_comma_inside_a_tag(option):
    tags = read(labelled([option, "Delivery", f"{option}, Delivery", f"Quality, {option}"]), kind="tags").y
    assert list(map(set, tags)) == [{option}, {"Delivery"}, {option, "Delivery"}, {"Quality", option}]


def test_a_list_that_repeats_a_name_is_votes():
    frame = pd.DataFrame({"text": TEXTS[:2], "label": [["a", "a"], ["a", "b"]]})
    with pytest.raises(FewlabelError, match=r"votes, and here they differ \(a, b\).*--votes"):
        read(frame)
    assert read(frame, kind="tags").y.tolist() == [("a",), ("a", "b")]
    assert read(frame.assign(label=[["a", "a"], ["b"]])).y.tolist() == ["a", "b"]


@pytest.mark.parametrize("who", ["WorkerId", "_worker_id", "annotator", "ASSIGNMENT:worker_id"])
def test_a_row_for_each_answer_is_refused(who):
    frame = pd.DataFrame({"body": np.repeat(TEXTS, 3), who: list("pqr") * 12, "label": list("aab") * 12})
    with pytest.raises(FewlabelError, match=r"36 labels are the answers of several people .* to 12 items \(body\)"):
        read(frame)
    assert (len(read(frame, task=who)), len(read(frame[::3]))) == (36, 12)


def test_rayyans_decisions():
    notes = ['RAYYAN-INCLUSION: {"A"=>"Included", "B"=>"Included"}', "a remark", None]
    notes += ['RAYYAN-INCLUSION: {"A"=>"Excluded"} | RAYYAN-EXCLUSION-REASONS: wrong population']
    frame = pd.DataFrame({"title": TEXTS[:4], "notes": notes})
    assert read(frame, label="notes").y.tolist() == ["Included", None, None, "Excluded"]
    assert read(frame).inputs.schema == {"title": "text"}
    with pytest.raises(FewlabelError, match="votes, and here they differ"):
        read(frame.assign(notes='RAYYAN-INCLUSION: {"A"=>"Included", "B"=>"Maybe"}'), label="notes")


def test_the_fields_of_nested_objects(file):
    rows = [
        {"fields": {"text": text}, "meta": {"team": "ab"[n % 2]}, "status": "pq"[n % 2], "_server_id": f"s{n}"}
        for n, text in enumerate(TEXTS)
    ]
    path = file(json.dumps(rows), "t.json")
    for inputs in (None, "fields", "fields.text", {"fields.text": "text"}):
        data = read(path, inputs=inputs, label="meta.team")
        assert (data.inputs.schema, data.x.tolist(), data.y[1]) == ({"fields.text": "text"}, TEXTS, "b")


def test_a_number_too_large_for_a_model_is_refused_with_its_row(file):
    frame = pd.DataFrame({"size": [1, 1e300, 3], "label": [0.5, 1, 2]}, index=[7, 8, 9])
    cases = {
        "row 3: 1e.300 in column size": lambda: read(file("size,label\n1,a\n1e300,b\n")),
        "row 3: -1e.300 in column label": lambda: read(file("size,label\n1,0.5\n2,-1e300\n")),
        "row 8: 1e.300 in column size": lambda: read(frame),
        "row 1: a value is": lambda: read(pd.DataFrame({"v": [[1.5, 2], [1e300, np.nan]]})),
        "Row 1 .*a value is": lambda: Dataset([[1, 2], [np.nan, -1e35]]),
        "Row 1 .*The label 1e.300": lambda: Dataset([[1], [2]], [0.5, 1e300]),
        "row 2: 1e.300": lambda: Project(labelled([None] * 2)).record({0: 0.5, 1: 1e300}),
    }
    for message, case in cases.items():
        with pytest.raises(FewlabelError, match=f"{message}.* beyond 1e.30"):
            case()


def test_the_limit_on_classes_holds_for_each_task():
    frame = pd.DataFrame({"size": np.arange(1001) % 7, "label": [f"c{n}" for n in range(1001)]})
    with pytest.raises(FewlabelError, match="has 1,001 classes, and the limit is 1,000"):
        Project(frame, store="t.db")
    assert len(Project(frame.assign(shop=np.arange(1001) % 2), store="t.db", task="shop").labels()) == 1001


@pytest.mark.parametrize("names", [["1. Yes", "2. No"], ["1 low", "2 mid", "3 high"], ["1. Yes", ""]])
def test_numbered_names_are_categories(names):
    assert read(labelled(names * 4, column="answer")).inputs.schema["answer"] == "category"


@pytest.mark.parametrize("counter", [range(1001, 1041), range(9090, 9050, -1), [5000 + n * 3 // 2 for n in range(40)]])
def test_a_counter_is_no_input(counter):
    frame = pd.DataFrame({"ticket": counter, "price": np.arange(40) ** 2, "year": range(1980, 2020)})
    assert list(read(frame).inputs.schema) == ["price", "year"]


def test_a_column_that_the_unlabelled_rows_lack_is_no_input(said):
    prices = np.where(np.arange(40) % 4 == 0, np.arange(40) + 0.5, np.nan)
    frame = pd.DataFrame({"size": np.arange(40) % 7, "tax": prices / 50, "garden": np.roll(prices, 1), "label": prices})
    assert list(read(frame).inputs.schema) == ["size", "garden"]
    assert "tax (the unlabelled rows lack it)" in said()

    frame.drop(columns="label").to_csv("pool.csv", index=False)
    answers = dict(zip(read("pool.csv").ids[::4], prices[::4], strict=True))
    (project := Project("pool.csv")).record(answers)
    for data in (project.dataset(), Project("pool.csv").dataset()):
        assert list(data.inputs.schema) == ["size", "garden"]
        np.testing.assert_array_equal(data.y, prices)
