"""Items with stable ids, and whatever labels and tasks they have."""

import copy
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.data.columns import factorize, has_repeats, item_fault, objects, plain
from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds import CLASSES, Kind, as_kind, infer_kind, is_collection
from fewlabel.errors import FewlabelError


class Dataset:
    """Items, some or all of them labelled.

    Args:
        x: The items: a 2-D array or sparse matrix of vectors, a list of texts, images (paths or pixel arrays),
            or a DataFrame of inputs.
        y: A label for each item. None or NaN is no label.
        task: Each item's task. Class names are local to their task.
        ids: A unique id for each item. By default its row number.
        kind: What the labels are, "classes", "number" or "tags". By default it is inferred.
        time: Within a task, items early in time are context and late ones queries.
        group: Items of one group stay on one side of that split.

    >>> data = Dataset([[0.0], [1.0], [2.0]], ["a", None, "b"])
    >>> data.kind, data.labelled.tolist()
    ('classes', [True, False, True])
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        task: Any = None,
        ids: Any = None,
        kind: str | None = None,
        *,
        time: Any = None,
        group: Any = None,
    ) -> None:
        self.inputs = Inputs.of(x)
        size = len(self.inputs)
        labels = _per_item("y", np.full(size, None) if y is None else y, size)
        self.task = None if task is None else _complete("task", task, size)
        self.group = None if group is None else _complete("group", group, size)
        self.time = None if time is None else _complete("time", time, size)
        if callable(ids):  # hashing every row takes longer than reading it, and training needs no ids
            self._make_ids = ids
        else:
            self.ids = _unique(_complete("ids", range(size) if ids is None else ids, size))
        self.kind = resolve_kind(kind, labels, has_tasks=task is not None)
        self.y = _label_array(self.kind or CLASSES, labels)
        self.others: dict[str, np.ndarray] = {}  # a table's unused columns, which help people to tell the rows
        self.unshown: dict[str, np.ndarray] = {}  # those that were excluded, by which results can still be grouped
        self.wanted = np.ones(size, dtype=bool)  # the items that match a filter, where the others are kept too

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        tasks = "" if self.task is None else f" in {len(set(self.task))} tasks"
        return f"Dataset({len(self)} items{tasks}, {self.labelled.sum()} labelled, kind={self.kind})"

    @cached_property
    def ids(self) -> np.ndarray:
        return self._make_ids()

    @property
    def x(self) -> np.ndarray:
        """The inputs as one array: vectors, texts, images or a table's cells."""
        values = [column.values for column in self.inputs.columns.values()]
        return values[0] if len(values) == 1 else np.column_stack(values)

    @property
    def labelled(self) -> np.ndarray:
        return (self.kind or CLASSES).labelled(self.y)

    def take(self, rows: Any) -> "Dataset":
        """The items at these row numbers, or where this mask is true."""
        subset = copy.copy(self)
        subset.inputs = self.inputs.take(rows)
        subset.others = {name: values[rows] for name, values in self.others.items()}
        subset.unshown = {name: values[rows] for name, values in self.unshown.items()}
        for name in ("y", "ids", "task", "time", "group", "wanted"):
            if (values := getattr(self, name)) is not None:
                setattr(subset, name, values[rows])
        return subset

    def task_codes(self) -> np.ndarray:
        return np.zeros(len(self), dtype=np.int64) if self.task is None else codes(self.task)

    def rows_by_task(self) -> dict[Any, np.ndarray]:
        """Each task's row numbers. With no tasks, all rows stand under None."""
        groups = rows_by_code(self.task_codes())
        return {None if self.task is None else self.task[rows[0]]: rows for rows in groups}

    def copies(self, kind: str | None) -> np.ndarray:
        """A code that items share when labelling one of them answers for all.

        Equal rows of a table with a numeric target are repeated measurements, not copies.
        """
        if kind and as_kind(kind).repeats_differ and self.inputs.is_table:
            return np.arange(len(self))
        return codes(zip(self.task_codes().tolist(), self.inputs.digests(), strict=True))


def codes(values: Iterable[Hashable]) -> np.ndarray:
    """Number the distinct values in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.int64)


def rows_by_code(code: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(code, kind="stable"), np.cumsum(np.bincount(code))[:-1])


def resolve_kind(kind: str | None, labels: Iterable[Any], has_tasks: bool) -> Kind | None:
    return infer_kind(labels, has_tasks) if kind is None else as_kind(kind)


def _label_array(kind: Kind, labels: list[Any]) -> np.ndarray:
    if not set(map(type, labels)) <= {str, type(None)}:
        try:
            return kind.array(labels)
        except FewlabelError as error:
            raise item_fault(
                next(n for n, label in enumerate(labels) if _is_refused(kind, label)), str(error)
            ) from error
    code, names = factorize(labels)  # each name is checked once
    return kind.array(names)[code]


def _is_refused(kind: Kind, label: Any) -> bool:
    try:
        kind.array([label])
    except FewlabelError:
        return True
    return False


def _per_item(name: str, values: Any, size: int) -> list[Any]:
    if isinstance(values, list | tuple) and name == "y" and any(map(is_collection, values)):
        values = objects(values)  # tags, whose lists may all be of one length, or not
    if np.ndim(values) != 1 or len(values) != size:
        raise FewlabelError(f"{name} needs one value for each of {size} items; it has shape {np.shape(values)}.")
    values = values.tolist() if isinstance(values, np.ndarray) and values.dtype.kind not in "mM" else list(values)
    if set(map(type, values)) <= {str, int, type(None)} and "" not in values:
        return values
    return list(map(plain, values))


def _unique(ids: np.ndarray) -> np.ndarray:
    if has_repeats(ids.tolist()):
        [(repeated, _)] = Counter(ids).most_common(1)
        raise FewlabelError(f"The id {repeated!r} belongs to several items. Ids must be unique.")
    return ids


def _complete(name: str, values: Any, size: int) -> np.ndarray:
    column = _per_item(name, values, size)
    if None in column:
        raise FewlabelError(f"Item {column.index(None)} has no value in {name}. Every item needs one.")
    return objects(column)
