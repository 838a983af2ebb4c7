"""What a model sees of each item: named columns, each of one type."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within

ColumnType: TypeAlias = Literal["number", "date", "category", "text", "image", "vector"]
Schema: TypeAlias = Mapping[str, ColumnType]
TABLE_TYPES = ("number", "date", "category")


def objects(values: Any) -> np.ndarray:
    """A 1-D object array, even of things that NumPy would unpack."""
    return np.fromiter(values, dtype=object)


@dataclass(frozen=True)
class Column:
    """One input.

    Numbers and dates (in days) are floats with NaN for missing, categories and texts are strings
    with "" for missing, an image is a path, encoded bytes or a pixel array, and vectors are [N, D].
    """

    type: ColumnType
    values: np.ndarray

    @cached_property
    def digests(self) -> list[bytes]:
        """A hash of each value's content."""
        values = map(str.casefold, self.values) if self.type == "category" else self.values
        return [blake2b(_content(value), digest_size=16).digest() for value in values]


def _content(value: Any) -> bytes:
    if isinstance(value, Path):
        return value.read_bytes()
    if isinstance(value, np.ndarray):
        return repr(value.shape).encode() + value.tobytes()
    if isinstance(value, float):
        return f"{value + 0.0:.12g}".encode()  # spreadsheets drop the last digits
    return value if isinstance(value, bytes) else value.encode(errors="replace")


@dataclass(frozen=True)
class Inputs:
    columns: dict[str, Column]

    @classmethod
    def of(cls, x: Any) -> "Inputs":
        """Wrap vectors [N, D], pixels [N, H, W] or [N, H, W, 3], texts, or images."""
        if isinstance(x, Inputs):
            return x
        if isinstance(x, str) or not hasattr(x, "__len__") or len(x) == 0:
            raise FewlabelError("Give a non-empty list of items: a 2-D array of vectors, texts or images.")
        if hasattr(x, "columns"):
            from fewlabel.data.reading import read

            return read(x, inputs=[str(name) for name in x.columns], label="", id="").inputs
        first = next(iter(x))
        if isinstance(first, str):
            texts = objects(t if isinstance(t, str) else "" for t in x)
            require_within("A text", max(map(len, texts)), "characters")
            return cls({"text": Column("text", texts)})
        if isinstance(first, Path | bytes) or np.ndim(first) > 1:
            images = (image if isinstance(image, Path | bytes) else np.asarray(image) for image in x)
            return cls({"image": Column("image", objects(images))})
        return cls({"x": vector_column(x)})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).values)

    @property
    def schema(self) -> dict[str, ColumnType]:
        return {name: column.type for name, column in self.columns.items()}

    @property
    def is_table(self) -> bool:
        return all(column.type in TABLE_TYPES for column in self.columns.values())

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs({name: Column(c.type, c.values[rows]) for name, c in self.columns.items()})

    def digests(self) -> list[bytes]:
        """A hash of each row, whatever the order of the columns."""
        columns = [self.columns[name].digests for name in sorted(self.columns, key=str.casefold)]
        return [b"".join(parts) for parts in zip(*columns, strict=True)]


def vector_column(rows: Any) -> Column:
    try:
        vectors = np.asarray(rows, dtype=np.float32)
    except (ValueError, TypeError) as error:
        raise FewlabelError("Vectors must be rows of numbers, all of one length.") from error
    if vectors.ndim != 2 or vectors.shape[1] == 0:
        raise FewlabelError(f"Vectors must be 2-D, a row for each item; these have shape {vectors.shape}.")
    require_within("Each vector", vectors.shape[1], "columns")
    if (infinite := np.isinf(vectors).any(1)).any():
        raise FewlabelError(f"Vector {infinite.argmax()} holds an infinite value. Use NaN for a missing one.")
    return Column("vector", vectors)
