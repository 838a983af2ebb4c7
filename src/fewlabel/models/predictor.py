"""A finished classifier or regressor for one task."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.data.dataset import Kind
from fewlabel.data.inputs import objects
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath
from fewlabel.learners.beliefs import Beliefs, ClassBeliefs, NumberBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Fitted
from fewlabel.models.model import Model
from fewlabel.models.novelty import Novelty
from fewlabel.models.pipeline import Pipeline, predict
from fewlabel.models.policy import Policy
from fewlabel.models.storage import damaged, read_description, read_tensors, write_folder

FITTED, EXAMPLES = "fitted/", "examples/"
MOST_EXAMPLES = 2000


class Predictor:
    """Predicts for raw items: whatever `read` takes, a Dataset, vectors, texts, images or rows as dicts.

    `classes_` names the columns of `predict_proba`. A class with no label or hint has probability zero.
    """

    def __init__(
        self, pipeline: Pipeline, kind: Kind, classes: list[Any], fitted: Fitted, examples: dict[str, Tensor]
    ) -> None:
        """`examples` holds the labels `y` and, for classes, their features `x`."""
        self.pipeline, self.kind = pipeline, kind
        self.classes_ = np.array(classes) if len(set(map(type, classes))) == 1 else objects(classes)
        self._fitted, self._examples = fitted, examples
        with torch.no_grad():
            self._adapted = pipeline.head(kind).bind(fitted)

    @classmethod
    def of(cls, pipeline: Pipeline, kind: Kind, classes: list[Any], fitted: Fitted, labelled: Examples) -> "Predictor":
        if kind == "number":
            return cls(pipeline, kind, classes, fitted, {"y": labelled.y[labelled.mask]})
        kept = labelled.thinned(MOST_EXAMPLES)
        return cls(pipeline, kind, classes, fitted, {"x": kept.x[kept.mask], "y": kept.y[kept.mask]})

    def predict(self, items: Any) -> np.ndarray:
        """Each item's likeliest class, or its expected value."""
        if isinstance(beliefs := self._beliefs(items), ClassBeliefs):
            return self.classes_[beliefs.logits[0].argmax(-1).cpu().numpy()]
        return _array(beliefs.mean)

    def predict_proba(self, items: Any) -> np.ndarray:
        """[items, classes] probabilities."""
        if not isinstance(beliefs := self._beliefs(items), ClassBeliefs):
            raise FewlabelError("A predictor of numbers has no class probabilities. Use predict_interval.")
        return _array(beliefs.logits.double().softmax(-1))

    def novelty(self, items: Any) -> np.ndarray:
        """How unlike every labelled item each item is: 0 for a copy of them, and higher for stranger ones."""
        return _array(self._novelty(self.pipeline.vectors(self._features(items))[0])[None])

    def is_unfamiliar(self, items: Any) -> np.ndarray:
        """True for "none of these": items more novel than 95% of the labelled items are among themselves."""
        return self.novelty(items) > self._novelty.limit(self._known)

    def examples(self) -> dict[Any, Tensor]:
        """The features of each class's examples."""
        x, y = self._examples["x"], self._examples["y"]
        return {name: x[y == number] for number, name in enumerate(self.classes_.tolist()) if (y == number).any()}

    @property
    def has_spread(self) -> bool:
        """False for classes, and for MAML if it was trained without validation."""
        model = self.pipeline.model
        if model is None or self.pipeline.resolved_head(self.kind) != "model":
            return self.kind == "number"
        return self.kind == "number" and (model.learner.predicts_spread or model.history.verdict is not None)

    @property
    def label_variance(self) -> float:
        """Of the training tasks' labels if there were any, else of this task's."""
        model = self.pipeline.model
        return model.label_variance if model else float(self._examples["y"].double().var(correction=0))

    def predict_std(self, items: Any) -> np.ndarray:
        """The standard deviation of each item's label about its prediction."""
        if not self.has_spread:
            raise FewlabelError("A spread needs numbers, and either ridge, no model, or a model that was validated.")
        beliefs, model = self._beliefs(items), self.pipeline.model
        assert isinstance(beliefs, NumberBeliefs)
        if beliefs.factor is not None:
            return _array(beliefs.variance().sqrt())
        assert model is not None and model.history.verdict is not None
        return np.full(beliefs.mean.shape[1], model.history.verdict.trained**0.5)

    def predict_interval(self, items: Any, level: float = 0.9) -> np.ndarray:
        """[items, 2], the range that each item's label falls in with this probability."""
        from scipy import stats

        if not 0 < level < 1:
            raise FewlabelError(f"level must lie between 0 and 1, not {level}.")
        # Without a model the noise is estimated from these few labels, which calls for Student's t.
        estimated = self.pipeline.resolved_head(self.kind) != "model"
        quantile = stats.t.ppf((1 + level) / 2, max(len(self._examples["y"]) - 1, 1) if estimated else np.inf)
        return (quantile * self.predict_std(items))[:, None] * [-1, 1] + self.predict(items)[:, None]

    def save(self, folder: StrPath) -> None:
        """Everything needed to predict, but for the pretrained encoder, which is named."""
        model = self.pipeline.model
        description = {
            "model": model and model.describe(),
            "predictor": {
                "encoder": asdict(self.pipeline.encoder),
                "head": self.pipeline.resolved_head(self.kind),
                "kind": self.kind,
                "classes": self.classes_.tolist(),
            },
        }
        tensors = {FITTED + name: tensor for name, tensor in self._fitted.items()}
        tensors |= {EXAMPLES + name: tensor for name, tensor in self._examples.items()}
        write_folder(folder, description, tensors | (model.tensors() if model else {}))

    def _features(self, items: Any) -> Tensor:
        data = as_dataset(items, self.pipeline.encoder.schema, label="", id="")
        return self.pipeline.features(data.inputs)[None]

    def _beliefs(self, items: Any) -> Beliefs:
        return predict(self._adapted, self._features(items))

    @cached_property
    def _known(self) -> Tensor:
        if self.kind == "number":
            raise FewlabelError("Novelty is for classes. For numbers, predict_interval widens on unfamiliar items.")
        return self.pipeline.vectors(self._examples["x"][None])[0]

    @cached_property
    def _novelty(self) -> Novelty:
        return Novelty.of(self._known, len(self._examples["y"].unique()))


