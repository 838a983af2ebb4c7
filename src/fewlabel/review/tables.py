"""An estimate's table in words."""

from typing import Any

import pandas as pd

from fewlabel.data.kinds.numbers import Number


def estimate_cells(table: pd.DataFrame) -> tuple[list[str], list[list[Any]]]:
    """A header and its rows."""
    name = "share" if "share" in table else "mean"
    names = list(table.columns[: list(table).index(name)])
    more = ["more_labels"] if "more_labels" in table else []

    def cells(row: dict[Any, Any]) -> list[Any]:
        ends = (row[column] for column in (name, "low", "high"))
        value, low, high = (f"{end:.1%}" if name == "share" else Number().shown(end, 4) for end in ends)
        group = (str(row[column]) or "(empty)" for column in names)
        return [*group, value, f"{low} to {high}", *(f"{row[n]:,}" for n in more)]

    header = [*names, name, f"{100 * table.attrs['level']:g}% interval", *["more labels" for _ in more]]
    return header, list(map(cells, table.to_dict("records")))
