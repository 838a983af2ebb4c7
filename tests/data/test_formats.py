"""Other tools' files."""

import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewlabel import DataWarning, FewlabelError, read
from fewlabel.data.formats import delimited, headers
from fewlabel.data.reading import Layout, read_layout

TEXTS = ["the kettle will not heat up", "my lamp came with no plug", "can I swap these boots"]


def json_lines(file, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return file("\n".join(map(json.dumps, rows)), "t.jsonl")


@pytest.mark.parametrize(
    "side",
    [
        [[], [], []],
        [["web"], [], ["app", "web"]],
        [[7], [], [7, 8]],
        [[7], [8], [9]],
        [[[0, 2, "who"]], [], [[0, 2, "who"], [3, 4, "what"]]],
        [[[0, 2]], [[1, 3]], [[0, 2], [3, 4]]],
        [[{"start": 1}], None, [[1], [1, [2]]]],
        [{"from": "a long note that reads like prose"}, {}, None],
    ],
)
def test_nested_side_columns_are_carried_along(file, side):
    data = read(json_lines(file, text=TEXTS, side=side))
    assert data.inputs.schema == {"text": "text"} and data.others["side"].tolist() == side


def test_a_vector_of_another_length_is_a_fault(file):
    with pytest.raises(FewlabelError, match="all of one length"):
        read(json_lines(file, v=[[0.5, 1], [1, 2], [0.5]], n=[1, 2, 3]))


def test_prodigy_labels_count_only_if_accepted(file):
    data = read(json_lines(file, text=TEXTS, label="AAB", answer=["accept", "reject", "ignore"], _input_hash=[5, 5, 9]))
    assert (data.inputs.schema, data.y.tolist()) == ({"text": "text"}, ["A", None, None])


def test_a_list_of_one_name_is_a_class(file):
    frame = pd.DataFrame({"text": TEXTS, "label": [["fault"], [], ["swap"]]})
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    for source in (frame, "t.parquet", "t.csv", json_lines(file, **frame.to_dict("list"))):
        assert read(source).y.tolist() == ["fault", None, "swap"]
    scores = [{"fault": 1, "swap": 0}, {}, {"fault": 0.0, "swap": 1.0}]
    assert read(json_lines(file, text=TEXTS, label=scores)).y.tolist() == ["fault", None, "swap"]


@pytest.mark.parametrize(("label", "cause"), [(["a", "b"], r"several labels \(a, b\)"), ([[0, 2, "a"]], "is nested")])
def test_tags_and_spans_are_refused_as_classes_with_the_cause(file, label, cause):
    with pytest.raises(FewlabelError, match=f"row 2: .*{cause}"):
        read(json_lines(file, text=TEXTS, label=[["a"], label, []]), kind="classes")


def test_hugging_face_class_names():
    name = {"_type": "ClassLabel", "names": ["fault", "swap"]}
    features = {"label": name, "listed": {"_type": "List", "feature": name}, "text": {"_type": "Value"}}
    table = pa.table({"text": TEXTS, "label": [1, -1, 0], "listed": [[0], [], [1]]})
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}), "t.parquet"
    )
    assert read("t.parquet").y.tolist() == ["swap", None, "fault"]
    assert read("t.parquet", label="listed").y.tolist() == ["fault", None, "swap"]


def test_repeated_columns_matter_only_when_they_are_named(file, said):
    export = file(f"Summary,Comment,Comment,Type\n{TEXTS[0]},a,b,fault\n{TEXTS[2]},c,,swap\n")
    assert read(export, label="Type").inputs.schema == {"Summary": "text"}
    assert "Comment (1) (its name is repeated)" in said()
    assert read(export, label="Comment (2)", exclude="Type").y.tolist() == ["b", None]
    assert len(read(export, exclude="Comment")) == 2
    with pytest.raises(FewlabelError, match="two columns named 'Comment'"):
        read(export, label="comment")


@pytest.mark.parametrize(
    "date",
    [
        "02/Jan/24 12:00 PM",
        "Tue, 02 Jan 2024 12:00:00 +0000",
        "Tuesday, January 2, 2024 12:00 PM",
        "Jan 2nd, 2024 at 12:00",
        "2. January 2024, 12:00",
        "Tue Jan 02 12:00:00 +0000 2024",
        "Tue Jan 02 04:00:00 PST 2024",
        "2024-01-02 13:00 CET",
        "2024-Jan-02 12:00",
        "2024-01-02T13:00:00+01:00",
    ],
)
def test_dates_with_month_names_and_weekdays(file, date):
    data = read(file(f'created,n\n"{date}",1\n'), inputs="created")
    assert (data.inputs.schema, data.x.tolist()) == ({"created": "date"}, [19724.5])


def test_a_date_that_stands_for_never(file):
    for never in ("9999-12-31", "31.12.9999"):
        assert read(file(f"day,n\n{never},1\nNA,2\n"), inputs="day").x[0] == 2_932_896


def test_dates_that_have_lost_their_format_in_excel(file):
    with pytest.warns(DataWarning, match="read as Excel's dates"):
        assert read(file("day\n45292\n45293.5\n"), inputs={"day": "date"}).x.tolist() == [19723, 19724.5]


def test_json_lines_as_pasted(file):
    lines = [json.dumps({"text": text}) for text in TEXTS]
    for content in ("```json\n" + "\n".join(lines) + "\n```", "[\n" + ",\n".join(lines) + "\n]"):
        assert read(file(content, "t.jsonl")).x.tolist() == TEXTS


