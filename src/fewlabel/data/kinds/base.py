"""What every kind of label is."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from fewlabel.data.tables import Table


class Kind(str):
    """Parses, checks, encodes, scores and shows one kind of label. Its `Distribution` decides and is calibrated.

    It equals its name, so that `data.kind == "classes"` holds and JSON stores it as text.
    """

    has_classes: ClassVar[bool]  # its labels are made of names
    repeats_differ: ClassVar[bool] = False  # equal rows of a table are repeated measurements, not copies
    several: ClassVar[bool] = False  # a label is any number of its classes
    metric: ClassVar[str]  # the name of `score`
    measure: ClassVar[str]  # the name of what `Distribution.merit` gives first
    baseline: ClassVar[str]  # `Distribution.constant` in words
    head: ClassVar[str]  # the default

    @property
    def form(self) -> str:
        """The kind that a head, a learner or a strategy must be for."""
        return self

    def ordered(self, names: Iterable[Any]) -> list[Any]:
        """The one order of classes that no list gives."""
        return sorted(names, key=lambda name: (isinstance(name, str), name))

    def check_unlisted(self, name: Any) -> None:
        """Refuse what cannot be a new class without a list."""

    def refined(self, distribution: Any, classes: Sequence[Any]) -> Any:
        """A head's distribution, with what this kind knows beyond its `form`."""
        return distribution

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

    def error(self, predicted: np.ndarray, y: np.ndarray) -> float:
        """The mean error of some predictions, both as `targets` gives them."""
        raise NotImplementedError

    def score(self, error: Any) -> Any:
        """The `metric`, from an `error`."""
        return 1 - error

    def distances(self, labels: Sequence[Any], classes: Sequence[Any]) -> np.ndarray:
        """[n, n], how far people who give these labels are from agreeing."""
        return np.array([[a != b for a in labels] for b in labels], dtype=float)

    def tolerance(self, labels: Iterable[Any]) -> float:
        """How far apart two answers may be without a dispute, where the items have these labels."""
        return 0.0

    def shown(self, value: float) -> str:
        """A value of the `measure`."""
        return f"{value:.0%}"

    def cell(self, label: Any) -> Any:
        """The label as a table shows it, and `parse` reads it."""
        return label
