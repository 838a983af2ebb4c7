"""What every kind of label is."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from fewlabel.data.tables import Table


class Kind(str):
    """Parses, checks, encodes, scores and shows one kind of label.

    It equals its name, so that `data.kind == "classes"` holds and JSON stores it as text.
    """

    has_classes: ClassVar[bool]  # its labels are made of names
    repeats_differ: ClassVar[bool] = False  # equal rows of a table are repeated measurements, not copies
    metric: ClassVar[str]  # the name of `score`

    def parse(self, table: "Table", column: str) -> np.ndarray:
        """A column's labels, as `array` gives them."""
        raise NotImplementedError

    def check(self, label: Any) -> Any:
        """The label in its one form. What is no label of this kind is refused."""
        raise NotImplementedError

    def array(self, labels: Iterable[Any]) -> np.ndarray:
        """The labels as a Dataset holds them. None is no label."""
        return np.fromiter((None if label is None else self.check(label) for label in labels), dtype=object)

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        """True where an `array` has a label."""
        return np.not_equal(labels, np.array([None]))

    def names(self, label: Any) -> tuple[Any, ...]:
        """The classes that a label speaks of."""
        return ()

    def renamed(self, label: Any, rename: Callable[[Any], Any]) -> Any:
        """The label with each of its classes under the name that `rename` gives it."""
        return label

    def of_name(self, name: Any) -> Any:
        """The label of an item that is of this class and no other."""
        return name

    def targets(self, labels: Iterable[Any], classes: Sequence[Any]) -> np.ndarray:
        """The labels as a head learns from them, a row each."""
        raise NotImplementedError

    def labels(self, targets: np.ndarray, classes: Sequence[Any]) -> list[Any]:
        """The labels that these `targets` stand for."""
        raise NotImplementedError

    def score(self, error: Any) -> Any:
        """The `metric`, from the mean error of some predictions."""
        raise NotImplementedError

    def cell(self, label: Any) -> Any:
        """The label as a table shows it, and `parse` reads it."""
        return label
