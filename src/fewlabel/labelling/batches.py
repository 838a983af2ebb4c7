"""The batch file: written for a person to fill in, and read back however their spreadsheet saved it."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.dataset import Dataset
from fewlabel.data.images import for_a_browser
from fewlabel.data.inputs import Column
from fewlabel.data.tables import Table
from fewlabel.files import write_atomically

SKIP = "?"
IMAGES = "fewlabel-images"
WRITTEN = "label_as_written"  # in a predictions file, which tells what a person has changed


def item_table(
    data: Dataset, rows: list[int], task_column: str | None, folder: Path | None
) -> tuple[list[str], list[list[Any]]]:
    """The header and rows that show these items: id, task and inputs.

    Images are shown by a path from `folder`; those that have no file of their own are written there.
    """
    columns: dict[str, Any] = {"id": data.ids[rows].tolist()}
    if data.task is not None and task_column:
        columns[task_column] = data.task[rows].tolist()
    for name, column in data.inputs.columns.items():
        if column.type != "vector" and (column.type != "image" or folder):
            clashes = (
                name.casefold() in ("id", "label", "confidence", "source", "low", "high", "probability")
                or name in columns
            )
            columns[f"{name} (input)" if clashes else name] = [shown(column, row, folder) for row in rows]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def shown(column: Column, row: int, folder: Path | None = None) -> Any:
    """A cell as a person would write it."""
    value = column.values[row]
    if column.type in ("text", "category"):
        return value
    if column.type == "image":
        assert folder is not None
        return Path(os.path.relpath(value if isinstance(value, Path) else image_file(value, folder), folder)).as_posix()
    if np.isnan(value):
        return None
    if column.type == "date":
        return (datetime(1970, 1, 1) + timedelta(seconds=round(value * 86400))).isoformat(" ").removesuffix(" 00:00:00")
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(value)


def image_file(image: Any, folder: Path) -> Path:
    content, format = for_a_browser(image)
    path = folder / IMAGES / f"{sha256(content).hexdigest()[:16]}.{format}"
    write_atomically(path, content)
    return path


@dataclass(frozen=True)
class Annotation:
    """Where a row of a Label Studio export came from."""

    who: str
    at: str
    is_truth: bool
    key: str  # the same in every later export, until the annotation is changed


@dataclass(frozen=True)
class Batch:
    """A filled-in file. `answers` are the label cells as text, "" where nothing was filled in."""

    table: Table
    column: str
    items: list[str]
    answers: list[str]
    annotations: list[Annotation]  # empty unless the file is Label Studio's

    @classmethod
    def of(
        cls, table: Table, id_column: str, column: str, known: Collection[str], annotations: Sequence[Annotation] = ()
    ) -> "Batch":
        ids, answers = cells.texts(table, id_column), cells.texts(table, column)
        # A row with neither is a remark or a total.
        table = table.keep(used := (ids != "") | (answers != ""))
        respelled: dict[str, list[str]] = {}
        for item in known if any(item not in known for item in ids[used]) else ():
            respelled.setdefault(_id_key(item), []).append(item)
        items: list[str] = []
        for position, item in enumerate(ids[used]):
            matches = [item] if item in known else respelled.get(_id_key(item), [])
            if len(matches) != 1:
                problem = f"no item has the id {item!r}" if item else "the id is empty"
                raise table.fault(position, f"{problem}. Restore the id that `select` wrote, or delete the row.")
            items += matches
        return cls(
            table,
            column,
            items,
            [SKIP if set(a) == {SKIP} else a for a in answers[used]],
            list(compress(annotations, used)),
        )

    def numbers(self) -> np.ndarray:
        return cells.numbers(self.table, self.column)


def _id_key(item: str) -> str:
    """What is left of an id after a spreadsheet has read 007 as a number."""
    key = cells.name_key(item)
    return key.lstrip("0") or "0" if key.isdigit() else key
