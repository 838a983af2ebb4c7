import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fewlabel import FewlabelError, read
from fewlabel.data.tables import read_table
from fewlabel.data.writing import write_table

CLEAN = "id,size,colour,label\n007,1.5,red,NA\n8,,blue,null\n9,-1234.25,red,\n"
FRAME = pd.DataFrame(
    {
        "id": ["007", "8", "9"],
        "size": [1.5, None, -1234.25],
        "colour": ["red", "blue", "red"],
        "label": ["NA", "null", None],
    }
)


def read_csv(text, encoding="utf-8", **layout):
    Path("t.csv").write_bytes(text.encode(encoding))
    return read("t.csv", **layout)


def assert_is_the_clean_table(data):
    size, colour = (data.inputs.columns[name] for name in sorted(data.inputs.columns, reverse=True))
    assert data.ids.tolist() == ["007", "8", "9"]
    assert data.y.tolist() == ["NA", "null", None]
    assert colour.values.tolist() == ["red", "blue", "red"]
    np.testing.assert_array_equal(size.values, [1.5, np.nan, -1234.25])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("\n", "\r\n"),
        "\ufeff" + CLEAN.replace("id,size,colour,label", "ID ,Size,Colour, Label"),
        "Stock list\nExported by,the shop\n\n" + CLEAN + ",,,\n\n",
        "```csv\n" + CLEAN + "Total,-1232.75,,\n```\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("-1234.25", '"(1,234.25)"').replace("8,,", "8,n/a,"),
        CLEAN.replace("\n", ",\n"),
        "label,colour,size,id\nNA,red,1.5,007\nnull,blue,,8\n,red,-1234.25,9",
    ],
)
def test_a_csv_as_people_save_it(text):
    assert_is_the_clean_table(read_csv(text))


def test_every_format_gives_the_same_data():
    FRAME.to_excel("t.xlsx", index=False, startrow=2)
    FRAME.to_parquet("t.parquet")
    FRAME.to_json("t.jsonl", orient="records", lines=True)
    for source in ("t.xlsx", "t.parquet", "t.jsonl", FRAME):
        assert_is_the_clean_table(read(source))
    assert_is_the_clean_table(read_csv(CLEAN, "utf-16"))


@pytest.mark.parametrize(("label", "encoding"), [("€5 ✅", "utf-8"), ("échange", "cp1252"), ("返金", "utf-16")])
def test_a_short_file_keeps_its_letters(label, encoding):
    assert read_csv(f"a,label\n1,{label}\n", encoding).y.tolist() == [label]


def test_a_decimal_comma_in_every_cell_is_no_separator():
    assert read_csv("a;b;c\n" + "1,5;2,1;3,3\n" * 20).x[0].tolist() == [1.5, 2.1, 3.3]


def test_one_column_of_texts_keeps_its_punctuation():
    texts = ["where is it", "late; again | why", "well,no", "I want it back", "thanks"]
    assert read_csv("text\n" + "\n".join(texts)).x.tolist() == texts


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ('a,label\n"1,234",x\n"2,500",y\n', {}, "row 2: '1,234' in column a could have a decimal or a thousands"),
        ("a,label\n1,x\n2,x\n3,x\nabout 4,y\n", {}, "row 5: 'about 4' in column a is not a number"),
        ("a,label\n1 kg,x\n2 lb,x\n", {}, "row 3.*another unit"),
        ("a,t,label\n1,01/02/2024,x\n2,03/04/2024,y\n", {"time": "t"}, "day or the month first"),
        ("id,a\n1,2\n1,3\n", {}, "row 3: the id '1' is also on row 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "row 3 has more cells"),
        ('a,b\n1,"open\n2,3\n', {}, "row 2 has a stray or unclosed"),
        ("a,intent\n1,x\n", {"label": "intnet"}, "Did you mean 'intent'"),
        ("a,who,label\n1,p,x\n2,,y\n", {"task": "who"}, "row 3: who is empty"),
        ("a,who,label\n1,p,1\n2,q,2\n", {"task": "who"}, "--kind"),
        ("a,s\n1,train\n", {"where": "s=trian"}, "Did you mean 'train'"),
        ("a,a\n1,2\n", {}, "two columns named 'a'"),
        ("a,label\n1,x\n", {"inputs": "a,label"}, "label is the label"),
        ("a,b\n", {}, "no rows"),
        ("", {}, "no rows"),
    ],
)
def test_an_unclear_file_gets_a_message_with_the_cause(text, layout, message):
    with pytest.raises(FewlabelError, match=message):
        read_csv(text, **layout)


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-01-31", "2024-02-01"),
        ("31/01/2024", "01/02/2024"),
        ("1/31/2024", "2/1/2024"),
        ("31 Jan 2024", "1 Feb 2024"),
    ],
)
def test_date_spellings(dates):
    assert read_csv("a,t\n1,{}\n2,{}\n".format(*dates), time="t").time.tolist() == [19753, 19754]


