"""A filled-in batch, read back however a spreadsheet saved it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from fewlabel.data import cells
from fewlabel.data.bookkeeping import WRITTEN, is_ours
from fewlabel.data.inputs import objects
from fewlabel.data.kinds import TAGS
from fewlabel.data.labels import has_several, with_plain_labels
from fewlabel.data.tables import Table, read_table
from fewlabel.data.tags import with_marks_joined
from fewlabel.exchange.recognition import items_of
from fewlabel.store.pool import Pool
from fewlabel.store.validation import SKIP


@dataclass(frozen=True)
class Annotation:
    """Where a row of a Label Studio export came from."""

    who: str
    at: str
    is_truth: bool
    key: str  # the same in every later export, until the annotation is changed


@dataclass(frozen=True)
class Batch:
    """`answers` are the label cells as text, "" where nothing was filled in."""

    table: Table
    column: str
    items: list[str]
    answers: list[str]
    annotations: list[Annotation]  # empty unless the file is Label Studio's

    @classmethod
    def of(
        cls, pool: Pool, table: Table, id_column: str, column: str, annotations: Sequence[Annotation] = ()
    ) -> "Batch":
        ids, answers = cells.texts(table, id_column), cells.texts(table, column)
        # A row with neither is a remark or a total.
        table = table.keep(used := (ids != "") | (answers != ""))
        given = [SKIP if set(answer) == {SKIP} else answer for answer in answers[used]]
        return cls(table, column, items_of(pool, table, id_column), given, list(compress(annotations, used)))

    @property
    def filled(self) -> Table:
        """The rows that have a label."""
        return self.table.keep(objects(answer not in ("", SKIP) for answer in self.answers).astype(bool))


def as_table(pool: Pool, source: Any) -> Table:
    """A file, a DataFrame, or labels by id."""
    if isinstance(source, Mapping | pd.Series):
        rows = pd.DataFrame(list(source.items()), columns=["id", "label"], dtype=object)
        return Table(rows.set_axis(range(1, len(rows) + 1)), "The labels", Path())
    if isinstance(source, pd.DataFrame) and source.index.name and source.index.name not in source:
        source = source.reset_index()
    table = read_table(source, ["id", "label"], pool.layout.encoding)
    return replace(table, styles=pool.layout.styles, is_ours=is_ours(table))


def table_batch(pool: Pool, table: Table) -> Batch:
    id_column = table.find("id") or table.require(pool.layout.id or "id")
    table = table if table.find("label") else with_marks_joined(table, pool.layout.label)
    column = table.find("label") or table.require(pool.layout.label or "label")
    table = with_plain_labels(table, column, pool.kind or (TAGS if has_several(table, column) else None))
    if written := table.find(WRITTEN):  # the model's predictions are not labels
        table = table.keep(cells.texts(table, column) != cells.texts(table, written))
    return Batch.of(pool, table, id_column, column)
