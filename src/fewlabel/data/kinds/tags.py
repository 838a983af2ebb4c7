"""Any number of tags an item."""

from collections.abc import Callable, Iterable, Sequence, Set
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.data.kinds.base import Kind
from fewlabel.data.spelling import NO_TAG, TAG_SEPARATOR
from fewlabel.errors import FewlabelError

if TYPE_CHECKING:
    from fewlabel.data.tables import Table


class Tags(Kind):
    """A label is a sorted tuple of names. The empty one says that no tag applies, which is not the same as no label."""

    has_classes = True
    metric = "micro F1"

    def parse(self, table: "Table", column: str) -> np.ndarray:
        from fewlabel.data.tags import read_tags  # pandas, which training need not load

        return read_tags(self, table, column)

    def check(self, label: Any) -> tuple[str, ...]:
        """From a list of names, or from one text that joins them."""
        parts = label.split(TAG_SEPARATOR) if isinstance(label, str) else label
        if not is_collection(parts) or not all(isinstance(part, str | int | np.integer) for part in parts):
            raise FewlabelError(f"{label!r} is no label: tags are a list of names, and [] is no tag.")
        names = {name for part in parts if (name := str(part).strip())}
        if joined := [name for name in names if TAG_SEPARATOR in name]:
            raise FewlabelError(f"The tag {joined[0]!r} has a {TAG_SEPARATOR!r} in it, which separates tags in a file.")
        tags = tuple(sorted(name for name in names if name.casefold() != NO_TAG))
        if 0 < len(tags) < len(names):
            raise FewlabelError(f"There are tags beside {NO_TAG!r}, which means no tag. Keep one or the other.")
        return tags

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        return np.array([label is not None for label in labels], dtype=bool)

    def names(self, label: Any) -> tuple[str, ...]:
        return tuple(label)

    def renamed(self, label: Any, rename: Callable[[Any], Any]) -> tuple[str, ...]:
        return tuple(sorted(set(map(rename, label))))

    def of_name(self, name: Any) -> tuple[str, ...]:
        return (name,)

    def targets(self, labels: Iterable[Any], classes: Sequence[Any]) -> np.ndarray:
        """Before any tag is known there is one empty column, since a head needs an output."""
        rows = [[name in label for name in classes] or [False] for label in labels]
        return np.array(rows, dtype=np.float32).reshape(len(rows), max(len(classes), 1))

    def labels(self, targets: np.ndarray, classes: Sequence[Any]) -> list[Any]:
        return [tuple(sorted(compress(classes, row == 1))) for row in targets]

    def score(self, error: Any) -> Any:
        return 1 - error

    def cell(self, label: Any) -> str:
        return f"{TAG_SEPARATOR} ".join(label) or NO_TAG


def is_collection(label: Any) -> bool:
    return isinstance(label, list | tuple | Set) or (isinstance(label, np.ndarray) and label.ndim == 1)
