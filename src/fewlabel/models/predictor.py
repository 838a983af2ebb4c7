"""A finished classifier or regressor for one task."""

from dataclasses import asdict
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
from fewlabel.learners.beliefs import Beliefs, ClassBeliefs
from fewlabel.models.heads.base import Fitted
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline, predict
from fewlabel.models.storage import damaged, read_description, read_tensors, write_folder

FITTED = "fitted/"


class Predictor:
    """Predicts for raw items: whatever `read` takes, a Dataset, vectors, texts, images or rows as dicts.

    `classes_` names the columns of `predict_proba`. A class without a label has probability zero.
    """

    def __init__(self, pipeline: Pipeline, kind: Kind, classes: list[Any], fitted: Fitted) -> None:
        self.kind = kind
        self.classes_ = np.array(classes) if len(set(map(type, classes))) == 1 else objects(classes)
        self._pipeline, self._fitted = pipeline, fitted
        with torch.no_grad():
            self._adapted = pipeline.head(kind).bind(fitted)

    def predict(self, items: Any) -> np.ndarray:
        """Each item's likeliest class, or its expected value."""
        beliefs = self.beliefs(self.features(items))
        if isinstance(beliefs, ClassBeliefs):
            return self.classes_[beliefs.logits[0].argmax(-1).cpu().numpy()]
        return _array(beliefs.mean)

    def predict_proba(self, items: Any) -> np.ndarray:
        """[items, classes] probabilities."""
        if not isinstance(beliefs := self.beliefs(self.features(items)), ClassBeliefs):
            raise FewlabelError("A predictor of numbers has no class probabilities. Use predict_std.")
        return _array(beliefs.logits.double().softmax(-1))

    def predict_std(self, items: Any) -> np.ndarray:
        """The standard deviation of each item's label about its prediction."""
        beliefs = self.beliefs(self.features(items))
        if isinstance(beliefs, ClassBeliefs) or beliefs.factor is None:
            raise FewlabelError("Only the ridge learner and the linear head predict a spread.")
        return _array(beliefs.variance().sqrt())

    def features(self, items: Any) -> Tensor:
        data = as_dataset(items, self._pipeline.encoder.schema, label="", id="")
        return self._pipeline.features(data.inputs)

    def beliefs(self, features: Tensor) -> Beliefs:
        return predict(self._adapted, features[None])

    def save(self, folder: StrPath) -> None:
        """Everything needed to predict, but for the pretrained encoder, which is named."""
        model = self._pipeline.model
        description = {
            "model": model and model.describe(),
            "predictor": {
                "encoder": asdict(self._pipeline.encoder),
                "head": self._pipeline.resolved_head(self.kind),
                "kind": self.kind,
                "classes": self.classes_.tolist(),
            },
        }
        tensors = {FITTED + name: tensor for name, tensor in self._fitted.items()}
        write_folder(folder, description, tensors | (model.tensors() if model else {}))


def _array(values: Tensor) -> np.ndarray:
    return values[0].double().cpu().numpy()


def load(folder: StrPath, *, backbone: nn.Module | None = None, encoder: str | None = None) -> Any:
    """Open a saved Model or Predictor.

    `backbone` supplies the code of a custom backbone that is more than a plain stack of layers, and
    `encoder` the new place of a pretrained model that has moved.
    """
    description = read_description(folder)
    try:
        tensors = read_tensors(folder, description)
        fitted = {n.removeprefix(FITTED): tensors.pop(n) for n in list(tensors) if n.startswith(FITTED)}
        saved = description.get("predictor")
        restored = Encoder.from_json((saved or description["model"])["encoder"])
        restored = restored.moved_to(encoder) if encoder else restored
        model = description["model"] and Model.restore(description["model"], tensors, restored, backbone)
        if saved is None:
            return model
        return Predictor(Pipeline(restored, model, saved["head"]), saved["kind"], saved["classes"], fitted)
    except (KeyError, TypeError) as error:
        raise damaged(folder, repr(error)) from error


def as_model(model: Model | StrPath | None, encoder: str | None = None) -> Model | None:
    if model is None or isinstance(model, Model):
        return model
    if isinstance(model, Predictor) or not isinstance(loaded := load(model, encoder=encoder), Model):
        raise FewlabelError("That is one task's predictor. --model takes what `train` makes.")
    return loaded
