"""The table of predictions."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.bookkeeping import WRITTEN
from fewlabel.data.cells import as_text, name_key
from fewlabel.data.dataset import Dataset, plain
from fewlabel.data.inputs import objects
from fewlabel.data.reading import read_layout
from fewlabel.errors import DataWarning, FewlabelError, listing, suggestion
from fewlabel.labelling.item_tables import item_table
from fewlabel.labelling.modelling import Modeller
from fewlabel.labelling.pool import Pool
from fewlabel.models.predictions import Predictions

NONE_OF_THESE = "none of these"


@dataclass(frozen=True)
class LabelRule:
    """How probabilities become labels."""

    rank: str | None = None  # sort by this class's probability
    threshold: float | None = None  # that `rank` needs to be the label; without `rank`, that any label needs
    none_of_these: bool = False


def prediction_table(modeller: Modeller, items: Any, rule: LabelRule) -> tuple[list[str], list[list[Any]], list[int]]:
    """The header, a row for each of the pool's items or of these others, and each row's place among them.

    Given labels stand.
    """
    pool, labels = modeller.pool, modeller.labels()
    data = pool.data.take(pool.wanted) if items is None else _other_items(pool, items)
    by_task = modeller.model.predict(labels, data.ids.tolist() if items is None else data, rule.none_of_these)
    _check(pool, rule, by_task, list(data.rows_by_task()))
    extra = ["low", "high"] if not pool.has_classes else ["probability"] if rule.rank else []
    columns = {name: objects([None] * len(data)) for name in ["label", "confidence", *extra, "source"]}
    for task, rows in data.rows_by_task().items():
        if task in by_task:
            made = _class_cells(by_task[task], rule) if pool.has_classes else _number_cells(by_task[task])
            for name, values in (made | {"source": ["predicted"] * len(rows)}).items():
                columns[name][rows] = objects(values)
    for row, item in enumerate(data.ids if items is None else ()):
        if item in labels.given:
            known = _given_cells(pool, labels.given[item], rule)
            for name, column in columns.items():
                column[row] = known[name]
    header, table = _with_items(pool, data, columns)
    order = sorted(range(len(table)), key=lambda row: -(columns["probability"][row] or 0) if rule.rank else 0)
    return header, [table[row] for row in order], order


def _with_items(pool: Pool, data: Dataset, columns: dict[str, np.ndarray]) -> tuple[list[str], list[list[Any]]]:
    """The id, these columns, the inputs, and the file's other columns."""
    header, shown = item_table(data, list(range(len(data))), pool.layout.task, None)
    taken = {name.casefold() for name in (*header, *columns, WRITTEN)}
    last = {name: [*map(_cell, cells)] for name, cells in data.others.items() if name.casefold() not in taken}
    last[WRITTEN] = columns["label"].tolist()
    parts = zip(shown, zip(*columns.values(), strict=True), zip(*last.values(), strict=True), strict=True)
    return ["id", *columns, *header[1:], *last], [
        [item, *cells, *inputs, *rest] for (item, *inputs), cells, rest in parts
    ]


def _cell(raw: Any) -> Any:
    if isinstance(raw, bytes | dict | list | np.ndarray):
        return None
    return plain(raw) if isinstance(raw, int | float) else as_text(raw)


def _check(pool: Pool, rule: LabelRule, by_task: Mapping[Any, Predictions], tasks: list[Any]) -> None:
    if not by_task:
        raise FewlabelError("There are no labels to predict from yet. Select some items, and record their labels.")
    if not pool.has_classes and rule != LabelRule():
        raise FewlabelError("Ranking, a threshold and none-of-these are for classes, and these labels are numbers.")
    if rule.threshold is not None and not 0 <= rule.threshold <= 1:
        raise FewlabelError(f"The threshold is a probability from 0 to 1, not {rule.threshold}.")
    names = {name for made in by_task.values() for name in made.classes}
    if rule.rank and name_key(rule.rank) not in map(name_key, names):
        raise FewlabelError(f"There is no class {rule.rank!r}. {suggestion(rule.rank, sorted(names))}")
    if waiting := [task for task in tasks if task not in by_task]:
        message = f"These tasks have no labels yet, and get no predictions: {listing(waiting)}."
        warnings.warn(message, DataWarning, stacklevel=4)


def _given_cells(pool: Pool, label: Any, rule: LabelRule) -> dict[str, Any]:
    assert pool.kind is not None
    is_ranked = name_key(rule.rank) in map(name_key, pool.kind.names(label))
    cells = {"label": pool.kind.cell(label), "low": label, "high": label}
    return cells | {"confidence": 1.0, "probability": float(is_ranked), "source": "labelled"}


def _class_cells(made: Predictions, rule: LabelRule) -> dict[str, Any]:
    assert made.probabilities is not None and made.confidence is not None
    p, labels, confidence = made.probabilities, objects(made.label.tolist()), made.confidence
    ranked = np.array([name_key(name) == name_key(rule.rank) for name in made.classes])
    probability = p[:, ranked].sum(1)
    if rule.threshold is not None and ranked.any():
        chosen = np.where(probability >= rule.threshold, ranked.argmax(), np.where(ranked, -1, p).argmax(1))
        labels, confidence = objects(made.classes)[chosen], p[np.arange(len(p)), chosen]
    elif rule.threshold is not None and not rule.rank:
        labels[confidence < rule.threshold] = None
    cells = {"label": labels, "confidence": objects(confidence.round(4).tolist())}
    if rule.none_of_these:
        cells["label"][made.unfamiliar], cells["confidence"][made.unfamiliar] = NONE_OF_THESE, None
    return cells | ({"probability": objects(_rounded(probability))} if rule.rank else {})


def _number_cells(made: Predictions) -> dict[str, Any]:
    if made.interval is None or made.confidence is None:
        return {"label": _rounded(made.label)}
    low, high = map(_rounded, made.interval.T)
    return {"label": _rounded(made.label), "confidence": made.confidence.round(4).tolist(), "low": low, "high": high}


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.7g}") for value in values]


def _other_items(pool: Pool, items: Any) -> Dataset:
    """Read as the pool was, with its inputs and its decimal and date styles."""
    if isinstance(items, list) and items and isinstance(items[0], dict):
        items = pd.DataFrame(items)
    if isinstance(items, str | os.PathLike | pd.DataFrame):
        layout = replace(pool.layout, label="", id=pool.layout.id or None, where=(), time=None, group=None, hashed=None)
        layout = replace(layout, guess=())
        try:
            data = read_layout(items, layout)[0]
        except FewlabelError:
            data = read_layout(items, replace(layout, id=None))[0]  # the other file need not have the pool's id column
    else:
        data = items.take(np.arange(len(items))) if isinstance(items, Dataset) else Dataset(items)
    if pool.data.task is None:
        data.task = None
    elif data.task is None:
        raise FewlabelError(f"The pool has tasks, so give the items as a table with the column {pool.layout.task}.")
    else:
        spelled = {name_key(task): task for task in pool.all_tasks}
        data.task = objects(spelled.get(name_key(task), task) for task in data.task)
    return data
