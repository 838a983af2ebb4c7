"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.data.columns import LARGEST, TOO_LARGE, Column, Style, say_style
from fewlabel.data.notes import warn
from fewlabel.data.table import Table
from fewlabel.portable import MISSING

POINT, COMMA = "decimal point", "decimal comma"
NUMBER = re.compile(r"[$€£]?([-+]?)[$€£]?((?:\d[\d.,' ]*)?\d\.?|[.,]\d+)([eE][-+]?\d+)?( ?[%$€£]| [^\d\s]{1,4})?")
POINT_STYLE = re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?")
COMMA_STYLE = re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?")
PROGRAMS_MISSING = ["", "NA", "N/A", "NULL", "null", "None", "?"]
WRITE_PLAINLY = "Write numbers like 1234.5."


def match_number(text: str) -> re.Match[str] | None:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.endswith((")", "-")):  # an accountant's minus
        text = re.sub(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", text)
    return NUMBER.fullmatch(text)


def is_plain_number(text: str) -> bool:
    """True for 7 and 1,5; false for codes and names such as 007 and 2 star."""
    match = match_number(text)
    return match is not None and not re.match(r"0\d", text) and not (match[4] or "").strip().isalpha()


def are_numbers(labels: Iterable[str]) -> bool:
    """Mostly numbers with fractions make a number column too, whose stray words are faults and not classes."""
    given = {label for label in set(labels) if label.casefold() not in MISSING}
    plain = list(filter(is_plain_number, given))
    has_fractions = any(re.search(r"[.,]\d*[1-9]", label) for label in plain)
    return bool(plain) and (len(plain) == len(given) or (has_fractions and len(plain) > 0.6 * len(given)))


def number_column(table: Table, column: str, scale_matters: bool = False) -> Column:
    """Floats. The column as a whole decides between a decimal point and a decimal comma.

    A column that is all like 1.400 is refused if its `scale_matters`. An input's does not, as models rescale it.
    """
    cells = table.frame[column]
    if pd.api.types.is_numeric_dtype(cells):
        numbers = Column("number", cells.to_numpy(float, na_value=np.nan), table.style(column))
    else:
        numbers = _cast(table, column) or _parse(table, column, scale_matters)
    if (infinite := np.isinf(numbers.values)).any():
        raise table.fault(int(infinite.argmax()), f"{column} is infinite. Leave it empty instead.")
    if (too_large := np.abs(numbers.values) > LARGEST).any():
        raise table.fault(row := int(too_large.argmax()), f"{numbers.values[row]:g} in column {column} {TOO_LARGE}")
    return numbers


def _cast(table: Table, column: str) -> Column | None:
    """The column at once, if a program wrote it, with points that are plainly decimal."""
    if (strings := table.strings(column)) is None:
        return None
    try:
        values = _floats(strings).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None
    # The first cells mostly show the point, which spares a search of the rest.
    found = (part.filter(pc.match_substring(part, ".")) for part in (strings[:100], strings))
    dotted: list[str] = next((part[:100].to_pylist() for part in found if len(part)), [])
    if dotted and all(COMMA_STYLE.fullmatch(match[2]) for match in map(match_number, dotted) if match):
        return None
    return Column("number", values, table.style(column, POINT if dotted else None))


def _floats(strings: pa.Array) -> pa.Array:
    with suppress(pa.ArrowInvalid):  # most columns have no gaps, and one that has shows it early
        strings[:1000].cast(pa.float64())
        return strings.cast(pa.float64())
    return pc.if_else(pc.is_in(strings, pa.array(PROGRAMS_MISSING, strings.type)), None, strings).cast(pa.float64())


def _parse(table: Table, column: str, scale_matters: bool) -> Column:
    code, texts = table.distinct(column)
    # A workbook's or JSON's own numbers have no style, even beside numbers that were typed as text.
    typed = np.array([float(cell) if _is_typed(cell) else np.nan for cell in table.frame[column].tolist()])
    is_written = np.isnan(typed)
    written = [texts[place] for place in pd.unique(code[is_written]).tolist()]

    def fault(text: str, problem: str) -> Exception:
        return table.fault(int((code == texts.index(text)).argmax()), f"{text!r} in column {column} {problem}")

    matches = {}
    for text in written:
        if text.casefold() not in MISSING:
            if (match := match_number(text)) is None:
                raise fault(text, "is not a number. Correct it, or leave it empty.")
            matches[text] = match
    units = {match[4].strip(): text for text, match in matches.items() if match[4]}
    if len(units) > 1:
        raise fault([*units.values()][1], "has another unit than the rows above. Use one unit.")

    not_point = next((text for text, match in matches.items() if not POINT_STYLE.fullmatch(match[2])), None)
    not_comma = next((text for text, match in matches.items() if not COMMA_STYLE.fullmatch(match[2])), None)
    if not_point and not_comma:
        raise fault(not_point, f"does not fit one decimal mark for the column. {WRITE_PLAINLY}")
    style: Style | None = table.style(column, COMMA if not_point else POINT if not_comma else None)
    unclear = [text for text, match in matches.items() if {".", ","} & {*match[2]}]
    if style is None and unclear and table.is_ours and "," not in "".join(unclear):
        style = POINT
    if style is None and unclear and (style := _style_of_others(table)) is None:
        mark = "comma" if "," in unclear[0] else "point"
        # Beside 950, 1.400 is either the largest number or the smallest.
        if mark == "comma" or scale_matters or len(unclear) < len(matches) or not np.isnan(typed).all():
            raise fault(unclear[0], f"could have a decimal or a thousands {mark}. {say_style(column, POINT, COMMA)}")
        warn(f"{table.name}: {unclear[0]!r} in column {column} is read with a decimal point, not as thousands.")
        style = POINT

    marks = str.maketrans(",", ".", ".' ") if style == COMMA else str.maketrans("", "", ",' ")
    value = {text: float(m[1] + m[2].translate(marks) + (m[3] or "")) for text, m in matches.items()}
    parsed = np.array([value.get(text, np.nan) for text in texts])
    return Column("number", np.where(is_written, parsed[code], typed), style)


def _style_of_others(table: Table) -> Style | None:
    """The decimal mark that the table's other numbers show, if they agree."""
    if (key := "styles shown") not in table.memo:
        top = table.top(100)
        table.memo[key] = {_style_shown(top.frame[name].tolist()) for name in top.frame} - {None}
    return next(iter(table.memo[key])) if len(table.memo[key]) == 1 else None


def _style_shown(cells: list[object]) -> Style | None:
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip().casefold() not in MISSING]
    digits = [match[2] for match in map(match_number, texts) if match and not match[2].endswith(".")]
    point, comma = (all(map(style.fullmatch, digits)) for style in (POINT_STYLE, COMMA_STYLE))
    return None if len(digits) < len(texts) or point == comma else POINT if point else COMMA


def _is_typed(cell: object) -> bool:
    return not isinstance(cell, str | bool) and isinstance(cell, Real | Decimal)
