"""Tables to files that a spreadsheet opens safely."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fewlabel.data.grids import FORMULA
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath, write_atomically


def write_table(path: StrPath, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    write_atomically(path, table_bytes(Path(path).suffix, columns, rows))


def table_bytes(suffix: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """A CSV, TSV, xlsx or JSON Lines file in which no text is a formula."""
    match suffix.lower():
        case ".csv" | ".tsv":
            text = io.StringIO()
            writer = csv.writer(text, delimiter="," if suffix.lower() == ".csv" else "\t")
            for row in (columns, *rows):
                writer.writerow(f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in row)
            # Excel reads UTF-8 only after a byte-order mark, which other tools are better without.
            return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")
        case ".xlsx":
            return _xlsx_bytes([columns, *rows])
        case ".jsonl":
            return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows).encode()
    raise FewlabelError(f"Cannot write a {suffix or 'nameless'} file. Use .csv, .tsv, .xlsx or .jsonl.")


def _xlsx_bytes(rows: Sequence[Sequence[Any]]) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", text))
        cell.data_type = "s"
        return cell

    sheet.freeze_panes = "A2"
    for number, cells in enumerate(zip(*rows[:50], strict=True), 1):
        width = max(len(str(cell or "")) for cell in cells)
        sheet.column_dimensions[get_column_letter(number)].width = min(max(width + 2, 18), 90)
    for row in rows:
        sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(content := io.BytesIO())
    return content.getvalue()
