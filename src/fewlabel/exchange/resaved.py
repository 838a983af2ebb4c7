"""Whether a cell that has been through a spreadsheet still shows a value that we wrote."""

import re
import warnings
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd

from fewlabel.data import cells
from fewlabel.data.dates import SERIAL_OF_1970
from fewlabel.portable import FULL_WIDTH
from fewlabel.store.items import is_similar

DECORATION = re.compile(r"[^\d.,eE+-]")  # of a number: its currency, unit and spaces


def is_same(cell: str, value: Any, type: str) -> bool:
    if isinstance(value, str):
        return rough(cell) == rough(value) or ("?" in cell and _in_ascii(cell) == _in_ascii(value))
    cell = cell.translate(FULL_WIDTH)
    return _is_the_date(cell, value) if type == "date" else _is_the_number(cell, value)


def is_close(cell: str, value: Any, type: str) -> bool:
    """Also after a small edit."""
    return is_same(cell, value, type) or (isinstance(value, str) and is_similar(rough(cell), rough(value)))


def _in_ascii(text: str) -> str:
    """An old encoding has ? for each letter that it lacks."""
    return re.sub(r"([^\0-\x7f]|\?)+", "?", rough(text))


def rough(value: Any) -> str:
    """Equal for a value and its cell, unless a number was rounded or a date respelled."""
    text = re.sub(r"[\0-\x1f]", "", cells.name_key(value))
    with suppress(ValueError):
        return f"{float(text.replace(',', '.')):.12g}"
    return text


def _is_the_number(cell: str, value: float) -> bool:
    """To the digits that are shown, with either decimal mark."""
    digits = DECORATION.sub("", cell.replace("\N{MINUS SIGN}", "-"))
    for reading in (digits.replace(",", ""), digits.replace(".", "").replace(",", ".")):
        with suppress(InvalidOperation):
            number = Decimal(reading)
            last_digit = 10.0 ** min(int(number.as_tuple().exponent), 300)
            if abs(float(number) - value) <= max(last_digit / 2, abs(value) * 1e-9):
                return True
    return False


def _is_the_date(cell: str, days: float) -> bool:
    """To the day, with the day or the month first, or as a spreadsheet's count of days."""
    if serial := re.fullmatch(r"(\d{1,5})([.,]\d+)?", cell):
        return int(serial[1]) - SERIAL_OF_1970 == days // 1
    with warnings.catch_warnings(action="ignore"):
        readings = [pd.to_datetime(cell, dayfirst=first, utc=True, errors="coerce") for first in (False, True)]
    return any((date - pd.Timestamp(0, tz="UTC")).days == days // 1 for date in readings if date is not pd.NaT)
