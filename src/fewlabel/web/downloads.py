"""The files that the page offers."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.data.writing import table_bytes
from fewlabel.errors import FewlabelError
from fewlabel.exchange.exporting import label_table
from fewlabel.live.session import Session
from fewlabel.web.wording import NO_MODEL

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Modeller


def _labels(session: Session) -> bytes:
    pool = session.frozen()
    return table_bytes(".csv", *label_table(pool, session.labels(pool)))


def _predictions(session: Session) -> bytes:
    with session.worker.model(session.frozen()) as modeller:
        from fewlabel.exchange.predicting import LabelRule, prediction_table

        pool, ready = modeller.pool, _tasks_with_a_model(modeller)
        header, rows, _ = prediction_table(modeller, None, LabelRule())
        known = [row for row in rows if row[0] in pool.snapshot.labels or pool.task_of(row[0]) in ready]
        return table_bytes(".csv", header, known)


def _predictor(session: Session) -> bytes:
    with session.worker.model(session.frozen()) as modeller, tempfile.TemporaryDirectory() as scratch:
        _tasks_with_a_model(modeller)
        modeller.narrowed().predictor().save(folder := Path(scratch, "predictor"))
        return Path(shutil.make_archive(str(folder), "zip", scratch, folder.name)).read_bytes()


def _tasks_with_a_model(modeller: "Modeller") -> set[Any]:
    """A model that knows one class is sure of it for every item, which is no prediction. Refused if there are none."""
    firsts = [modeller.pool.data.ids[rows[0]] for rows in modeller.pool.data.rows_by_task().values()]
    if not (tasks := set(map(modeller.pool.task_of, modeller.suggestions(firsts)))):
        raise FewlabelError(NO_MODEL)
    return tasks


DOWNLOADS: dict[str, Callable[[Session], bytes]] = {
    "labels.csv": _labels,
    "predictions.csv": _predictions,
    "predictor.zip": _predictor,
}
