"""How closely an exported predictor follows the full one."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.columns import Column
from fewlabel.data.dataset import Dataset
from fewlabel.models.predictor import Predictor
from fewlabel.shipping import standalone

NEAR = 0.01  # two numbers agree within this share of the interval's width


def agreement(predictor: Predictor, folder: Path, data: Dataset) -> float:
    """The share of the items that both give the same label. The export is run as its users run it.

    Args:
        predictor: The full one.
        folder: Its export.
        data: The items.
    """
    exported, full = standalone.Predictor(folder), predictor.predictions(data)
    columns = {
        name: _cells(column)
        for name, column in replace(predictor.encoder, schema=predictor.schema).matched(data.inputs).items()
    }
    if (task_column := exported.about["task_column"]) and data.task is not None:
        columns[task_column] = data.task.tolist()
    items = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    labels = [answer["label"] for answer in exported.predict(items)]
    if full.interval is not None:
        return float(np.mean(np.abs(full.label - labels) <= NEAR * np.diff(full.interval)[:, 0]))
    return float(np.mean([ours == theirs for ours, theirs in zip(labels, full.label.tolist(), strict=True)]))


def _cells(column: Column) -> list[Any]:
    if column.type == "date":
        return [None if np.isnan(days) else datetime(1970, 1, 1) + timedelta(days) for days in column.values]
    return list(column.values)
