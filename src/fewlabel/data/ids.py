"""Items' ids: a column's, or derived from what each item is."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fewlabel.data import cells
from fewlabel.data.columns import Column, Schema, has_repeats, hash_each, objects, row_digests
from fewlabel.data.schema import typed_columns
from fewlabel.data.table import Table

HASH_BYTES = 7


def given_ids(table: Table, column: str) -> np.ndarray:
    is_whole = table.frame[column].dtype.kind in "iu"
    ids = objects(table.frame[column].tolist()) if is_whole else cells.texts(table, column)
    cells.require_filled(table, column, ids)
    if all(re.fullmatch(r"\d+\.0+", str(item)) for item in ids):  # they were saved as floats
        ids = objects(item.partition(".")[0] for item in ids)
    if has_repeats(ids.tolist()):
        first: dict[object, int] = {}
        position = next(position for position, item in enumerate(ids) if first.setdefault(item, position) != position)
        raise table.fault(
            position,
            f"the id {ids[position]!r} is also on row {table.frame.index[first[ids[position]]]}. "
            'Name a unique column (id=, or --id), or none with "". '
            "If the rows are several people's answers, give them to `fewlabel record --votes`.",
        )
    return ids


def id_stems(table: Table, hashed: Schema) -> tuple[Callable[[], list[str]], dict[str, Column]]:
    """What gives each row's image path or hash; and the columns that need not be parsed again."""
    paths = [table.require(name) for name, type in hashed.items() if type == "image"]
    if paths and isinstance(table.frame[paths[0]].iloc[0], str | Path):
        return [path.replace("\\", "/") for path in cells.texts(table, paths[0])].copy, {}
    columns = typed_columns(table if table.escaped is None else replace(table, frame=table.escaped), hashed)
    return partial(_hashes, columns), columns if table.escaped is None else {}


def _hashes(columns: dict[str, Column]) -> list[str]:
    hashes = hash_each(row_digests(columns), HASH_BYTES).hex(" ", HASH_BYTES)
    # The letter stops a spreadsheet from reading 12e4567 as a number.
    return f"r{hashes.replace(' ', ' r')}".split()


def derived_ids(stems: Callable[[], list[str]], kept: np.ndarray) -> np.ndarray:
    return RepeatCounter().ids(stems())[kept]


class RepeatCounter:
    """Makes ids of stems by numbering each repeat, from one part of a file to the next."""

    def __init__(self) -> None:
        self._earlier = np.empty(0, np.int64)  # sorted hashes, at 8 bytes a row

    def ids(self, stems: list[str]) -> np.ndarray:
        hashes = np.fromiter(map(hash, stems), np.int64, len(stems))
        before = np.searchsorted(self._earlier, hashes, "right") - np.searchsorted(self._earlier, hashes, "left")
        self._earlier = np.sort(np.concatenate([self._earlier, np.sort(hashes)]), kind="stable")
        repeated = self._earlier[1:][self._earlier[1:] == self._earlier[:-1]]
        ids, seen = objects(stems), Counter[str]()
        for row in np.flatnonzero(np.isin(hashes, repeated)).tolist():
            seen[stem := stems[row]] += 1
            if (number := before[row] + seen[stem]) > 1:
                ids[row] = f"{stem}-{number}"
        return ids
