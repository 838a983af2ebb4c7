"""Tables to files that a spreadsheet opens safely."""

import codecs
import csv
import io
import json
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from fewlabel.data.notes import warn
from fewlabel.data.spelling import FORMULA
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath, atomic_file

NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# A spreadsheet that is set to another separator than the file's splits a cell there.
INNER_FORMULA = re.compile(r"[,;\t] *[=+\-@]")
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SURROGATE = re.compile("[\ud800-\udfff]")
EXCEL_ROWS, EXCEL_CHARACTERS = 1_048_576, 32_767
ROWS_AT_ONCE = 1000
SPOOL_BYTES = 1 << 24


def write_table(
    path: StrPath, columns: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: Collection[str] = ()
) -> None:
    """Write a table in which no text is a formula, whole or not at all.

    Args:
        path: A file ending in .csv, .tsv, .xlsx or .jsonl.
        columns: The header.
        rows: The rows. They are written as they come, so a generator of any length takes little memory.
        text_columns: Those in which a workbook keeps what people type as text, and makes no date of 1-4.
    """
    write = _writer(Path(path).suffix, text_columns)
    with atomic_file(path) as file:
        write(file, columns, rows)


def table_bytes(suffix: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """The content that `write_table` gives a file.

    Args:
        suffix: .csv, .tsv, .xlsx or .jsonl.
        columns: The header.
        rows: The rows.
    """
    _writer(suffix)(content := io.BytesIO(), columns, rows)
    return content.getvalue()


def _writer(suffix: str, text_columns: Collection[str] = ()) -> Any:
    write_xlsx = partial(_write_xlsx, text_columns=text_columns)
    writers = {".csv": _write_csv, ".tsv": _write_tsv, ".xlsx": write_xlsx, ".jsonl": _write_json_lines}
    if suffix.lower() not in writers:
        raise FewlabelError(f"Cannot write a {suffix or 'nameless'} file. Use .csv, .tsv, .xlsx or .jsonl.")
    return writers[suffix.lower()]


def _write_json_lines(file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    file.writelines(json.dumps(dict(zip(columns, row, strict=True))).encode() + b"\n" for row in rows)


def _write_tsv(file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    _write_csv(file, columns, rows, "\t")


def _write_csv(file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[Any]], separator: str = ",") -> None:
    remaining, is_ascii = chain([columns], rows), True
    with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as spool:
        while part := list(islice(remaining, ROWS_AT_ONCE)):
            text = _csv_text(part, separator)
            if not text.isascii():
                is_ascii, text = False, _without(SURROGATE, text)
            spool.write(text.encode())
        # Excel reads UTF-8 only after a byte-order mark, which other tools are better without.
        file.write(b"" if is_ascii else codecs.BOM_UTF8)
        spool.seek(0)
        shutil.copyfileobj(spool, file)


def _csv_text(rows: list[Sequence[Any]], separator: str) -> str:
    text = io.StringIO()
    plainly = csv.writer(text, delimiter=separator)
    quoted = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        hides_formula = any(isinstance(cell, str) and INNER_FORMULA.search(cell) for cell in row)
        (quoted if hides_formula else plainly).writerow([f"'{cell}" if _is_formula(cell) else cell for cell in row])
    return text.getvalue()


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and FORMULA.match(cell) is not None and not NUMBER.fullmatch(cell)


def _without(unwritable: re.Pattern[str], text: str) -> str:
    text, count = unwritable.subn("\N{REPLACEMENT CHARACTER}", text)
    if count:
        warn("Characters that the file's format cannot hold are written as U+FFFD. A .jsonl file would keep them.")
    return text


def _write_xlsx(
    file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: Collection[str]
) -> None:
    import openpyxl
    from openpyxl.cell.cell import WriteOnlyCell
    from openpyxl.styles.numbers import FORMAT_TEXT
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_cell(value: Any, column: str, number: int) -> Any:
        if isinstance(value, str):
            # Excel counts in UTF-16, where an emoji is two.
            if len(value.encode("utf-16-le", "replace")) > 2 * EXCEL_CHARACTERS:
                raise FewlabelError(
                    f"Row {number} has a text longer than Excel's {EXCEL_CHARACTERS:,} characters. {cure}"
                )
            cell = WriteOnlyCell(sheet, _without(NOT_XML, value))
            cell.data_type = "s"
        elif column in text_columns:
            cell = WriteOnlyCell(sheet, value)
        else:
            return value
        if column in text_columns:
            cell.number_format = FORMAT_TEXT
        return cell

    cure = "Write a .csv or .jsonl file instead."
    too_long = FewlabelError(f"The table has more than the {EXCEL_ROWS:,} rows that Excel takes. {cure}")
    if isinstance(rows, Sequence) and len(rows) >= EXCEL_ROWS:
        raise too_long
    remaining = chain([columns], rows)
    top = list(islice(remaining, 50))
    sheet.freeze_panes = "A2"
    for number, cells in enumerate(zip(*top, strict=True), 1):
        width = max(len(str(cell or "")) for cell in cells)
        sheet.column_dimensions[get_column_letter(number)].width = min(max(width + 2, 18), 90)
    try:
        for number, row in enumerate(chain(top, remaining), 1):
            if number > EXCEL_ROWS:
                raise too_long
            sheet.append([as_cell(value, column, number) for value, column in zip(row, columns, strict=True)])
    except BaseException:
        sheet.close()
        raise
    book.save(file)
