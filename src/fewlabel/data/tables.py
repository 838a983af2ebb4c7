"""Files of any supported format as a table of raw cells."""

import io
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.folders import list_images
from fewlabel.data.grids import below_header, read_csv, read_text, read_xlsx
from fewlabel.errors import FewlabelError, listing, suggestion
from fewlabel.limits import require_within


@dataclass(frozen=True)
class Table:
    """Cells as the source has them. The frame's index holds the row numbers that a person would see."""

    frame: pd.DataFrame
    name: str
    folder: Path

    def find(self, column: str) -> str | None:
        """The table's own spelling of a column name."""
        if column in self.frame:
            return column
        return next((name for name in self.frame if name.casefold() == column.strip().casefold()), None)

    def require(self, column: str) -> str:
        if (found := self.find(column)) is None:
            raise FewlabelError(f"{self.name} has no column {column!r}. {suggestion(column, self.frame)}")
        return found

    def keep(self, rows: np.ndarray) -> "Table":
        return replace(self, frame=self.frame[rows])

    def fault(self, position: int, problem: str) -> FewlabelError:
        return FewlabelError(f"{self.name}, row {self.frame.index[position]}: {problem}")


def read_table(source: Any, expected: Collection[str] = ()) -> Table:
    """Read a file, an image folder or a DataFrame. `expected` column names help to find the header."""
    if isinstance(source, pd.DataFrame):
        return _table(source, "The DataFrame", Path())
    path = Path(source).expanduser()
    if path.is_dir():
        return _table(pd.DataFrame(list_images(path)), str(path), path)
    if not path.exists():
        raise FewlabelError(f"There is no file or folder {path}.")
    suffix = path.suffix.lower()
    if suffix not in _GRID_READERS | _FRAME_READERS:
        formats = listing(_GRID_READERS | _FRAME_READERS, 20)
        raise FewlabelError(f"Cannot read {path}. Give a folder of images, or a file ending in {formats}.")
    try:
        if suffix in _GRID_READERS:
            frame = below_header(_GRID_READERS[suffix](path, expected), expected)
        else:
            frame = _FRAME_READERS[suffix](path)
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FewlabelError(f"Cannot read {path}: {error}") from error
    return _table(frame, str(path), path.parent)


def _table(frame: pd.DataFrame, name: str, folder: Path) -> Table:
    frame = frame.rename(columns=lambda column: str(column).strip())
    if frame.empty:
        raise FewlabelError(f"{name} has no rows of data.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise FewlabelError(f"{name} has two columns named {repeated!r}. Rename one.")
    require_within(name, frame.shape[1], "columns")
    for column, cells in frame.select_dtypes(exclude="number").items():
        lengths = [len(cell) if isinstance(cell, str) else 0 for cell in cells.tolist()]
        require_within(f"{name}, row {frame.index[np.argmax(lengths)]}: {column}", max(lengths), "characters")
    return Table(frame, name, folder)


def _read_json_lines(path: Path) -> pd.DataFrame:
    records = {}
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        try:
            if line.strip():
                records[number] = {**json.loads(line)}
        except (ValueError, TypeError, RecursionError) as error:
            raise FewlabelError(f"line {number} is not a JSON object.") from error
    require_within("it", len({key for record in records.values() for key in record}), "columns")
    return pd.DataFrame(list(records.values()), list(records), dtype=object)


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(range(1, len(frame) + 1))


def _read_npz(path: Path) -> pd.DataFrame:
    names = {"y": "label", "ids": "id"}
    with np.load(path, allow_pickle=False) as arrays:
        columns = {names.get(name, name): arrays[name] for name in arrays}
    return pd.DataFrame({name: list(a) if a.ndim > 1 else a for name, a in columns.items() if a.ndim})


_GRID_READERS: dict[str, Callable[[Path, Collection[str]], list[Sequence[Any]]]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], lambda path, _: read_csv(path)),
    ".xlsx": read_xlsx,
}
_FRAME_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".parquet": _read_parquet,
    ".npz": _read_npz,
}
