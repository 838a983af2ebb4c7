"""Opening saved models, predictors and policies."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from fewlabel.data.kinds import Kind, as_kind
from fewlabel.data.kinds.distribution import Rule
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.features.items import Features
from fewlabel.features.reader import ViewReader
from fewlabel.files import StrPath
from fewlabel.learners.base import Learner
from fewlabel.models.fitting import FittedModel
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.fitted import FittedHead
from fewlabel.models.heads.guessed import STACKS, GuessedHead
from fewlabel.models.history import History
from fewlabel.models.labelled import Labelled
from fewlabel.models.migration import upgraded
from fewlabel.models.model import HierarchicalModel, Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.models.predictor import OWN_HEAD, Predictor
from fewlabel.models.states import restored, under
from fewlabel.policy.networks import Policy
from fewlabel.storage import FORMAT, damaged, read_description, read_tensors


def load(
    folder: StrPath,
    *,
    backbone: nn.Module | None = None,
    encoder: str | None = None,
    learner: type[Learner] | None = None,
    head: Head | None = None,
) -> Any:
    """Open a saved Model, Predictor or Policy. Code is never saved, so a part of your own is passed again.

    >>> from fewlabel import ActiveTask, Dataset
    >>> ActiveTask(Dataset([[0], [1], [8], [9]], ["low", "low", "high", "high"])).predictor().save("levels")
    >>> load("levels").predict([[7]]).tolist()
    ['high']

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
        is_current = description["format"] == FORMAT
        description, tensors = (
            (description, read_tensors(folder, description)) if is_current else upgraded(Path(folder), description)
        )
        saved, model = description["model"], None
        if saved and "prior" in saved:
            prior = _predictor(saved["prior"], tensors, None, encoder, None)
            return HierarchicalModel(prior, saved["trained_on"], History.from_json(saved["history"]))
        if saved:
            weights = {name: tensor for name, tensor in tensors.items() if not name.startswith("models.")}
            model = Model.restore(saved, weights, _encoder(saved["encoder"], encoder), backbone, learner)
        return (
            _predictor(description["predictor"], tensors, model, encoder, head) if "predictor" in description else model
        )
    except (KeyError, TypeError) as error:
        raise damaged(folder, repr(error)) from error


def _encoder(saved: dict[str, Any], moved_to: str | None) -> Encoder:
    encoder = Encoder.from_json(saved)
    return encoder.moved_to(moved_to) if moved_to else encoder


def _predictor(
    saved: dict[str, Any], tensors: dict[str, Tensor], learner: Model | None, encoder: str | None, head: Head | None
) -> Predictor:
    kind, models = as_kind(saved["kind"]), []
    for entry, own in zip(saved["models"], _by_model(tensors), strict=True):
        if entry["head"] == OWN_HEAD and head is None:
            raise FewlabelError("This predictor has a head of your own. Load it with fewlabel.load(folder, head=...).")
        views = entry["views"] and ViewReader.from_json(entry["views"])
        pipeline = Pipeline(_encoder(entry["encoder"], encoder), learner, head or entry["head"], views=views)
        examples = Labelled(restored(Features, under("features.", own)), own["y"].numpy(), entry["classes"])
        fitted = _head(pipeline, kind, under("head.", own), examples, entry["guess_sources"])
        calibration = own["calibration"].numpy() if "calibration" in own else None
        rule = restored(Rule, under("rule.", own))
        models.append(
            FittedModel(
                pipeline, kind, fitted, examples, calibration, rule, dict(entry["tasks"]), entry["takes_new_tasks"]
            )
        )
    return Predictor(models, saved["column"])


def _by_model(tensors: dict[str, Tensor]) -> list[dict[str, Tensor]]:
    models: dict[int, dict[str, Tensor]] = {}
    for name, tensor in under("models.", tensors).items():
        place, _, rest = name.partition(".")
        models.setdefault(int(place), {})[rest] = tensor
    return [models[place] for place in sorted(models)]


def _head(pipeline: Pipeline, kind: Kind, tensors: dict[str, Tensor], examples: Labelled, sources: int) -> FittedHead:
    if isinstance(head := pipeline.head(kind), Head):
        return pipeline.plain(head, head.restore(tensors), examples.y)
    layout = pipeline.views.layout if pipeline.views else None
    if not sources:
        return restored(head, tensors, layout)
    base, stack = restored(head, under("base.", tensors), layout), restored(STACKS[kind.form], under("stack.", tensors))
    return restored(GuessedHead, tensors, layout, base=base, stack=stack)


def as_model(model: Model | StrPath | None, encoder: str | None = None) -> Model | None:
    if model is None or isinstance(model, Model):
        return model
    if isinstance(model, Predictor) or not isinstance(loaded := load(model, encoder=encoder), Model):
        raise FewlabelError(
            "That is no model, which is what `train` makes. To start from a predictor, use priors=, or --from."
        )
    return loaded


def as_earlier(predictor: FittedModel | Predictor | Model | StrPath, encoder: str | None = None) -> FittedModel:
    """The model that a new task can start from."""
    if isinstance(predictor, FittedModel):
        return predictor
    loaded = predictor if isinstance(predictor, Predictor | Model) else load(predictor, encoder=encoder)
    if not isinstance(found := loaded.prior if isinstance(loaded, Model) else loaded, Predictor):
        raise FewlabelError(
            "That is no predictor. priors=, or --from, takes what `export --predictor` makes, or a hierarchical model."
        )
    if not (open_to_all := [model for model in found.models if model.takes_new_tasks or len(found.models) == 1]):
        raise FewlabelError("That predictor's tasks did not learn together. Export one of them (where=, or --where).")
    return open_to_all[0]
