"""Files of any supported format as a table of raw cells, and tables back to files."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from fewlabel.data.folders import list_images
from fewlabel.errors import FewlabelError, listing, suggestion
from fewlabel.files import StrPath, write_atomically

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50
# A spreadsheet runs a cell that starts like this. A leading apostrophe keeps it text.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Table:
    """Cells as the source has them. The frame's index holds the row numbers that a person would see."""

    frame: pd.DataFrame
    name: str
    folder: Path

    def find(self, column: str) -> str | None:
        """The table's own spelling of a column name."""
        if column in self.frame:
            return column
        return next((name for name in self.frame if name.casefold() == column.strip().casefold()), None)

    def require(self, column: str) -> str:
        if (found := self.find(column)) is None:
            raise FewlabelError(f"{self.name} has no column {column!r}. {suggestion(column, self.frame)}")
        return found

    def keep(self, rows: np.ndarray) -> "Table":
        return replace(self, frame=self.frame[rows])

    def fault(self, position: int, problem: str) -> FewlabelError:
        return FewlabelError(f"{self.name}, row {self.frame.index[position]}: {problem}")


def read_table(source: Any, expected: Collection[str] = ()) -> Table:
    """Read a file, an image folder or a DataFrame. `expected` column names help to find the header."""
    if isinstance(source, pd.DataFrame):
        return _table(source, "The DataFrame", Path())
    path = Path(source).expanduser()
    if path.is_dir():
        return _table(pd.DataFrame(list_images(path)), str(path), path)
    if not path.exists():
        raise FewlabelError(f"There is no file or folder {path}.")
    suffix = path.suffix.lower()
    if suffix not in _GRID_READERS | _FRAME_READERS:
        formats = listing(_GRID_READERS | _FRAME_READERS, 20)
        raise FewlabelError(f"Cannot read {path}. Give a folder of images, or a file ending in {formats}.")
    try:
        if suffix in _GRID_READERS:
            frame = _below_header(_GRID_READERS[suffix](path), expected)
        else:
            frame = _FRAME_READERS[suffix](path)
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FewlabelError(f"Cannot read {path}: {error}") from error
    return _table(frame, str(path), path.parent)


def _table(frame: pd.DataFrame, name: str, folder: Path) -> Table:
    frame = frame.rename(columns=lambda column: str(column).strip())
    if frame.empty:
        raise FewlabelError(f"{name} has no rows of data.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise FewlabelError(f"{name} has two columns named {repeated!r}. Rename one.")
    return Table(frame, name, folder)


def read_text(path: Path) -> str:
    # Among all encodings, a short file is easily taken for the wrong one.
    decoded = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise FewlabelError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")
    return str(decoded)


def _read_csv(path: Path) -> list[Sequence[Any]]:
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


def _read_xlsx(path: Path) -> list[Sequence[Any]]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheet = book.worksheets[0]
    sheet.reset_dimensions()  # some writers state a wrong size
    return list(sheet.iter_rows(values_only=True))


def _filled(row: Sequence[Any]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]


def _below_header(rows: list[Sequence[Any]], expected: Collection[str]) -> pd.DataFrame:
    """Drop titles and empty rows. The header is the first row that names a known column or is widest."""
    numbered = [(number, row) for number, row in enumerate(rows, 1) if _filled(row)]
    if not numbered:
        return pd.DataFrame()
    known = {name.casefold() for name in expected}
    top = [row for _, row in numbered[:HEADER_SEARCH_ROWS]]
    width = max(len(_filled(row)) for row in top)

    def is_header(row: Sequence[Any]) -> bool:
        cells = _filled(row)
        unnamed_index = len(cells) > 1 and not _filled(row[:1])
        named = len(cells) > 1 and any(cell.casefold() in known for cell in cells)
        return named or len(cells) + unnamed_index >= width

    start = next(position for position, row in enumerate(top) if is_header(row))
    header, body = top[start], numbered[start + 1 :]
    if start and len(_filled(top[0])) > 1 and len(top[0]) == len(top[-1]) < len(header):
        header, body = top[0], numbered[1:]  # the widest row is a broken one, not the header
    for number, row in body:
        if isinstance(row, list) and _filled(row[len(header) :]):
            raise FewlabelError(f"row {number} has more cells than the header. Put its text in quotes.")
    named = [position for position, name in enumerate(header) if _filled([name])]
    cells = [[row[p] if p < len(row) else None for p in named] for _, row in body]
    return pd.DataFrame(cells, [number for number, _ in body], [header[p] for p in named], dtype=object)


def _read_json_lines(path: Path) -> pd.DataFrame:
    records = {}
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        try:
            if line.strip():
                records[number] = {**json.loads(line)}
        except (ValueError, TypeError) as error:
            raise FewlabelError(f"line {number} is not a JSON object.") from error
    return pd.DataFrame(list(records.values()), list(records), dtype=object)


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(range(1, len(frame) + 1))


def _read_npz(path: Path) -> pd.DataFrame:
    names = {"y": "label", "ids": "id"}
    with np.load(path, allow_pickle=False) as arrays:
        columns = {names.get(name, name): arrays[name] for name in arrays}
    return pd.DataFrame({name: list(a) if a.ndim > 1 else a for name, a in columns.items() if a.ndim})


_GRID_READERS: dict[str, Callable[[Path], list[Sequence[Any]]]] = {
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".txt": _read_csv,
    ".xlsx": _read_xlsx,
}
_FRAME_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".parquet": _read_parquet,
    ".npz": _read_npz,
}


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


def _xlsx_bytes(rows: Iterable[Sequence[Any]]) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", text))
        cell.data_type = "s"
        return cell

    for row in rows:
        sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(content := io.BytesIO())
    return content.getvalue()
