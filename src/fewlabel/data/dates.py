"""Dates as people write them."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.data.columns import Column, say_style
from fewlabel.data.notes import warn
from fewlabel.data.table import Table
from fewlabel.portable import MISSING

DAY_FIRST, MONTH_FIRST = "day first", "month first"
WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)(s|rs?|day|sday|nesday|rsday|urday)?\.?,? "
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|ember|ober)?\.?"
DAY = r"\d\d?(st|nd|rd|th)?"
FORMS = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}",
    rf"{DAY}[ ./-]{{1,2}}{MONTH}[ ,./-]{{1,2}}\d{{2,4}}",  # 01/Mar/24
    rf"{MONTH}[ /-]{DAY}[ ,/-]{{1,2}}\d{{2,4}}",  # March 1st, 2024
    rf"\d{{4}}[ /-]{MONTH}[ /-]{DAY}",
    rf"{MONTH} +\d\d? \d\d:\d\d:\d\d( \S+)? \d{{4}}",  # as C and Twitter print it
)
DATE = re.compile(rf"({WEEKDAY})?({'|'.join(FORMS)})((,? |t| at )\d.*)?")
DAY_AND_MONTH = re.compile(rf"^(?:{WEEKDAY})?(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]", re.IGNORECASE)
WRITE_PLAINLY = "Write dates like 2024-01-31."
SERIAL, SERIAL_OF_1970 = re.compile(r"[1-6]\d{4}([.,]\d+)?"), 25569  # a date whose cell has lost its format
# Hours from UTC. Where a name has several meanings, it has the one of RFC 2822.
ZONES = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4, "BST": 1, "CET": 1}
ZONES |= {"CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
ZONE = re.compile(rf"\b({'|'.join(ZONES)})\b")


def date_column(table: Table, column: str) -> Column:
    """Days since 1970. The column as a whole decides whether the day or the month is first."""
    return _cast(table, column) or _parse(table, column)


def _cast(table: Table, column: str) -> Column | None:
    """The column at once, if it is all in ISO 8601."""
    if (strings := table.strings(column)) is not None:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                stamps = pc.if_else(pc.equal(strings, ""), None, strings).cast(pa.timestamp("us", zone))
                return Column("date", _since_1970(stamps.to_numpy(zero_copy_only=False)), table.style(column))
    return None


def _parse(table: Table, column: str) -> Column:
    code, texts = table.distinct(column)
    cells = pd.Series([None if text.casefold() in MISSING else text for text in texts], dtype=object)

    def fault(wrong: pd.Series, problem: str) -> Exception:
        place = int(wrong.argmax())
        return table.fault(int((code == place).argmax()), f"{texts[place]!r} in column {column} {problem}")

    is_serial = cells.map(lambda text: bool(text and SERIAL.fullmatch(text))).astype(bool)
    if is_serial.any():
        warn(f"{table.name}: the numbers in {column} are read as Excel's dates, where 45292 is 2024-01-01.")
    parts = cells.str.extract(DAY_AND_MONTH)[["first", "second"]].astype(float)
    day_first, month_first = (parts > 12).any()
    style = table.style(column, None if day_first == month_first else DAY_FIRST if day_first else MONTH_FIRST)
    has_order = parts["first"].notna()
    if (style is None or (day_first and month_first)) and (
        unclear := has_order & (parts["first"] != parts["second"])
    ).any():
        raise fault(unclear, f"could have the day or the month first. {say_style(column, DAY_FIRST, MONTH_FIRST)}")
    days = np.empty(len(cells))
    days[has_order] = _days(cells[has_order], day_first=style == DAY_FIRST)
    days[~has_order] = _days(cells.mask(is_serial)[~has_order], day_first=False)
    days[is_serial] = [float(text.replace(",", ".")) - SERIAL_OF_1970 for text in cells[is_serial]]
    if (unreadable := cells.notna() & np.isnan(days)).any():
        raise fault(unreadable, f"is not a date. {WRITE_PLAINLY}")
    return Column("date", days[code], style)


def _days(texts: pd.Series, day_first: bool) -> np.ndarray:
    texts = texts.map(lambda text: ZONE.sub(lambda zone: f"{ZONES[zone[0]]:+03}00", text), na_action="ignore")
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return _since_1970(dates.dt.tz_localize(None).to_numpy())


def _since_1970(stamps: np.ndarray) -> np.ndarray:
    """Days, by way of nanoseconds whatever the stamps' unit: derived ids depend on the rounding."""
    tick = np.array(1).astype(stamps.dtype).astype("datetime64[ns]").astype(float)
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) * tick / 86_400e9)
