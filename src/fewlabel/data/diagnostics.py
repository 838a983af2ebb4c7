"""Warnings about data that would make a model look better than it is."""

import re
import warnings
from collections.abc import Iterator

import numpy as np

from fewlabel.data.dataset import Dataset, codes
from fewlabel.data.inputs import Column
from fewlabel.errors import DataWarning

FEWEST_ROWS = 30
GIVEAWAY_CORRELATION = 0.9
SERIAL_CORRELATION = 0.6


def warn_about(data: Dataset) -> None:
    if data.labelled.sum() >= FEWEST_ROWS:
        for message in _concerns(data.take(data.labelled)):
            warnings.warn(message, DataWarning, stacklevel=3)


def _concerns(data: Dataset) -> Iterator[str]:
    for name, column in data.inputs.columns.items():
        exclude = f"leave it out (exclude=, or --exclude {name})"
        if _looks_like_id(column):
            yield f"The input {name} differs on every row, like an id. If it is one, {exclude}."
        elif _gives_away(column, data):
            yield (
                f"The input {name} nearly determines the label. "
                f"If it is not known before an item is labelled, {exclude}."
            )
    if _has_quantities(data) and data.time is None and _serial_correlation(data) > SERIAL_CORRELATION:
        yield (
            "Neighbouring rows have similar labels, as in time order, so random splits look too good. "
            "Name the time column (time=, or --time)."
        )
    elif data.task is not None and data.time is None and (time := next(_time_columns(data), None)):
        yield (
            f"The input {time} looks like a time. "
            f"If a task's first labels are its earliest, say so (time=, or --time {time})."
        )


def _has_quantities(data: Dataset) -> bool:
    return data.kind is not None and not data.kind.has_classes


def _time_columns(data: Dataset) -> Iterator[str]:
    for name, type in data.inputs.schema.items():
        if type == "date" or (type == "number" and re.search(r"(^|[ _])(time|day|week|visit)$", name.casefold())):
            yield name


def _looks_like_id(column: Column) -> bool:
    values = column.values
    # Prices can be whole and all different too, but they don't fill their range.
    serial = column.type == "number" and not (values % 1).any() and np.ptp(values) < 10 * len(values)
    return bool(serial or column.type == "category") and len(set(values)) == len(values)


def _gives_away(column: Column, data: Dataset) -> bool:
    if _has_quantities(data) and column.type == "number":
        known = ~np.isnan(column.values)
        return abs(_correlation(column.values[known], data.y[known])) > GIVEAWAY_CORRELATION
    if not _has_quantities(data) and column.type in ("category", "number"):
        levels = list(zip(data.task_codes(), map(str, column.values), strict=True))
        pairs = codes(zip(levels, data.y, strict=True))
        return len(set(data.y)) > 1 and pairs.max() + 1 == len(set(levels)) <= len(data) / 3
    return False


def _serial_correlation(data: Dataset) -> float:
    series = [data.y[rows] - data.y[rows].mean() for rows in data.rows_by_task().values()]
    return _correlation(np.concatenate([s[:-1] for s in series]), np.concatenate([s[1:] for s in series]))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 2 and a.std() > 0 and b.std() > 0 else 0.0
