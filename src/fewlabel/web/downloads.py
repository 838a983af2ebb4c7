"""The files that the page offers."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from fewlabel.data.writing import table_bytes
from fewlabel.labelling.exporting import label_table
from fewlabel.labelling.live.session import Session


def _labels(session: Session) -> bytes:
    return table_bytes(".csv", *label_table(session.frozen()))


def _predictions(session: Session) -> bytes:
    with session.worker.model(session.frozen()) as modeller:
        from fewlabel.labelling.predicting import LabelRule, prediction_table

        header, rows, _ = prediction_table(modeller, None, LabelRule())
        return table_bytes(".csv", header, rows)


def _predictor(session: Session) -> bytes:
    with session.worker.model(session.frozen()) as modeller, tempfile.TemporaryDirectory() as scratch:
        modeller.predictor().save(folder := Path(scratch, "predictor"))
        return Path(shutil.make_archive(str(folder), "zip", scratch, folder.name)).read_bytes()


DOWNLOADS: dict[str, Callable[[Session], bytes]] = {
    "labels.csv": _labels,
    "predictions.csv": _predictions,
    "predictor.zip": _predictor,
}