def test_labels_keep_their_spelling_but_case_makes_no_new_class():
    assert read_csv("a,label\n1,007\n2,7\n").y.tolist() == ["007", "7"]
    assert read_csv("a,label\n1,refund\n2,Refund \n3,refund\n4,A\n5,a\n").y.tolist() == ["refund"] * 3 + ["A", "a"]
    assert read_csv("a,label\n1,0.5\n2,NA\n").labelled.tolist() == [True, False]


def test_hashed_ids_survive_sorting_respelling_and_new_rows():
    before = read_csv("who,a,b\np,1,x\nq,1,x\np,1,x\np,2.5,y\n", task="who").ids
    after = read_csv("B;A;Who\ny;2,50;p\nz;9;p\nx;1,0;q\nx;1;p\nx;1;p\n", task="who").ids
    assert after[[3, 2, 4, 0]].tolist() == before.tolist()
    assert before[2] == before[0] + "-2" and len(set(after)) == 5


def test_npz():
    np.savez("t.npz", x=np.eye(3), y=["a", "b", "a"], part=["train", "test", "train"])
    data = read("t.npz", where="part=train")
    assert data.x.tolist() == [[1, 0, 0], [0, 0, 1]] and data.y.tolist() == ["a", "a"]


def test_image_folders(write_images):
    flat = read(write_images("flat", "b.png", "a.JPG", ".hidden.png", "__MACOSX/a.png"))
    assert (flat.ids.tolist(), flat.kind) == (["a.JPG", "b.png"], None)
    by_class = read(write_images("pets", "cat/1.png", "dog/1.png", "new.png", ".ipynb_checkpoints/1.png"))
    assert by_class.y.tolist() == ["cat", "dog", None]
    by_task = read(write_images("sites", "north/ok/1.png", "south/1.png", "south/bad/1.png"))
    assert (by_task.task.tolist(), by_task.y.tolist()) == (["north", "south", "south"], ["ok", None, "bad"])
    assert read("sites/south", task="", label="").kind is None
    assert read(write_images("shops", "a/1.png", "b/1.png"), task="shop").task.tolist() == ["a", "b"]


def test_images_in_a_table(write_images):
    write_images("set", "img/a.png")
    Path("set/list.csv").write_text("photo,label\nimg\\a.png,ok\n")
    assert read("set/list.csv").ids.tolist() == ["img/a.png"]
    Path("set/list.csv").write_text("photo,label\nimg/a.png,ok\nimg/gone.png,ok\n")
    with pytest.raises(FewlabelError, match="row 3: there is no image"):
        read("set/list.csv")
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "PNG")
    pd.DataFrame({"image": [{"bytes": png.getvalue(), "path": "a.png"}], "label": [3]}).to_parquet("t.parquet")
    assert read("t.parquet").x.tolist() == [png.getvalue()]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npz", "t.jsonl", "t.docx"])
def test_a_damaged_file_is_named(name):
    Path(name).write_text("<html>404</html>")
    with pytest.raises(FewlabelError, match=name):
        read(name)


