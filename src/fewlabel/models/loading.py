"""Opening saved models, predictors and policies."""

from functools import cache
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.features.reader import ViewReader
from fewlabel.files import StrPath
from fewlabel.learners.base import Learner
from fewlabel.models.heads.base import Head
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.models.predictor import EXAMPLES, FITTED, OWN_HEAD, Predictor
from fewlabel.models.task_predictors import TaskPredictors
from fewlabel.policy.networks import Policy
from fewlabel.storage import damaged, read_description, read_tensors


def load(
    folder: StrPath,
    *,
    backbone: nn.Module | None = None,
    encoder: str | None = None,
    learner: type[Learner] | None = None,
    head: Head | None = None,
) -> Any:
    """Open a saved Model, Predictor or Policy. Code is never saved, so a part of your own is passed again.

    Args:
        folder: What `save`, `train` or `export --predictor` wrote.
        backbone: A custom backbone that is more than a plain stack of layers.
        encoder: The new place of a pretrained model that has moved.
        learner: The class of a learner of your own.
        head: A head of your own.
    """
    description = read_description(folder)
    if "policy" in description:
        return Policy.load(folder)
    try:
        if "tasks" in description:
            parts = {"backbone": backbone, "encoder": encoder, "learner": learner, "head": head}
            return _task_predictors(Path(folder), description["tasks"], parts)
        tensors, saved = read_tensors(folder, description), description.get("predictor")
        fitted, examples = _taken(tensors, FITTED), _taken(tensors, EXAMPLES)
        restored = Encoder.from_json((saved or description["model"])["encoder"])
        restored = restored.moved_to(encoder) if encoder else restored
        model = description["model"] and Model.restore(description["model"], tensors, restored, backbone, learner)
        if saved is None:
            return model
        if saved["head"] == OWN_HEAD and head is None:
            raise FewlabelError("This predictor has a head of your own. Load it with fewlabel.load(folder, head=...).")
        views = saved.get("views") and ViewReader.from_json(saved["views"])
        pipeline = Pipeline(
            restored,
            model,
            head or saved["head"],
            views=views,
            task=saved.get("task"),
            guess_sources=saved.get("guess_sources", 0),
        )
        return Predictor(
            pipeline, saved["kind"], saved["classes"], pipeline.head(saved["kind"]).restore(fitted), examples
        )
    except (KeyError, TypeError) as error:
        raise damaged(folder, repr(error)) from error


def _taken(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}


def _task_predictors(folder: Path, saved: dict[str, Any], parts: dict[str, Any]) -> TaskPredictors:
    family = cache(lambda name: load(folder / name, **parts))
    by_task = {entry["task"]: family(entry["family"])._for_task(entry["number"]) for entry in saved["predictors"]}
    for_new_tasks = by_task.pop(None, None)
    return TaskPredictors(saved["column"], by_task, for_new_tasks)


def as_model(model: Model | StrPath | None, encoder: str | None = None) -> Model | None:
    if model is None or isinstance(model, Model):
        return model
    if isinstance(model, Predictor) or not isinstance(loaded := load(model, encoder=encoder), Model):
        raise FewlabelError(
            "That is no model, which is what `train` makes. To start from a predictor, use priors=, or --from."
        )
    return loaded


def as_predictor(predictor: Predictor | Model | StrPath, encoder: str | None = None) -> Predictor:
    loaded = predictor if isinstance(predictor, Predictor | Model) else load(predictor, encoder=encoder)
    if not isinstance(found := loaded.prior if isinstance(loaded, Model) else loaded, Predictor):
        raise FewlabelError(
            "That is no predictor. priors=, or --from, takes what `export --predictor` makes, or a hierarchical model."
        )
    if not isinstance(found, TaskPredictors):
        return found
    if found.for_new_tasks is None and len(found.by_task) > 1:
        raise FewlabelError(
            "That predictor's tasks did not learn together. Start from one of them: its own folder, or its by_task."
        )
    return found.for_new_tasks or next(iter(found.by_task.values()))
