"""Shares and means as a table, overall or by any column."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import Column
from fewlabel.data.notes import warn
from fewlabel.data.spelling import as_text, name_key
from fewlabel.errors import FewlabelError, require_level, suggestion
from fewlabel.exchange.item_tables import shown
from fewlabel.exchange.predicting import other_items
from fewlabel.modelling.modeller import Modeller
from fewlabel.review.drift import Drift
from fewlabel.review.shares import NO_DRAWS, carried_over, shares
from fewlabel.store.ledger import Ledger

OURS = ("label", "share", "mean", "low", "high", "more_labels")
MOST_GROUPS = 200


def estimate_table(modeller: Modeller, by: str | None, level: float, width: float | None, items: Any) -> pd.DataFrame:
    """See `Project.estimate`."""
    require_level(level)
    if width is not None and not (isinstance(width, int | float) and width > 0):
        raise FewlabelError(f"width must be a number above 0, not {width!r}.")
    pool, numbers, names = modeller.pool, dict[str, int](), list[Any]()

    def groups_of(data: Dataset) -> np.ndarray:
        codes, distinct = pd.factorize(_cells(pool, data, by), use_na_sentinel=False)
        for cell in distinct:
            if numbers.setdefault(name_key(cell), len(names)) == len(names):
                names.append(cell if isinstance(cell, int | float) and cell == cell else as_text(cell))
        return np.array([numbers[name_key(cell)] for cell in distinct])[codes]

    groups = groups_of(pool.data)
    if not modeller.labels.given:
        raise FewlabelError(NO_DRAWS)
    found = shares(modeller, groups, level)
    if items is not None:
        parts = ((data, groups_of(data)) for data in other_items(pool, items))
        found = carried_over(found, modeller, _of_known_groups(parts, names, len(found.value), modeller), level)

    group, output = np.nonzero(~np.isnan(found.value))
    table: dict[str, Any] = {} if by is None else {f"{by} (input)" if by in OURS else by: [names[n] for n in group]}
    table |= {"label": [found.classes[n] for n in output]} if modeller.kind.has_classes else {}
    figures = {"share" if modeller.kind.has_classes else "mean": found.value, "low": found.low, "high": found.high}
    figures |= {} if width is None else {"more_labels": np.nan_to_num(found.more_labels(width)).astype(int)}
    frame = pd.DataFrame(table | {name: values[group, output] for name, values in figures.items()})
    order = sorted(range(len(group)), key=lambda row: (isinstance(names[group[row]], str), names[group[row]]))
    frame = frame.take(order).reset_index(drop=True)
    frame.attrs |= {"level": level, "notes": found.notes}
    return frame


def _of_known_groups(
    parts: Iterable[tuple[Dataset, np.ndarray]], names: list[Any], known: int, modeller: Modeller
) -> Iterable[tuple[Dataset, np.ndarray]]:
    """Nothing carries over to a new group, nor to items that are unlike the pool's."""
    drift, cure = Drift(), "Make the new items a pool of their own, and label an audit of it."
    for data, groups in parts:
        if groups.max() >= known:
            warn(f"The pool has no group {names[groups.max()]!r}, so the new items of such groups are left out. {cure}")
        data, groups = data.take(groups < known), groups[groups < known]
        for task, rows in data.rows_by_task().items() if len(data) else ():
            if task in modeller.pool.sizes:
                drift.add(modeller.family(task).pool, data.take(rows), len(rows) / len(data))
        yield data, groups
    if drift.is_beyond_chance:
        raise FewlabelError(
            f"About {drift.share:.0%} of these items are unlike the pool's, so its labels cannot speak for them. {cure}"
        )


def group_columns(pool: Ledger) -> list[str]:
    """Those that part the pool into few enough groups to show."""
    plain, inputs = _columns(pool, pool.data)
    cells = {name: column.values for name, column in inputs.items()} | plain
    return [name for name, values in cells.items() if 1 < len(pd.unique(values)) <= min(MOST_GROUPS, len(values) / 2)]


def _columns(pool: Ledger, data: Dataset) -> tuple[dict[str, np.ndarray], dict[str, Column]]:
    """The cells of those that are no inputs, and the inputs."""
    inputs = {name: column for name, column in data.inputs.columns.items() if column.type not in ("image", "vector")}
    tasks = {} if data.task is None else {pool.layout.task or "task": data.task}
    return data.others | data.unshown | tasks, inputs


def _cells(pool: Ledger, data: Dataset, by: str | None) -> np.ndarray:
    if by is None:
        return np.zeros(len(data))
    plain, inputs = _columns(pool, data)
    if (name := next((name for name in (*plain, *inputs) if name_key(name) == name_key(by)), None)) is None:
        known = [*plain, *inputs]
        raise FewlabelError(f"There is no column {by!r} to group by. {suggestion(by, known) if known else ''}")
    return plain[name] if name in plain else np.array([shown(inputs[name], row) for row in range(len(data))], object)
