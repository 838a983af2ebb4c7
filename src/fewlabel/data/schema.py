"""Which of a table's columns are its inputs, and which its ids are derived from."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

import numpy as np

from fewlabel.data import cells
from fewlabel.data.bookkeeping import bookkeeping_columns, is_ours
from fewlabel.data.columns import Column, ColumnType, Schema
from fewlabel.data.notes import warn
from fewlabel.data.spelling import SPLIT_NAME, are_splits
from fewlabel.data.table import Table
from fewlabel.errors import FewlabelError, listing
from fewlabel.progress import log

NAME_THEM = "(inputs=, or --inputs)"
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|no|nr|number|uuid|guid|hash|url|link|email)\.?$|^unnamed: |^#$)|[a-z]I[dD]$"
)
TIME_NAME = re.compile(r"(^|[ _])(t|time|day|week|month|year|visit|step)$", re.IGNORECASE)
# In fewer rows, a column may well differ on every one without being an id.
FEWEST_CODES, TOP_ROWS = 30, 100
# The rows that it takes to show that a column comes with the labels.
FEWEST_LABELLED, MANY_LABELLED, FEWEST_UNLABELLED = 5, 30, 10
AFTER_LABELLING = "the unlabelled rows lack it"


def named_schema(table: Table, names: Iterable[str] | Schema) -> dict[str, ColumnType]:
    """The types of the inputs that the user named."""
    if isinstance(names, Mapping):
        return dict(names) or _with_a_lone_text(table, {})
    schema: dict[str, ColumnType] = {}
    for name in map(table.require, names):
        if type := "category" if cells.is_nested(table, name) else cells.column_type(table, name):
            schema[name] = type
        else:
            log.info("Not used as an input: %s (empty).", name)
    return _with_a_lone_text(table, schema)


def content_schema(table: Table, taken: Collection[str]) -> dict[str, ColumnType]:
    """What makes a row the item that it is: its images, else its vectors, else its texts, else all its columns.

    Ids are derived from these, so that they outlast a change to a ticket's status.
    """
    taken = {*taken, *bookkeeping_columns(table), *(name for names in table.repeated.values() for name in names)}
    types = {name: type for name in table.frame if name not in taken and (type := cells.column_type(table, name))}
    if not types:
        for name in table.repeated:
            table.find(name)  # says that the name is ambiguous
    # Beside a text, lists of whole numbers are its tokens, spans or links.
    if "text" in types.values() and not _is_npz(table):
        types = {name: type for name, type in types.items() if type != "vector" or not _are_whole(table, name)}
    types = _with_a_lone_text(table, types)
    richest = next((type for type in ("image", "vector", "text") if type in types.values()), None)
    return {name: type for name, type in types.items() if richest in (None, type)}


def default_schema(table: Table, taken: Collection[str], labelled: np.ndarray) -> dict[str, ColumnType]:
    """Every usable column that is not `taken`. Says which are left out, and why."""
    content, bookkeeping = content_schema(table, taken), bookkeeping_columns(table)
    names = [name for name in table.frame if name not in taken]
    has_arrays = "vector" in content.values() or _is_npz(table)
    left_out: dict[str, str] = {}
    for name in names:
        if name in bookkeeping or (has_arrays and name not in content):
            left_out[name] = "bookkeeping"
        elif reason := _why_unusable(table, name, is_content=name in content):
            left_out[name] = reason
        elif comes_with_labels(labelled, partial(cells.are_filled, table, name)):
            left_out[name] = AFTER_LABELLING
    schema = {name: content.get(name) or cells.column_type(table, name) for name in names if name not in left_out}
    if not schema:  # a poor input is better than none
        schema = {name: type for name, type in content.items() if left_out[name] == "like an id"} or {**content}
    if unused := [f"{name} ({reason})" for name, reason in left_out.items() if name not in schema]:
        log.info("Not used as inputs: %s. To use one, name the inputs %s.", listing(unused, 20), NAME_THEM)
    return _with_a_lone_text(table, {name: type for name, type in schema.items() if type})


def comes_with_labels(labelled: np.ndarray, are_filled: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether a column is filled in along with the label. A model would lean on it, and then have to do without."""
    known, unknown = _samples(labelled)
    is_telling = len(known) >= FEWEST_LABELLED and len(unknown) >= FEWEST_UNLABELLED
    is_lacking = is_telling and are_filled(unknown).mean() < 0.05 and are_filled(known).mean() >= 0.5
    return bool(is_lacking or is_nearly_theirs_alone(labelled, are_filled))


