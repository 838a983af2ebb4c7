"""A model that is a family of labelled tasks, which a new task joins."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import Kind
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.features.reader import ViewReader
from fewlabel.learners import HIERARCHICAL
from fewlabel.learners.base import Learner
from fewlabel.learners.examples import Examples
from fewlabel.models.history import History
from fewlabel.models.model import Blueprint, Model
from fewlabel.models.pipeline import NEW_TASK, Pipeline
from fewlabel.models.predictor import Predictor
from fewlabel.models.states import flattened

FIT, ROWS = "prior/fit/", "prior/rows/"


class HierarchicalModel(Model):
    """`prior` predicts for a task without labels, and lends the family's labels to one that has some."""

    prior: Predictor

    def __init__(self, prior: Predictor, trained_on: list[str], history: History) -> None:
        self.prior, self.trained_on, self.history = prior, trained_on, history
        self.encoder, self.blueprint = prior.pipeline.encoder, Blueprint(HIERARCHICAL, "none", [])

    def __repr__(self) -> str:
        return f"Model({HIERARCHICAL}, {len(self.trained_on)} tasks, {self.kind})"

    @property
    def kind(self) -> Kind:
        return self.prior.kind

    @property
    def learner(self) -> Learner:  # type: ignore[override]
        raise FewlabelError("A hierarchical model has no network. For one, name a learner (learner=, or --learner).")

    def describe(self) -> dict[str, Any]:
        """All but the arrays, as JSON can hold it."""
        views = self.prior.pipeline.views
        assert views is not None
        return {
            "encoder": asdict(self.encoder),
            "options": {"kind": self.kind},
            "prior": {"classes": self.prior.classes_.tolist(), "views": views.to_json()},
            "trained_on": self.trained_on,
            "history": asdict(self.history),
        }

    def tensors(self) -> dict[str, Tensor]:
        """The family's fit, and the labelled rows that it lends."""
        state = self.prior.pipeline.head(self.kind).state(self.prior._fitted)
        return flattened(state, FIT) | flattened(self.prior._examples, ROWS)


def restore_hierarchical(description: dict[str, Any], tensors: dict[str, Tensor], encoder: Encoder) -> Model:
    saved, kind = description["prior"], description["options"]["kind"]
    fit, rows = ({n.removeprefix(part): t for n, t in tensors.items() if n.startswith(part)} for part in (FIT, ROWS))
    pipeline = Pipeline(encoder, views=ViewReader.from_json(saved["views"]), task=NEW_TASK)
    prior = Predictor(pipeline, kind, saved["classes"], pipeline.head(kind).restore(fit), rows)
    return HierarchicalModel(prior, description["trained_on"], History.from_json(description["history"]))


@torch.no_grad()
def adapted(model: Model, items: Any, labels: Iterable[Any] | None) -> Predictor:
    """A model's head on a new task's labels, and on those of the family if it has one."""
    kind, prior = model.kind, model.prior
    data = as_dataset(items, model.encoder.schema, model.encoder.styles, kind=kind)
    if len(data.rows_by_task()) > 1:
        raise FewlabelError("The items are of several tasks. Adapt to each in turn, or pass the model to a Project.")
    if labels is not None:
        data = Dataset(data.inputs, labels, kind=kind)
    if not len(rows := np.flatnonzero(data.labelled)) and prior is not None:
        return prior
    if not len(rows) and kind.has_classes:
        raise FewlabelError("This model knows no class by name. Label some items first.")
    pipeline = prior.pipeline if prior else Pipeline(model.encoder, model)
    pool, y = pipeline.features(data.inputs), list(map(kind.check, data.y[rows].tolist()))
    x = pool[rows]
    if prior is not None:
        x, pool = (torch.cat([own, prior._examples["x"]]) for own in (x, pool))
        y += kind.labels(prior._examples["y"].cpu().numpy(), prior.classes_.tolist())
    classes, head = class_names(kind, y), pipeline.head(kind)
    targets = torch.from_numpy(kind.targets(y, classes)).to(x.device)
    labelled = Examples(x[None], targets[None], _all_real(x), len(classes))
    fitted = head.fit(head.survey(pool[None], _all_real(pool)), labelled)
    return Predictor.of(pipeline, kind, classes, fitted, labelled)


def class_names(kind: Kind, labels: Iterable[Any]) -> list[Any]:
    names = {name for label in labels for name in kind.names(label)}
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _all_real(x: Tensor) -> Tensor:
    return torch.ones(1, len(x), dtype=torch.bool, device=x.device)
