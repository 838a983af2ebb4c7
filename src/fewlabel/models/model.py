"""What `train` gives: a start for new tasks."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import Kind
from fewlabel.data.sources import as_dataset
from fewlabel.errors import FewlabelError
from fewlabel.features.items import Features
from fewlabel.files import StrPath
from fewlabel.learners import HIERARCHICAL
from fewlabel.learners.base import Learner
from fewlabel.models.fitting import FittedModel, class_names
from fewlabel.models.history import History
from fewlabel.models.labelled import Labelled
from fewlabel.models.pipeline import Pipeline
from fewlabel.models.predictor import Predictor
from fewlabel.models.trained import Blueprint, TrainedLearner
from fewlabel.storage import write_folder


@dataclass(eq=False, repr=False)
class Model(TrainedLearner):
    """What `train` returns: pass it as `model=` to learn a new task from few labels.

    >>> from fewlabel import linear_tasks, train
    >>> model, new = train(linear_tasks(12, 10, inputs=2), "ridge"), linear_tasks(1, 8, inputs=2, seed=1)
    >>> model.adapt(new.x[:5], new.y[:5]).predict(new.x[5:]).shape
    (3,)

    Args:
        encoder: Turns items into the learner's inputs.
        blueprint: The names of the learner and its backbone, and the shape of an input.
        learner: The trained torch module.
        target_shift: The learner sees a numeric label y as (y - target_shift) / target_scale.
        target_scale: See `target_shift`.
        trained_on: The names of the training tasks, or else classes.
        history: The training curve, the labels used, and the comparison with no training.
        label_variance: Of the numeric labels that it was trained on.
        prior: Of a hierarchical model, the predictor for a task that has no labels yet.
    """

    prior: Predictor | None = None

    @torch.no_grad()
    def adapt(self, items: Any, labels: Iterable[Any] | None = None) -> Predictor:
        """A predictor for a new task. To have its items chosen too, pass the model to an ActiveTask or a Project.

        Args:
            items: The task's items, in any form. Those without a label show what its inputs are like.
            labels: One for each item, and None for no label. By default those that the items came with, if any.
        """
        kind, earlier = self.kind, self.prior and self.prior.models[0]
        data = as_dataset(items, self.encoder.schema, self.encoder.styles, kind=kind)
        if len(data.rows_by_task()) > 1:
            raise FewlabelError(
                "The items are of several tasks. Adapt to each in turn, or pass the model to a Project."
            )
        if labels is not None:
            data = Dataset(data.inputs, labels, kind=kind)
        if not len(rows := np.flatnonzero(data.labelled)) and self.prior is not None:
            return self.prior
        if not len(rows) and kind.has_classes:
            raise FewlabelError("This model knows no class by name. Label some items first.")
        pipeline = earlier.pipeline if earlier else Pipeline(self.encoder, self)
        pool, y = Features.of(pipeline.features(data.inputs)), list(map(kind.check, data.y[rows].tolist()))
        features = pool[rows]
        if earlier:
            features, pool = (own.joined(earlier.examples.features) for own in (features, pool))
            y += kind.labels(earlier.examples.y, earlier.classes)
        labelled = Labelled(features, kind.targets(y, classes := class_names(kind, y)), classes)
        head = pipeline.fit(kind, pipeline.statistics(pool, has_tasks=bool(earlier)), labelled)
        return Predictor([FittedModel.of(pipeline, kind, head, labelled)])

    def save(self, folder: StrPath) -> None:
        """Write the model for `fewlabel.load`. Nothing is pickled, so the code of your own classes is left out.

        Args:
            folder: Made if need be. A model that is already there is replaced.
        """
        write_folder(folder, {"model": self.describe()}, self.tensors())


class HierarchicalModel(Model):
    """A family of labelled tasks. `prior` predicts for a task without labels, and lends its own to the others."""

    prior: Predictor

    def __init__(self, prior: Predictor, trained_on: list[str], history: History) -> None:
        self.prior, self.trained_on, self.history = prior, trained_on, history
        self.encoder, self.blueprint = prior.encoder, Blueprint(HIERARCHICAL, "none", [])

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
        return {
            "encoder": asdict(self.encoder),
            "options": {"kind": self.kind},
            "prior": self.prior.describe(),
            "trained_on": self.trained_on,
            "history": asdict(self.history),
        }

    def tensors(self) -> dict[str, Tensor]:
        return self.prior.tensors()
