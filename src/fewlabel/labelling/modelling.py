"""Selecting and predicting for a project, with an ActiveTask for each of its tasks."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import objects
from fewlabel.data.reading import Layout, read_layout
from fewlabel.data.tables import table_bytes
from fewlabel.errors import DataWarning, FewlabelError, listing
from fewlabel.files import write_atomically
from fewlabel.labelling.batches import item_table
from fewlabel.labelling.class_lists import classes_of
from fewlabel.labelling.project import Project
from fewlabel.labelling.recording import refuse_to_lose_labels
from fewlabel.labelling.store import Event
from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.models.predictor import Predictor, as_model
from fewlabel.progress import track
from fewlabel.selection.active_task import ActiveTask


def _active_tasks(
    project: Project, device: str, strategy: str = "auto", seed: int = 0
) -> dict[Any, tuple[ActiveTask, set[str]]]:
    """Each task, with no labels yet, and its items."""
    setup, data = project.setup, project.with_departed()
    model = as_model(setup.model or None, setup.encoder)
    tasks = {}
    for name, rows in data.rows_by_task().items():
        pool = Dataset(data.inputs.take(rows), ids=data.ids[rows])
        classes = classes_of(setup.classes, name)
        options = (model, strategy, setup.head or "auto", classes, project.kind, setup.encoder or None, seed)
        tasks[name] = ActiveTask(pool, *options, device=device), set(pool.ids)
    return tasks


def select(
    project: Project,
    n: int,
    out: Path,
    *,
    who: str,
    strategy: str = "auto",
    release: bool = False,
    seed: int = 0,
    device: str = "cpu",
) -> dict[Any, list[str]]:
    """Write the next n items of each task to `out`. With `release`, pending items are offered again."""
    table_bytes(out.suffix, [], [])  # refuses a bad name before the slow part
    refuse_to_lose_labels(project, out, ours="")
    tasks = _active_tasks(project, device, strategy, seed)
    for task, _ in track(list(tasks.values()), "Encoding") if len(tasks) > 1 else tasks.values():
        task.encode()  # before the store is locked
    with project.transaction() as events:
        labels, pending, asked = project.labels(), project.state.pending, {}
        if release:
            events += [Event(item, "released", who=who) for item in sorted(pending & project.row_of.keys())]
        for name, (task, items) in tasks.items():
            task.tell({item: label for item, label in labels.items() if item in items})
            task.skip(items & project.state.skipped)
            task.hold(() if release else items & pending)
            asked[name] = task.ask(n)
            events += [Event(item, "asked", who=who, detail=f"{strategy}: {task.reason}") for item in asked[name]]
        rows = [project.row_of[item] for items in asked.values() for item in items]
        if not rows:
            cure = " Record the open batch, or pass --release to offer it again." if pending and not release else ""
            raise FewlabelError(f"Nothing is left to select: every item is labelled, skipped or pending.{cure}")
        header, shown = item_table(project.data, rows, project.layout.task, out.parent)
        write_atomically(out, table_bytes(out.suffix, [*header, "label"], [[*row, None] for row in shown]))
    return asked


def predictors(project: Project, device: str = "cpu") -> dict[Any, Predictor]:
    """One for each task that has something to predict from."""
    labels, made, waiting = project.labels(), {}, []
    for name, (task, items) in _active_tasks(project, device).items():
        task.tell({item: label for item, label in labels.items() if item in items})
        if task.labels or (project.kind == "number" and project.setup.model):
            made[name] = task.predictor()
        else:
            waiting.append(name)
    if not made:
        raise FewlabelError("There are no labels to predict from yet. Run `fewlabel select`, then `fewlabel record`.")
    if waiting:
        warnings.warn(
            f"These tasks have no labels yet, and get no predictions: {listing(waiting)}.", DataWarning, stacklevel=2
        )
    return made


def prediction_table(project: Project, items: Path | None, device: str = "cpu") -> tuple[list[str], list[list[Any]]]:
    """A label and a confidence for each item of the pool, or of another file. Given labels stand."""
    data, given = (project.data, project.labels()) if items is None else (_other_items(project, items), {})
    made = predictors(project, device)
    spread = project.kind == "number"
    cells: list[list[Any]] = [[None, None, *[None] * spread, "none"] for _ in data.ids]
    for name, rows in data.rows_by_task().items():
        if name in made:
            for row, prediction in zip(rows, _predictions(made[name], data.take(rows)), strict=True):
                cells[row] = [*prediction, "predicted"]
    for row, item in enumerate(data.ids):
        if item in given:
            cells[row] = [given[item], 1.0, *[0.0] * spread, "labelled"]
    header, shown = item_table(data, list(range(len(data))), project.layout.task, None)
    columns = ["id", "label", "confidence", *["std"] * spread, "source", *header[1:]]
    return columns, [[item, *prediction, *rest] for (item, *rest), prediction in zip(shown, cells, strict=True)]


def _predictions(predictor: Predictor, data: Dataset) -> list[tuple[Any, ...]]:
    beliefs = predictor.beliefs(predictor.features(data))
    if isinstance(beliefs, ClassBeliefs):
        top = beliefs.probabilities()[0].double().cpu().max(-1)
        return list(
            zip(predictor.classes_[top.indices.numpy()].tolist(), top.values.numpy().round(4).tolist(), strict=True)
        )
    mean = beliefs.mean[0].double().cpu().numpy()
    if beliefs.factor is None:
        return [(_rounded(value), None, None) for value in mean]
    # For a number, confidence is the share of the labels' variance that the prediction is expected to explain.
    variance = beliefs.variance()[0].double().cpu().numpy()
    confidence = (1 - variance / (variance.mean() + mean.var())).clip(0, 1).round(4).tolist()
    return list(zip(map(_rounded, mean), confidence, map(_rounded, np.sqrt(variance)), strict=True))


def _rounded(value: float) -> float:
    return float(f"{value:.7g}")


def _other_items(project: Project, path: Path) -> Dataset:
    own = project.layout
    layout = Layout(label="", task=own.task, inputs=own.inputs)
    try:
        data = read_layout(path, replace(layout, id=own.id or None))[0]
    except FewlabelError:
        data = read_layout(path, layout)[0]  # the other file need not have the pool's id column
    if data.task is not None:
        spelled = {str(task).casefold(): task for task in project.tasks}
        data.task = objects(spelled.get(str(task).casefold(), task) for task in data.task)
        if unknown := sorted(set(data.task) - set(project.tasks)):
            raise FewlabelError(f"{path} has tasks that the pool lacks: {listing(unknown)}.")
    return data


def save_predictors(project: Project, folder: Path, device: str = "cpu") -> dict[Any, Path]:
    """Save the predictor in `folder`, or each task's in a folder of its own inside it."""
    places: dict[Any, Path] = {}
    for name, predictor in predictors(project, device).items():
        safe = re.sub(r"[^\w\-]+", "_", str(name))[:100]
        while any(place.name.casefold() == safe.casefold() for place in places.values()):
            safe += "_"
        places[name] = folder if name is None else folder / safe
        predictor.save(places[name])
    return places
