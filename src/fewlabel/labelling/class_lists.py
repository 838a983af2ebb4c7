"""Class lists, and matching a typed label to a known class."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fewlabel.data import cells
from fewlabel.data.tables import read_table, read_text
from fewlabel.errors import FewlabelError

EVERY_TASK = ""
NAME_COLUMNS = ("class", "label", "name")


def read_class_lists(path: Path, task_column: str | None) -> dict[str, list[str]]:
    """Each task's classes, from a text file with a name on each line or a table with a `class` column.

    In a table, the pool's task column gives a class to one task only.
    """
    if not path.is_file():
        raise FewlabelError(f"There is no class list {path}. --classes takes a file with a name on each line.")
    if path.suffix.lower() in ("", ".txt"):
        pairs = [(EVERY_TASK, cells.as_text(line)) for line in read_text(path).splitlines()]
    else:
        table = read_table(path, NAME_COLUMNS)
        column = next(filter(None, map(table.find, NAME_COLUMNS)), None)
        if column is None:
            raise FewlabelError(f"{path} needs a column named class. Or list the names in a .txt file.")
        names, task = cells.texts(table, column), table.find(task_column or "task")
        pairs = list(zip(cells.texts(table, task) if task else [EVERY_TASK] * len(names), names, strict=True))
    lists: dict[str, list[str]] = {}
    for task, name in dict.fromkeys(pairs):
        if name:
            lists.setdefault(cells.name_key(task), []).append(name)
    if not lists:
        raise FewlabelError(f"The class list {path} is empty.")
    return lists


def classes_of(lists: dict[str, list[str]], task: Any) -> list[str] | None:
    own = [] if task is None else lists.get(cells.name_key(task), [])
    return list(dict.fromkeys(lists.get(EVERY_TASK, []) + own)) or None


class Spellings:
    """One task's class names. Case and spacing don't make a new class, and with a list nothing does."""

    def __init__(self, listed: list[str] | None, used: Iterable[str]) -> None:
        self.listed = listed
        self._names: dict[str, str] = {}
        for name in listed or used:
            self._names.setdefault(cells.name_key(name), name)

    def match(self, label: Any) -> str | None:
        text = cells.as_text(label)
        if self.listed:
            return text if text in self.listed else self._names.get(cells.name_key(text))
        return self._names.setdefault(cells.name_key(text), text)

    def knows(self, label: str) -> bool:
        return cells.name_key(label) in self._names
