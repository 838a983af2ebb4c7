"""Which of the pool's rows is which of the store's items.

An id says so only while the row still holds what the person saw. Otherwise the content decides.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.store.database import Item
from fewlabel.store.items import TASK, Fields, are_equal, copy_of, could_be_an_edit, fields_of, shared_names

SAMPLED_ROWS = 8


class Rows:
    """The pool's rows, by id and by content. Content is indexed only once it is asked for."""

    def __init__(self, data: Dataset, row_of: Mapping[str, int]) -> None:
        self.data, self.row_of = data, row_of
        self._image_copies: dict[str, Item] = {}
        self._indexes: dict[tuple[str, ...], dict[tuple[object, ...], list[str]]] = {}

    def copy(self, item: str) -> Item:
        if "image" not in self.data.inputs.schema.values():
            return copy_of(self.data, self.row_of[item])
        if item not in self._image_copies:  # each reads a file
            self._image_copies[item] = copy_of(self.data, self.row_of[item])
        return self._image_copies[item]

    def fields(self, item: str) -> Fields:
        return fields_of(self.copy(item))

    @cached_property
    def all_fields(self) -> dict[str, Fields]:
        return {item: self.fields(item) for item in self.row_of}

    def holds(self, item: Item) -> bool:
        """Whether the item's latest id still has its content."""
        if item.ids[-1] not in self.row_of:
            return False
        now = self.copy(item.ids[-1])
        return (now.task, now.inputs) == (item.task, item.inputs) or are_equal(fields_of(item), fields_of(now))

    def equal_to(self, fields: Fields) -> list[str]:
        names = shared_names(fields, self.fields(self.data.ids[0]))
        if not set(names) - {TASK}:
            return []
        if names not in self._indexes:
            index = self._indexes[names] = {}
            for item, theirs in self.all_fields.items():
                index.setdefault(tuple(theirs[name] for name in names), []).append(item)
        return self._indexes[names].get(tuple(fields[name] for name in names), [])

    def sampled(self) -> list[Item]:
        """A few rows from all over the file. If ids shift, these show it, however few items are labelled."""
        rows = np.unique(np.linspace(0, len(self.data) - 1, SAMPLED_ROWS).astype(int))
        return [copy_of(self.data, row) for row in rows]


@dataclass(frozen=True)
class Links:
    """The store's items under the ids that they have now. One that has left the pool has an id that no row has."""

    items: Mapping[str, Item] = field(default_factory=dict)  # as the store has them
    keys: Mapping[str, str] = field(default_factory=dict)  # what the store files them under
    moved: Sequence[str] = ()  # found by content, under a new id
    edited: Sequence[str] = ()  # found by id, with slightly changed content
    displaced: Sequence[str] = ()  # not found, and another item has their id

    def updated(self, ids: Collection[str], rows: Rows) -> "Links":
        """With these items as the pool has them now. New ones get keys."""
        if not ids:
            return self
        items, keys, taken = dict(self.items), dict(self.keys), set(self.keys.values())
        for item in ids:
            if item not in rows.row_of:
                items[item] = replace(items[item], gone=True)
                continue
            earlier = items[item].ids if item in items else ()
            items[item] = replace(rows.copy(item), ids=(*(old for old in earlier if old != item), item))
            if item not in keys:
                taken.add(keys.setdefault(item, _unused(item, taken)))
        return replace(self, items=items, keys=keys)

    def carrying(self, old: str, new: str) -> "Links":
        """With a departed item taken to be this row."""
        items, keys = dict(self.items), dict(self.keys)
        items[new], keys[new] = items.pop(old), keys.pop(old)
        return replace(self, items=items, keys=keys)


def link(stored: Mapping[str, Item], sampled: Iterable[Item], rows: Rows) -> Links:
    """Find each stored item: unchanged under its id, else by its content, else slightly edited under its id."""
    key_of: dict[str, str] = {}  # by id

    def claim(key: str, candidates: Iterable[str]) -> str | None:
        if (free := next((item for item in candidates if item not in key_of), None)) is not None:
            key_of[free] = key
        return free

    def unclaimed() -> dict[str, Item]:
        found = set(key_of.values())
        return {key: item for key, item in stored.items() if key not in found}

    for key, item in stored.items():
        claim(key, item.ids[-1:] if rows.holds(item) else ())
    witnesses = {item.ids[-1]: item for item in [*stored.values(), *sampled] if not item.gone}.values()
    changed = [item for item in witnesses if not rows.holds(item)] if unclaimed() else []
    is_renumbered = _is_renumbered(changed, len(witnesses), rows)
    is_replaced = 2 * sum(item.ids[-1] in rows.row_of for item in changed) > len(witnesses)
    moved, edited, displaced = list[str](), list[str](), list[str]()
    # Two customers can have equal rows, so a table's content counts only once its ids have proved unreliable.
    for key, item in unclaimed().items() if is_renumbered or not rows.data.inputs.is_table else ():
        moved += filter(None, [claim(key, rows.equal_to(fields_of(item)))])
    for key, item in () if is_renumbered or is_replaced else unclaimed().items():
        latest = item.ids[-1]
        if not item.gone and latest in rows.row_of and could_be_an_edit(fields_of(item), rows.fields(latest)):
            edited += filter(None, [claim(key, [latest])])
    taken = set(rows.row_of)
    for key, item in unclaimed().items():
        taken.add(name := _unused(item.ids[-1], taken))
        key_of[name] = key
        displaced += [name] if item.ids[-1] in rows.row_of and not item.gone else []
    return Links({item: stored[key] for item, key in key_of.items()}, key_of, moved, edited, displaced)


def _is_renumbered(changed: Sequence[Item], witnesses: int, rows: Rows) -> bool:
    """True if a row's content went to one other id and left its own to another row, or if many rows moved."""
    places = [(item, rows.equal_to(fields_of(item))) for item in changed]
    if any(len(ids) == 1 and item.ids[-1] in rows.row_of for item, ids in places):
        return True
    return sum(bool(ids) for _, ids in places) > max(witnesses / 4, 1)


def _unused(name: str, taken: Collection[str]) -> str:
    return name if name not in taken else next(other for n in count(1) if (other := f"{name}~{n}") not in taken)
