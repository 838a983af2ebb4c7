"""The options of `train`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from torch import nn

from fewlabel.data.dataset import Dataset, Kind
from fewlabel.errors import FewlabelError, require_at_least, require_choice
from fewlabel.files import StrPath
from fewlabel.learners import DEFAULT_LEARNERS, LEARNERS
from fewlabel.learners.backbones import BACKBONES
from fewlabel.learners.protonet import DISTANCES
from fewlabel.models.model import Model
from fewlabel.selection.strategies import make_strategy
from fewlabel.training.augment import AUGMENTATIONS
from fewlabel.training.optimizers import OPTIMIZERS


@dataclass(frozen=True)
class Settings:
    """docs/training.md describes each option. None leaves the choice to the data and the learner."""

    learner: str | None = None
    # What reads the items
    encoder: str | None = None
    backbone: str | nn.Module = "linear"
    unfreeze: int = 0
    image_size: int | None = None
    standardize: bool = True
    augment: Sequence[str] | None = None
    # Episodes
    ways: int | None = None
    context_size: int | None = None
    query_size: int | None = None
    context_strategy: str = "random"
    query_strategy: str = "random"
    query_sample: int | None = None
    candidates: int | None = None
    balanced: bool = True
    disjoint: bool = False
    fixed_split: bool = False
    oracle: Callable[[list[Any]], Sequence[Any]] | None = None
    # Adaptation
    inner_steps: int | None = None
    inner_lr: float | None = None
    distance: str = "squared"
    # Optimisation
    steps: int = 2000
    tasks_per_step: int | None = None
    lr: float | None = None
    optimizer: str = "adam"
    validation: float = 0.2
    validate_every: int = 100
    patience: int = 10
    start: Model | None = None
    watch: Callable[[int, Model], object] | None = None
    checkpoint: StrPath | None = None
    device: str = "cpu"

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        for name in options:
            require_choice("training option", name, [field.name for field in fields(cls)])
        return cls(**options)

    def __post_init__(self) -> None:
        require_at_least(0, steps=self.steps, inner_steps=self.inner_steps, unfreeze=self.unfreeze)
        require_at_least(0, lr=self.lr, inner_lr=self.inner_lr, validation=self.validation)
        require_at_least(1, context_size=self.context_size, query_size=self.query_size, patience=self.patience)
        require_at_least(1, tasks_per_step=self.tasks_per_step, validate_every=self.validate_every)
        require_at_least(1, query_sample=self.query_sample)
        require_at_least(2, ways=self.ways, candidates=self.candidates)
        require_at_least(16, image_size=self.image_size)
        require_choice("optimizer", self.optimizer, OPTIMIZERS)
        require_choice("distance", self.distance, DISTANCES)
        if not isinstance(self.backbone, nn.Module):
            require_choice("backbone", self.backbone, BACKBONES)
        for name in self.augment or ():
            require_choice("augmentation", name, AUGMENTATIONS)
        if self.validation >= 1:
            raise FewlabelError(f"validation is the share held out, so it must be below 1, not {self.validation}.")
        if self.unfreeze and self.backbone != "linear":
            raise FewlabelError("With --unfreeze the encoder is the backbone. Leave out --backbone.")
        if self.fixed_split and self.is_active:
            raise FewlabelError("fixed_split fixes each task's context, so it cannot go with a strategy.")

    @property
    def is_active(self) -> bool:
        return (self.context_strategy, self.query_strategy) != ("random", "random")

    def takes_pixels(self, data: Dataset) -> bool:
        """A backbone of the user's own reads images directly, unless an encoder is named."""
        if self.backbone == "conv4":
            return True
        own = isinstance(self.backbone, nn.Module) and self.encoder is None
        return "image" in data.inputs.schema.values() and (own or self.unfreeze > 0)

    def for_data(self, data: Dataset, kind: Kind) -> "Settings":
        """Check these settings against the data, and fill in the defaults that depend on it."""
        learner = self.learner or DEFAULT_LEARNERS[kind]
        require_choice("learner", learner, LEARNERS)
        if kind not in LEARNERS[learner].kinds:
            raise FewlabelError(
                f"The learner {learner} is not for {kind}. Try {DEFAULT_LEARNERS[kind]}, or check --kind."
            )
        if self.distance != "squared" and learner != "protonet":
            raise FewlabelError("Only protonet has a choice of distance.")
        if data.task is None and (kind == "number" or self.oracle):
            raise FewlabelError("Learning across tasks needs a column that names each row's task. Pass --task.")
        for strategy in (self.context_strategy, self.query_strategy):
            make_strategy(strategy, kind)
        pixels = self.takes_pixels(data)
        if self.augment and not pixels:
            raise FewlabelError("Augmentation needs a backbone that reads pixels, such as conv4.")
        if "turn" in (self.augment or ()) and kind == "number":
            raise FewlabelError("The augmentation turn makes new classes, so it is not for numbers.")
        heavy = pixels or self.unfreeze > 0
        # Weights that start from a pretrained geometry need small steps to keep it.
        gentle = self.unfreeze > 0 or (self.backbone == "linear" and kind == "classes")
        # One step on a head that starts blank mostly learns which class is commonest.
        blank_head = kind == "classes" and learner in ("maml", "fomaml") and self.backbone == "mlp"
        return replace(
            self,
            learner=learner,
            inner_steps=self.inner_steps if self.inner_steps is not None else 5 if blank_head else 1,
            augment=tuple(["shift"] if self.augment is None and self.backbone == "conv4" else self.augment or ()),
            tasks_per_step=self.tasks_per_step or (2 if heavy else 4 if kind == "classes" else 25),
            lr=self.lr if self.lr is not None else 0.05 if self.optimizer == "sgd" else 1e-4 if gentle else 1e-3,
        )
