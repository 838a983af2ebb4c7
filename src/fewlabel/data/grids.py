"""CSV and xlsx files as rows of cells, and finding the table among those rows."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within
from fewlabel.progress import log

SEPARATORS = ",;\t|"
ENCODINGS = ((["utf_8"], math.inf), (["utf_16", "cp1252"], 0.2))  # and how garbled each may look
HEADER_SEARCH_ROWS = 50
# A spreadsheet runs a cell that starts like this. A leading apostrophe keeps it text.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read_text(path: Path) -> str:
    # Valid UTF-8 is UTF-8, however odd it looks. Among all other encodings, a short file is easily misjudged.
    readings = (from_bytes(path.read_bytes(), cp_isolation=names, threshold=limit).best() for names, limit in ENCODINGS)
    decoded = next((reading for reading in readings if reading is not None), None)
    if decoded is None:
        raise FewlabelError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")
    return str(decoded)


def read_csv(path: Path) -> list[Sequence[Any]]:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def parse(separator: str, strict: bool = False) -> Any:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    def agreement(separator: str) -> int:
        # The header's vote breaks the tie between semicolons and a decimal comma in every cell.
        widths = Counter(len(row) for row in islice(parse(separator), HEADER_SEARCH_ROWS) if row)
        return next((count for width, count in widths.most_common(1) if width > 1), 0)

    separator = max(SEPARATORS, key=agreement)
    if agreement(separator) == 0 and all(len(next(filter(None, parse(s)), [])) == 1 for s in SEPARATORS):
        separator = "\0"  # one column, whose punctuation is its own
    rows: list[Sequence[Any]] = []
    try:
        for row in parse(separator, strict=True):
            rows.append([_unescape(cell) for cell in row])
    except csv.Error as error:
        raise FewlabelError(f"row {len(rows) + 1} has a stray or unclosed quotation mark.") from error
    return rows


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def read_xlsx(path: Path, expected: Collection[str]) -> list[Sequence[Any]]:
    """The visible sheet that names the most `expected` columns, or else the first that is more than a cover."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tops = []
    for sheet in sheets:
        sheet.reset_dimensions()  # some writers state a wrong size
        rows = sheet.iter_rows(max_row=HEADER_SEARCH_ROWS, values_only=True)
        tops.append([cell.casefold() for row in rows for cell in _filled(row)])
    known, fullest = {name.casefold() for name in expected}, max(map(len, tops))
    sheet, _ = max(zip(sheets, tops, strict=True), key=lambda s: (len(known & {*s[1]}), 2 * len(s[1]) > fullest))
    if sum(map(bool, tops)) > 1:
        log.info("%s: reading the sheet %r. For another, save that one as a file of its own.", path.name, sheet.title)
    return list(sheet.iter_rows(values_only=True))


def _filled(row: Sequence[Any]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]


def _has_content(row: Sequence[Any]) -> bool:
    """False for an empty row, and for the code fence around a table that was pasted from a chat."""
    cells = _filled(row)
    return bool(cells) and not (len(cells) == 1 and re.fullmatch(r"```\w*", cells[0]))


def _is_total(row: Sequence[Any]) -> bool:
    name, *sums = _filled(row)
    is_named = re.fullmatch(r"(grand )?totals?:?|sum:?", name, re.IGNORECASE)
    return bool(is_named and sums) and not any(re.search(r"[^\W\d]", cell) for cell in sums)


def below_header(rows: list[Sequence[Any]], expected: Collection[str]) -> pd.DataFrame:
    """Drop titles and empty rows. The header is the first row that names a known column or is widest."""
    numbered = [(number, row) for number, row in enumerate(rows, 1) if _has_content(row)]
    if not numbered:
        return pd.DataFrame()
    known = {name.casefold() for name in expected}
    top = [row for _, row in numbered[:HEADER_SEARCH_ROWS]]
    width = max(len(_filled(row)) for row in top)

    def names_a_column(row: Sequence[Any]) -> bool:
        return len(_filled(row)) > 1 and any(cell.casefold() in known for cell in _filled(row))

    def is_header(row: Sequence[Any]) -> bool:
        cells = _filled(row)
        unnamed_index = len(cells) > 1 and not _filled(row[:1])
        return names_a_column(row) or len(cells) + unnamed_index >= width

    start = next(position for position, row in enumerate(top) if is_header(row))
    header, body = top[start], numbered[start + 1 :]
    if start and not names_a_column(header) and len(_filled(top[0])) > 1 and len(top[0]) == len(top[-1]) < len(header):
        header, body = top[0], numbered[1:]  # the widest row is a broken one, not the header
    if len(body) > 1 and _is_total(body[-1][1]):
        log.info("Row %d looks like a row of totals, and is left out.", body.pop()[0])
    for number, row in body:
        if isinstance(row, list) and _filled(row[len(header) :]):
            raise FewlabelError(f"row {number} has more cells than the header. Put its text in quotes.")
    named = [position for position, name in enumerate(header) if _filled([name])]
    require_within("the header", len(named), "columns")
    cells = [[row[p] if p < len(row) else None for p in named] for _, row in body]
    return pd.DataFrame(cells, [number for number, _ in body], [header[p] for p in named], dtype=object)
