"""Finding the header, and refusing files that have none or are no tables."""

import zipfile
from datetime import datetime
from itertools import zip_longest

import openpyxl
import pandas as pd
import pytest

from fewlabel import DataWarning, FewlabelError, read
from fewlabel.data.tables import read_table

TEXTS = [f"my parcel number {n} never came" for n in range(60)]
TEAMS = ["billing", "delivery", "quality"] * 20


def csv_of(file, rows, name="t.csv"):
    return file(pd.DataFrame(zip_longest(*rows), dtype=object).T.to_csv(index=False, header=False), name)


def workbook(rows, *merged):
    sheet = (book := openpyxl.Workbook()).active
    for row in rows:
        sheet.append(row)
    for area in merged:
        sheet.merge_cells(area)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("titles", [[], [["Complaints that came in March"], ["Exported by", "the shop"], []]])
@pytest.mark.parametrize("remarked", [[0], [8], range(0, 60, 2), range(60)])
@pytest.mark.parametrize("header", [["ticket", "body", "team"], ["team", "body", "What kind of problem is it?"]])
def test_remarks_in_a_column_with_no_heading(file, titles, remarked, header):
    first = range(60) if header[0] == "ticket" else TEAMS
    rows = [[first[n], TEXTS[n], TEAMS[n], "ask Sam" if n in remarked else None] for n in range(60)]
    for source in (csv_of(file, [*titles, header, *rows]), workbook([*titles, header, *rows])):
        frame = read_table(source).frame
        assert (list(frame), frame["body"].tolist()) == (header, TEXTS)


def test_a_store_finds_the_header_that_it_was_made_with(file):
    rows = [[n, TEXTS[n], "ask Sam" if n == 8 else None] for n in range(30)]
    assert read(csv_of(file, [["ticket", "text"], *rows]), inputs={TEXTS[8]: "text"}).x.tolist() == TEXTS[9:30]


def test_a_remark_beside_a_lone_column(file):
    rows = [[text, "ask Sam" if n == 8 else None] for n, text in enumerate(TEXTS)]
    assert read(csv_of(file, [["review"], *rows])).x.tolist() == TEXTS
    with pytest.raises(FewlabelError, match="has no name for column 2"):
        read(csv_of(file, [["review"], *zip(TEXTS, TEAMS, strict=True)]))


@pytest.mark.parametrize("first", ["Respondent ID", "Person"])
@pytest.mark.parametrize("options", [["Shop", "App"], ["Shop", "App", "Post", "Phone", "Fair", "Van"]])
def test_a_header_of_two_rows(file, first, options):
    upper = [first, "How satisfied are you?", "What went wrong?", "Which did you use?"]
    lower = [None, "Response", "Open-Ended Response", *options]
    ticks = [[name if n % (k + 2) == 0 else None for k, name in enumerate(options)] for n in range(60)]
    rows = [[114500 + n, n % 10 + 1, TEXTS[n], *ticks[n]] for n in range(60)]
    data = read(csv_of(file, [upper, lower, *rows]))
    assert data.inputs.schema == {upper[1]: "number", upper[2]: "text"} | dict.fromkeys(options, "category")
    assert data.inputs.columns[upper[2]].values.tolist() == TEXTS
    assert len(read("t.csv", inputs=data.inputs.schema)) == len(read("t.csv", inputs=upper[3])) == 60


def test_headings_that_are_merged_over_two_rows():
    rows = [["id", "Before", None, "After", None], [None, "kg", "cm", "kg", "age"]]
    path = workbook([*rows, *([n, 60 + n, 170, 61, 30] for n in range(5))], "A1:A2", "B1:C1", "D1:E1")
    frame = read_table(path, ["id"]).frame
    assert (list(frame), len(frame)) == (["id", "Before: kg", "cm", "After: kg", "age"], 5)


def test_a_row_of_units(file):
    body = "".join(f"{n},{60 + n % 3},17{n},{TEAMS[n]}\n" for n in range(9))
    assert read(file(f"id,mass,height,label\n,kg,cm,\n{body}")).x[:2].tolist() == [[60, 170], [61, 171]]
    with pytest.raises(FewlabelError, match=r"row 2 has words .*\(-, kg, cm\).*units"):
        read(file(f"id,mass,height,label\n-,kg,cm,\n{body}"))


def test_an_odd_first_item_is_no_second_header(file):
    body = "".join(f"{n},word{n},{n % 2}\n" for n in range(30))
    assert read(file(f"code,name,label\nx,odd,1\n{body}"), inputs="name").y[0] == "1"
    assert read(file("name,label\nodd,other\n" + "".join(f"word{n},{n % 2}\n" for n in range(30)))).y[0] == "other"
    assert len(read(file(f"size,name,label\n,odd,\n{body}"))) == 31


