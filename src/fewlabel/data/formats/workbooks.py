"""Excel's xlsx files."""

import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils import range_boundaries

from fewlabel.data.formats.headers import TOP_ROWS, below_header, filled
from fewlabel.data.formats.likeness import Row
from fewlabel.data.notes import warn
from fewlabel.errors import FewlabelError
from fewlabel.progress import log

# Real sheets unpack to under 30 times their size.
MOST_INFLATION = 100
SMALL_BYTES = 30_000_000
# openpyxl tells of merged cells and of formulas only at the price of a second, much slower reading.
MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
FORMULA = re.compile(rb'<c r="([A-Z]+\d+)"([^>]*)>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*)</v>|<v ?/>)?\s*</c>')
UNCALCULATED = "=?"  # stands for a formula with no result, and has no letters so that a row of totals is still one


def read_workbook(path: Path, expected: Collection[str]) -> pd.DataFrame:
    """The visible sheet that names the most `expected` columns, or else the first that is more than a cover."""
    content = path.read_bytes()
    archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > (limit := max(SMALL_BYTES, MOST_INFLATION * len(content))):
        raise FewlabelError(
            f"it unpacks to {unpacked / 1e6:,.0f} MB, and the limit for its size is {limit / 1e6:,.0f} MB. "
            "Look for a huge cell, or save it as CSV."
        )
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    tops = {sheet: _top_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    words = {sheet: [cell.casefold() for row in top for cell in filled(row)] for sheet, top in tops.items()}
    known, fullest = {name.casefold() for name in expected}, max(map(len, words.values()))
    sheet = max(words, key=lambda sheet: (len(known & {*words[sheet]}), 2 * len(words[sheet]) > fullest))
    if sum(map(bool, words.values())) > 1:
        log.info("%s: reading the sheet %r. For another, save that one as a file of its own.", path.name, sheet.title)
    # A formatted empty cell at the sheet's far edge would make every row 16,384 cells wide.
    width = max((n for row in tops[sheet] for n, cell in enumerate(row, 1) if cell is not None), default=None)
    xml = archive.read(sheet._worksheet_path)
    uncalculated = _uncalculated(xml, is_stale=b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"))
    width = max([width or TOP_ROWS, *(max(columns) for row, columns in uncalculated.items() if row <= TOP_ROWS)])
    rows = _as_shown(sheet.iter_rows(max_col=width, values_only=True), _merged(xml), uncalculated)
    frame = next(below_header(rows, expected))
    return _without_uncalculated(frame, known, path.name) if uncalculated else frame


def _merged(xml: bytes) -> dict[int, dict[int, int]]:
    """By the row where it starts and by its first column, the row where each merged cell ends."""
    merged: dict[int, dict[int, int]] = {}
    for area in MERGED.findall(xml) if b"mergeCell" in xml else ():
        left, top, _, bottom = range_boundaries(area.decode())
        merged.setdefault(top, {})[left] = bottom
    return merged


def _uncalculated(xml: bytes, is_stale: bool) -> dict[int, list[int]]:
    """By row, the columns of formulas that a program wrote: with no result, or with 0 in a book marked as stale."""
    cells: dict[int, list[int]] = {}
    for place, attributes, value in FORMULA.findall(xml) if b"<f" in xml else ():
        if (value == b"" and b't="str"' not in attributes) or (value == b"0" and is_stale):
            column, row, *_ = range_boundaries(place.decode())
            cells.setdefault(row, []).append(column)
    return cells


def _as_shown(
    rows: Iterable[Row], merged: dict[int, dict[int, int]], uncalculated: dict[int, list[int]]
) -> Iterator[Row]:
    """A merged cell counts for each of its rows. It keeps to its first column, so that a title stays narrow."""
    spanning: dict[int, tuple[Any, int]] = {}  # by column, the latest merged cell's value and last row
    for number, row in enumerate(rows, 1):
        cells = dict(enumerate(row, 1))
        cells |= {column: UNCALCULATED for column in uncalculated.get(number, ()) if column in cells}
        spanning |= {column: (cells[column], end) for column, end in merged.get(number, {}).items() if column in cells}
        if filled(row):
            cells |= {column: value for column, (value, end) in spanning.items() if number <= end}
        yield tuple(cells.values())


def _without_uncalculated(frame: pd.DataFrame, needed: set[str], name: str) -> pd.DataFrame:
    lacking = frame == UNCALCULATED
    for column, rows in lacking.loc[:, lacking.any()].items():
        problem = f"row {rows.idxmax()}: {column} has a formula that was never calculated."
        cure = "Open the file in Excel or LibreOffice, and save it."
        if str(column).strip().casefold() in {"text", *needed}:
            raise FewlabelError(f"{problem} {cure}")
        warn(f"{name}, {problem} {cure} Until then, such cells are empty.")
    return frame.mask(lacking, None)


def _top_rows(sheet: Any) -> list[Any]:
    sheet.reset_dimensions()  # some writers state a wrong size
    return list(sheet.iter_rows(max_row=TOP_ROWS, values_only=True))


def with_control_characters(frame: pd.DataFrame) -> pd.DataFrame:
    """Excel stores a carriage return as _x000D_, and openpyxl leaves it so."""
    escaped = re.compile(r"_x(00[01][0-9A-F])_")

    def restored(cell: Any) -> Any:
        return escaped.sub(lambda match: chr(int(match[1], 16)), cell) if isinstance(cell, str) else cell

    cells = [[restored(cell) for cell in row] for row in frame.to_numpy().tolist()]
    return pd.DataFrame(cells, frame.index, frame.columns, dtype=object)
