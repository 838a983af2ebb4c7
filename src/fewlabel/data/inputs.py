"""What a model sees of each item: named columns, each of one type."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.columns import Column, ColumnType, Style, image_column, objects, row_digests, vector_column
from fewlabel.data.columns import Schema as Schema
from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within
from fewlabel.portable import MISSING

TABLE_TYPES = ("number", "date", "category")


@dataclass(frozen=True)
class Inputs:
    columns: dict[str, Column]

    @classmethod
    def of(cls, x: Any, image_style: Style | None = None) -> "Inputs":
        """Wrap vectors [N, D], dense or sparse; pixels [N, H, W] or [N, H, W, 3]; texts; images; or a DataFrame."""
        if isinstance(x, Inputs):
            return x
        if hasattr(x, "toarray") and x.shape[0]:
            return cls({"x": vector_column(x)})
        if isinstance(x, str) or hasattr(x, "toarray") or not hasattr(x, "__len__") or len(x) == 0:
            raise FewlabelError("Give a non-empty list of items: a 2-D array of vectors, texts or images.")
        if hasattr(x, "columns"):
            from fewlabel.data.schema import named_schema, typed_columns
            from fewlabel.data.tables import read_table

            table = read_table(x)
            return cls(typed_columns(table, named_schema(table, list(table.frame))))
        first: Any = next((item for item in x if not _is_missing(item)), None)
        if isinstance(first, str):
            texts = objects(t if isinstance(t, str) else "" for t in x)
            require_within("A text", max(map(len, texts)), "characters")
            return cls({"text": Column("text", texts)})
        if isinstance(first, Path | bytes) or np.ndim(first) > 1:
            images = (image if isinstance(image, Path | bytes) else np.asarray(image) for image in x)
            return cls({"image": image_column(objects(images), image_style)})
        return cls({"x": vector_column(x)})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).values)

    @property
    def schema(self) -> dict[str, ColumnType]:
        return {name: column.type for name, column in self.columns.items()}

    @property
    def styles(self) -> dict[str, Style]:
        """How the columns were written, as plain JSON, so that later files can be read alike."""
        return {name: column.style for name, column in self.columns.items() if column.style}

    @property
    def is_table(self) -> bool:
        return all(column.type in TABLE_TYPES for column in self.columns.values())

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs({name: column.take(rows) for name, column in self.columns.items()})

    def part(self, rows: np.ndarray) -> "Inputs":
        """These rows as if they were the whole table, in which words elsewhere do not make their numbers text."""
        own = self.take(rows)
        if not (worded := [name for name, column in self.columns.items() if column.type in ("category", "text")]):
            return own
        from fewlabel.data.decimals import is_plain_number

        def is_numeric(inputs: Inputs, name: str) -> bool:
            cells = {cell for cell in inputs.columns[name].values if cell.casefold() not in MISSING}
            return bool(cells) and all(map(is_plain_number, cells))

        return own.with_numbers([name for name in worded if is_numeric(own, name) and not is_numeric(self, name)])

    def with_numbers(self, names: list[str]) -> "Inputs":
        """With these columns read as numbers, where they are text."""
        if not (worded := [name for name in names if self.schema.get(name) in ("category", "text")]):
            return self
        import pandas as pd

        from fewlabel.data.cells import typed_column
        from fewlabel.data.table import Table

        table = Table(pd.DataFrame({name: self.columns[name].values for name in worded}), "The items", Path())
        return Inputs(self.columns | {name: typed_column(table, name, "number") for name in worded})

    def digests(self) -> list[bytes]:
        """A hash of each row, whatever the order of the columns."""
        return list(row_digests(self.columns))


def _is_missing(item: Any) -> bool:
    return item is None or (isinstance(item, float) and item != item) or type(item).__name__ == "NAType"
