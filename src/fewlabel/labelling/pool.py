"""A pool's items by id, and the copies of labelled items that outlive its file."""

from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import Column, Inputs, objects
from fewlabel.labelling.store import Item


def snapshot(data: Dataset, row: int) -> Item:
    """An item as JSON. Images are too large to keep, and stay in their files."""
    columns = data.inputs.columns.items()
    inputs = {name: np.asarray(column.values[row]).tolist() for name, column in columns if column.type != "image"}
    return Item(None if data.task is None else str(data.task[row]), inputs)


def with_departed(data: Dataset, items: dict[str, Item]) -> Dataset:
    """The pool followed by labelled items that have left its file, so that they go on teaching."""
    tasks = {None} if data.task is None else set(data.task)
    usable = {key: item for key, item in items.items() if item.task in tasks and _fits(item, data.inputs)}
    if not usable:
        return data

    def extended(name: str, column: Column) -> Column:
        values = [item.inputs[name] for item in usable.values()]
        added = objects(values) if column.values.dtype == object else np.array(values, dtype=column.values.dtype)
        return Column(column.type, np.concatenate([column.values, added]))

    inputs = Inputs({name: extended(name, column) for name, column in data.inputs.columns.items()})
    task = None if data.task is None else [*data.task, *(item.task for item in usable.values())]
    return Dataset(inputs, task=task, ids=objects([*data.ids, *usable]))


def _fits(item: Item, inputs: Inputs) -> bool:
    def fits(value: Any, example: Any) -> bool:
        return isinstance(value, str) == isinstance(example, str) and np.shape(value) == np.shape(example)

    columns = inputs.columns.items()
    return all(name in item.inputs and fits(item.inputs[name], column.values[0]) for name, column in columns)
