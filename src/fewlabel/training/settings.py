"""The options of `train`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from torch import nn

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import Kind
from fewlabel.errors import FewlabelError, require_at_least, require_choice
from fewlabel.files import StrPath
from fewlabel.learners import DEFAULT_LEARNERS, learner_class, learner_name
from fewlabel.learners.backbones import BACKBONES
from fewlabel.learners.base import Learner
from fewlabel.learners.protonet import DISTANCES, ProtoNet
from fewlabel.models.model import Model
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.augment import AUGMENTATIONS
from fewlabel.training.optimizers import OPTIMIZERS, ResumedAdam


def trainable_kind(data: Dataset) -> Kind:
    """The data's kind of label, if something can be trained for it."""
    if data.kind is None:
        raise FewlabelError("With an oracle and no labels, say what it will answer: kind='classes' or 'number'.")
    if data.task is None:
        require_a_network_for(data.kind)
    return data.kind


def require_a_network_for(kind: Kind) -> None:
    if kind not in DEFAULT_LEARNERS:
        raise FewlabelError(
            f"Only the hierarchical model learns {kind} from earlier tasks. Give it several tasks that share them "
            "(task=, or --task), and no other learner or option of a network."
        )


@dataclass(frozen=True)
class Settings:
    """`train` documents each option. None leaves the choice to the data and the learner."""

    learner: str | type[Learner] | None = None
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
    context_strategy: str | Strategy = "random"
    query_strategy: str | Strategy = "random"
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
    optimizer: str | ResumedAdam = "adam"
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
            require_choice("training option", name, OPTION_NAMES)
        return cls(**options)

    def __post_init__(self) -> None:
        require_at_least(0, steps=self.steps, inner_steps=self.inner_steps, unfreeze=self.unfreeze)
        require_at_least(0, lr=self.lr, inner_lr=self.inner_lr, validation=self.validation)
        require_at_least(1, context_size=self.context_size, query_size=self.query_size, patience=self.patience)
        require_at_least(1, tasks_per_step=self.tasks_per_step, validate_every=self.validate_every)
        require_at_least(1, query_sample=self.query_sample)
        require_at_least(2, ways=self.ways, candidates=self.candidates)
        require_at_least(16, image_size=self.image_size)
        if not isinstance(self.optimizer, ResumedAdam):
            require_choice("optimizer", self.optimizer, OPTIMIZERS)
        require_choice("distance", self.distance, DISTANCES)
        if not isinstance(self.backbone, nn.Module):
            require_choice("backbone", self.backbone, BACKBONES)
        for name in self.augment or ():
            require_choice("augmentation", name, AUGMENTATIONS)
        if self.start is not None and self.start.prior is not None:
            raise FewlabelError("A hierarchical model has no weights to start from. Train on all the tasks' labels.")
        if self.validation >= 1:
            raise FewlabelError(f"validation is the share held out, so it must be below 1, not {self.validation}.")
        if self.unfreeze and self.backbone != "linear":
            raise FewlabelError("With unfreeze the encoder is the backbone. Name no other (backbone=, or --backbone).")
        if self.fixed_split and self.is_active:
            raise FewlabelError("fixed_split fixes each task's context, so it cannot go with a strategy.")

    @property
    def is_active(self) -> bool:
        return (self.context_strategy, self.query_strategy) != ("random", "random")

    @property
    def counts_labels(self) -> bool:
        """Labels are paid for one by one, so only those of the episodes so far may be read."""
        return self.is_active or self.oracle is not None

    def takes_pixels(self, data: Dataset) -> bool:
        """A backbone of the user's own reads images directly, unless an encoder is named."""
        if self.backbone == "conv4":
            return True
        own = isinstance(self.backbone, nn.Module) and self.encoder is None
        return "image" in data.inputs.schema.values() and (own or self.unfreeze > 0)

    def for_data(self, data: Dataset, kind: Kind) -> "Settings":
        """Check these settings against the data, and fill in the defaults that depend on it."""
        require_a_network_for(kind)
        learner = self.learner or DEFAULT_LEARNERS[kind]
        self._require_fit(learner, data, kind)
        defaults = self._defaults(learner, kind, self.takes_pixels(data))
        filled = replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
        return replace(filled, learner=learner, augment=tuple(filled.augment or ()))

    def _require_fit(self, learner: str | type[Learner], data: Dataset, kind: Kind) -> None:
        if kind not in learner_class(learner).kinds:
            raise FewlabelError(
                f"The learner {learner_name(learner)} is not for {kind}. "
                f"Try {DEFAULT_LEARNERS[kind]}, or check the kind (kind=, or --kind)."
            )
        if self.distance != "squared" and not issubclass(learner_class(learner), ProtoNet):
            raise FewlabelError("Only protonet has a choice of distance.")
        if data.task is None and (not kind.has_classes or self.oracle):
            raise FewlabelError("Learning across tasks needs a column that names each row's task (task=, or --task).")
        for strategy in (self.context_strategy, self.query_strategy):
            make_strategy(strategy, kind)
        if self.augment and not self.takes_pixels(data):
            raise FewlabelError("Augmentation needs a backbone that reads pixels, such as conv4.")
        if "turn" in (self.augment or ()) and not kind.has_classes:
            raise FewlabelError("The augmentation turn makes new classes, so it is not for numbers.")

    def _defaults(self, learner: str | type[Learner], kind: Kind, pixels: bool) -> dict[str, Any]:
        heavy = pixels or self.unfreeze > 0
        # Weights that start from a pretrained geometry need small steps to keep it.
        gentle = self.unfreeze > 0 or (self.backbone == "linear" and kind.has_classes)
        # One step on a head that starts blank mostly learns which class is commonest.
        blank_head = kind.has_classes and learner_name(learner) in ("maml", "fomaml") and self.backbone == "mlp"
        adam_lr = 1e-4 if gentle else 1e-3
        light_tasks = 4 if kind.has_classes else 25
        return {
            "inner_steps": 5 if blank_head else 1,
            "augment": ("shift",) if self.backbone == "conv4" else (),
            "tasks_per_step": 2 if heavy else light_tasks,
            "lr": 0.05 if self.optimizer == "sgd" else adam_lr,
        }


OPTION_NAMES = [field.name for field in fields(Settings)]
