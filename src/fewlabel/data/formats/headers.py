"""Finding the table among a sheet's rows: below its titles and header, and above its totals."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

import pandas as pd

from fewlabel.errors import FewlabelError, listing
from fewlabel.limits import require_within
from fewlabel.progress import log

Row: TypeAlias = Sequence[Any]
TOP_ROWS = 50  # among which the header is looked for


@dataclass(frozen=True)
class Header:
    cells: Row
    last_row: int  # the number of the row below which the data starts

    @property
    def named(self) -> list[int]:
        return [position for position, name in enumerate(self.cells) if filled([name])]

    @property
    def names(self) -> list[Any]:
        return [self.cells[position] for position in self.named]


def filled(row: Row) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]


def numbered(rows: Iterable[Row]) -> Iterator[tuple[int, Row]]:
    """Without empty rows, and the code fence around a table that was pasted from a chat."""
    for number, row in enumerate(rows, 1):
        cells = first if len(first := filled(row[:2])) == 2 else filled(row)  # most rows are settled by their start
        if len(cells) > 1 or (cells and not re.fullmatch(r"```\w*", cells[0])):
            yield number, row


def find_header(top: list[tuple[int, Row]], expected: Collection[str]) -> Header:
    """The first of the top rows that names a known column or is widest."""
    if not top:
        return Header([], 0)
    rows, known = [row for _, row in top], {name.casefold() for name in expected}
    width = max(len(filled(row)) for row in rows)

    def names_a_column(row: Row) -> bool:
        return len(filled(row)) > 1 and any(cell.casefold() in known for cell in filled(row))

    def is_header(row: Row) -> bool:
        cells = filled(row)
        unnamed_index = len(cells) > 1 and not filled(row[:1])
        return names_a_column(row) or len(cells) + unnamed_index >= width

    start = next(position for position, row in enumerate(rows) if is_header(row))
    if (
        not names_a_column(rows[start])
        and len(filled(rows[0])) > 1
        and len(rows[0]) == len(rows[-1]) < len(rows[start])
    ):
        start = 0  # the widest row is a broken one, not the header
    require_within("the header", len(filled(rows[start])), "columns")
    if start:
        log.info("The header is on row %d. The rows above it are left out.", top[start][0])
    header = Header(rows[start], top[start + _further_header_rows(rows[start:])][0])
    _note_unnamed_columns(header, rows[start + 1 :])
    return header


def _further_header_rows(rows: list[Row]) -> int:
    """Qualtrics puts its questions below the header, and in a CSV their import ids below those."""
    count = 0
    if len(rows) > 1 and {"StartDate", "ResponseId"} & {*rows[0]} and {"Start Date", "Response ID"} & {*rows[1]}:
        count = 1
    for position, row in enumerate(rows[1:3], 1):
        if all(cell.startswith('{"ImportId"') for cell in filled(row)):
            count = position
    if count:
        log.info("The %d rows below the header describe a survey's questions, and are left out.", count)
    return count


def _note_unnamed_columns(header: Header, rows: list[Row]) -> None:
    used = {position for row in rows for position, cell in enumerate(row) if filled([cell])}
    if unnamed := sorted(used - set(header.named)):
        log.info("Columns without a name are left out: number %s.", listing(position + 1 for position in unnamed))


def below_header(rows: Iterable[Row], expected: Collection[str], size: int | None = None) -> Iterator[pd.DataFrame]:
    """The table in frames of `size` rows, or in one."""
    body = numbered(rows)
    top = list(islice(body, TOP_ROWS))
    header = find_header(top, expected)
    body = chain((pair for pair in top if pair[0] > header.last_row), body)
    part, is_first = list(islice(body, size)), True
    while following := list(islice(body, size)):
        yield _frame(header, part)
        part, is_first = following, False
    if (len(part) > 1 or not is_first) and is_total(*part[-1]):
        part.pop()
    yield _frame(header, part)


def _frame(header: Header, body: list[tuple[int, Row]]) -> pd.DataFrame:
    width, named = len(header.cells), header.named
    for number, row in body:
        if len(row) > width and filled(row[width:]):
            raise FewlabelError(f"row {number} has more cells than the header. Put its text in quotes.")

    def named_cells(row: Row) -> Row:
        return row if len(row) == len(named) == width else [row[n] if n < len(row) else None for n in named]

    cells = [named_cells(row) for _, row in body]
    return pd.DataFrame(cells, [number for number, _ in body], header.names, dtype=object)


def is_total(number: int, row: Row) -> bool:
    name, *sums = filled(row)
    is_named = re.fullmatch(r"(grand )?totals?:?|sum:?", name, re.IGNORECASE)
    if found := bool(is_named and sums) and not any(re.search(r"[^\W\d]", cell) for cell in sums):
        log.info("Row %d looks like a row of totals, and is left out.", number)
    return found
