"""Files of any supported format as a table of raw cells. A format's library is imported when it is needed."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fewlabel.data.formats.foreign import CITATION_SUFFIXES, CITATIONS
from fewlabel.data.table import Table
from fewlabel.errors import FewlabelError, listing
from fewlabel.limits import LIMITS, require_within

DELIMITED = (".csv", ".tsv", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (*DELIMITED, ".xlsx", *JSON_LINES, ".json", ".parquet", ".npz")
CURES = {
    **dict.fromkeys((".xls", ".xlsb", ".xlsm", ".ods", ".numbers"), "Save it as .xlsx or .csv."),
    **{suffix: f"It is in the {name} format. {CITATIONS}" for suffix, name in CITATION_SUFFIXES.items()},
}


def read_table(source: Any, expected: Collection[str] = (), encoding: str | None = None) -> Table:
    """Read a table's cells without interpreting them.

    Args:
        source: A file, a folder of images or a DataFrame.
        expected: Column names, which help to find the header and the sheet.
        encoding: A text file's encoding, if that is not UTF-8.
    """
    [table] = read_tables(source, expected, encoding, size=None)
    return table


def read_tables(source: Any, expected: Collection[str], encoding: str | None, size: int | None) -> Iterator[Table]:
    """The table in parts of `size` rows, where its format can be read in parts, or else whole."""
    if isinstance(source, pd.DataFrame):
        name, folder, frames = "The DataFrame", Path(), iter([source])
    elif (path := Path(source).expanduser()).is_dir():
        from fewlabel.data.formats.folders import read_folder

        frame = read_folder(path, lambda file: read_table(file, ["file_name", "filename"], encoding))
        name, folder, frames = str(path), path, iter([frame])
    else:
        name, folder, frames = str(path), path.parent, _read_file(path, expected, encoding, size)
    has_rows = False
    for frame in frames:
        if not frame.empty:
            has_rows = True
            yield _checked(frame, name, folder)
    if not has_rows:
        raise FewlabelError(f"{name} has no rows of data.")


def _read_file(path: Path, expected: Collection[str], encoding: str | None, size: int | None) -> Iterator[pd.DataFrame]:
    if not path.exists():
        raise FewlabelError(f"There is no file or folder {path}.")
    if path.suffix.lower() not in SUFFIXES:
        cure = CURES.get(path.suffix.lower(), f"Give a folder of images, or a file ending in {listing(SUFFIXES, 20)}.")
        raise FewlabelError(f"Cannot read {path}. {cure}")
    try:
        match path.suffix.lower():
            case ".xlsx":
                from fewlabel.data.formats.workbooks import read_workbook

                yield read_workbook(path, expected)
            case ".parquet":
                from fewlabel.data.formats.parquet import read_parquet

                yield from read_parquet(path, size)
            case ".npz":
                yield _read_npz(path)
            case _:
                yield from _read_text_file(path, expected, encoding, size)
    except PermissionError as error:
        raise FewlabelError(
            f"Cannot read {path}: it is not yours to read, or is open in a program such as Excel."
        ) from error
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FewlabelError(f"Cannot read {path}: {error}") from error


def _read_text_file(
    path: Path, expected: Collection[str], encoding: str | None, size: int | None
) -> Iterator[pd.DataFrame]:
    from fewlabel.data.formats import delimited, records, text

    with text.open_text(path, encoding, whole=size is None) as file:
        try:
            if path.suffix.lower() in DELIMITED:
                yield from delimited.read_delimited(file, path, expected, size)
            elif path.suffix.lower() in JSON_LINES:
                yield from records.read_json_lines(file, size)
            else:
                yield from records.read_json(file)
        except UnicodeError as error:
            raise text.undecodable(path, file.encoding) from error


def _read_npz(path: Path) -> pd.DataFrame:
    names = {"y": "label", "ids": "id"}
    with np.load(path, allow_pickle=False) as arrays:
        columns = {names.get(name, name): arrays[name] for name in arrays}
    return pd.DataFrame({name: list(a) if a.ndim > 1 else a for name, a in columns.items() if a.ndim})


def _checked(frame: pd.DataFrame, name: str, folder: Path) -> Table:
    require_within(name, frame.shape[1], "columns")
    names, repeated = _numbered([str(column).strip() for column in frame.columns])
    table = Table(frame.set_axis(names, axis=1), name, folder, repeated=repeated)
    for column, cells in table.frame.select_dtypes(exclude="number").items():
        if (strings := table.strings(column)) is not None:
            lengths = pc.binary_length(strings).to_numpy()  # known without counting, and never too few
            lengths = lengths if lengths.max() <= LIMITS["characters"][0] else pc.utf8_length(strings).to_numpy()
        else:
            lengths = np.array([len(cell) if isinstance(cell, str) else 0 for cell in cells.tolist()])
        require_within(f"{name}, row {frame.index[lengths.argmax()]}: {column}", lengths.max(), "characters")
    if name.lower().endswith(".xlsx"):
        from fewlabel.data.formats.workbooks import with_control_characters

        return replace(table, frame=with_control_characters(table.frame), escaped=table.frame)
    return table


def _numbered(names: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Distinct names, such as Comment (1) and Comment (2), and those that each repeated name became."""
    repeated: dict[str, list[str]] = {name: [] for name, count in Counter(names).items() if count > 1}
    distinct = []
    for name in names:
        if (numbered := repeated.get(name)) is not None:
            numbered.append(name := f"{name} ({len(numbered) + 1})")
        distinct.append(name)
    if len(set(distinct)) < len(distinct):
        raise FewlabelError(f"Several columns are named {listing(repeated)}. Rename them.")
    return distinct, repeated