def test_the_further_header_rows_of_qualtrics(file):
    rows = [["ResponseId", "Q1", "Q2"], ["Response ID", "Which team?", "What went wrong?"]]
    imports = [json.dumps({"ImportId": name}) for name in rows[0]]
    answers = [[f"R_{n}", "ab"[n % 2], f"{TEXTS[0]} {n}"] for n in range(60)]
    pd.DataFrame([*rows, imports, *answers]).to_csv("t.csv", index=False, header=False)
    pd.DataFrame([*rows, *answers]).to_excel("t.xlsx", index=False, header=False)
    for name in ("t.csv", "t.xlsx"):
        assert read(name, label="Q1").y.tolist() == ["a", "b"] * 30


@pytest.mark.parametrize(
    "lines",
    [TEXTS, [f"Hello, {text}" for text in TEXTS], [TEXTS[0], '"Fast", they said; it was not', "a | b"], ["ok", "no"]],
)
def test_one_text_a_line(file, lines):
    assert read(file("\r\n".join(lines) + "\n\n", "t.txt")).x.tolist() == lines


def test_lines_are_a_models_text_whatever_its_name(file):
    assert read(file("\n".join(TEXTS), "t.txt"), inputs={"body": "text"}).x.tolist() == TEXTS


def test_a_txt_with_a_header_is_a_table(file):
    assert read(file("text\n" + "\n".join(TEXTS), "t.txt")).x.tolist() == TEXTS
    assert read(file("width,height\n1,2\n3,4\n", "t.txt")).x.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("texts", [['"Fast" it was not', "late"], ['"it broke', "late", 'a screen of 27"']])
def test_a_tsv_without_quoting(file, texts):
    assert read(file("text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts), "t.tsv")).x.tolist() == texts


def test_a_tsv_with_quoting(file):
    assert read(file('text\tlabel\n"a\nb"\tx\n"say ""no"""\ty\n', "t.tsv")).x.tolist() == ["a\nb", 'say "no"']


@pytest.mark.parametrize(
    ("text", "encoding"), [("Sipariş gelmedi", "cp1254"), ("Zboží přišlo", "cp1250"), ("退款", "gbk")]
)
def test_a_named_encoding(file, text, encoding):
    data, layout = read_layout(file(f"text\n{text}\n", encoding=encoding), Layout(encoding=encoding))
    assert data.x.tolist() == [text]
    assert read_layout(file(f"text\n{text}\n"), layout)[0].x.tolist() == [text]  # saved anew as UTF-8


def test_an_encoding_that_is_guessed_is_said_and_a_wrong_one_refused(file):
    path = file("text\nle café est très froid\n", encoding="cp1252")
    with pytest.warns(DataWarning, match="read as cp1252.*--encoding"):
        assert read(path).x.tolist() == ["le café est très froid"]
    for encoding, cause in (("utf-8", "not text in utf-8"), ("latin-99", "no encoding 'latin-99'")):
        with pytest.raises(FewlabelError, match=cause):
            read(path, encoding=encoding)


def test_json_lists(file):
    rows = [{"text": text} for text in TEXTS]
    for content in (
        json.dumps(rows, indent=1),
        json.dumps(TEXTS),
        json.dumps({"n": 3, "data": rows}),
        "\n".join(map(json.dumps, rows)),
    ):
        assert read(file(content, "t.json")).x.tolist() == TEXTS
    with pytest.raises(FewlabelError, match="one list of objects"):
        read(file("[1, 2]", "t.json"))


def test_excels_errors_and_escapes():
    texts = ["line one_x000D_\nline two", *TEXTS]
    pd.DataFrame({"text": texts, "label": ["a", "#N/A", "#REF!", "#1"]}).to_excel("t.xlsx", index=False)
    with pytest.warns(DataWarning, match="no label, on rows 3, 4"):
        data = read("t.xlsx")
    assert (data.x[0], data.y.tolist()) == ("line one\r\nline two", ["a", None, None, "#1"])
    assert data.ids[0] == read(pd.DataFrame({"text": texts})).ids[0]


def test_a_workbook_that_would_fill_the_memory(monkeypatch):
    sheet = (book := openpyxl.Workbook()).active
    for row in range(1, 101):
        sheet.cell(row, 1, row if row > 1 else "n")
        sheet.cell(row, 16_384).number_format = "0.0"
    book.save("t.xlsx")
    widths, frame = [], headers._frame
    monkeypatch.setattr(headers, "_frame", lambda h, body: widths.extend(len(r) for _, r in body) or frame(h, body))
    assert len(read("t.xlsx")) == 99 and set(widths) == {1}
    with zipfile.ZipFile("t.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b"x" * 31_000_000)
    with pytest.raises(FewlabelError, match="unpacks to 31 MB"):
        read("t.xlsx")


@given(
    st.lists(
        st.sampled_from(
            [
                "a,b",
                " a, b",
                '"a,\n""b",',
                ",",
                "",
                " , ",
                "'=1,''-2",
                "Total,3",
                'a"b,c',
                '"a"b,c',
                'a, "b"',
                '"a,b',
                "a",
                "a,b,c",
                "```",
            ]
        ),
        max_size=4,
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_the_quick_parser_gives_the_same_cells_or_declines(odd_lines, newline):
    Path("any.csv").write_bytes(newline.join(["", "x,y", *["1,2"] * 60, *odd_lines]).encode())
    dialect = delimited.Dialect(",")
    with Path("any.csv").open(newline="") as file:
        quick = delimited._read_regular(file, dialect, [])
        assert quick is not None or odd_lines
        if quick is not None:
            [careful] = headers.below_header(dialect.rows(file), [])
            assert quick.map(str.strip).to_dict() == careful.map(str.strip).to_dict()
