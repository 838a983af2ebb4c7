"""A finished classifier or regressor, for one task or for all of a pool's."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from fewlabel.data.columns import objects
from fewlabel.data.dataset import Dataset
from fewlabel.data.sources import as_dataset
from fewlabel.data.spelling import name_key
from fewlabel.errors import FewlabelError, listing, require_level
from fewlabel.files import StrPath
from fewlabel.models.fitting import FittedModel
from fewlabel.models.heads.fitted import PlainHead
from fewlabel.models.predictions import Predictions, class_array
from fewlabel.models.states import flattened
from fewlabel.storage import DESCRIPTION, read_description, write_folder

OWN_HEAD = "custom"


class Predictor:
    """Predicts for raw items: whatever `read` takes, a Dataset, vectors, texts, images or rows as dicts.

    `classes_` names the columns of `predict_proba`. A class with no label or hint has probability zero. If it has
    several tasks, the items must be a table with their column.

    >>> from fewlabel import ActiveTask
    >>> predictor = ActiveTask(Dataset([[0], [1], [8], [9]], ["low", "low", "high", "high"])).predictor()
    >>> predictor.predict([[2], [7]]).tolist(), predictor.classes_.tolist()
    (['low', 'high'], ['high', 'low'])
    """

    def __init__(self, models: Sequence[FittedModel], column: str | None = None) -> None:
        self.models, self.column = list(models), column
        self.kind, self.encoder = models[0].kind, models[0].pipeline.encoder
        self.classes_ = class_array(list(dict.fromkeys(name for model in models for name in model.classes)))
        # Tasks that are apart may read one column in different ways. Text can be read as any of them.
        self.schema = {
            name: type if all(model.pipeline.encoder.schema[name] == type for model in models) else "category"
            for name, type in self.encoder.schema.items()
        }

    def predictions(self, items: Any, *, level: float = 0.9, novelty: bool = False) -> Predictions:
        """Labels with their probabilities or intervals, from one pass over the items.

        Args:
            items: The items, in any form.
            level: The probability with which a number falls in its interval.
            novelty: Also say how unlike the labelled items each one is.
        """
        require_level(level)
        data, parts = self.read(items), []
        routes, unknown = self.routes(data)
        if unknown:
            raise FewlabelError(f"These tasks have no labels, and share none of the others': {listing(unknown)}.")
        for model, rows, own in routes:
            parts.append(
                (rows, model.predictions(model.features(own), own.ids, replace(model.rule, level=level), novelty))
            )
        return parts[0][1] if len(self.models) == 1 else Predictions.gathered(parts, self.classes_.tolist())

    def predict(self, items: Any) -> np.ndarray:
        """Each item's class, tags or expected value. A rare class needs less probability to be named than a common one.

        It follows the project's target. An item that is left to people gets None.

        Args:
            items: The items, in any form.
        """
        return self.predictions(items).label

    def predict_proba(self, items: Any) -> np.ndarray:
        """[items, classes] probabilities.

        Args:
            items: The items, in any form.
        """
        if not self.kind.has_classes:
            raise FewlabelError("A predictor of numbers has no class probabilities. Use predict_interval.")
        return _given(self.predictions(items).probabilities)

    def predict_std(self, items: Any) -> np.ndarray:
        """The standard deviation of each item's label about its prediction.

        Args:
            items: The items, in any form.
        """
        return _spread(self.predictions(items).spread)

    def predict_interval(self, items: Any, level: float = 0.9) -> np.ndarray:
        """[items, 2], the range that each item's label falls in.

        Args:
            items: The items, in any form.
            level: The probability with which it does.
        """
        return _spread(self.predictions(items, level=level).interval)

    def novelty(self, items: Any) -> np.ndarray:
        """How unlike every labelled item each item is: 0 for a copy of them, and higher for stranger ones.

        Args:
            items: The items, in any form.
        """
        return _given(self.predictions(items, novelty=True).novelty)

    def is_unfamiliar(self, items: Any) -> np.ndarray:
        """True for "none of these": items more novel than 95% of the labelled items are among themselves.

        Args:
            items: The items, in any form.
        """
        return _given(self.predictions(items, novelty=True).unfamiliar)

    def save(self, folder: StrPath) -> None:
        """Write everything needed to predict, but for the pretrained encoder, which is named.

        Args:
            folder: Made if need be. `fewlabel.load` opens it. A predictor that is already there is replaced whole.
        """
        learner, replaced = self.models[0].pipeline.model, _folders_of_tasks(Path(folder))
        description = {"model": learner and learner.describe(), "predictor": self.describe()}
        write_folder(folder, description, self.tensors() | (learner.tensors() if learner else {}))
        for path in replaced:
            shutil.rmtree(path)

    def read(self, items: Any) -> Dataset:
        data = as_dataset(items, self.schema, self.encoder.styles, label="", id="", task=self.column)
        if self.column and data.task is None:
            raise FewlabelError(
                f"This predictor has several tasks. Give the items as a table with the column {self.column}."
            )
        return data

    def routes(
        self, data: Dataset, closed: Iterable[Any] = ()
    ) -> tuple[list[tuple[FittedModel, np.ndarray, Dataset]], list[Any]]:
        """Each model with its rows, and those items with their tasks as it spells them; and the tasks that have none.

        A `closed` task is known, and so is not taken for a new one.
        """
        if self.column is None:
            own = data.take(slice(None))
            own.task = objects([*self.models[0].tasks] * len(data)) if self.models[0].tasks else None
            return [(self.models[0], np.arange(len(data)), own)], []
        exact = {task: (-1, task) for task in closed}
        exact |= {task: (n, task) for n, model in enumerate(self.models) for task in model.tasks}
        spelled = {name_key(task): found for task, found in exact.items()}
        usual = next((n for n, model in enumerate(self.models) if model.takes_new_tasks), -1)
        found = {task: exact.get(task) or spelled.get(name_key(task), (usual, task)) for task in data.rows_by_task()}
        assert data.task is not None
        known = data.take(slice(None))
        place = np.array([found[task][0] for task in data.task])
        known.task = objects(found[task][1] for task in data.task)
        order = np.argsort(place, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(place[order])) + 1)
        routes = [(self.models[place[rows[0]]], rows, known.take(rows)) for rows in groups if place[rows[0]] >= 0]
        return routes, [task for task, (n, _) in found.items() if n < 0]

    def describe(self) -> dict[str, Any]:
        """All but the arrays, as JSON can hold it."""

        def described(model: FittedModel) -> dict[str, Any]:
            pipeline, head = model.pipeline, model.pipeline.resolved_head(model.kind)
            return {
                "encoder": asdict(pipeline.encoder),
                "views": pipeline.views and pipeline.views.to_json(),
                "head": head if isinstance(head, str) else OWN_HEAD,
                "classes": model.classes,
                "guess_sources": model.sources,
                "tasks": list(model.tasks.items()),
                "takes_new_tasks": model.takes_new_tasks,
            }

        return {"kind": self.kind, "column": self.column, "models": list(map(described, self.models))}

    def tensors(self) -> dict[str, Tensor]:
        def parts(model: FittedModel) -> dict[str, Any]:
            examples, head = model.examples, model.head.state if isinstance(model.head, PlainHead) else model.head
            return {
                "head": head,
                "features": examples.features,
                "y": examples.y,
                "calibration": model.calibration,
                "rule": model.rule,
            }

        return flattened(list(map(parts, self.models)), "models.")


def _folders_of_tasks(folder: Path) -> list[Path]:
    """Format 2 gave each task a folder, which must not outlast its predictor."""
    with suppress(FewlabelError):
        if "tasks" in read_description(folder):
            return [
                path.parent for path in folder.glob(f"*/{DESCRIPTION}") if "predictor" in read_description(path.parent)
            ]
    return []


def _spread(values: np.ndarray | None) -> np.ndarray:
    if values is None:
        raise FewlabelError("A spread needs numbers, and either ridge, no model, or a model that was validated.")
    return values


def _given(values: np.ndarray | None) -> np.ndarray:
    assert values is not None
    return values
