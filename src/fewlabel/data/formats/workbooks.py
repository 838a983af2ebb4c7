"""Excel's xlsx files."""

import io
import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from fewlabel.data.formats.headers import TOP_ROWS, below_header, filled
from fewlabel.errors import FewlabelError
from fewlabel.progress import log

# Real sheets unpack to under 30 times their size.
MOST_INFLATION = 100
SMALL_BYTES = 30_000_000


def read_workbook(path: Path, expected: Collection[str]) -> pd.DataFrame:
    """The visible sheet that names the most `expected` columns, or else the first that is more than a cover."""
    content = path.read_bytes()
    unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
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
    return next(below_header(sheet.iter_rows(max_col=width or TOP_ROWS, values_only=True), expected))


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
