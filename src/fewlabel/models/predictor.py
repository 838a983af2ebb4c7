"""A finished classifier or regressor for one task."""

import copy
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.columns import objects
from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import as_kind
from fewlabel.data.sources import as_dataset
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath
from fewlabel.learners.beliefs import Adapted, ClassBeliefs, NumberBeliefs, TagBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Fitted
from fewlabel.models.novelty import Novelty
from fewlabel.models.pipeline import Pipeline, predict
from fewlabel.models.predictions import Predictions
from fewlabel.models.states import flattened
from fewlabel.storage import write_folder

FITTED, EXAMPLES = "fitted/", "examples/"
MOST_EXAMPLES = 2000
OWN_HEAD = "custom"


class Predictor:
    """Predicts for raw items: whatever `read` takes, a Dataset, vectors, texts, images or rows as dicts.

    `classes_` names the columns of `predict_proba`. A class with no label or hint has probability zero.
    """

    def __init__(
        self, pipeline: Pipeline, kind: str, classes: list[Any], fitted: Fitted, examples: dict[str, Tensor]
    ) -> None:
        """`examples` holds the labels `y` and their features `x`, which version 1 lacks for numbers."""
        self.pipeline, self.kind = pipeline, as_kind(kind)
        self.classes_ = class_array(classes)
        self._fitted, self._examples = fitted, examples

    @classmethod
    def of(cls, pipeline: Pipeline, kind: str, classes: list[Any], fitted: Fitted, labelled: Examples) -> "Predictor":
        kept = labelled.thinned(MOST_EXAMPLES)
        return cls(pipeline, kind, classes, fitted, {"x": kept.x[kept.mask], "y": kept.y[kept.mask]})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_adapted"}  # which may be a closure

    def predictions(self, items: Any, *, level: float = 0.9, novelty: bool = False) -> Predictions:
        """Labels with their probabilities or intervals, from one pass over the items.

        Args:
            items: The items, in any form.
            level: The probability with which a number falls in its interval.
            novelty: Also say how unlike the labelled items each one is.
        """
        data = self._read(items)
        return self._from_features(self.pipeline.features(data.inputs), data.ids, level, novelty)

    def predict(self, items: Any) -> np.ndarray:
        """Each item's class, tags or expected value. A rare class needs less probability to be named than a common one.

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
        self._require_spread()
        return _given(self.predictions(items).spread)

    def predict_interval(self, items: Any, level: float = 0.9) -> np.ndarray:
        """[items, 2], the range that each item's label falls in.

        Args:
            items: The items, in any form.
            level: The probability with which it does.
        """
        self._require_spread()
        return _given(self.predictions(items, level=level).interval)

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

    def examples(self) -> dict[Any, Tensor]:
        """The features of each class's examples."""
        x, y = self._examples["x"], self._examples["y"]
        examples = Examples(x[None], y[None], x.new_ones(1, len(x), dtype=torch.bool), len(self.classes_))
        members = examples.one_hot()[0].T[: len(self.classes_)]  # before any tag is known, a column stands in for them
        return {name: x[rows] for name, rows in zip(self.classes_.tolist(), members, strict=True) if rows.any()}

    @property
    def has_spread(self) -> bool:
        """False for classes, and for MAML if it was trained without validation."""
        model = self.pipeline.model
        if self.kind.has_classes or model is None or not self.pipeline.learner_adapts:
            return not self.kind.has_classes
        return model.learner.predicts_spread or model.history.verdict is not None

    @property
    def label_variance(self) -> float:
        """Of the training tasks' labels if there were any, else of this task's."""
        model = self.pipeline.model
        labels = self._examples["y"].double()
        return model.label_variance if model else float(labels.var(correction=0)) if len(labels) else 0.0

    def save(self, folder: StrPath) -> None:
        """Write everything needed to predict, but for the pretrained encoder, which is named.

        Args:
            folder: Made if need be. `fewlabel.load` opens it.
        """
        pipeline, model, head = self.pipeline, self.pipeline.model, self.pipeline.resolved_head(self.kind)
        description = {
            "encoder": asdict(pipeline.encoder),
            "views": pipeline.views and pipeline.views.to_json(),
            "task": pipeline.task,
            "guess_sources": pipeline.guess_sources,
            "head": head if isinstance(head, str) else OWN_HEAD,
            "kind": self.kind,
            "classes": self.classes_.tolist(),
        }
        tensors = flattened(pipeline.head(self.kind).state(self._fitted), FITTED) | flattened(self._examples, EXAMPLES)
        tensors |= model.tensors() if model else {}
        write_folder(folder, {"model": model and model.describe(), "predictor": description}, tensors)

    def _for_task(self, number: int) -> "Predictor":
        """For another of the tasks that learned together."""
        sibling = copy.copy(self)
        sibling.pipeline = replace(self.pipeline, task=number)
        return sibling

    def _read(self, items: Any) -> Dataset:
        encoder = self.pipeline.encoder
        return as_dataset(items, encoder.schema, encoder.styles, label="", id="")

    def _from_features(
        self, features: Tensor, ids: np.ndarray, level: float = 0.9, novelty: bool = False
    ) -> Predictions:
        """The one way to predict."""
        if not 0 < level < 1:
            raise FewlabelError(f"level must lie between 0 and 1, not {level}.")
        beliefs = predict(self._adapted, features[None])
        match beliefs:
            case ClassBeliefs():
                made = self._of_classes(beliefs, ids)
            case TagBeliefs():
                made = self._of_tags(beliefs, ids)
            case _:
                made = self._of_numbers(beliefs, ids, level)
        if not novelty:
            return made
        distances = _array(self._novelty(self.pipeline.vectors(features[None])[0])[None])
        return replace(made, novelty=distances, unfamiliar=distances > self._novelty.limit)

    def _of_classes(self, beliefs: ClassBeliefs, ids: np.ndarray) -> Predictions:
        chosen = beliefs.prediction()[0].cpu().numpy()
        probabilities = _array(beliefs.logits.double().softmax(-1))
        confidence = probabilities[np.arange(len(chosen)), chosen]
        return Predictions(ids, self.classes_[chosen], confidence, self.classes_.tolist(), probabilities)

    def _of_tags(self, beliefs: TagBeliefs, ids: np.ndarray) -> Predictions:
        beliefs = replace(beliefs, logits=beliefs.logits[..., : len(self.classes_)])
        tags = objects(self.classes_[given].tolist() for given in beliefs.prediction()[0].cpu().numpy())
        return Predictions(
            ids, tags, _array(beliefs.confidence()), self.classes_.tolist(), _array(beliefs.probabilities())
        )

    def _of_numbers(self, beliefs: NumberBeliefs, ids: np.ndarray, level: float) -> Predictions:
        from scipy.special import stdtrit

        if not self.has_spread:
            return Predictions(ids, _array(beliefs.mean))
        if not beliefs.has_spread:  # the error on held-out tasks stands in
            assert self.pipeline.model is not None and self.pipeline.model.history.verdict is not None
            noise = beliefs.mean.new_full((1, 1), self.pipeline.model.history.verdict.trained)
            beliefs = NumberBeliefs(beliefs.mean, torch.zeros_like(beliefs.mean[..., None]), noise)
        # Without a model the noise is estimated from these few labels, which calls for Student's t.
        freedom = 1e12 if self.pipeline.learner_adapts else max(len(self._examples["y"]) - 1, 1)
        deviations, variance = float(stdtrit(freedom, (1 + level) / 2)), _array(beliefs.variance())
        interval = np.column_stack([_array(beliefs.quantile(side * deviations)) for side in (-1, 1)])
        explained = (1 - variance / max(self.label_variance, 1e-300)).clip(0, 1)
        return Predictions(ids, _array(beliefs.mean), explained, spread=np.sqrt(variance), interval=interval)

    def _require_spread(self) -> None:
        if not self.has_spread:
            raise FewlabelError("A spread needs numbers, and either ridge, no model, or a model that was validated.")

    @cached_property
    def _adapted(self) -> Adapted:
        with torch.no_grad():
            return self.pipeline.head(self.kind).bind(self._fitted)

    @cached_property
    def _novelty(self) -> Novelty:
        if not len(self._examples.get("x", ())):
            raise FewlabelError(
                "Novelty needs labelled items, and this predictor keeps none. Its intervals widen instead."
            )
        classes = max(len(self.examples()), 1)
        return Novelty.of(self.pipeline.vectors(self._examples["x"][None])[0], classes)


def class_array(classes: list[Any]) -> np.ndarray:
    return np.array(classes) if len(set(map(type, classes))) == 1 else objects(classes)


def _array(values: Tensor) -> np.ndarray:
    return values[0].double().cpu().numpy()


def _given(values: np.ndarray | None) -> np.ndarray:
    assert values is not None
    return values
