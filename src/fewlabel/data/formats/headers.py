"""Finding the table among a sheet's rows: below its titles and header, and above its totals."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import pandas as pd

from fewlabel.data.formats.likeness import Likeness, Row, is_number
from fewlabel.errors import FewlabelError, listing
from fewlabel.limits import require_within
from fewlabel.progress import log

TOP_ROWS = 50  # among which the header is looked for
USUAL_NAMES = {"id", "label", "text"}
FEWEST_BELOW = 2  # rows of data that tell what a second header row is unlike
MOST_TITLE_LINES = 3  # that could pass for data, one below the other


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
    """The header among a sheet's top rows. A row of data is never taken for it."""
    if not top:
        return Header([], 0)
    numbers, rows = [number for number, _ in top], [row for _, row in top]
    known = {"text", *map(str.casefold, expected)}
    start = _header_position(rows, known)
    if start and numbers[start - 1] + 1 == numbers[start] and _is_lower_half(rows[start - 1 :], known):
        start -= 1
    require_within("the header", len(filled(rows[start])), "columns")
    if start:
        log.info("The header is on row %d. The rows above it are left out.", numbers[start])
    header = _with_further_rows(top[start:], known)
    body = [row for number, row in top if number > header.last_row]
    unnamed = _unnamed_columns(header, body)
    if not _names_a_column(header.cells, known):
        _require_names(header, numbers[start], body, unnamed)
    if unnamed:
        log.info("Columns without a name are left out: number %s.", listing(position + 1 for position in unnamed))
    return header


def _names_a_column(row: Row, known: set[str]) -> bool:
    return any(cell.casefold() in known for cell in filled(row))


def _width(row: Row) -> int:
    """With the unnamed index that pandas and R write."""
    return (count := len(filled(row))) + (count > 1 and not filled(row[:1]))


def _header_position(rows: list[Row], known: set[str]) -> int:
    """The first row that names a known column, or else the widest one above the data."""
    most = max(len(filled(row)) for row in rows)
    widest = next(position for position, row in enumerate(rows) if _width(row) >= most)
    names = [{cell.casefold() for cell in filled(row)} & known for row in rows[: widest + 1]]
    if naming := [position for position, found in enumerate(names) if found and len(filled(rows[position])) > 1]:
        # A store must find the row that it was made with, which has all of its columns.
        return next((position for position in naming if names[position] >= known - USUAL_NAMES), naming[0])
    if widest == 0 or (len(filled(rows[0])) > 1 and len(rows[0]) == len(rows[-1]) < len(rows[widest])):
        return 0  # in the second case the widest row is a broken one
    candidates: list[int] = []
    for position in range(widest + 1):
        if not Likeness.of(rows[position], rows[position + 1 :]).may_be_data:
            candidates.append(position)
        elif position - max(candidates, default=-1) > MOST_TITLE_LINES:
            break
    return max(candidates, key=lambda position: _width(rows[position]), default=0)


def _is_lower_half(rows: list[Row], known: set[str]) -> bool:
    """Whether the second of these rows goes on with a header that the first begins."""
    upper, lower, *below = rows
    begins = len(filled(upper)) > 1 and not filled(lower[:1]) and not _names_a_column(lower, known)
    return begins and len(below) >= FEWEST_BELOW and _is_second_header(upper, lower, below)


def _with_further_rows(top: list[tuple[int, Row]], known: set[str]) -> Header:
    """The header that starts on the first of these rows, and may go on with a survey's questions or with units."""
    (last_row, names), *below = top
    rows = [row for _, row in below]
    if count := _qualtrics_rows(names, rows):
        log.info("The %d rows below the header describe a survey's questions, and are left out.", count)
        return Header(names, below[count - 1][0])
    if len(rows) <= FEWEST_BELOW:
        return Header(names, last_row)
    # A heading that is merged over both rows stands in both.
    second = [None if cell == name else cell for cell, name in zip_longest(rows[0], names)]
    if not _is_second_header(names, second, rows[1:]):
        return Header(names, last_row)
    if filled(second[:1]):
        raise FewlabelError(
            f"row {below[0][0]} has words where the rows below have numbers ({listing(filled(second), 4)}). "
            "If it is a second header row, such as one of units, delete it. If it is an item, correct its cells."
        )
    log.info("Row %d is the header's second row.", below[0][0])
    return Header(_joined_names(names, second, known), below[0][0])


def _qualtrics_rows(names: Row, rows: list[Row]) -> int:
    """Qualtrics puts its questions below the header, and in a CSV their import ids below those."""
    count = 0
    if rows and {"StartDate", "ResponseId"} & {*names} and {"Start Date", "Response ID"} & {*rows[0]}:
        count = 1
    for position, row in enumerate(rows[:2], 1):
        if all(cell.startswith('{"ImportId"') for cell in filled(row)):
            count = position
    return count


def _is_second_header(names: Row, row: Row, below: list[Row]) -> bool:
    starts_empty = not filled(row[:1])
    if starts_empty and names[0] in ("Respondent ID", "respondent_id"):  # SurveyMonkey
        return True
    if any(map(is_number, filled(row))):
        return False
    if (likeness := Likeness.of(row, below)).like:
        return False
    if not starts_empty:  # one stray word is more likely an item's
        return len(likeness.over_numbers) > 1 or any(word[0] in "([" for word in likeness.over_numbers)
    names_more = any(filled([cell]) and not filled([name]) for name, cell in zip_longest(names, row))
    return all(filled(item[:1]) for item in below) and (names_more or bool(likeness.over_numbers))


def _joined_names(upper: Row, lower: Row, known: set[str]) -> Row:
    """A heading that spans several columns gives way to their own names, and stays before those that repeat."""
    pairs = [("".join(filled([a])), "".join(filled([b]))) for a, b in zip_longest(upper, lower)]
    counts = Counter(name for pair in pairs for name in pair)
    names, heading = [], ""
    for (above, own), (next_above, next_own) in zip(pairs, [*pairs[1:], ("", "")], strict=True):
        heading = above or heading
        is_spanned = not above or (next_own and not next_above and above.casefold() not in known)
        names.append(above if not (own and is_spanned) else own if counts[own] == 1 else f"{heading}: {own}")
    return names


def _unnamed_columns(header: Header, body: list[Row]) -> dict[int, int]:
    """The positions of those that are used, and on how many rows."""
    unnamed = [n for n in range(max(map(len, body), default=0)) if not filled(header.cells[n : n + 1])]
    return {n: count for n in unnamed if (count := sum(bool(filled(row[n : n + 1])) for row in body))}


def _require_names(header: Header, number: int, body: list[Row], unnamed: dict[int, int]) -> None:
    """Refuse a header that is an item, or a title."""
    cure = "If it is the header, name one of its columns (label=, inputs=, --label or --inputs)."
    if Likeness.of(header.cells, body).is_data:
        raise FewlabelError(
            f"it seems to have no header, since row {number} is like the rows below it. Add a row of column names, "
            f"such as text and label; or name it .txt if each line is a text. {cure}"
        )
    full = [position + 1 for position, count in unnamed.items() if position and count > len(body) / 2]
    if len(full) >= len(header.named):
        raise FewlabelError(
            f"row {number} seems to be the header, but has no name for column {listing(full)}. "
            f"Name every column, and delete any rows above the header. {cure}"
        )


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
