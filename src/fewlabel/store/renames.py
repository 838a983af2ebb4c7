"""The record of renamed and merged classes, by which any earlier name leads to the present one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fewlabel.data.spelling import name_key
from fewlabel.store.class_lists import EVERY_TASK, ClassLists, with_renamed


@dataclass(frozen=True)
class Rename:
    old: str
    new: str
    tasks: list[Any] | None  # None is all of them
    is_merge: bool = False
    listed: dict[str, Any] = field(default_factory=dict)  # by list, the old class's place and examples
    undoes: int | None = None  # the number of a merge; it then renames nothing itself

    def covers(self, task: Any) -> bool:
        return self.tasks is None or task in self.tasks


def standing(renames: Sequence[Rename], since: int = 0) -> dict[int, Rename]:
    """By number, those that are in force, without the first `since`."""
    undone = {rename.undoes for rename in renames}
    return {n: r for n, r in enumerate(renames) if n >= since and n not in undone and r.undoes is None}


def present_name(name: Any, task: Any, renames: Sequence[Rename], since: int) -> Any:
    """What a class is called now, if it had this name after the first `since` renames."""
    for rename in standing(renames, since).values() if since < len(renames) else ():
        if rename.covers(task) and name_key(name) == name_key(rename.old):
            name = rename.new
    return name


def caught_up(given: ClassLists, stored: ClassLists, renames: Sequence[Rename]) -> ClassLists:
    """A list that still has a name that was renamed away is from before, and is renamed as the stored one was."""
    listed = [rename for rename in standing(renames).values() if rename.listed]
    if not any(r.old in given.get(key, ()) and r.old not in stored.get(key, ()) for r in listed for key in r.listed):
        return given
    for rename in listed:
        # Both names of a plain rename can only be there because the list has gained a class.
        if rename.is_merge or not any(rename.new in given.get(key, ()) for key in rename.listed):
            given = with_renamed(given, rename.listed.keys() - {EVERY_TASK}, rename.old, rename.new)
    return given


def unmerged(lists: ClassLists, merge: Rename) -> ClassLists:
    """The lists with a merged class back in its place."""
    lists = dict(lists)
    for key, (place, examples) in merge.listed.items():
        entries = [
            (name, [example for example in known if name != merge.new or example not in examples])
            for name, known in lists.get(key, {}).items()
        ]
        lists[key] = dict([*entries[:place], (merge.old, examples), *entries[place:]])
    return lists
