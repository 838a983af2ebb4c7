"""The table of predictions. It is made a part at a time, so that writing it takes the same memory at any length."""

import heapq
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fewlabel.data.bookkeeping import WRITTEN
from fewlabel.data.columns import objects, plain
from fewlabel.data.dataset import Dataset
from fewlabel.data.notes import warn
from fewlabel.data.reading import read_chunks
from fewlabel.data.spelling import as_text
from fewlabel.data.writing import write_table
from fewlabel.errors import FewlabelError, listing
from fewlabel.exchange.item_tables import item_table
from fewlabel.exchange.prediction_cells import Cells, column_names, given_cells, predicted_cells
from fewlabel.exchange.prediction_cells import LabelRule as LabelRule
from fewlabel.modelling.modeller import Modeller
from fewlabel.progress import log
from fewlabel.review.drift import Drift
from fewlabel.store.ledger import Ledger

PART_ROWS = 20_000
MERGED_ROWS = 100  # of each sorted part, held while the parts are merged
Row: TypeAlias = list[Any]


@dataclass
class Predicted:
    """What a table of predictions holds."""

    items: int = 0
    predicted: int = 0  # the others were labelled, or are of a task that has no labels
    empty: int = 0
    labels: int = 0  # that were learned from
    unlike_the_pool: float | None = None  # the share of new items


def prediction_table(modeller: Modeller, items: Any, rule: LabelRule) -> tuple[list[str], list[Row], list[int]]:
    """The header, a row for each of the pool's items or of these others, and each row's place among them.

    Given labels stand.
    """
    header, parts = _aligned(_parts(modeller, items, rule, Predicted()))
    rows = list(chain.from_iterable(parts))
    if not rule.rank:
        return header, rows, list(range(len(rows)))
    key = _by_probability(header)
    order = sorted(range(len(rows)), key=lambda place: key(rows[place]))
    return header, [rows[place] for place in order], order


def write_predictions(modeller: Modeller, items: Any, rule: LabelRule, out: Path) -> Predicted:
    """Write the same table without holding it."""
    header, parts = _aligned(_parts(modeller, items, rule, counts := Predicted()))
    write_table(out, header, _merged(parts, _by_probability(header)) if rule.rank else chain.from_iterable(parts))
    return counts


def _parts(modeller: Modeller, items: Any, rule: LabelRule, counts: Predicted) -> Iterator[Cells]:
    pool, kind, given = modeller.pool, modeller.kind, modeller.given()
    predictor, drift, waiting = modeller.predictor(), Drift(), dict[Any, None]()
    classes, families = predictor.classes_.tolist(), [f for f in modeller.families() if f.can_predict]
    rule.check(kind, classes)
    family_of = {id(model): family for model, family in zip(predictor.models, families, strict=True)}
    has_predictions, counts.labels = False, len(given)
    for data in _in_parts(pool.data.take(pool.wanted)) if items is None else other_items(pool, items):
        if counts.items:
            log.info("Predicted %s items so far", f"{counts.items:,}")
        columns = {name: np.full(len(data), None) for name in column_names(kind, classes, rule)}
        routes, unknown = predictor.routes(data, closed=pool.all_tasks)
        waiting |= dict.fromkeys(unknown)
        for model, rows, own in routes:
            family = family_of[id(model)]
            features = modeller.features(family, own.ids.tolist()) if items is None else model.features(own)
            made = model.predictions(features, own.ids, rule.over(model.rule, kind, model.classes), rule.none_of_these)
            has_predictions, columns["source"][rows] = True, "predicted"
            for name, cells in predicted_cells(kind, made, rule).items():
                columns[name][rows] = objects(cells)
            if items is not None:
                drift.add(family.pool, own, len(own) / len(data))
        for row, item in enumerate(data.ids if items is None else ()):
            if item in given:
                cells = given_cells(kind, given[item], classes, rule)
                for name, column in columns.items():
                    column[row] = cells[name]
        counts.items += len(data)
        counts.predicted += columns["source"].tolist().count("predicted")
        counts.empty += columns["label"].tolist().count(None)
        yield _with_items(pool, data, columns)
    if not has_predictions:
        raise FewlabelError(f"These tasks have no labels, and share none of the others': {listing(waiting)}.")
    if waiting:
        warn(f"These tasks have no labels yet, and get no predictions: {listing(waiting)}.")
    if items is not None:
        counts.unlike_the_pool = drift.share
        drift.warn_if_large()


