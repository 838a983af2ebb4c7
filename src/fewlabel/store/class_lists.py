"""Class lists, and matching a typed label to a known class."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fewlabel.data import cells
from fewlabel.data.formats.text import read_text
from fewlabel.data.layout import Layout
from fewlabel.data.tables import read_table
from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within

EVERY_TASK = ""
NAME_COLUMNS = ("class", "label", "name")
ClassLists: TypeAlias = dict[str, dict[str, list[str]]]  # by task and class, its descriptions and examples


def class_lists_of(classes: Any, layout: Layout) -> ClassLists:
    """From names, a mapping from each name to a description or a list of examples, a file or a DataFrame.

    A text file has `name` or `name: description` on each line. A table has a `class` column, and may have columns
    `description` and `example...`; a class may take several rows, and the task column gives it to one task only.
    """
    source = f"The class list {classes}" if isinstance(classes, str | os.PathLike) else "The class list"
    lists: ClassLists = {}
    for task, name, *known in _entries(classes, layout):
        if name:
            lists.setdefault(cells.name_key(task), {}).setdefault(name, []).extend(filter(None, known))
    if not lists:
        raise FewlabelError(f"{source} is empty.")
    require_within(source, max(map(len, lists.values())), "classes")
    return lists


def _entries(classes: Any, layout: Layout) -> Iterable[Iterable[str]]:
    """For each class its task, its name, and its descriptions and examples."""
    if isinstance(classes, str | os.PathLike):
        if not (path := Path(classes)).is_file():
            raise FewlabelError(f"There is no class list {path}. It is a file with a name on each line.")
        return _lines(path, layout) if path.suffix.lower() in ("", ".txt") else _rows(path, layout)
    if hasattr(classes, "columns"):
        return _rows(classes, layout)
    described: Mapping[Any, Any] = classes if isinstance(classes, Mapping) else dict.fromkeys(classes)
    return ([EVERY_TASK, cells.as_text(name), *map(_example, np.ravel(known))] for name, known in described.items())


def _example(known: Any) -> str:
    return str(known.resolve()) if isinstance(known, Path) else cells.as_text(known)


def _lines(path: Path, layout: Layout) -> Iterable[Iterable[str]]:
    return (
        [EVERY_TASK, *map(cells.as_text, cells.as_text(line).split(": ", 1))]
        for line in read_text(path, layout.encoding).splitlines()
    )


def _rows(source: Any, layout: Layout) -> Iterable[Iterable[str]]:
    table = read_table(source, NAME_COLUMNS, layout.encoding)
    column = next(filter(None, map(table.find, NAME_COLUMNS)), None)
    if column is None:
        raise FewlabelError(f"{table.name} needs a column named class. Or list the names in a .txt file.")
    names, task = cells.texts(table, column), table.find(layout.task or "task")
    known = []
    for other in table.frame:
        if other.casefold().startswith(("description", "example")):
            texts = cells.texts(table, other)
            # An example image is found from the list's own folder.
            is_image = cells.column_type(table, other) == "image"
            known.append([text and str((table.folder / text).resolve()) for text in texts] if is_image else texts)
    return zip(cells.texts(table, task) if task else [EVERY_TASK] * len(names), names, *known, strict=True)


def classes_of(lists: ClassLists, task: Any) -> dict[str, list[str]]:
    return lists.get(EVERY_TASK, {}) | ({} if task is None else lists.get(cells.name_key(task), {}))


def with_renamed(lists: ClassLists, tasks: Iterable[Any], old: str, new: str) -> ClassLists:
    """The lists with a class of these tasks renamed in its place. Merged classes pool their examples."""

    def renamed(classes: dict[str, list[str]]) -> dict[str, list[str]]:
        result: dict[str, list[str]] = {}
        for name, known in classes.items():
            result.setdefault(new if name == old else name, []).extend(known)
        return result

    keys = {EVERY_TASK, *map(cells.name_key, tasks)}
    return {key: renamed(classes) if key in keys else classes for key, classes in lists.items()}


class Spellings:
    """One task's class names. Case and spacing don't make a new class, and with a list nothing does."""

    def __init__(self, listed: Iterable[Any], used: Iterable[Any], spelled: Callable[[Any], Any]) -> None:
        self.listed, self._spelled = list(listed), spelled
        self._names: dict[str, Any] = {}
        for name in self.listed or used:
            self._names.setdefault(cells.name_key(name), name)

    def __len__(self) -> int:
        return len(self._names)

    def match(self, label: Any) -> Any:
        """None if the list lacks it."""
        name = self._spelled(label)
        if self.listed:
            return name if name in self.listed else self._names.get(cells.name_key(name))
        return self._names.setdefault(cells.name_key(name), name)

    def nearest(self, label: Any) -> Any:
        """Its class's spelling, or else its own."""
        return self._spelled(label) if (name := self.match(label)) is None else name

    def knows(self, label: str) -> bool:
        return cells.name_key(label) in self._names