def is_nearly_theirs_alone(labelled: np.ndarray, have_it: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether nearly all of many labelled rows have something that most others lack. Picking never goes so far."""
    known, unknown = _samples(labelled)
    is_telling = len(known) >= MANY_LABELLED and len(unknown) >= FEWEST_UNLABELLED
    return bool(is_telling and have_it(unknown).mean() < 0.25 and have_it(known).mean() >= 0.95)


def _samples(labelled: np.ndarray) -> list[np.ndarray]:
    return [rows[:: len(rows) // 500 + 1] for rows in map(np.flatnonzero, (labelled, ~labelled))]


def typed_columns(table: Table, schema: Schema, optional: Collection[str] = ()) -> dict[str, Column]:
    """The schema's columns. An `optional` one that cannot be read is left out with a warning."""
    columns, ours = {}, is_ours(table)
    for name, type in schema.items():
        # In our own files, an input that has the name of one of our columns is marked.
        column = (ours and table.find(f"{name} (input)")) or table.require(name)
        try:
            columns[name] = cells.typed_column(table, column, type)
        except FewlabelError as error:
            if name not in optional:
                raise
            warn(f"{error} Until then, {name} is not an input.")
    return columns


def _with_a_lone_text(table: Table, schema: dict[str, ColumnType]) -> dict[str, ColumnType]:
    """A lone column of mostly distinct words can only be meant as a text."""
    if not schema:
        raise FewlabelError(f"{table.name} has no column to use as input. Name one {NAME_THEM}.")
    if list(schema.values()) == ["category"] and _distinct_share(table, *schema) > 0.5:
        return dict.fromkeys(schema, "text")
    return schema


def _why_unusable(table: Table, name: str, is_content: bool) -> str | None:
    type = cells.column_type(table, name)
    if any(name in names for names in table.repeated.values()):
        return "its name is repeated"
    if type is None:
        return "nested" if cells.is_nested(table, name) else "empty"
    if type in ("image", "vector"):
        return None if is_content else "nested"
    # The first rows settle most columns, which spares a pass over all of them.
    top = table.top(TOP_ROWS)
    if len(table.frame) > 1 and all(len(set(part.distinct(name)[1])) == 1 for part in (top, table)):
        return "constant"
    if type == "category" and _names_the_split(table, name):
        return "names the split"
    return "like an id" if type != "date" and _is_like_an_id(table, name, type) else None


def _names_the_split(table: Table, name: str) -> bool:
    levels = set(table.distinct(name)[1]) - {""}
    return are_splits(levels) or ("split" in name.casefold() and any(map(SPLIT_NAME.fullmatch, levels)))


def _is_like_an_id(table: Table, name: str, type: ColumnType) -> bool:
    rows, top = len(table.frame), table.top(TOP_ROWS)
    if type == "text" or rows == 1 or _distinct_share(top, name) < 0.9:
        return False
    if type == "category":
        return bool(rows >= FEWEST_CODES or ID_NAME.search(name)) and _distinct_share(table, name) >= 0.9
    if not all(text.removeprefix("-").isdecimal() for text in top.distinct(name)[1] if text):
        return False
    if ID_NAME.search(name):
        return _distinct_share(table, name) >= 0.9
    return rows >= FEWEST_CODES and not TIME_NAME.search(name) and _is_a_counter(table, name)


def _is_a_counter(table: Table, name: str) -> bool:
    """From any start, up or down, in equal steps or with small gaps. A measurement so dense would have ties."""
    for part in (table.top(TOP_ROWS), table):  # the first rows settle most columns
        texts = [text for text in cells.texts(part, name) if text]
        if not all(text.removeprefix("-").isdecimal() and len(text) < 19 for text in texts):
            return False
        steps = np.diff(list(map(int, texts)))
        if not ((steps > 0).all() or (steps < 0).all()):
            return False
    # In a short table, small numbers in order may well be a dose or an age.
    is_dense_or_even = abs(steps.mean()) < 5 or len(set(steps)) == 1
    return is_dense_or_even and (len(texts) >= TOP_ROWS or int(texts[0]) >= 1000)


def _distinct_share(table: Table, name: str) -> float:
    return len(set(table.distinct(name)[1])) / len(table.frame)


def _is_npz(table: Table) -> bool:
    return table.name.lower().endswith(".npz")


def _are_whole(table: Table, name: str) -> bool:
    first = table.frame[name].dropna().iloc[0]
    # Bytes are a quantised embedding.
    return np.asarray(first).dtype.kind in "iu" and np.asarray(first).itemsize > 1
