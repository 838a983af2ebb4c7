"""A table of raw cells, whatever file it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.data.columns import Style, Styles, factorize
from fewlabel.data.notes import warn
from fewlabel.data.spelling import as_text
from fewlabel.errors import FewlabelError, suggestion

SAMPLE = 1000


@dataclass(frozen=True)
class Table:
    """Cells as the source has them. The frame's index holds the row numbers that a person would see."""

    frame: pd.DataFrame
    name: str
    folder: Path
    styles: Styles = field(default_factory=dict)  # how earlier files wrote these columns
    repeated: Mapping[str, list[str]] = field(default_factory=dict)  # the columns that share a name, numbered
    escaped: pd.DataFrame | None = None  # a workbook's cells as it stores them, which ids are derived from
    is_ours: bool = False  # we wrote it, so a point in a number is a decimal one
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # what is known of its columns

    def find(self, column: str) -> str | None:
        """The table's own spelling of a column name."""
        if column in self.frame:
            return column
        if numbered := self.repeated.get(column):
            raise FewlabelError(f"{self.name} has two columns named {column!r}. Rename one, or say {numbered[0]!r}.")
        spellings = (name for name in (*self.frame, *self.repeated) if name.casefold() == column.strip().casefold())
        return next(map(self.find, spellings), None)

    def require(self, column: str) -> str:
        if (found := self.find(column)) is None:
            raise FewlabelError(f"{self.name} has no column {column!r}. {suggestion(column, self.frame)}")
        return found

    def keep(self, rows: np.ndarray) -> "Table":
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def top(self, rows: int) -> "Table":
        if (key := ("top", rows)) not in self.memo:
            self.memo[key] = replace(self, frame=self.frame.iloc[:rows])
        return self.memo[key]

    def fault(self, position: int, problem: str) -> FewlabelError:
        return FewlabelError(f"{self.name}, row {self.frame.index[position]}: {problem}")

    def strings(self, column: str) -> Any:
        """The column as an Arrow array with "" for missing, or None if its cells may be of other types."""
        cells = self.frame[column]
        if cells.dtype == object or cells.dtype == "category" or not pd.api.types.is_string_dtype(cells.dtype):
            return None
        strings = pa.array(cells)
        if isinstance(strings, pa.ChunkedArray):
            strings = strings.chunk(0) if strings.num_chunks == 1 else strings.combine_chunks()
        return pc.fill_null(strings, "") if strings.null_count else strings

    def distinct(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's place in a list of the column's texts, which has few repeats, so that each is parsed once."""
        if (key := ("distinct", column)) not in self.memo:
            if (strings := self.strings(column)) is None:
                self.memo[key] = factorize(list(map(as_text, self.frame[column].tolist())))
            elif len(strings[:SAMPLE].unique()) > 0.9 * SAMPLE:  # too few repeats to be worth finding
                self.memo[key] = np.arange(len(strings)), _as_texts(strings)
            else:
                encoded = strings.dictionary_encode()
                self.memo[key] = encoded.indices.to_numpy(), _as_texts(encoded.dictionary)
        return self.memo[key]

    def style(self, column: str, shown: Style | None = None) -> Style | None:
        """The style to read a column in: the one that its cells show, or else that of earlier files."""
        earlier = next((style for name, style in self.styles.items() if name.casefold() == column.casefold()), None)
        if shown and earlier and shown != earlier:
            warn(f"{self.name} writes {column} with the {shown}, and is read so. Earlier data had the {earlier}.")
        return shown or earlier


def _as_texts(strings: Any) -> list[str]:
    """`as_text` of each, which leaves most of them as they are."""
    texts = strings.to_numpy(zero_copy_only=False).tolist()
    padded = pc.or_(pc.starts_with(strings, " "), pc.ends_with(strings, " "))
    for position in pc.indices_nonzero(pc.or_(padded, pc.invert(pc.ascii_is_printable(strings)))).to_pylist():
        texts[position] = as_text(texts[position])
    return texts