@pytest.mark.parametrize(
    "rows",
    [
        [[text] for text in TEXTS],
        [[f"Where is parcel number {n}?"] for n in range(9)],
        list(zip(TEAMS, TEXTS, strict=True)),
        [[5.1 + n, 3.5, "setosa"] for n in range(9)],
        [[f"img/{n}.png", TEAMS[n]] for n in range(9)],
        [[f"2024-01-1{n}", f"name{n}"] for n in range(9)],
    ],
)
def test_a_file_with_no_header_is_refused(file, rows):
    for source in (csv_of(file, rows), workbook(rows)):
        with pytest.raises(FewlabelError, match=r"no header, since row 1 .* Add a row of column names"):
            read(source)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ([0, 1, 2], lambda n: [n / 4, n % 3, 7]),
        (["country", 2010, 2015, 2020], lambda n: [f"c{n}", n, n % 3, 7]),
        (["country", "1/22/20", "1/23/20"], lambda n: [f"c{n}", n, n % 3]),
        (["What went wrong with your order?"], lambda n: [TEXTS[n]]),
        (["Tell us what went wrong", "team"], lambda n: [TEXTS[n], TEAMS[n]]),
        (["billing", "message"], lambda n: [TEAMS[n], TEXTS[n]]),
    ],
)
def test_unusual_names_are_still_a_header(file, header, row):
    frame = read_table(csv_of(file, [header, *map(row, range(12))])).frame
    assert (list(frame), len(frame)) == (list(map(str, header)), 12)


def test_naming_a_column_settles_the_header(file):
    assert len(read(csv_of(file, [[text] for text in TEXTS]), inputs=[TEXTS[0]])) == 59


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("Provider: a library\n\nTY  - JOUR\r\nTI  - A trial\r\nER  - \r\n", "RIS"),
        ("FN An index\nVR 1.0\nPT J\nAU Doe, J\nER\n", "Web of Science"),
        ("\nPMID- 123\nTI  - A trial\n", "PubMed"),
        ("%0 Journal Article\n%T A trial\n", "EndNote"),
        ("% exported\n@article{doe2020,\n  title = {A trial},\n}\n", "BibTeX"),
        ("__label__spam win a prize\n", "fastText"),
        ("1 3:0.5 7:1\n-1 2:1 4:2\n", "LIBSVM"),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", "HTML"),
        ('{"text": "late"}\n{"text": "lost"}\n', "JSON"),
    ],
)
def test_other_formats_are_refused_by_name(file, content, name):
    for path in (file(content, "t.txt"), file(content)):
        with pytest.raises(FewlabelError, match=f"it is .*{name}"):
            read(path)


def test_a_citation_file_is_named_by_its_suffix(file):
    with pytest.raises(FewlabelError, match=r"RIS format\. Export the records as CSV"):
        read(file("TY  - JOUR", "t.ris"))


def test_merged_cells_count_for_each_of_their_rows():
    rows = [["Complaints"], ["shop", "text", "label"], *([None, text, None] for text in TEXTS[:5])]
    rows[2][0], rows[5][0], rows[3][2] = "north", "south", "late"
    data = read(workbook(rows, "A1:C1", "A3:A5", "A6:A9", "C4:C6"), task="shop")
    assert data.task.tolist() == ["north"] * 3 + ["south"] * 2
    assert data.y.tolist() == [None, "late", "late", "late", None]


def with_results(cells):
    """The workbook with what another program would have stored for its formulas."""
    with zipfile.ZipFile("t.xlsx") as old, zipfile.ZipFile("saved.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            for before, after in cells.items():
                content = content.replace(before, after)
            new.writestr(name, content)
    return "saved.xlsx"


def test_formulas_that_were_never_calculated():
    path = workbook([["size", "double"], [1, "=A2*2"], [2, "=A3*2"]])
    for source in (path, with_results({b"<v></v>": b"<v>0</v>"})):
        with pytest.raises(FewlabelError, match=r"row 2: double has a formula that was never calculated\. Open"):
            read(source, label="double")
    with pytest.warns(DataWarning, match="never calculated"):
        assert read(path).inputs.schema == {"size": "number"}
    assert read(with_results({b"<v></v>": b"<v>4</v>"}), label="double").y.tolist() == ["4", "4"]
    assert read(with_results({b'"><f>': b'" t="str"><f>'}), label="double").y.tolist() == [None, None]
    assert len(read(workbook([["size", "label"], [1, 3], [2, 4], ["Total", "=SUM(B2:B3)"]]))) == 2


@pytest.mark.filterwarnings("ignore:.*Excel's dates")
def test_dates_whose_cells_have_no_format():
    rows = [[45292, datetime(2024, 1, 1), 45292, 16695], [45293.5, 45293, 45300, 16880]]
    columns = read(workbook([["Order date", "sent", "salary", "SAS date"], *rows])).inputs.columns
    assert [column.type for column in columns.values()] == ["date", "date", "number", "number"]
    assert (columns["Order date"].values.tolist(), columns["sent"].values.tolist()) == (
        [19723, 19724.5],
        [19723, 19724],
    )
