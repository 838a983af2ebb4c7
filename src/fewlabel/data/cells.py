"""Raw cells as typed values: numbers, dates and names as people write them."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.dataset import plain
from fewlabel.data.folders import IMAGE_SUFFIXES
from fewlabel.data.inputs import Column, ColumnType, objects, vector_column
from fewlabel.data.tables import Table

# These mean "missing" among numbers and dates only: a class may be called NA.
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
NUMBER = re.compile(r"[$€£]?([-+]?)[$€£]?((?:\d[\d.,' ]*)?\d\.?|[.,]\d+)([eE][-+]?\d+)?( ?[%$€£]| [^\d\s]{1,4})?")
POINT_STYLE = re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?")
COMMA_STYLE = re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?")
DATE = re.compile(r"(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})([ t]\d.*)?")
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
PROSE_COLUMNS = ("subject", "title", "body", "message", "summary", "description")
TYPE_SAMPLE = 2000


def as_text(cell: Any) -> str:
    cell = cell if isinstance(cell, str) else plain(cell)
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").rstrip("\0").strip()


def texts(table: Table, column: str) -> np.ndarray:
    return objects(map(as_text, table.frame[column]))


def name_key(name: Any) -> str:
    """What spellings of one name share. A lone letter keeps its case, for tasks about letters."""
    text = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(as_text(name).translate(FULL_WIDTH).split()))
    return text if len(text) == 1 else re.sub(r"(?<=\w\w)\.$", "", text.casefold())


def names(table: Table, column: str) -> np.ndarray:
    """Class, task or group names, each in its commonest spelling; None where the cell is empty."""
    cells = texts(table, column)
    commonest: dict[str, str] = {}
    spelling = {cell: commonest.setdefault(name_key(cell), cell) for cell, _ in Counter(cells).most_common()}
    return objects(spelling[cell] or None for cell in cells)


def _match_number(text: str) -> re.Match[str] | None:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return NUMBER.fullmatch(re.sub(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", text))


def is_plain_number(text: str) -> bool:
    """True for 7 and 1,5; false for codes and names such as 007 and 2 star."""
    match = _match_number(text)
    return match is not None and not re.match(r"0\d", text) and not (match[4] or "").strip().isalpha()


def are_numbers(labels: Iterable[str]) -> bool:
    """Mostly numbers with fractions make a number column too, whose stray words are faults and not classes."""
    given = {label for label in labels if label.casefold() not in MISSING}
    plain = list(filter(is_plain_number, given))
    has_fractions = any(re.search(r"[.,]\d*[1-9]", label) for label in plain)
    return bool(plain) and (len(plain) == len(given) or (has_fractions and len(plain) > 0.6 * len(given)))


def numbers(table: Table, column: str) -> np.ndarray:
    """Floats. The column as a whole decides between a decimal point and a decimal comma."""
    if pd.api.types.is_numeric_dtype(table.frame[column]):
        values = table.frame[column].to_numpy(float, na_value=np.nan)
    else:
        values = _parse_numbers(table, column)
    if np.isinf(values).any():
        raise table.fault(int(np.isinf(values).argmax()), f"{column} is infinite. Leave it empty instead.")
    return values


def _parse_numbers(table: Table, column: str) -> np.ndarray:
    cells = texts(table, column).tolist()

    def fault(text: str, problem: str) -> Exception:
        return table.fault(cells.index(text), f"{text!r} in column {column} {problem}")

    matches = {}
    for text in dict.fromkeys(cells):
        if text.casefold() not in MISSING:
            if (match := _match_number(text)) is None:
                raise fault(text, "is not a number. Correct it, or leave it empty.")
            matches[text] = match
    units = {match[4].strip(): text for text, match in matches.items() if match[4]}
    if len(units) > 1:
        raise fault([*units.values()][1], "has another unit than the rows above. Use one unit.")
    not_point = [text for text, match in matches.items() if not POINT_STYLE.fullmatch(match[2])]
    not_comma = [text for text, match in matches.items() if not COMMA_STYLE.fullmatch(match[2])]
    if not_point and not_comma:
        raise fault(not_point[0], "does not fit one decimal mark for the column. Write numbers like 1234.5.")
    if not not_point and not not_comma and (unclear := [text for text in matches if "," in text]):
        raise fault(unclear[0], "could have a decimal or a thousands comma. Write numbers like 1234.5.")
    marks = str.maketrans(",", ".", ".' ") if not_point else str.maketrans("", "", ",' ")
    values = {text: float(m[1] + m[2].translate(marks) + (m[3] or "")) for text, m in matches.items()}
    return np.array([values.get(text, np.nan) for text in cells])


def days(table: Table, column: str) -> np.ndarray:
    """Dates as days since 1970. The column as a whole decides whether the day or the month is first."""
    cells = pd.Series([None if text.casefold() in MISSING else text for text in texts(table, column)])
    parts = cells.astype("string").str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    if day_first == month_first and (unclear := parts[0].notna() & (parts[0] != parts[1])).any():
        row = int(unclear.argmax())
        raise table.fault(row, f"{cells[row]!r} could have the day or the month first. Write dates like 2024-01-31.")
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(cells, format="mixed", dayfirst=bool(day_first), utc=True, errors="coerce")
    if (unreadable := dates.isna() & cells.notna()).any():
        row = int(unreadable.argmax())
        raise table.fault(row, f"{cells[row]!r} in column {column} is not a date. Write dates like 2024-01-31.")
    return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def _images(table: Table, column: str) -> np.ndarray:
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

    return objects(image(*pair) for pair in enumerate(table.frame[column]))


def column_type(table: Table, column: str) -> ColumnType | None:
    """What a column holds, or None if it is empty."""
    cells = table.frame[column].dropna()
    cells = cells.iloc[:: len(cells) // TYPE_SAMPLE + 1]
    if cells.empty:
        return None
    first = cells.iloc[0]
    if isinstance(first, bytes) or np.ndim(first) > 1 or (isinstance(first, dict) and "bytes" in first):
        return "image"
    if np.ndim(first) == 1:
        return "vector" if np.asarray(first).dtype.kind in "fiu" else "category"
    if isinstance(first, date):
        return "date"
    sample = [text for cell in cells if (text := as_text(cell).casefold()) not in MISSING]
    if not sample:
        return None

    def mostly(test: Any) -> bool:
        # A stray word among numbers is a fault to report, not a reason to call them categories.
        return sum(bool(test(text)) for text in sample) > 0.6 * len(sample)

    if mostly(lambda text: text.endswith(IMAGE_SUFFIXES)):
        return "image"
    if mostly(DATE.fullmatch):
        return "date"
    if mostly(_match_number):
        is_code = any(re.fullmatch(r"0\d+", text) for text in sample)
        few_with_words = len(set(sample)) <= 20 < len(sample) and not all(map(_match_number, sample))
        return "category" if is_code or few_with_words else "number"
    # Scripts without spaces have about two characters to a word.
    words = np.mean([len(t.split()) + sum(c >= "\u2e80" for c in t) / 2 for t in sample])
    is_prose = words >= 5 or (words >= 2.5 and len(set(sample)) > len(sample) / 2)
    is_named_so = column.casefold() == "text" or (column.casefold() in PROSE_COLUMNS and words >= 1.5)
    return "text" if is_prose or is_named_so else "category"


def typed_column(table: Table, column: str, type: ColumnType) -> Column:
    if type == "vector":
        return vector_column(table.frame[column].tolist())
    parse = {"number": numbers, "date": days, "image": _images}.get(type, texts)
    return Column(type, parse(table, column))