def _with_items(pool: Ledger, data: Dataset, columns: Cells) -> Cells:
    """The id, these columns, the inputs, and the file's other columns."""
    header, rows = item_table(data, list(range(len(data))), pool.layout.task, None)
    header = [f"{name} (input)" if name in columns else name for name in header]  # as a tag's column may be named
    shown = dict(zip(header, zip(*rows, strict=True), strict=True))
    taken = {name.casefold() for name in (*header, *columns, WRITTEN)}
    others = {name: [*map(_cell, cells)] for name, cells in data.others.items() if name.casefold() not in taken}
    return {"id": shown.pop("id")} | columns | shown | others | {WRITTEN: columns["label"]}


def _cell(raw: Any) -> Any:
    if isinstance(raw, bytes | dict | list | np.ndarray):
        return None
    return plain(raw) if isinstance(raw, int | float) else as_text(raw)


def _aligned(parts: Iterator[Cells]) -> tuple[list[str], Iterator[list[Row]]]:
    """The first part's header, and each part's rows under it. Lines of JSON need not all have the same fields."""
    header = list(first := next(parts))

    def rows(part: Cells) -> list[Row]:
        blank = [None] * len(part["id"])
        return list(map(list, zip(*(part.get(name, blank) for name in header), strict=True)))

    return header, map(rows, chain([first], parts))


def _by_probability(header: list[str]) -> Callable[[Row], float]:
    column = header.index("probability")
    return lambda row: -(row[column] or 0)


def _merged(parts: Iterable[list[Row]], key: Callable[[Row], float]) -> Iterator[Row]:
    """All the rows in order: each part is sorted and put on disk, and then the parts are merged."""
    with tempfile.TemporaryFile() as file:

        def read(start: int, stop: int) -> Iterator[Row]:
            while start < stop:
                file.seek(start)
                rows, start = pickle.load(file), file.tell()
                yield from rows

        runs = []
        for part in parts:
            start, ordered = file.tell(), sorted(part, key=key)
            for first in range(0, len(ordered), MERGED_ROWS):
                pickle.dump(ordered[first : first + MERGED_ROWS], file)
            runs.append(read(start, file.tell()))
        yield from heapq.merge(*runs, key=key)


def _in_parts(data: Dataset) -> Iterator[Dataset]:
    return (data.take(slice(start, start + PART_ROWS)) for start in range(0, len(data), PART_ROWS))


def other_items(pool: Ledger, items: Any) -> Iterator[Dataset]:
    for data in _read(pool, items):
        if pool.data.task is None:
            data.task = None
        elif data.task is None:
            raise FewlabelError(f"The pool has tasks, so give the items as a table with the column {pool.layout.task}.")
        yield data


def _read(pool: Ledger, items: Any) -> Iterator[Dataset]:
    """As the pool was, with its inputs and its decimal and date styles."""
    if isinstance(items, list) and items and isinstance(items[0], dict):
        items = pd.DataFrame(items)
    if not isinstance(items, str | os.PathLike | pd.DataFrame):
        return _in_parts(items if isinstance(items, Dataset) else Dataset(items))
    layout = replace(pool.layout, label="", id=pool.layout.id or None, where=(), time=None, group=None, hashed=None)
    layout = replace(layout, guess=())
    try:
        first = next(parts := read_chunks(items, layout, PART_ROWS))
    except FewlabelError:  # the other file need not have the pool's id column
        first = next(parts := read_chunks(items, replace(layout, id=None), PART_ROWS))
    return chain([first], parts)
