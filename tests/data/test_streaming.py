"""Reading and writing a table in parts."""

import csv
import os
import stat
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fewlabel import DataWarning, FewlabelError
from fewlabel.data import writing
from fewlabel.data.formats import text
from fewlabel.data.reading import Layout, read_chunks, read_layout
from fewlabel.data.writing import write_table
from fewlabel.files import write_atomically

FRAME = pd.DataFrame({"size": np.arange(70) % 9 / 2, "colour": ["red", "blå"] * 35, "site": ["n"] * 25 + ["s"] * 45})


@pytest.mark.parametrize("where", [[], ["site=s"]])
@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.jsonl", "t.parquet", "t.xlsx"])
def test_the_parts_add_up_to_the_whole(name, where):
    FRAME.to_parquet(name) if name == "t.parquet" else write_table(name, FRAME.columns, FRAME.to_numpy().tolist())
    layout = Layout(inputs=["size", "colour"], where=where)
    whole, parts = read_layout(name, layout)[0], list(read_chunks(name, layout, 20))
    assert max(map(len, parts)) == 20
    assert np.concatenate([part.ids for part in parts]).tolist() == whole.ids.tolist()
    assert np.concatenate([part.x for part in parts]).tolist() == whole.x.tolist()


def test_later_parts_are_read_as_the_first_and_faults_keep_their_row(file):
    parts = read_chunks(file("a;b\n2,5;x\n1.400;y\n" + "1;x\n" * 60 + "many;x\n"), Layout(inputs=["a"]), 1)
    assert [next(parts).x[0], next(parts).x[0]] == [2.5, 1400]
    with pytest.raises(FewlabelError, match="row 64: 'many'"):
        list(parts)


def test_a_filter_that_no_part_meets(file):
    with pytest.raises(FewlabelError, match="has b=z"):
        list(read_chunks(file("a,b\n1,x\n2,y\n"), Layout(where=["b=z"]), 1))


@pytest.mark.filterwarnings("ignore:.*is read as")
def test_the_encoding_is_that_of_the_start(file, monkeypatch):
    monkeypatch.setattr(text, "HEAD_BYTES", 101)
    content = "word\n" + "plain\n" * 100 + "café\n"
    assert next(read_chunks(file(content, encoding="utf-16"), Layout())).x[-1] == "café"
    with pytest.raises(FewlabelError, match="--encoding"):
        list(read_chunks(file(content, encoding="cp1252"), Layout()))


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.xlsx"])
def test_rows_that_fail_half_way_leave_the_old_file(name):
    def rows():
        yield from [["a"]] * 1500
        raise FewlabelError("a bad row")

    Path(name).write_text("old")
    with pytest.raises(FewlabelError, match="a bad row"):
        write_table(name, ["text"], rows())
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_a_late_accent_still_gets_a_byte_order_mark():
    write_table("t.csv", ["text"], iter([["a"]] * 1500 + [["é"]]))
    assert Path("t.csv").read_bytes() == ("text\r\n" + "a\r\n" * 1500 + "é\r\n").encode("utf-8-sig")


def test_numbers_are_no_formulas_and_hidden_formulas_are_quoted():
    write_table("t.csv", ["text"], [["-1"], ["-2.5"], ["-1+1"], ["x;=3+3"]])
    lines = Path("t.csv").read_text().splitlines()
    assert lines[1:] == ["-1", "-2.5", "'-1+1", '"x;=3+3"']
    assert list(csv.reader(lines, delimiter=";"))[-1] == ["x;=3+3"]


def test_characters_that_a_format_cannot_hold():
    for name in ("t.csv", "t.xlsx"):
        with pytest.warns(DataWarning, match="cannot hold"):
            write_table(name, ["text"], [["a\ud800b\uffff"]])
    assert Path("t.csv").read_text("utf-8-sig").split() == ["text", "a\ufffdb\uffff"]
    assert openpyxl.load_workbook("t.xlsx").active["A2"].value == "a\ufffdb\ufffd"


def test_more_than_excel_takes(monkeypatch):
    with pytest.raises(FewlabelError, match=r"Row 3 .* 32,767 characters"):
        write_table("t.xlsx", ["text"], [["x" * 32_767], ["x" * 32_768]])
    monkeypatch.setattr(writing, "EXCEL_ROWS", 3)
    for rows in ([[1]] * 3, iter([[1]] * 3)):
        with pytest.raises(FewlabelError, match="rows that Excel takes"):
            write_table("t.xlsx", ["n"], rows)
    assert not Path("t.xlsx").exists()


def test_the_folder_is_synced_after_the_file_has_its_name(monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((stat.S_ISDIR(os.fstat(fd).st_mode), Path("a").exists())))
    write_atomically("a", b"new")
    assert synced == [(False, False), (True, True)]


def test_a_file_that_is_open_in_excel_is_named_as_such(monkeypatch):
    def refuse(*_):  # as Windows does
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(FewlabelError, match=r"batch\.csv.*open in a program such as Excel"):
        write_atomically("batch.csv", b"")
