"""Items as the cells that a person sees in a batch, a list of labels or the predictions."""

import os
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.images import for_a_browser
from fewlabel.data.inputs import Column
from fewlabel.files import write_atomically

IMAGES = "fewlabel-images"
OUR_COLUMNS = ("id", "label", "confidence", "source", "low", "high", "probability", "likelier", "doubt")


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
            columns[heading(name, task_column)] = [shown(column, row, folder) for row in rows]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def heading(name: str, task_column: str | None) -> str:
    """What an input's column is called in our files."""
    return f"{name} (input)" if name.casefold() in OUR_COLUMNS or name == task_column else name


def shown(column: Column, row: int, folder: Path | None = None) -> Any:
    """A cell as a person would write it."""
    value = column.values[row]
    if column.type in ("text", "category"):
        return value
    if column.type == "image":
        assert folder is not None
        return _path_from(folder, value if isinstance(value, Path) else image_file(value, folder))
    if np.isnan(value):
        return None
    if column.type == "date":
        return (datetime(1970, 1, 1) + timedelta(seconds=round(value * 86400))).isoformat(" ").removesuffix(" 00:00:00")
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(value)


def _path_from(folder: Path, file: Path) -> str:
    """Windows has no relative path from one drive to another."""
    is_nearby = file.absolute().drive == folder.absolute().drive
    return Path(os.path.relpath(file, folder) if is_nearby else file.absolute()).as_posix()


def image_file(image: Any, folder: Path) -> Path:
    content, format = for_a_browser(image)
    path = folder / IMAGES / f"{sha256(content).hexdigest()[:16]}.{format}"
    write_atomically(path, content)
    return path
