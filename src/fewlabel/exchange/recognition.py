"""Which item each row of a filled-in file is about.

The id proposes an item, and the inputs beside it must bear that out. Where they don't, the inputs decide alone.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from fewlabel.data import cells
from fewlabel.data.tables import Table
from fewlabel.errors import FewlabelError, listing
from fewlabel.exchange import resaved
from fewlabel.exchange.item_tables import IMAGES, heading
from fewlabel.store.items import TASK, image_digest, is_mostly
from fewlabel.store.pool import Pool

EXCEL_DIGITS = 15
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d?", re.IGNORECASE)


class Unrecognised(FewlabelError):
    """No item, or more than one, fits a row."""


def items_of(pool: Pool, table: Table, id_column: str) -> list[str]:
    recogniser = _Recogniser(pool, table)
    items = []
    for position, written in enumerate(cells.texts(table, id_column)):
        try:
            items.append(recogniser.item(written, position))
        except Unrecognised as error:
            raise table.fault(position, f"{error} Nothing was recorded.") from error
    return items


class _Recogniser:
    def __init__(self, pool: Pool, table: Table) -> None:
        self._pool, self._table = pool, table
        self._types: dict[str, str] = {**pool.data.inputs.schema, TASK: "category"}
        headings = {name: heading(name, pool.layout.task) for name in pool.data.inputs.columns}
        headings |= {TASK: pool.layout.task} if pool.layout.task else {}
        found = {name: table.find(text) for name, text in headings.items() if self._types[name] != "vector"}
        self._cells = {name: self._texts(name, column) for name, column in found.items() if column}
        self._edits_left = (len(table.frame) + 1) // 2
        self._by_content: dict[str, dict[str, list[str]]] = {}  # by field and rough value
        self._formerly: dict[str, list[str]] = {}  # by id, the other items that have had it
        for item, kept in pool.links.items.items():
            for earlier in set(kept.ids) - {item}:
                self._formerly.setdefault(earlier, []).append(item)

    def _texts(self, name: str, column: str) -> Sequence[str]:
        if self._types[name] == "image":  # a DataFrame can hold the image itself
            return [cell if isinstance(cell, str) else "" for cell in self._table.frame[column]]
        return cells.texts(self._table, column).tolist()

    def item(self, written: str, position: int) -> str:
        row = {name: column[position] for name, column in self._cells.items() if column[position]}
        # A path says nothing of what a person saw, since files can be renamed.
        is_described = any(name != TASK and self._types[name] != "image" for name in row)
        proposed = self._proposed(written)
        if fitting := [item for item in proposed if all(self._comparisons(row, item, resaved.is_same))]:
            return self._the_one(written, fitting, is_described)
        if not written:
            raise Unrecognised("the id is empty. Restore the id that the batch had, or delete the row.")
        known = self._pool.links.items
        if is_described and (fitting := self._with_content(row)):
            return self._the_one(written, fitting, is_described)
        # People mend typos as they label. That is believable only of a few rows, and of items that they were given.
        edited = [i for i in proposed if i in known and is_mostly(self._comparisons(row, i, resaved.is_close))]
        if len(edited) == 1 and is_described and self._edits_left > 0:
            self._edits_left -= 1
            return edited[0]
        if not proposed:
            raise Unrecognised(f"no item has the id {written!r}. Restore the id that the batch had, or delete the row.")
        raise Unrecognised(
            f"it shows another item than the one with the id {written} in {self._pool.name}. Is it another pool's "
            "batch? If only its inputs were changed, delete their columns."
        )

    def _proposed(self, written: str) -> list[str]:
        """The items that have or had this id, or one that a spreadsheet could have made it from."""
        ids = [written] if written in self._ids else self._respelled.get(_id_key(written), [])
        if ROUNDED.fullmatch(written) or (written.isdecimal() and len(written) > EXCEL_DIGITS and written[-1] == "0"):
            ids = [*ids, *self._rounded_to(Decimal(written.replace(",", ".")))]
        pool = self._pool
        present = [item for item in ids if item in pool.row_of or item in pool.links.items]
        return list(dict.fromkeys([*present, *(item for old in ids for item in self._formerly.get(old, ()))]))

    def _rounded_to(self, number: Decimal) -> list[str]:
        digits = int(number.as_tuple().exponent)
        step = 10 ** max(digits, number.adjusted() + 1 - EXCEL_DIGITS)
        return [item for item, value in self._long_numbers.items() if abs(value - int(number)) < step]

    def _the_one(self, written: str, fitting: list[str], is_described: bool) -> str:
        pool = self._pool
        unanswered = [item for item in fitting if item in pool.snapshot.unanswered]
        if len(fitting) == 1 or (is_described and written in (unanswered or fitting)):
            return written if len(fitting) > 1 else fitting[0]
        if formerly := [item for item in fitting if item in self._formerly.get(written, ())]:
            if is_described:
                return next(item for item in [*unanswered, *formerly] if item in formerly)
            source = Path(self._table.name).name
            was_recorded = written not in unanswered and any((source, i) in pool.snapshot.said for i in formerly)
            if was_recorded or set(formerly) & set(unanswered):
                raise Unrecognised(
                    f"the ids of {pool.name} have changed, and {written} could be the old one or the new. Add the "
                    "items' inputs to this file, or record it with the pool as it was."
                )
            if written in fitting:
                return written
        if len(unanswered) == 1:
            return unanswered[0]
        raise Unrecognised(
            f"the id {written!r} could be any of {listing(fitting, 3)}; a spreadsheet may have changed it. Restore it."
        )

    def _with_content(self, row: dict[str, str]) -> list[str]:
        """Of the items that were given out, those with exactly these inputs."""
        name = min(row, key=lambda name: (self._types[name] != "text", self._types[name] != "number"))
        if name not in self._by_content:
            index = self._by_content[name] = {}
            for item in self._pool.links.items:
                index.setdefault(resaved.rough(self._values(item).get(name)), []).append(item)
        alike = self._by_content[name].get(resaved.rough(row[name]), [])
        return [item for item in alike if all(self._comparisons(row, item, resaved.is_same))]

    def _comparisons(self, row: dict[str, str], item: str, test: Any) -> Iterable[bool]:
        values = self._values(item)
        for name in row.keys() & values.keys():
            if self._types[name] == "image":
                yield self._could_be_its_image(row[name], values[name])
            else:
                yield test(row[name], values[name], self._types[name])

    def _could_be_its_image(self, path: str, kept: Any) -> bool:
        with suppress(OSError):  # a batch can travel without its images
            return IMAGES in path or image_digest(self._table.folder / path) == kept["digest"]
        return True

    def _values(self, item: str) -> dict[str, Any]:
        pool = self._pool
        kept = pool.rows.copy(item) if item in pool.row_of else pool.links.items[item]
        return kept.inputs if kept.task is None else kept.inputs | {TASK: kept.task}

    @cached_property
    def _ids(self) -> set[str]:
        return {*self._pool.row_of, *self._pool.links.items, *self._formerly}

    @cached_property
    def _respelled(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for item in sorted(self._ids):
            by_key.setdefault(_id_key(item), []).append(item)
        return by_key

    @cached_property
    def _long_numbers(self) -> dict[str, int]:
        """Among the items that were given out: a rounded id could stand for the whole pool."""
        return {item: int(item) for item in self._pool.links.items if item.isdecimal()}


def _id_key(item: str) -> str:
    """What is left of an id after a spreadsheet has read 007 as a number."""
    key = cells.name_key(item)
    return key.lstrip("0") or "0" if key.isdigit() else key
