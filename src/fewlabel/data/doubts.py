"""Labels that could mean two things. Each check refuses, and says how to settle it."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.columns import Schema
from fewlabel.data.dates import MONTH
from fewlabel.data.schema import ID_NAME
from fewlabel.data.spelling import as_text
from fewlabel.data.table import Table
from fewlabel.errors import FewlabelError

SAY_CLASSES = '--kind classes (kind="classes")'
RECORD_VOTES = (
    "To weigh several people's answers, keep one row for each item in the pool, and give the answers to "
    "`fewlabel record --votes` in a file with the columns id, label and who."
)
PADDED = re.compile(r"(\d+[.,]\d*[1-9])0+")
DAY_OF_MONTH = re.compile(rf"\d\d?(-|\. ){MONTH}", re.IGNORECASE)  # as Excel saves what was typed as 1-4
MONTH_OF_YEAR = re.compile(rf"{MONTH}-\d\d", re.IGNORECASE)  # and 5-24
LABELLER = re.compile(
    r"(^|[\W_])(worker|annotator|rater|coder|label?ler|reviewer|judge|who)([ _.]?(id|name))?$", re.IGNORECASE
)


def refuse_codes(table: Table, column: str) -> None:
    """As numbers 1.1 and 1.10 are one label, and as sections of a codebook they are two."""
    texts = [text for text in cells.texts(table, column) if text]
    distinct = dict.fromkeys(texts)
    decimals = {text: len(match[1]) for text in distinct if (match := re.fullmatch(r"\d+[.,](\d+)", text))}
    fewest = min(decimals.values(), default=0)
    # A program writes all of a column's numbers to the same decimals, or else none with a last zero.
    for text in (text for text in decimals if decimals[text] > fewest):
        if (padded := PADDED.fullmatch(text)) and (padded[1] in distinct or len(distinct) <= len(texts) / 2):
            cure = f"Say which with {SAY_CLASSES} or --kind number."
            raise _fault(table, column, text, f"could be a code of its own, or the number {padded[1]}. {cure}")


def refuse_abstentions(table: Table, column: str) -> None:
    if minus_ones := _doubtful_minus_ones(table, column):
        cure = f"For no label, empty those cells. For a label, pass {SAY_CLASSES} or --kind number."
        raise _fault(table, column, minus_ones[0], f"could be a label, or stand for none. {cure}")


def abstentions(table: Table, column: str, classes: Collection[Any]) -> list[str]:
    """The cells that stand for no guess in a column of guesses, given the classes that are known so far."""
    if "-1" in map(as_text, classes) or not (minus_ones := _doubtful_minus_ones(table, column)):
        return []
    if not classes and {*map(cells.name_key, table.distinct(column)[1])} <= {"-1", "0", "1"}:
        cure = "For no guess, empty those cells. For a class, list the classes (classes=, or --classes)."
        raise _fault(table, column, minus_ones[0], f"could be a class, or stand for no guess. {cure}")
    return minus_ones


def _doubtful_minus_ones(table: Table, column: str) -> list[str]:
    """How -1 is spelled, if it could mean no label, as in Snorkel and scikit-learn, and not one end of a scale."""
    spellings: list[str] = [text for text in ("-1", "-1.0") if text in table.distinct(column)[1]]
    if not spellings:
        return []
    counts = Counter(cells.name_keys(table, column).tolist())
    minus_ones = counts.pop("-1")
    if not all(map(str.isdecimal, counts)):  # where there are empty cells, those mean no label
        return []
    is_no_scale = max(map(int, counts), default=2) > 1
    return spellings if is_no_scale or ("0" in counts and minus_ones > max(counts.values())) else []


def refuse_dates(table: Table, column: str) -> None:
    """A spreadsheet makes a date of a class such as 1-4, and what was typed cannot be told from it."""
    texts = [text for text in table.distinct(column)[1] if text]
    dates = [text for text in texts if len(text) < 10 and DAY_OF_MONTH.fullmatch(text)]
    if any(re.fullmatch(r"\d+-\d+", text) for text in texts if len(text) < 10):
        dates += filter(MONTH_OF_YEAR.fullmatch, texts)
    if table.escaped is not None:
        dates += [as_text(cell) for cell in table.frame[column] if isinstance(cell, date | time | timedelta)]
    if dates:
        cure = "Format the column as Text, and type those labels again."
        raise _fault(table, column, dates[0], f"is a date or time, as a spreadsheet makes of 1-4 or 1:2. {cure}")


def refuse_repeated_items(table: Table, label: str, inputs: Schema, taken: set[str]) -> None:
    """Crowd platforms export a row for each answer. Each would count as an item, and its labeller as an input."""
    labellers = [name for name in table.frame if name not in taken and LABELLER.search(name)]
    items = [name for name in table.frame if inputs.get(name) == "text" or ID_NAME.search(name)]
    items += [name for name in inputs if inputs[name] == "image" and isinstance(table.frame[name].iloc[0], str)]
    for who, item in ((who, item) for who in labellers for item in reversed(items) if item != who):
        answered = cells.texts(table, label) != ""
        answers = list(zip(cells.texts(table, item)[answered], cells.texts(table, who)[answered], strict=True))
        counts = Counter(name for name, _ in answers)
        is_one_each = len(set(answers)) == len(answers)
        if is_one_each and 1 < len(counts) <= len(answers) / 1.5:
            raise FewlabelError(
                f"{table.name} repeats its items: {len(answers):,} labels are the answers of several people ({who}) "
                f"to {len(counts):,} items ({item}). {RECORD_VOTES} For a model of each person, pass --task {who}."
            )


def _fault(table: Table, column: str, text: str, problem: str) -> FewlabelError:
    return table.fault(int(np.argmax(cells.texts(table, column) == text)), f"{text!r} in column {column} {problem}")
