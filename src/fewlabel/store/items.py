"""The store's copies of items: making them, comparing them, and learning from those that have left the pool."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fewlabel.data import cells
from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import Column, Inputs, objects
from fewlabel.store.database import Item

TASK = ""  # among an item's fields, where no column can have this name
SIMILAR = 0.8  # the share of a text that an edit leaves
COMPARED_CHARACTERS = 1000
Fields: TypeAlias = dict[str, Any]  # an item's inputs and task, in a form that can be compared


def copy_of(data: Dataset, row: int) -> Item:
    inputs = {name: _kept(column, row) for name, column in data.inputs.columns.items()}
    return Item(None if data.task is None else str(data.task[row]), inputs, (data.ids[row],))


def _kept(column: Column, row: int) -> Any:
    if column.type == "image":  # too large to keep
        return {"digest": image_digest(column.values[row])}
    value = column.values[row]
    return value if isinstance(value, str) else value.tolist()


def image_digest(image: Path | bytes | np.ndarray) -> str:
    content = image.read_bytes() if isinstance(image, Path) else image if isinstance(image, bytes) else image.tobytes()
    return blake2b(content, digest_size=16).hexdigest()


def fields_of(item: Item) -> Fields:
    """Without what saving a file again can change: case, spacing and a number's last digits."""
    values = item.inputs if item.task is None else item.inputs | {TASK: item.task}
    return {name.casefold(): _comparable(value) for name, value in values.items()}


def _comparable(value: Any) -> Any:
    if isinstance(value, str):
        return cells.name_key(value)
    if isinstance(value, dict):
        return bytes.fromhex(value["digest"])
    if isinstance(value, list):
        return blake2b(np.array(value, np.float32).tobytes(), digest_size=16).digest()
    return np.inf if np.isnan(value) else float(f"{value:.9g}")  # no input is infinite, and NaN equals nothing


def shared_names(a: Fields, b: Fields) -> tuple[str, ...]:
    """The fields that both have, read in the same way. A project's inputs can change."""
    return tuple(name for name in a if type(a[name]) is type(b.get(name)))


def are_equal(a: Fields, b: Fields) -> bool:
    return all(a[name] == b[name] for name in shared_names(a, b))


def could_be_an_edit(a: Fields, b: Fields) -> bool:
    """At least half of the inputs are the same, or nearly the same text."""
    return is_mostly(is_similar(a[name], b[name]) for name in shared_names(a, b) if name != TASK)


def is_mostly(tests: Iterable[bool]) -> bool:
    return sum(1 if passed else -1 for passed in tests) >= 0


def is_similar(a: Any, b: Any) -> bool:
    if a == b or not isinstance(a, str):
        return a == b
    shorter = min(len(a), len(b))
    if shorter >= 20 and a[:shorter] == b[:shorter]:  # cut short, or added to
        return True
    return SequenceMatcher(None, a[:COMPARED_CHARACTERS], b[:COMPARED_CHARACTERS], autojunk=False).ratio() >= SIMILAR


def fingerprint(item: Item) -> str:
    return blake2b(repr(sorted(fields_of(item).items())).encode(), digest_size=6).hexdigest()


def with_departed(data: Dataset, items: Mapping[str, Item]) -> Dataset:
    """The pool followed by labelled items that have left its file, so that they go on teaching."""
    tasks = {None} if data.task is None else set(data.task)
    usable = {key: item for key, item in items.items() if item.task in tasks and _fits(item, data.inputs)}
    if not usable:
        return data

    def extended(name: str, column: Column) -> Column:
        values = [item.inputs[name] for item in usable.values()]
        added = objects(values) if column.values.dtype == object else np.array(values, dtype=column.values.dtype)
        return replace(column, values=np.concatenate([column.values, added]))

    inputs = Inputs({name: extended(name, column) for name, column in data.inputs.columns.items()})
    task = None if data.task is None else [*data.task, *(item.task for item in usable.values())]
    return Dataset(inputs, task=task, ids=objects([*data.ids, *usable]))


def _fits(item: Item, inputs: Inputs) -> bool:
    def fits(value: Any, column: Column) -> bool:
        example = column.values[0]
        is_alike = isinstance(value, str) == isinstance(example, str) and np.shape(value) == np.shape(example)
        return is_alike and column.type != "image"

    return all(name in item.inputs and fits(item.inputs[name], column) for name, column in inputs.columns.items())
