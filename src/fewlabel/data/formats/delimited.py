"""CSV, TSV, and plain text with an item on each line."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewlabel.data.formats.foreign import refuse_foreign
from fewlabel.data.formats.headers import TOP_ROWS, below_header, filled, find_header, is_total, numbered
from fewlabel.data.spelling import FORMULA
from fewlabel.errors import FewlabelError
from fewlabel.progress import log

SEPARATORS = ",;\t|"
ONE_COLUMN = "\0"  # a separator that no text has
MOST_BYTES = 2**31 - 1  # that Arrow parses as one block, and the csv module as one cell


@dataclass(frozen=True)
class Dialect:
    separator: str
    has_quoting: bool = True

    def rows(self, file: TextIO, strict: bool = True) -> Iterator[tuple[str, ...]]:
        file.seek(0)
        quoting = csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE
        rows = csv.reader(file, delimiter=self.separator, quoting=quoting, skipinitialspace=True, strict=strict)  # type: ignore[arg-type]
        number = 0
        try:
            for number, row in enumerate(rows, 1):  # noqa: B007 - the error names it
                yield tuple(map(_unescape, row) if "'" in "".join(row) else row)
        except csv.Error as error:
            raise FewlabelError(f"row {number + 1} has a stray or unclosed quotation mark.") from error


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def read_delimited(file: TextIO, path: Path, expected: Collection[str], size: int | None) -> Iterator[pd.DataFrame]:
    """The table in frames of `size` rows, or in one."""
    csv.field_size_limit(MOST_BYTES)
    refuse_foreign(file)
    dialect = Dialect(_separator(file))
    if path.suffix.lower() == ".txt" and not _has_header(dialect, file, expected):
        log.info("%s has no header, so each line is a text. If it is a table, name it .csv or .tsv.", path.name)
        return _lines(file, size)
    if dialect.separator == "\t" and _quotes_are_text(file):
        log.info("%s: each line is a row, and its quotation marks are kept as text.", path.name)
        dialect = Dialect("\t", has_quoting=False)
    if (
        size is None
        and dialect.separator != ONE_COLUMN
        and (frame := _read_regular(file, dialect, expected)) is not None
    ):
        return iter([frame])
    frames = below_header(dialect.rows(file), expected, size)
    return frames if size is None else map(_as_strings, frames)


def _as_strings(frame: pd.DataFrame) -> pd.DataFrame:
    """In Arrow's strings, which are parsed a column at a time."""
    columns = (pa.array(cells, pa.large_string()) for cells in frame.to_numpy().T)
    strings = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))), frame.index)
    return strings.set_axis(frame.columns, axis=1)


def _separator(file: TextIO) -> str:
    def widths(separator: str) -> list[int]:
        return [len(row) for row in islice(Dialect(separator).rows(file, strict=False), TOP_ROWS) if row]

    def agreement(separator: str) -> int:
        # The header's vote breaks the tie between semicolons and a decimal comma in every cell.
        return next((count for width, count in Counter(widths(separator)).most_common(1) if width > 1), 0)

    best = max(SEPARATORS, key=agreement)
    is_one_column = agreement(best) == 0 and all(widths(separator)[:1] == [1] for separator in SEPARATORS)
    return ONE_COLUMN if is_one_column else best


def _has_header(dialect: Dialect, file: TextIO, expected: Collection[str]) -> bool:
    """Whether a .txt file is a table: it names a known column, or has rows of one width under short names."""
    rows = [row for _, row in islice(numbered(dialect.rows(file, strict=False)), TOP_ROWS)]
    known = {"text", *(name.casefold() for name in expected)}
    if any(
        cell.casefold() in known for row in rows[:1] + [row for row in rows if len(row) > 1] for cell in filled(row)
    ):
        return True
    if len({len(row) for row in rows}) != 1 or len(rows[0]) == 1:
        return False
    return dialect.separator == "\t" or all(len(name.split()) <= 3 for name in rows[0])


def _lines(file: TextIO, size: int | None) -> Iterator[pd.DataFrame]:
    file.seek(0)
    lines = ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())
    while part := dict(islice(lines, size)):
        yield pd.DataFrame({"text": list(part.values())}, list(part), dtype=object)


def _quotes_are_text(file: TextIO) -> bool:
    """Most TSV files have no quoting. That shows where all lines have equal cells, and one has an open quote."""
    file.seek(0)
    open_quote = re.compile(r'(^|\t) *"(?!([^"]|"")*"(\t|\r?$))')
    widths, has_open_quote = set(), False
    for line in dropwhile(lambda line: "\t" not in line, filter(str.strip, file)):
        widths.add(line.count("\t"))
        has_open_quote = has_open_quote or ('"' in line and open_quote.search(line) is not None)
    return has_open_quote and len(widths) == 1


def _read_regular(file: TextIO, dialect: Dialect, expected: Collection[str]) -> pd.DataFrame | None:
    """The same frame as from `below_header`, by Arrow's parser, if the rows are as a program writes them."""
    top = list(islice(numbered(dialect.rows(file)), TOP_ROWS))
    if len(top) < TOP_ROWS or len({len(row) for _, row in top}) > 1:
        return None
    file.seek(0)
    content = file.buffer.read().removeprefix(codecs.BOM_UTF8) if file.encoding == "utf-8-sig" else file.read().encode()
    if len(content) >= MOST_BYTES or (dialect.has_quoting and not _has_plain_quoting(content, dialect.separator)):
        return None
    width = len(top[0][1])
    names = [str(position) for position in range(width)]
    try:  # one block that ends with its last row need not be searched for where rows end
        cells = pa.csv.read_csv(
            pa.BufferReader(content),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pa.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.has_quoting and '"',
                newlines_in_values=not content.endswith(b"\n"),
                ignore_empty_lines=False,
            ),
            pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except ValueError:  # rows of several widths
        return None
    header = find_header(top, expected)
    is_data = ~_empty_rows(cells) & (np.arange(len(cells)) >= header.last_row)
    if is_data.sum() > 1:
        last = int(np.flatnonzero(is_data)[-1])
        is_data[last] = not is_total(last + 1, [column[last].as_py() for column in cells.columns])
    rows = np.flatnonzero(is_data)
    has_gaps = len(rows) == 0 or rows[-1] - rows[0] >= len(rows)
    cells = (cells.take(rows) if has_gaps else cells.slice(rows[0], len(rows))).select(header.named)
    columns = list(map(_unescape_column, cells.columns)) if b"'" in content else cells.columns
    frame = pa.table(columns, cells.column_names).to_pandas(types_mapper=pd.ArrowDtype)
    return frame.set_axis(header.names, axis=1).set_axis(rows + 1)


def _has_plain_quoting(content: bytes, separator: str) -> bool:
    """Whether quotes stand only at the ends of cells, or doubled inside. Arrow would pass over a stray one."""
    characters = np.frombuffer(content, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    opening, closing = quotes[::2], quotes[1::2]
    outside = characters.take(np.concatenate([opening - 1, closing + 1]), mode="clip")
    return len(opening) == len(closing) and bool(np.isin(outside, list(f'{separator}\r\n"'.encode())).all())


def _empty_rows(cells: pa.Table) -> np.ndarray:
    empty = np.ones(len(cells), dtype=bool)
    for column in cells.columns:
        if empty.any():
            empty &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    return empty


def _unescape_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, rf"^'({FORMULA.pattern})", r"\1")
