"""The files that the page offers."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from fewlabel.data.writing import table_bytes
from fewlabel.labelling.exporting import label_table
from fewlabel.labelling.live.desk import Desk


def _labels(desk: Desk) -> bytes:
    return table_bytes(".csv", *label_table(desk.frozen()))


def _predictions(desk: Desk) -> bytes:
    with desk.advisor.model() as tasks:
        from fewlabel.labelling.predicting import Decision, prediction_table

        return table_bytes(".csv", *prediction_table(tasks.project, None, Decision(), desk.advisor.device))


def _predictor(desk: Desk) -> bytes:
    with desk.advisor.model() as tasks, tempfile.TemporaryDirectory() as scratch:
        from fewlabel.labelling.modelling import save_predictors

        save_predictors(tasks.project, folder := Path(scratch, "predictor"), desk.advisor.device)
        return Path(shutil.make_archive(str(folder), "zip", scratch, folder.name)).read_bytes()


DOWNLOADS: dict[str, Callable[[Desk], bytes]] = {
    "labels.csv": _labels,
    "predictions.csv": _predictions,
    "predictor.zip": _predictor,
}
