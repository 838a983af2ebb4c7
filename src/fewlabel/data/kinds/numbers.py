"""A quantity."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.data.columns import LARGEST, TOO_LARGE
from fewlabel.data.kinds.base import Kind
from fewlabel.errors import FewlabelError

if TYPE_CHECKING:
    from fewlabel.data.tables import Table


class Number(Kind):
    has_classes = False
    repeats_differ = True
    metric = "mean squared error"

    def parse(self, table: "Table", column: str) -> np.ndarray:
        from fewlabel.data import cells  # pandas, which training need not load

        return cells.numbers(table, column)

    def check(self, label: Any) -> float:
        number = math.nan
        with suppress(TypeError, ValueError, OverflowError):
            number = float(label)
        if not math.isfinite(number):
            raise FewlabelError(f"The label {label!r} is not a finite number, and the kind is 'number'.")
        if abs(number) > LARGEST:
            raise FewlabelError(f"The label {label!r} {TOO_LARGE}")
        return number

    def array(self, labels: Iterable[Any]) -> np.ndarray:
        return np.array([np.nan if label is None else self.check(label) for label in labels], dtype=float)

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        return ~np.isnan(labels)

    def targets(self, labels: Iterable[Any], classes: Sequence[Any]) -> np.ndarray:
        return np.fromiter(labels, dtype=np.float32)

    def labels(self, targets: np.ndarray, classes: Sequence[Any]) -> list[Any]:
        return targets.tolist()

    def score(self, error: Any) -> Any:
        return error
