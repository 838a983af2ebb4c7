"""Results as DataFrames, whose ids and index are those of the pool's own table."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.exchange.item_tables import heading, item_table
from fewlabel.store.pool import Pool


def source_ids(pool: Pool, items: Iterable[str]) -> list[Any]:
    """The store's ids are texts, where a DataFrame's may be whole numbers."""
    return [pool.source_ids[pool.row_of[item]] if item in pool.row_of else item for item in items]


def of_rows(pool: Pool, header: list[str], rows: list[list[Any]], index: pd.Index | None) -> pd.DataFrame:
    """For rows that each begin with the id of one of the pool's items."""
    items = [row[0] for row in rows]
    positions = [pool.row_of[item] for item in items]
    frame = pd.DataFrame(
        rows, positions if index is None else index[positions].set_names([None] * index.nlevels), header
    )
    return frame.assign(id=source_ids(pool, items))


def of_items(pool: Pool, items: Sequence[str], index: pd.Index | None) -> pd.DataFrame:
    """With every input, images and vectors too."""
    rows = [pool.row_of[item] for item in items]
    frame = of_rows(pool, *item_table(pool.data, rows, pool.layout.task, None), index)
    for name, column in pool.data.inputs.columns.items():
        if column.type in ("image", "vector"):
            frame[heading(name, pool.layout.task)] = [str(v) if isinstance(v, Path) else v for v in column.values[rows]]
    return frame


def of_records(of: Any, records: Sequence[Any]) -> pd.DataFrame:
    """With a column for each field `of` their dataclass."""
    return pd.DataFrame(map(astuple, records), columns=[field.name for field in fields(of)])
