"""From a table's columns to a Dataset: which is the label, which are inputs, and what the ids are."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.dataset import Dataset, Kind, plain, resolve_kind
from fewlabel.data.inputs import ColumnType, Inputs, Schema, objects
from fewlabel.data.tables import Table, read_table
from fewlabel.errors import FewlabelError, listing, suggestion
from fewlabel.progress import log


@dataclass(frozen=True)
class Layout:
    """How to read a table. None asks for the default, and "" says that there is no such column."""

    label: str | None = None
    task: str | None = None
    id: str | None = None
    inputs: Sequence[str] | Schema | None = None
    exclude: Sequence[str] = ()
    where: Sequence[str] = ()
    time: str | None = None
    group: str | None = None
    kind: Kind | None = None
    hashed: Schema | None = None  # the columns that ids are hashed from, once labels depend on those ids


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
    kind: Kind | None = None,
) -> Dataset:
    """Read CSV, TSV, xlsx, JSON Lines, Parquet, npz, a folder of images or a DataFrame.

    `label` and `id` default to columns of those names. `inputs` defaults to the images if there are
    any, else the vectors, else the texts, else every other column; a mapping also sets their types.
    `where` keeps the rows that match: "split=train", a list of those, or {"split": "train"}.
    """
    if isinstance(where, Mapping):
        where = [f"{column}={value}" for column, values in where.items() for value in np.ravel(values)]
    where = [where] if isinstance(where, str) else where
    layout = Layout(label, task, id, inputs and split_names(inputs), split_names(exclude), where, time, group, kind)
    return read_layout(source, layout)[0]


def split_names(names: Any) -> Any:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


def read_layout(source: Any, layout: Layout) -> tuple[Dataset, Layout]:
    """Read a table, and also return the layout with everything that was inferred filled in."""
    named = [layout.label, layout.task, layout.id, *(layout.inputs or ())]
    table = read_table(source, ["id", "label", *filter(None, named)])
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        table, layout = _folder_levels(table, layout)
    table = _filter(table, layout.where)
    roles = {role: _role_column(table, layout, role) for role in ("label", "id", "task", "time", "group")}
    schema = _input_schema(table, layout, roles)
    inputs = _inputs(table, schema)
    tasks = _required(table, roles["task"], cells.names)
    labels, kind = _labels(table, roles["label"], layout.kind, has_tasks=tasks is not None)
    hashed = None
    if roles["id"]:
        ids = _given_ids(table, roles["id"])
    else:
        hashed = layout.hashed or schema | ({roles["task"]: "category"} if roles["task"] else {})
        ids = _derived_ids(table, hashed, inputs)
    time, group = _required(table, roles["time"], _times), _required(table, roles["group"], cells.names)
    data = Dataset(inputs, labels, tasks, ids, kind, time=time, group=group)
    used = {*roles.values(), *map(table.require, schema), *map(table.find, layout.exclude)}
    data.others = {name: table.frame[name].to_numpy(object) for name in table.frame if name not in used}
    log.info("%s: %s", table.name, _describe(data, roles))
    return data, replace(layout, inputs=schema, kind=kind, hashed=hashed, id=roles["id"] or "", task=roles["task"])


def _folder_levels(table: Table, layout: Layout) -> tuple[Table, Layout]:
    if "task" in table.frame:
        return table, replace(layout, task="task")
    if layout.task and "label" in table.frame:  # the one level of folders holds tasks, not classes
        return replace(table, frame=table.frame.rename(columns={"label": layout.task})), layout
    return table, layout


def _role_column(table: Table, layout: Layout, role: str) -> str | None:
    if name := getattr(layout, role):
        return table.require(name)
    return table.find(role) if name is None and role in ("label", "id") else None


def _conditions(table: Table, where: Sequence[str]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for condition in where:
        column, equals, value = condition.partition("=")
        if not equals:
            raise FewlabelError(f"--where takes COLUMN=VALUE, not {condition!r}.")
        conditions.setdefault(table.require(column), []).append(value)
    return conditions


def _filter(table: Table, where: Sequence[str]) -> Table:
    """Several values for one column are alternatives; conditions on several columns must all hold."""
    for column, values in _conditions(table, where).items():
        present = cells.texts(table, column)
        keys = {text: cells.name_key(text) for text in dict.fromkeys(present)}
        for value in values:
            if cells.name_key(value) not in keys.values():
                raise FewlabelError(f"No row of {table.name} has {column}={value}. {suggestion(value, keys)}")
        wanted = set(map(cells.name_key, values))
        table = table.keep(np.array([keys[text] in wanted for text in present]))
    return table


def _input_schema(table: Table, layout: Layout, roles: dict[str, str | None]) -> dict[str, ColumnType]:
    excluded = {table.require(name) for name in layout.exclude if layout.inputs is None or table.find(name)}
    if layout.inputs is not None:
        wanted = [name for name in layout.inputs if table.require(name) not in excluded]
        if any(table.require(name) == roles["label"] for name in wanted):
            raise FewlabelError(f"{roles['label']} is the label, so it cannot be among the --inputs.")
        if isinstance(layout.inputs, Mapping):
            return {name: layout.inputs[name] for name in wanted}
        candidates = [table.require(name) for name in wanted]
    else:
        # The time column stays an input: a trend is often what there is to learn.
        taken = {roles[role] for role in ("label", "id", "task", "group")} | excluded
        fixed = {column for column, values in _conditions(table, layout.where).items() if len(values) == 1}
        candidates = [name for name in table.frame if name not in taken | fixed]
    schema = {name: type for name in candidates if (type := cells.column_type(table, name))}
    if not schema:
        raise FewlabelError(f"{table.name} has no column to use as input. Name one with --inputs.")
    if list(schema.values()) == ["category"] and _mostly_distinct(table, *schema):
        return dict.fromkeys(schema, "text")
    for richest in ("image", "vector", "text") if layout.inputs is None else ():
        if chosen := [name for name, type in schema.items() if type == richest]:
            if left_out := [name for name in schema if name not in chosen]:
                log.info("Not used as inputs: %s. Choose others with --inputs.", listing(left_out))
            return {name: schema[name] for name in chosen}
    return schema


def _mostly_distinct(table: Table, column: str) -> bool:
    return len(set(cells.texts(table, column))) > len(table.frame) / 2


def _inputs(table: Table, schema: Schema) -> Inputs:
    return Inputs({name: cells.typed_column(table, table.require(name), type) for name, type in schema.items()})


def _required(table: Table, column: str | None, parse: Any) -> np.ndarray | None:
    if column is None:
        return None
    values = parse(table, column)
    for position, value in enumerate(values):
        if plain(value) is None:
            raise table.fault(position, f"{column} is empty. Every row needs a value there.")
    return values


def _times(table: Table, column: str) -> np.ndarray:
    return (cells.days if cells.column_type(table, column) == "date" else cells.numbers)(table, column)


def _labels(table: Table, column: str | None, kind: Kind | None, has_tasks: bool) -> tuple[Any, Kind | None]:
    if column is None:
        return None, kind
    names = cells.names(table, column)
    if kind is None and cells.are_numbers(filter(None, names)):
        kind = resolve_kind(None, map(plain, cells.numbers(table, column)), has_tasks)
    if kind == "number":
        return cells.numbers(table, column), kind
    if table.frame[column].dtype.kind in "iufb":
        return objects(table.frame[column]), kind
    return names, kind or resolve_kind(None, names, has_tasks)


def _given_ids(table: Table, column: str) -> Any:
    parse = (lambda t, c: objects(t.frame[c])) if table.frame[column].dtype.kind in "iu" else cells.texts
    ids = _required(table, column, parse)
    if ids is not None and all(re.fullmatch(r"\d+\.0+", str(item)) for item in ids):  # they were saved as floats
        ids = objects(item.partition(".")[0] for item in ids)
    first: dict[Any, int] = {}
    for position, item in enumerate(() if ids is None else ids):
        if first.setdefault(item, position) != position:
            earlier = table.frame.index[first[item]]
            raise table.fault(
                position,
                f'the id {item!r} is also on row {earlier}. Name a unique column with --id, or none with --id "".',
            )
    return ids


def _derived_ids(table: Table, hashed: Schema, inputs: Inputs) -> list[str]:
    """An image's path, else a hash of the row; and a number for each repeat."""
    paths = [table.require(name) for name, type in hashed.items() if type == "image"]
    if paths and isinstance(table.frame[paths[0]].iloc[0], str | Path):
        stems = [path.replace("\\", "/") for path in cells.texts(table, paths[0])]
    else:
        shared = {name: inputs.columns[name] for name in hashed if inputs.schema.get(name) == hashed[name]}
        others = _inputs(table, {name: type for name, type in hashed.items() if name not in shared})
        # The letter stops a spreadsheet from reading 12e4567 as a number.
        stems = ["r" + blake2b(d, digest_size=7).hexdigest() for d in Inputs(shared | others.columns).digests()]
    seen: Counter[str] = Counter()
    ids = []
    for stem in stems:
        seen[stem] += 1
        ids.append(stem if seen[stem] == 1 else f"{stem}-{seen[stem]}")
    return ids


def _describe(data: Dataset, roles: dict[str, str | None]) -> str:
    parts = [f"{len(data):,} items"]
    if data.task is not None:
        parts.append(f"{len(set(data.task)):,} tasks from {roles['task']}")
    if data.labelled.any():
        parts.append(f"{data.labelled.sum():,} labels from {roles['label']} ({data.kind})")
    parts.append("inputs " + listing(f"{name} ({type})" for name, type in data.inputs.schema.items()))
    return "; ".join(parts)
