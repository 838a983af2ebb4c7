"""Tags as files hold them: joined in a cell, as a list, or as a column of marks for each tag."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data import cells
from fewlabel.data.columns import objects
from fewlabel.data.kinds.base import Kind
from fewlabel.data.layout import split_names
from fewlabel.data.spelling import NO_TAG, TAG_SEPARATOR, as_text, name_key
from fewlabel.data.table import Table
from fewlabel.errors import FewlabelError
from fewlabel.progress import log

OTHER_SEPARATORS = "|,"
PRESENT, ABSENT = {"1", "1.0", "true", "yes", "y", "x"}, {"0", "0.0", "false", "no", "n"}


def read_tags(kind: Kind, table: Table, column: str) -> np.ndarray:
    """Each row's tags in their commonest spelling, or None where the cell is empty."""
    raw, texts = table.frame[column].tolist(), cells.texts(table, column)
    separator = (
        separator_of(text for cell, text in zip(raw, texts, strict=True) if isinstance(cell, str)) or TAG_SEPARATOR
    )
    if separator != TAG_SEPARATOR:
        log.info("%s: the tags in %s are taken to be joined by %r.", table.name, column, separator)
    labels, tails = [], _tails(texts) if separator == "," else set()
    for position, (cell, text) in enumerate(zip(raw, texts, strict=True)):
        names: Any = (
            list(cell) if isinstance(cell, cells.NESTED) else split_tags(text, separator, tails) if text else None
        )
        try:
            labels.append(None if names is None else kind.check(names))
        except FewlabelError as error:
            raise table.fault(position, str(error)) from error
    commonest: dict[str, str] = {}
    for name, _ in Counter(name for label in labels for name in label or ()).most_common():
        commonest.setdefault(name_key(name), as_text(name))
    return objects(label and kind.renamed(label, lambda name: commonest[name_key(name)]) for label in labels)


def separator_of(texts: Iterable[str]) -> str | None:
    """What joins several names in these cells. A comma or a bar does only if what it cuts off also stands alone."""
    distinct = set(map(name_key, texts))
    if any(TAG_SEPARATOR in text for text in distinct):
        return TAG_SEPARATOR
    for separator in OTHER_SEPARATORS:
        cut = (parts for text in distinct if separator in text and len(parts := split_tags(text, separator)) > 1)
        if any(name_key(part) in distinct - {""} for parts in cut for part in parts):
            return separator
    return None


def split_tags(text: str, separator: str, tails: Collection[str] = ()) -> list[str]:
    """Neither inside brackets nor before one of the `tails`."""
    parts: list[str] = []
    for part in re.findall(rf"(?:\([^()]*\)|\[[^][]*]|[^{separator}])+", text):
        if parts and part.strip() in tails:
            parts[-1] += separator + part
        else:
            parts.append(part)
    return parts


def _tails(texts: Iterable[str]) -> set[str]:
    """The ends of a form's options such as "Yes, but late": in lower case, and always after the same words."""
    rows = [[part.strip() for part in split_tags(text, ",")] for text in texts if text]
    if any(row[0][:1].islower() for row in rows):
        return set()
    pairs = Counter(pair for row in rows for pair in pairwise(row))
    uses = Counter(name_key(part) for row in rows for part in row)
    return {tail for (_, tail), count in pairs.items() if tail[:1].islower() and 1 < count == uses[name_key(tail)]}


def with_marks_joined(table: Table, label: str | None) -> Table:
    """If `label` names several columns of marks, one for each tag, the table with one column of that name instead."""
    if not label or table.find(label) or len(names := split_names(label)) < 2:
        return table
    marks = {column: _marks(table, column) for column in map(table.require, names)}
    tags = [
        None if all(mark is None for mark in row) else [tag for tag, mark in zip(marks, row, strict=True) if mark]
        for row in zip(*marks.values(), strict=True)
    ]
    frame = table.frame.drop(columns=list(marks))
    frame[label] = pd.Series(objects(tags), frame.index)
    return replace(table, frame=frame)


def mark_columns(table: Table) -> list[str]:
    """The columns that could each be a tag."""
    top = table.top(200)
    spelled = {name: {text.casefold() for text in top.distinct(name)[1]} - {""} for name in table.frame}
    return [name for name, texts in spelled.items() if texts & PRESENT and texts <= PRESENT | ABSENT]


def _marks(table: Table, column: str) -> list[bool | None]:
    marks = [text.casefold() for text in cells.texts(table, column)]
    if strays := [position for position, mark in enumerate(marks) if mark and mark not in PRESENT | ABSENT]:
        raise table.fault(strays[0], f"{column} is {marks[strays[0]]!r}. A tag's column holds 1, 0 or nothing.")
    if name_key(column) == NO_TAG:  # its mark only says that the row was looked at
        return [False if mark else None for mark in marks]
    return [mark in PRESENT if mark else None for mark in marks]
