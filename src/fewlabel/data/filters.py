"""The rows that meet conditions of the form COLUMN=VALUE."""

from collections.abc import Sequence

import numpy as np

from fewlabel.data import cells
from fewlabel.data.table import Table
from fewlabel.errors import FewlabelError, listing, suggestion


class RowFilter:
    """Several values for one column are alternatives; conditions on several columns must all hold."""

    def __init__(self, where: Sequence[str]) -> None:
        if malformed := [condition for condition in where if "=" not in condition]:
            raise FewlabelError(f"A filter (where=, or --where) is COLUMN=VALUE, not {malformed[0]!r}.")
        self._where, self._unmet, self._has_rows = where, list(where), False

    def matches(self, table: Table) -> np.ndarray:
        """The rows that match, in a table or in one part of it."""
        by_column: dict[str, np.ndarray] = {}
        for condition in self._where:
            name, _, value = condition.partition("=")
            rows = cells.name_keys(table, column := table.require(name)) == cells.name_key(value)
            by_column[column] = by_column.get(column, rows) | rows
            if rows.any() and condition in self._unmet:
                self._unmet.remove(condition)
        wanted = np.all([np.ones(len(table.frame), dtype=bool), *by_column.values()], axis=0)
        self._has_rows |= bool(wanted.any())
        return wanted

    def require_met(self, table: Table) -> None:
        """After the last part, refuse a value that no row had, which is likely a typo."""
        for name, _, value in (condition.partition("=") for condition in self._unmet):
            hint = suggestion(value, dict.fromkeys(table.distinct(table.require(name))[1]))
            raise FewlabelError(f"No row of {table.name} has {table.require(name)}={value}. {hint}")
        if not self._has_rows:
            raise FewlabelError(f"No row of {table.name} has all of {listing(self._where)}.")
