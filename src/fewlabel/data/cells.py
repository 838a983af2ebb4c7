"""A table's columns as typed values: texts, names, numbers, dates and images."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.columns import Column, ColumnType, image_column, objects, vector_column
from fewlabel.data.dates import DATE, SERIAL, date_column
from fewlabel.data.decimals import are_numbers as are_numbers
from fewlabel.data.decimals import is_plain_number as is_plain_number
from fewlabel.data.decimals import match_number, number_column
from fewlabel.data.spelling import IMAGE_SUFFIXES, as_text, name_key, word_count
from fewlabel.data.table import Table
from fewlabel.portable import MISSING

PROSE_COLUMNS = ("subject", "title", "body", "message", "summary", "description")
DATE_NAME = re.compile(
    r"(^|[\W_])(date|day|datum|fecha|timestamp|created|updated|dob)($|[\W_])|[ _](at|on)$", re.IGNORECASE
)
RECENT_SERIAL = re.compile(r"[34]\d{4}([.,]\d+)?")  # 1982 to 2036
NESTED = (list, tuple, set, dict, np.ndarray)
TYPE_SAMPLE = 2000
SMALLEST_PIXELS = 5  # narrower lists of lists are spans or boxes


def texts(table: Table, column: str) -> np.ndarray:
    code, distinct = table.distinct(column)
    return objects(distinct)[code]


def name_keys(table: Table, column: str) -> np.ndarray:
    code, distinct = table.distinct(column)
    return objects(map(name_key, distinct))[code]


def names(table: Table, column: str) -> np.ndarray:
    """Class, task or group names, each in its commonest spelling; None where the cell is empty."""
    code, distinct = table.distinct(column)
    counts: Counter[str] = Counter()
    for text, count in zip(distinct, np.bincount(code).tolist(), strict=True):
        counts[text] += count
    commonest: dict[str, str] = {}
    spelling = {text: commonest.setdefault(name_key(text), text) for text, _ in counts.most_common()}
    return objects(spelling[text] or None for text in distinct)[code]


def numbers(table: Table, column: str) -> np.ndarray:
    """Labels, whose scale is never guessed."""
    if (key := ("number", column)) not in table.memo:
        table.memo[key] = number_column(table, column, scale_matters=True)
    return table.memo[key].values


def are_filled(table: Table, column: str, rows: np.ndarray | None = None) -> np.ndarray:
    """For these rows or for all, whether the cell is more than empty or NA."""
    code, distinct = (table if rows is None else replace(table, frame=table.frame[[column]].iloc[rows])).distinct(
        column
    )
    return np.array([text.casefold() not in MISSING for text in distinct])[code]


def require_filled(table: Table, column: str, values: np.ndarray) -> np.ndarray:
    """The values of a column that may have no empty cell."""
    is_typed = values.dtype != object or table.frame[column].dtype.kind in "iu"
    if (empty := pd.isna(values) if is_typed else ~values.astype(bool)).any():
        raise table.fault(int(empty.argmax()), f"{column} is empty. Every row needs a value there.")
    return values


def typed_column(table: Table, column: str, type: ColumnType) -> Column:
    if type == "vector":
        return vector_column(table.frame[column].tolist(), table.fault)
    if (key := (type, column)) not in table.memo:
        parse = {"number": number_column, "date": date_column, "image": _image_column}.get(type)
        table.memo[key] = parse(table, column) if parse else Column(type, texts(table, column))
    return table.memo[key]


def _image_column(table: Table, column: str) -> Column:
    def image(position: int, cell: Any) -> Any:
        if isinstance(cell, dict):  # Hugging Face's image column
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, bytes):
            return cell
        if np.ndim(cell) > 1:
            return np.asarray(cell)
        written = str(cell).strip().replace("\\", "/")
        if not (path := table.folder / Path(written).expanduser()).is_file():
            raise table.fault(position, f"there is no image at {path}.")
        return path

    return image_column(objects(image(*pair) for pair in enumerate(table.frame[column])), table.style(column))


def is_nested(table: Table, column: str) -> bool:
    """True for lists and objects that are neither vectors nor images."""
    return column_type(table, column) is None and any(isinstance(cell, NESTED) for cell in _sample(table, column))


def column_type(table: Table, column: str) -> ColumnType | None:
    """What a column holds, or None if it is empty or nested."""
    if (key := ("type", column)) not in table.memo:
        table.memo[key] = _type_of(_sample(table, column), column)
    return table.memo[key]


def _sample(table: Table, column: str) -> list[Any]:
    cells = table.frame[column]
    cells = cells.dropna() if cells.hasnans else cells
    return cells.iloc[:: len(cells) // TYPE_SAMPLE + 1].to_numpy(object).tolist()


def _type_of(cells: list[Any], column: str) -> ColumnType | None:
    if not cells:
        return None
    first = cells[0]
    if isinstance(first, bytes) or (isinstance(first, dict) and "bytes" in first) or hasattr(first, "getpixel"):
        return "image"
    if any(issubclass(type, NESTED) for type in set(map(type, cells))) or np.ndim(first):
        return _array_type(cells)
    if isinstance(first, date):
        return "date"
    sample: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        if (text := as_text(cell).casefold()) not in MISSING:
            sample[text] += count
    return _text_type(sample, column) if sample else None


def _array_type(cells: list[Any]) -> ColumnType | None:
    def shape(cell: Any) -> tuple[int, ...]:
        try:
            array = np.asarray(cell)
        except ValueError:  # ragged
            return ()
        return array.shape if array.dtype.kind in "fiub" and array.size else ()

    shapes = Counter(map(shape, cells[:: len(cells) // 50 + 1]))
    [(commonest, count)] = shapes.most_common(1)
    is_pixels = not isinstance(cells[0], list) or min(commonest[:2], default=0) >= SMALLEST_PIXELS
    if all(len(shape) > 1 for shape in shapes) and is_pixels:
        return "image"
    # One vector of another length is a fault to report, not a reason to leave the column out.
    return "vector" if len(commonest) == 1 and count > 0.6 * shapes.total() else None


def _are_numbered_names(sample: Counter[str]) -> bool:
    """Such as "1. Yes", or "1 low" and "2 high". A unit, unlike a name, goes with many numbers."""
    names = [match for text in sample if text[-1].isalpha() and (match := match_number(text))]
    has_a_name_each = 1 < len({match[4] for match in names}) == len(names) < sample.total() / 2
    return has_a_name_each or any(match[2].endswith(".") for match in names)


def _text_type(sample: Counter[str], column: str) -> ColumnType:
    size = sample.total()

    def count(test: Callable[[str], Any]) -> int:
        return sum(map(sample.__getitem__, filter(test, sample)))

    if count(lambda text: text.endswith(IMAGE_SUFFIXES)) > 0.6 * size:
        return "image"
    dates, serials = count(DATE.fullmatch), count(SERIAL.fullmatch)
    # With no date beside them, serials must be recent: SAS and R count their days from other starts.
    are_serials = DATE_NAME.search(column) and count(RECENT_SERIAL.fullmatch) > 0.6 * size
    if dates > 0.6 * size or (dates + serials == size and (dates or are_serials)):
        return "date"
    # A stray word among numbers is a fault to report, not a reason to call them categories.
    if (numeric := count(match_number)) > 0.6 * size:
        is_code = any(text[0] == "0" and text[1:].isdecimal() for text in sample)
        few_with_words = len(sample) <= 20 < size and numeric < size
        return "category" if is_code or few_with_words or _are_numbered_names(sample) else "number"
    words = sum(word_count(text) * n for text, n in sample.items()) / size
    is_prose = words >= 5 or (words >= 2.5 and len(sample) > size / 2)
    is_named_so = column.casefold() == "text" or (column.casefold() in PROSE_COLUMNS and words >= 1.5)
    return "text" if is_prose or is_named_so else "category"
