"""One typed input of all items."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within

ColumnType: TypeAlias = Literal["number", "date", "category", "text", "image", "vector"]
Schema: TypeAlias = Mapping[str, ColumnType]
# How a column is written, as plain JSON: "decimal comma", "day first", or deep images' black and white.
Style: TypeAlias = str | list[float]
Styles: TypeAlias = Mapping[str, Style]
DIGEST_SIZE = 16
ROWS_AT_ONCE = 2048  # whose digests fit the processor's cache
LARGEST = 1e30  # models work in 32-bit floats, which end at 3e38, and no measurement comes near
TOO_LARGE = f"is beyond {LARGEST:g}, which is more than a model can take. Correct it, or leave it empty."
BY_TYPE = "by pixel type"  # the style of images whose levels are those of their type, such as 0 to 65,535


@dataclass(frozen=True)
class Column:
    """One input.

    Numbers and dates (in days) are floats with NaN for missing, categories and texts are strings
    with "" for missing, an image is a path, encoded bytes or a pixel array, and vectors are [N, D].
    """

    type: ColumnType
    values: np.ndarray
    style: Style | None = None

    def take(self, rows: Any) -> "Column":
        return replace(self, values=self.values[rows])

    def are_filled(self, rows: np.ndarray) -> np.ndarray:
        if self.type in ("number", "date"):
            return ~np.isnan(self.values[rows])
        return self.values[rows] != "" if self.type in ("category", "text") else np.ones(len(rows), dtype=bool)

    @cached_property
    def digests(self) -> list[bytes]:
        """A hash of each value's content."""
        code, digests = self.distinct_digests
        return digests[code].tolist()

    @cached_property
    def distinct_digests(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place in an array of digests, and that array. A value that repeats is hashed once."""
        contents: Iterable[bytes]
        if self.type in ("number", "date"):
            distinct, code = np.unique(self.values + 0.0, return_inverse=True)
            contents = map(b"%.12g".__mod__, distinct.tolist())  # spreadsheets drop the last digits
        elif self.type in ("category", "text"):
            code, texts = factorize(self.values.tolist())
            contents = (
                text.encode(errors="replace")
                for text in (map(str.casefold, texts) if self.type == "category" else texts)
            )
        else:
            code, contents = np.arange(len(self.values)), map(_content, self.values)
        return code, np.frombuffer(hash_each(contents, DIGEST_SIZE), f"V{DIGEST_SIZE}")


def say_style(column: str, one: str, other: str) -> str:
    return f'Say which with --style "{column}={one}" or "{column}={other}" (styles=).'


class ScaledPath(type(Path())):  # type: ignore[misc]
    """The path of an image of over 8 bits, with the values that are black and white in its pool."""

    levels: list[float] | None = None

    @classmethod
    def of(cls, path: Path | str, levels: list[float] | None) -> "ScaledPath":
        scaled = cls(path)
        scaled.levels = levels
        return scaled

    def __reduce__(self) -> Any:
        return self.of, (str(self), self.levels)


def _content(value: Path | np.ndarray | bytes) -> bytes:
    if isinstance(value, ScaledPath):
        return repr(value.levels).encode() + value.read_bytes()
    if isinstance(value, Path):
        return value.read_bytes()
    return value if isinstance(value, bytes) else repr(value.shape).encode() + value.tobytes()


def row_digests(columns: Mapping[str, Column]) -> Iterator[bytes]:
    """Each row's digests end to end, whatever the order of the columns."""
    ordered = [columns[name].distinct_digests for name in sorted(columns, key=str.casefold)]
    for start in range(0, len(ordered[0][0]), ROWS_AT_ONCE):
        block = np.column_stack([digests[code[start : start + ROWS_AT_ONCE]] for code, digests in ordered])
        yield from block.view(f"V{DIGEST_SIZE * len(columns)}").ravel().tolist()


def hash_each(contents: Iterable[bytes], size: int) -> bytes:
    """The contents' hashes of `size` bytes, end to end."""
    digests, fresh = bytearray(), blake2b(digest_size=size).copy  # a copy is quicker than a new one
    for content in contents:
        hasher = fresh()
        hasher.update(content)
        digests += hasher.digest()
    return bytes(digests)


def factorize(values: list[Hashable]) -> tuple[np.ndarray, list[Any]]:
    """Each value's place among the distinct values, and those in order of first appearance."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == len(values):
        return np.arange(len(values)), distinct
    place = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(place.__getitem__, values), np.int64, len(values)), distinct


def has_repeats(values: list[Hashable]) -> bool:
    hashes = np.sort(np.fromiter(map(hash, values), np.int64, len(values)))  # quicker than a set of many
    return bool((hashes[1:] == hashes[:-1]).any()) and len(set(values)) < len(values)


def objects(values: Any) -> np.ndarray:
    """A 1-D object array, even of things that NumPy would unpack."""
    return np.fromiter(values, dtype=object)


def plain(value: Any) -> Any:
    """A Python scalar, or None for every spelling of a missing value."""
    if value is None or type(value) is str:
        return value or None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else value
    if isinstance(value, np.ndarray) and value.size != 1:
        return value.tolist()
    value = value.item() if hasattr(value, "item") else value
    # pandas' NA has no truth value, and is matched by name to keep pandas out of training.
    return None if type(value).__name__ == "NAType" or value != value or value == "" else value


def item_fault(position: int, problem: str) -> FewlabelError:
    return FewlabelError(f"Row {position} (counting from 0): {problem}")


def vector_column(rows: Any, fault: Callable[[int, str], Exception] = item_fault) -> Column:
    if hasattr(rows, "toarray"):  # a sparse matrix, whose width is checked before it is filled
        require_within("Each vector", rows.shape[-1], "columns")
        rows = rows.astype(np.float32).toarray()
    try:
        with np.errstate(over="ignore"):
            vectors = np.asarray(rows, dtype=np.float32)
    except (ValueError, TypeError) as error:
        raise FewlabelError("Vectors must be rows of numbers, all of one length.") from error
    if vectors.ndim != 2 or vectors.shape[1] == 0:
        raise FewlabelError(f"Vectors must be 2-D, a row for each item; these have shape {vectors.shape}.")
    require_within("Each vector", vectors.shape[1], "columns")
    largest = np.fmax(np.fmax.reduce(vectors, axis=1), -np.fmin.reduce(vectors, axis=1))  # with no copy of them all
    if (too_large := largest > LARGEST).any():
        raise fault(int(too_large.argmax()), f"a value is infinite or {TOO_LARGE.removeprefix('is ')}")
    return Column("vector", vectors)


def image_column(images: np.ndarray, style: Style | None = None) -> Column:
    """Files of over 8 bits are scaled alike: between the levels of `style`, or of these images if it is None."""
    paths = [image for image in images if isinstance(image, Path)]
    if style is None and paths:
        from fewlabel.data.images import pool_levels

        style = pool_levels(paths)
    if isinstance(style, list):
        images = objects(ScaledPath.of(image, style) if isinstance(image, Path) else image for image in images)
    return Column("image", images, style)
