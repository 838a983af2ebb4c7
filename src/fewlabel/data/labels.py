"""A column of labels, in the forms that labelling tools and spreadsheets leave it."""

import ast
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data import cells, doubts
from fewlabel.data.bookkeeping import has_rayyans_notes, unconfirmed
from fewlabel.data.columns import Column, objects, plain
from fewlabel.data.kinds import CLASSES, TAGS, Kind, as_kind, infer_kind
from fewlabel.data.notes import warn
from fewlabel.data.spelling import as_text
from fewlabel.data.table import Table
from fewlabel.data.tags import separator_of, split_tags
from fewlabel.errors import FewlabelError, listing

EXCEL_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!|NV|BEZUG!|WERT!)")
WRITTEN_LIST = re.compile(r"""\[(['"].*['"])?\]""")  # as pandas writes a list into a CSV
RAYYAN_DECISIONS = re.compile(r'=> ?"(Included|Excluded|Maybe)"')
KIND_SAMPLE = 2000
FOR_SEVERAL = 'An item takes one, unless the kind is tags (kind="tags", or --kind tags).'


def read_labels(
    table: Table, column: str | None, name: str | None, has_tasks: bool
) -> tuple[Column | None, Kind | None]:
    """A column's labels, and their kind, which is inferred unless it has a `name`."""
    kind = as_kind(name) if name else None
    if column is None:
        return None, kind
    table = without_labels(table, column, unconfirmed(table, column))
    kind = kind or (TAGS if has_several(table, column) else None)
    table = with_plain_labels(table, column, kind)
    if kind == TAGS:
        return Column("category", TAGS.parse(table, column)), kind
    if kind is None:
        doubts.refuse_abstentions(table, column)
        kind = kind_of_labels(table, column, has_tasks)
    if kind and not kind.has_classes:
        values = kind.parse(table, column)
        return replace(cells.typed_column(table, column, "number"), values=values), kind
    if table.frame[column].dtype.kind in "iufb":  # typed classes keep their type
        return Column("category", objects(table.frame[column].tolist())), kind
    return Column("category", (kind or CLASSES).parse(table, column)), kind


def kind_of_labels(table: Table, column: str, has_tasks: bool) -> Kind | None:
    """For a column with one name or number in each cell, or nothing."""
    note_joined_tags(table, column)
    texts = table.distinct(column)[1]
    if not cells.are_numbers(texts[:KIND_SAMPLE]):
        return CLASSES if any(texts) else None
    doubts.refuse_codes(table, column)
    try:
        numbers = cells.numbers(table, column)
    except FewlabelError as error:
        raise FewlabelError(f"{error} If the labels are classes, pass {doubts.SAY_CLASSES}.") from error
    return infer_kind(map(plain, np.unique(numbers)), has_tasks)


def has_several(table: Table, column: str) -> bool:
    """Whether a row's label is a list of several tags. Where a list repeats a name, they are people's votes."""
    lists = [list(map(as_text, names or ())) for names in label_lists(table, column) or ()]
    several = [position for position, names in enumerate(lists) if len(set(names)) > 1]
    if several and (has_rayyans_notes(table, column) or any(len(set(names)) < len(names) for names in lists)):
        raise table.fault(
            several[0],
            f"{column} seems to hold several people's votes, and here they differ ({listing(lists[several[0]])}). "
            f'{doubts.RECORD_VOTES} If they are tags, pass --kind tags (kind="tags").',
        )
    return bool(several)


def note_joined_tags(table: Table, column: str) -> None:
    """For a column that is about to be taken for classes."""
    texts = table.distinct(column)[1]
    if not cells.are_numbers(texts) and (separator := separator_of(texts)):
        joined = max(texts, key=lambda text: len(split_tags(text, separator)))
        warn(f'{table.name}: {joined!r} is taken for one class. If it is several tags, pass --kind tags (kind="tags").')


def with_plain_labels(table: Table, column: str, kind: Kind | None) -> Table:
    """The table with one name or number in each label cell, or nothing; or for tags, a list of names too.

    Args:
        table: A pool or a filled-in batch.
        column: Its labels. Excel's #N/A is no label.
        kind: Unless it is tags, a list of one name is that name, and an empty list is no label.
    """
    if (lists := label_lists(table, column)) is not None:
        names = [_flat(table, position, listed) for position, listed in enumerate(lists)]
        plain_cells = names if kind == TAGS else [_only_name(table, *row) for row in enumerate(names)]
        table = _with_cells(table, column, objects(plain_cells))
    if table.frame[column].dtype.kind in "iufb":
        return table
    doubts.refuse_dates(table, column)
    code, texts = table.distinct(column)
    errors = [place for place, text in enumerate(texts) if text[:1] == "#" and EXCEL_ERROR.fullmatch(text)]
    if not errors or cells.are_numbers(texts):  # among numbers, an error is refused like any other word
        return table
    failed = np.isin(code, errors)
    found, rows = listing(texts[place] for place in errors), listing(table.frame.index[failed])
    warn(f"{table.name}: the spreadsheet's errors in {column} ({found}) count as no label, on rows {rows}.")
    return without_labels(table, column, failed)


def without_labels(table: Table, column: str, rows: np.ndarray) -> Table:
    return (
        _with_cells(table, column, np.where(rows, None, table.frame[column].to_numpy(object))) if rows.any() else table
    )


def label_lists(table: Table, column: str) -> list[list[Any] | None] | None:
    """Each row's list of names, None for an empty cell; or None if the column holds no lists."""
    if table.frame[column].dtype == object and any(
        isinstance(cell, cells.NESTED) for cell in table.frame[column].tolist()
    ):
        return [_as_list(cell) for cell in table.frame[column].tolist()]
    code, texts = table.distinct(column)
    if has_rayyans_notes(table, column):
        return [RAYYAN_DECISIONS.findall(texts[place]) or None for place in code]
    if any(texts) and all(WRITTEN_LIST.fullmatch(text) for text in texts if text):
        with suppress(ValueError, SyntaxError):
            lists = [ast.literal_eval(text) if text else None for text in texts]
            return [lists[place] for place in code]
    return None


def _as_list(cell: Any) -> list[Any] | None:
    if isinstance(cell, dict):  # spaCy's {"billing": 1, "shipping": 0}
        is_scores = all(not isinstance(value, cells.NESTED) and value in (0, 1, None) for value in cell.values())
        return [name for name, value in cell.items() if value == 1] if is_scores else [cell]
    if isinstance(cell, cells.NESTED):
        return list(cell)
    return [cell] if as_text(cell) else None


def _flat(table: Table, position: int, names: list[Any] | None) -> list[Any] | None:
    if any(isinstance(name, cells.NESTED) for name in names or ()):
        raise table.fault(position, "its label is nested, as spans are. Name a column of classes (label=, or --label).")
    return names


def _only_name(table: Table, position: int, names: list[Any] | None) -> Any:
    distinct = {as_text(name): name for name in names or ()}
    if len(distinct) > 1:
        raise table.fault(position, f"it has several labels ({listing(distinct)}). {FOR_SEVERAL}")
    return next(iter(distinct.values()), None)


def _with_cells(table: Table, column: str, values: Any) -> Table:
    frame = table.frame.copy(deep=False)
    frame[column] = pd.Series(values, frame.index, dtype=object)
    return replace(table, frame=frame)
