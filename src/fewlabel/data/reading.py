"""From a table's columns to a Dataset: which is the label, which are inputs, and what the ids are."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.bookkeeping import is_ours
from fewlabel.data.columns import BY_TYPE, Column, Schema, Styles
from fewlabel.data.dataset import Dataset
from fewlabel.data.dates import DAY_FIRST, MONTH_FIRST
from fewlabel.data.decimals import COMMA, POINT
from fewlabel.data.doubts import refuse_repeated_items
from fewlabel.data.fields import with_fields
from fewlabel.data.filters import RowFilter
from fewlabel.data.ids import RepeatCounter, derived_ids, given_ids, id_stems
from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds import TAGS
from fewlabel.data.labels import read_labels
from fewlabel.data.layout import Layout, split_names
from fewlabel.data.notes import warn
from fewlabel.data.schema import content_schema, default_schema, named_schema, typed_columns
from fewlabel.data.table import Table
from fewlabel.data.tables import read_table, read_tables
from fewlabel.data.tags import mark_columns, with_marks_joined
from fewlabel.errors import FewlabelError, listing, require_at_least, require_choice
from fewlabel.progress import log

Roles = dict[str, str | None]  # the table's column for the label, id, task, time and group


def read(
    source: Any,
    *,
    label: str | None = None,
    task: str | None = None,
    id: str | None = None,
    inputs: str | Sequence[str] | Schema | None = None,
    exclude: str | Sequence[str] = (),
    where: str | Sequence[str] | Mapping[str, Any] = (),
    time: str | None = None,
    group: str | None = None,
    kind: str | None = None,
    encoding: str | None = None,
    styles: Styles | None = None,
) -> Dataset:
    """Read a table, or a folder of images.

    >>> import pandas as pd
    >>> data = read(pd.DataFrame({"area": [54, 80, 121], "price": [200, None, 410]}), label="price", kind="number")
    >>> data.labelled.tolist()
    [True, False, True]

    Args:
        source: The path of a CSV, TSV, text, xlsx, JSON, JSON Lines, Parquet or npz file or of a folder of images;
            or a DataFrame.
        label: The column of labels, in which an empty cell is no label. By default one named label; "" for none.
            For tags it may be several columns of 0 and 1, joined by commas.
        task: The column that names each row's task. Class names are local to their task.
        id: The column of unique ids. By default one named id, or else ids are derived; "" derives them anyway.
        inputs: The columns that the model sees, as a list or joined by commas; a mapping also sets their types.
            By default every usable column.
        exclude: Columns that are not inputs.
        where: Keeps the rows that match: "split=train", a list of those, or {"split": "train"}. Values for one
            column are alternatives, and conditions on several must all hold.
        time: A column of numbers or dates. Within a task, early items are context and late ones queries.
        group: A column whose groups stay on one side of that split.
        kind: What the labels are, "classes", "ordered", "number" or "tags". By default it is inferred.
        encoding: A text file's encoding, such as "cp1250", if it is not UTF-8.
        styles: How to read cells that could be read in two ways, by column: "decimal comma", "decimal point",
            "day first" or "month first". Another Dataset's are its `inputs.styles`.
    """
    if isinstance(where, Mapping):
        where = [f"{column}={value}" for column, values in where.items() for value in np.ravel(values)]
    where = [where] if isinstance(where, str) else where
    layout = Layout(label, task, id, inputs and split_names(inputs), split_names(exclude), where, time, group, kind)
    return read_layout(source, replace(layout, encoding=encoding, styles=styles or {}))[0]


def read_layout(source: Any, layout: Layout, narrow: bool = True) -> tuple[Dataset, Layout]:
    """Read a table, and also return the layout with everything that was inferred filled in.

    Args:
        source: As for `read`.
        layout: How to read it.
        narrow: Whether to keep only the rows that match `layout.where`. If not, `data.wanted` marks them.
    """
    for column, style in layout.styles.items():
        if not column:
            raise FewlabelError(f'A style needs its column, as in --style "price={style}".')
        if isinstance(style, str):
            require_choice("style", style, [POINT, COMMA, DAY_FIRST, MONTH_FIRST, BY_TYPE])
    table, layout = _prepared(source, read_table(source, layout.expected, layout.encoding), layout)
    row_filter = RowFilter(layout.where)
    wanted = row_filter.matches(table)
    row_filter.require_met(table)
    try:
        data, layout = _dataset(table, layout, wanted if narrow else np.ones_like(wanted))
    except FewlabelError:
        if not narrow or wanted.all():
            raise
        # The fault may lie in a row that is not wanted. Such a table has no unfiltered ids to agree with.
        data, layout = _dataset(table.keep(wanted), layout, wanted[wanted])
    if not narrow:
        data.wanted = wanted
    log.info("%s: %s", table.name, _describe(data, _roles(table, layout)))
    return data, layout


def read_chunks(source: Any, layout: Layout, rows: int = 50_000) -> Iterator[Dataset]:
    """Read a table in parts, each as the first was read, with the ids that `read_layout` would give.

    CSV, TSV, text, JSON Lines and Parquet are held a part at a time, and other sources whole.
    An id column is checked for repeats within each part only.

    Args:
        source: As for `read`.
        layout: How to read it. What it leaves open is inferred from the first part.
        rows: The most items in a part.
    """
    require_at_least(1, rows=rows)
    repeats, row_filter = RepeatCounter(), RowFilter(layout.where)
    for table in read_tables(source, layout.expected, layout.encoding, rows):
        table, layout = _prepared(source, table, layout)
        if (wanted := row_filter.matches(table)).any():
            data, layout = _dataset(table, layout, wanted, repeats)
            yield from (data.take(slice(start, start + rows)) for start in range(0, len(data), rows))
        elif not (roles := _roles(table, layout))["id"]:  # these rows count among the repeats all the same
            layout = replace(layout, hashed=_hashed(table, layout, roles))
            repeats.ids(id_stems(table, layout.hashed or {})[0]())
    row_filter.require_met(table)


def _prepared(source: Any, table: Table, layout: Layout) -> tuple[Table, Layout]:
    # Our own files have the numbers as we write them, whatever the pool's style.
    table = replace(table, is_ours=True) if is_ours(table) else replace(table, styles=layout.styles)
    table, layout = with_fields(table, layout)
    if (joined := with_marks_joined(table, layout.label)) is not table:
        table, layout = joined, replace(layout, kind=layout.kind or TAGS)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and path.is_dir():
        return _folder_levels(table, layout)
    if path and path.suffix.lower() == ".txt" and list(table.frame) == ["text"] and isinstance(layout.inputs, Mapping):
        # Lines of text have no header, and stand for a model's lone input whatever its name.
        names = list(layout.inputs) if list(layout.inputs.values()) == ["text"] else ["text"]
        table = replace(table, frame=table.frame.set_axis(names, axis=1))
    return table, layout


def _folder_levels(table: Table, layout: Layout) -> tuple[Table, Layout]:
    if "task" in table.frame:
        return table, replace(layout, task="" if layout.task == "" else "task")
    if layout.task and not table.find(layout.task):
        # One level of folders holds tasks, not classes; or the splits do, in a store that has them for its tasks.
        level = "split" if layout.task == "task" and layout.inputs and "split" in table.frame else "label"
        table = replace(table, frame=table.frame.rename(columns={level: layout.task}))
    return table, layout


def _dataset(
    whole: Table, layout: Layout, kept: np.ndarray, repeats: RepeatCounter | None = None
) -> tuple[Dataset, Layout]:
    """The `kept` rows. Derived ids are made from the whole table, so that they don't depend on a filter.

    `repeats` is for a table that comes in parts, whose ids must be made in order. Otherwise they can wait.
    """
    roles, table = _roles(whole, layout), whole.keep(kept)
    _check_label_columns(table, layout, roles["label"])
    ids: Any
    if roles["id"]:
        hashed, ids, parsed = None, given_ids(table, roles["id"]), dict[str, Column]()
    else:
        stems, parsed = id_stems(whole, hashed := _hashed(whole, layout, roles))
        ids = repeats.ids(stems())[kept] if repeats else partial(derived_ids, stems, kept)
        parsed = parsed if kept.all() else {name: column.take(kept) for name, column in parsed.items()}
    inputs = _inputs(whole, table, layout, roles, parsed)
    if roles["label"] and not isinstance(layout.inputs, Mapping):  # a model or a store has settled what an item is
        named = {*_taken(table, layout, roles), *map(table.require, layout.inputs or ())}
        refuse_repeated_items(table, roles["label"], inputs.schema, named)
    tasks, groups = (_names(table, roles[role]) for role in ("task", "group"))
    times = _times(table, roles["time"]) if roles["time"] else None
    labels, kind = read_labels(table, roles["label"], layout.kind, has_tasks=tasks is not None)

    data = Dataset(inputs, labels and labels.values, tasks, ids, kind, time=times and times.values, group=groups)
    used = {*roles.values(), *map(table.find, inputs.columns), *_excluded(table, layout)}
    used -= _guesses(table, layout)
    data.others = {name: table.frame[name].to_numpy(object) for name in table.frame if name not in used}
    unshown = filter(None, (*_excluded(table, layout), roles["group"], roles["time"]))
    data.unshown = {name: table.frame[name].to_numpy(object) for name in unshown}
    typed = parsed | {roles["time"] or "": times, roles["label"] or "": labels} | inputs.columns
    styles = {**layout.styles, **{name: column.style for name, column in typed.items() if column and column.style}}
    layout = replace(layout, id=roles["id"] or "", task=roles["task"] or layout.task, kind=kind)
    return data, replace(layout, inputs=inputs.schema, hashed=hashed, styles=styles)


def _roles(table: Table, layout: Layout) -> Roles:
    def column(role: str) -> str | None:
        if name := getattr(layout, role):
            return table.require(name)
        return table.find(role) if name is None and role in ("label", "id") else None

    return {role: column(role) for role in ("label", "id", "task", "time", "group")}


def _check_label_columns(table: Table, layout: Layout, label: str | None) -> None:
    if label in _guesses(table, layout):
        raise FewlabelError(f'{label} cannot be both labels and guesses. For guesses, add --label "" (label="").')
    if layout.kind == TAGS and not label and layout.inputs is None and len(marks := mark_columns(table)) > 1:
        warn(f'{listing(marks)} are taken for inputs. If they are tags, pass --label "{",".join(marks)}" (label=).')


def _excluded(table: Table, layout: Layout) -> set[str]:
    """Once the inputs are settled, a later file need not have the columns that were excluded."""
    names = [each for name in layout.exclude for each in table.repeated.get(name, [name])]
    return {table.require(name) for name in names if layout.inputs is None or table.find(name)}


def _guesses(table: Table, layout: Layout) -> set[str]:
    return {table.require(name) for name in layout.guess if name}


def _taken(table: Table, layout: Layout, roles: Roles) -> set[str]:
    # The time column stays an input: a trend is often what there is to learn.
    named = filter(None, (roles[role] for role in ("label", "id", "task", "group")))
    return {*named, *_excluded(table, layout), *_guesses(table, layout)}


def _named_inputs(table: Table, layout: Layout, roles: Roles) -> Schema:
    excluded = _excluded(table, layout) | _guesses(table, layout)
    names = [name for name in layout.inputs or () if table.find(name) not in excluded]
    if roles["label"] and any(table.find(name) == roles["label"] for name in names):
        raise FewlabelError(f"{roles['label']} is the label, so it cannot be among the inputs (inputs=, or --inputs).")
    return named_schema(
        table, {name: layout.inputs[name] for name in names} if isinstance(layout.inputs, Mapping) else names
    )


def _hashed(table: Table, layout: Layout, roles: Roles) -> Schema:
    if layout.hashed:
        return layout.hashed
    named = layout.inputs is not None
    schema = _named_inputs(table, layout, roles) if named else content_schema(table, _taken(table, layout, roles))
    return {**schema, roles["task"]: "category"} if roles["task"] else schema


def _inputs(whole: Table, table: Table, layout: Layout, roles: Roles, parsed: dict[str, Column]) -> Inputs:
    optional: set[str] = set()
    if layout.inputs is None:
        # To ignore the label or the ids is not to make them an input.
        ignored = [table.find(role) for role in ("label", "id", "task") if getattr(layout, role) == ""]
        taken = {*_taken(table, layout, roles), *filter(None, ignored)}
        schema: Schema = default_schema(table, taken, _labelled(table, roles["label"]))
        optional = schema.keys() - content_schema(table, taken).keys()
    else:
        schema = _named_inputs(whole, layout, roles)
    columns = {name: column for name, column in parsed.items() if schema.get(name) == column.type}
    columns |= typed_columns(table, {name: type for name, type in schema.items() if name not in columns}, optional)
    if not columns:
        columns = typed_columns(table, schema)  # says why
    return Inputs({name: columns[name] for name in schema if name in columns})


def _labelled(table: Table, label: str | None) -> np.ndarray:
    return cells.are_filled(table, label) if label else np.zeros(len(table.frame), dtype=bool)


def _names(table: Table, column: str | None) -> np.ndarray | None:
    return None if column is None else cells.require_filled(table, column, cells.names(table, column))


def _times(table: Table, column: str) -> Column:
    times = cells.typed_column(table, column, "date" if cells.column_type(table, column) == "date" else "number")
    cells.require_filled(table, column, times.values)
    return times


def _describe(data: Dataset, roles: Roles) -> str:
    parts = [f"{len(data):,} items"]
    if data.task is not None:
        parts.append(f"{len(set(data.task)):,} tasks from {roles['task']}")
    if labelled := data.labelled.sum():
        parts.append(f"{labelled:,} labels from {roles['label']} ({data.kind})")
    parts.append("inputs " + listing(f"{name} ({type})" for name, type in data.inputs.schema.items()))
    return "; ".join(parts)