def test_formulas_are_written_as_text():
    import openpyxl

    for name in ("t.csv", "t.xlsx"):
        write_table(name, ["id", "text"], [[-1, "=SUM(A1)"]])
    assert Path("t.csv").read_text().splitlines()[1] == "-1,'=SUM(A1)"
    assert openpyxl.load_workbook("t.xlsx").active["B2"].data_type == "s"


@given(st.lists(st.text("ab'=+-@\",;\n é", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_written_text_comes_back_unchanged(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("tables")
    for suffix in ("csv", "tsv", "xlsx", "jsonl"):
        write_table(folder / f"t.{suffix}", ["id", "text"], list(enumerate(texts)))
        assert read_table(folder / f"t.{suffix}", ["id"]).frame["text"].tolist() == texts, json.dumps(texts)


@given(
    rows=st.lists(st.tuples(st.integers(-99_999, 99_999), st.sampled_from(["NA", "a;b", 'x "y"', "é,z"])), min_size=2),
    separator=st.sampled_from(";\t|,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Export\n\n"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    decimal=st.sampled_from(".,"),
)
def test_any_dialect_gives_the_values_that_were_written(rows, separator, encoding, title, newline, decimal):
    frame = pd.DataFrame([(cents / 100, label) for cents, label in rows], columns=["Price", "LABEL"])
    text = frame.to_csv(sep=separator, decimal=decimal, index=False, lineterminator=newline)
    Path("any.csv").write_bytes((title + text).encode(encoding))
    data = read("any.csv")
    assert (data.x.tolist(), data.y.tolist()) == (frame.Price.tolist(), frame.LABEL.tolist())


@given(st.text('ab1,;."\n -é', max_size=40), st.sampled_from([".csv", ".jsonl", ".xlsx", ".parquet", ".npz"]))
def test_any_file_is_read_or_refused_and_never_crashes(text, suffix):
    (path := Path(f"any{suffix}")).write_text(text, encoding="utf-8")
    try:
        assert 0 < len(read(path)) <= text.count("\n")
    except FewlabelError as error:
        assert path.name in str(error)


def test_a_cover_sheet_is_not_the_data():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Exported today": ["by the help desk"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"a": range(5), "b": range(5)}).to_excel(book, sheet_name="Data", index=False)
        pd.DataFrame({"c": [7], "score": [0.5]}).to_excel(book, sheet_name="Scores", index=False)
    assert read("book.xlsx").x[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert read("book.xlsx", label="score").y.tolist() == [0.5]


def test_ids_saved_as_floats_and_labels_as_typed():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "refund")
    Path("t.csv").write_text(f"id,a,label\n1.0,1,refund\n2.0,2,Refund.\n3.0,3,{wide}\n4.0,4,refund\0\n", "utf-8")
    assert (read("t.csv").ids.tolist(), set(read("t.csv").y)) == (["1", "2", "3", "4"], {"refund"})


def test_a_stray_word_among_fractions_is_a_fault_and_not_a_class(cli):
    Path("pool.csv").write_text("id,a\n1,1\n2,2\n3,3\n4,5\n")
    Path("t.csv").write_text("id,a,label\n1,1,1.5\n2,2,#DIV/0!\n3,3,2.25\n4,5,7\n")
    with pytest.raises(FewlabelError, match="row 3: '#DIV/0!'"):
        read("t.csv")
    assert "row 3: '#DIV/0!'" in cli("record pool.csv t.csv", code=2).err


@given(st.text("\N{MINUS SIGN}€é²ß→", min_size=1, max_size=3))
def test_utf8_is_never_taken_for_another_encoding(odd):
    Path("t.csv").write_text(f"id,dose,label\n1,\N{MINUS SIGN}1.5,{odd}\n2,3.0,{odd}\n", "utf-8")
    assert (read("t.csv").x.tolist(), read("t.csv").y[0]) == ([-1.5, 3.0], odd)
