"""One class an item."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.data.kinds.base import Kind
from fewlabel.errors import FewlabelError

if TYPE_CHECKING:
    from fewlabel.data.tables import Table


class Classes(Kind):
    has_classes = True
    metric = "accuracy"

    def parse(self, table: "Table", column: str) -> np.ndarray:
        from fewlabel.data import cells  # pandas, which training need not load

        return cells.names(table, column)

    def check(self, label: Any) -> Any:
        if not isinstance(label, str | int | float) or (isinstance(label, float) and not math.isfinite(label)):
            raise FewlabelError(f"{label!r} is no label: a class is a name or a number. For several, the kind is tags.")
        return int(label) if isinstance(label, float) and label.is_integer() else label

    def names(self, label: Any) -> tuple[Any, ...]:
        return (label,)

    def renamed(self, label: Any, rename: Callable[[Any], Any]) -> Any:
        return rename(label)

    def targets(self, labels: Iterable[Any], classes: Sequence[Any]) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(classes)}
        return np.array([numbers[label] for label in labels], dtype=np.int64)

    def labels(self, targets: np.ndarray, classes: Sequence[Any]) -> list[Any]:
        return [classes[number] for number in targets]

    def score(self, error: Any) -> Any:
        return 1 - error
