"""The fields of nested objects, as columns with names like fields.text."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from fewlabel.data import cells
from fewlabel.data.layout import Layout
from fewlabel.data.table import Table
from fewlabel.limits import require_within


def with_fields(table: Table, layout: Layout) -> tuple[Table, Layout]:
    """Adds the fields that the layout names, and the texts of a table that has nothing richer outside its objects."""
    if not (holders := [name for name in table.frame if _holds_objects(table, name)]):
        return table, layout
    rows = table.frame[holders].to_dict("records")
    frame = pd.json_normalize(rows).set_axis(table.frame.index)
    require_within(table.name, frame.shape[1], "columns")
    fields = replace(table, frame=frame[[name for name in frame if name not in table.frame]])
    texts = [name for name in fields.frame if cells.column_type(fields, name) == "text"]

    if layout.inputs is None:
        has_content = any(cells.column_type(table, name) in ("text", "image", "vector") for name in table.frame)
        wanted = [] if has_content else texts
    elif isinstance(layout.inputs, Mapping):
        wanted = list(layout.hashed or ())
    else:  # an object that is named as an input stands for its texts
        wanted = [each for name in layout.inputs for each in _inside(name, texts) or [name]]
        layout = replace(layout, inputs=wanted)
    named = [*wanted, *layout.expected, *(condition.partition("=")[0] for condition in layout.where)]
    added = list(dict.fromkeys(filter(None, map(fields.find, named))))
    return replace(table, frame=pd.concat([table.frame, fields.frame[added]], axis=1)), layout


def _holds_objects(table: Table, name: str) -> bool:
    column = table.frame[name]
    first = next(iter(column.dropna()), None) if column.dtype == object else None
    return isinstance(first, dict) and cells.column_type(table, name) != "image"


def _inside(holder: str, fields: list[str]) -> list[str]:
    return [name for name in fields if name.casefold().startswith(f"{holder.casefold()}.")]
