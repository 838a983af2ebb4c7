"""The predictions file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.cells import as_text, name_key
from fewlabel.data.dataset import Dataset, plain
from fewlabel.data.inputs import objects
from fewlabel.data.reading import Layout, read_layout
from fewlabel.errors import FewlabelError, listing, suggestion
from fewlabel.labelling.batches import WRITTEN, item_table
from fewlabel.labelling.modelling import Tasks
from fewlabel.labelling.project import Project
from fewlabel.models.predictor import Predictor

NONE_OF_THESE = "none of these"


@dataclass(frozen=True)
class Decision:
    """How probabilities become labels."""

    rank: str | None = None  # sort by this class's probability
    threshold: float | None = None  # that `rank` needs to be the label; without `rank`, that any label needs
    none_of_these: bool = False


def prediction_table(
    project: Project, items: Path | None, decision: Decision, device: str = "cpu"
) -> tuple[list[str], list[list[Any]]]:
    """A label and a confidence for each item of the pool, or of another file. Given labels stand."""
    data, given = (project.data, project.labels()) if items is None else (_other_items(project, items), {})
    predictors = Tasks(project, device).catch_up().predictors()
    is_number = next(iter(predictors.values())).kind == "number"
    _check(decision, is_number, predictors)
    extra = ["low", "high"] if is_number else ["probability"] if decision.rank else []
    columns = {name: objects([None] * len(data)) for name in ["label", "confidence", *extra, "source"]}
    for task, rows in data.rows_by_task().items():
        if task in predictors:
            items_of_task = data.take(rows)
            made = (
                _numbers(predictors[task], items_of_task)
                if is_number
                else _classes(predictors[task], items_of_task, decision)
            )
            for name, values in (made | {"source": ["predicted"] * len(rows)}).items():
                columns[name][rows] = objects(values)
    for row, item in enumerate(data.ids):
        if item in given:
            label = given[item]
            is_ranked = float(name_key(label) == name_key(decision.rank))
            known = {"label": label, "confidence": 1.0, "low": label, "high": label, "probability": is_ranked}
            for name, column in columns.items():
                column[row] = known.get(name, "labelled")
    header, shown = item_table(data, list(range(len(data))), project.layout.task, None)
    taken = {name.casefold() for name in (*header, *columns, WRITTEN)}
    last = {n: [*map(_cell, cells)] for n, cells in data.others.items() if n.casefold() not in taken}
    last[WRITTEN] = columns["label"].tolist()
    parts = zip(shown, zip(*columns.values(), strict=True), zip(*last.values(), strict=True), strict=True)
    table = [[item, *cells, *inputs, *rest] for (item, *inputs), cells, rest in parts]
    if decision.rank:
        table.sort(key=lambda row: -(row[3] or 0))
    return ["id", *columns, *header[1:], *last], table


def _cell(raw: Any) -> Any:
    if isinstance(raw, bytes | dict | list | np.ndarray):
        return None
    return plain(raw) if isinstance(raw, int | float) else as_text(raw)


def _check(decision: Decision, is_number: bool, predictors: dict[Any, Predictor]) -> None:
    if is_number and decision != Decision():
        raise FewlabelError("--rank, --threshold and --none-of-these are for classes, and these labels are numbers.")
    names = {name for predictor in predictors.values() for name in predictor.classes_.tolist()}
    if decision.rank and name_key(decision.rank) not in map(name_key, names):
        raise FewlabelError(f"There is no class {decision.rank!r}. {suggestion(decision.rank, sorted(names))}")


def _classes(predictor: Predictor, data: Dataset, decision: Decision) -> dict[str, Any]:
    p = predictor.predict_proba(data)
    ranked = np.array([name_key(name) == name_key(decision.rank) for name in predictor.classes_])
    probability, chosen = p[:, ranked].sum(1), p.argmax(1)
    unsure = np.zeros(len(p), dtype=bool)
    if decision.threshold is not None and ranked.any():
        reached = probability >= decision.threshold
        chosen = np.where(reached, ranked.argmax(), np.where(ranked, -1, p).argmax(1))
    elif decision.threshold is not None and not decision.rank:
        unsure = p.max(1) < decision.threshold
    labels, confidence = (
        objects(predictor.classes_[chosen].tolist()),
        objects(p[np.arange(len(p)), chosen].round(4).tolist()),
    )
    labels[unsure] = None
    if decision.none_of_these:
        unfamiliar = predictor.is_unfamiliar(data)
        labels[unfamiliar], confidence[unfamiliar] = NONE_OF_THESE, None
    return {"label": labels, "confidence": confidence} | (
        {"probability": _rounded(probability)} if decision.rank else {}
    )


def _numbers(predictor: Predictor, data: Dataset) -> dict[str, Any]:
    mean = predictor.predict(data)
    if not predictor.has_spread:
        return {"label": _rounded(mean)}
    # For a number, confidence is the share of the labels' variance that the prediction is expected to explain.
    variance, (low, high) = predictor.predict_std(data) ** 2, predictor.predict_interval(data).T
    confidence = (1 - variance / max(predictor.label_variance, 1e-300)).clip(0, 1).round(4).tolist()
    return {"label": _rounded(mean), "confidence": confidence, "low": _rounded(low), "high": _rounded(high)}


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.7g}") for value in values]


def _other_items(project: Project, path: Path) -> Dataset:
    own = project.layout
    layout = Layout(label="", task=own.task, inputs=own.inputs, exclude=own.exclude)
    try:
        data = read_layout(path, replace(layout, id=own.id or None))[0]
    except FewlabelError:
        data = read_layout(path, layout)[0]  # the other file need not have the pool's id column
    if data.task is not None:
        spelled = {name_key(task): task for task in project.tasks}
        data.task = objects(spelled.get(name_key(task), task) for task in data.task)
        if unknown := sorted(set(data.task) - set(project.tasks)):
            raise FewlabelError(f"{path} has tasks that the pool lacks: {listing(unknown)}.")
    return data