def _array(values: Tensor) -> np.ndarray:
    return values[0].double().cpu().numpy()


def load(folder: StrPath, *, backbone: nn.Module | None = None, encoder: str | None = None) -> Any:
    """Open a saved Model, Predictor or Policy.

    `backbone` supplies the code of a custom backbone that is more than a plain stack of layers, and
    `encoder` the new place of a pretrained model that has moved.
    """
    description = read_description(folder)
    if "policy" in description:
        return Policy.load(folder)
    try:
        tensors = read_tensors(folder, description)
        fitted, examples = (
            {n.removeprefix(part): tensors.pop(n) for n in list(tensors) if n.startswith(part)}
            for part in (FITTED, EXAMPLES)
        )
        saved = description.get("predictor")
        restored = Encoder.from_json((saved or description["model"])["encoder"])
        restored = restored.moved_to(encoder) if encoder else restored
        model = description["model"] and Model.restore(description["model"], tensors, restored, backbone)
        if saved is None:
            return model
        return Predictor(Pipeline(restored, model, saved["head"]), saved["kind"], saved["classes"], fitted, examples)
    except (KeyError, TypeError) as error:
        raise damaged(folder, repr(error)) from error


def as_model(model: Model | StrPath | None, encoder: str | None = None) -> Model | None:
    if model is None or isinstance(model, Model):
        return model
    if isinstance(model, Predictor) or not isinstance(loaded := load(model, encoder=encoder), Model):
        raise FewlabelError("That is no model. --model takes what `train` makes; for a predictor, use --from.")
    return loaded


def as_predictor(predictor: Predictor | StrPath, encoder: str | None = None) -> Predictor:
    if isinstance(predictor, Predictor):
        return predictor
    if isinstance(predictor, Model) or not isinstance(loaded := load(predictor, encoder=encoder), Predictor):
        raise FewlabelError("That is no predictor. --from takes what `export --predictor` makes.")
    return loaded
