"""An encoder and a meta-trained learner, and how they are built again from a file."""

import copy
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn

from fewlabel.data.kinds import Kind, as_kind
from fewlabel.encoders.encoder import Encoder, network_input
from fewlabel.errors import FewlabelError
from fewlabel.learners import CUSTOM, LEARNERS, learner_class, learner_name
from fewlabel.learners.backbones import BackboneNeeds, FineTuned, build_backbone, build_stack, describe_stack
from fewlabel.learners.base import Learner, LearnerOptions
from fewlabel.models.history import History


@dataclass(frozen=True)
class Blueprint:
    """How to build a learner again, without its weights."""

    learner: str
    backbone: str  # a built-in's name, "fine-tuned" or "custom"
    shape: list[int]  # of one item, as the backbone gets it
    unfreeze: int = 0
    stack: dict[str, Any] | None = None  # a custom backbone's layers, if it is a plain stack

    def build(
        self, encoder: Encoder, kind: Kind, custom: nn.Module | None, learner: type[Learner] | None, **options: Any
    ) -> Learner:
        """`custom` and `learner` are the user's own backbone and class, whose code a blueprint cannot hold."""
        learner = self._learner_class(learner)
        needs = learner.needs(kind)
        example = torch.zeros(2, *self.shape, dtype=torch.int32 if encoder.output == "tokens" else None)
        backbone = self._backbone(encoder, needs, custom, example).cpu()
        width = _output_width(backbone, example)
        if needs.scalar and width != 1:
            raise FewlabelError(f"For {self.learner} on numbers the backbone must give one output, not {width}.")
        options["width"] = width
        return learner(backbone, LearnerOptions(kind, **options)).eval()

    def _learner_class(self, given: type[Learner] | None) -> type[Learner]:
        name = self.learner.removeprefix(CUSTOM)
        if given is None and self.learner not in LEARNERS:
            raise FewlabelError(
                f"This model has a learner of your own, {name}, whose code is not saved with it. "
                "Load it in Python with fewlabel.load(folder, learner=YourLearner)."
            )
        found = learner_class(given or self.learner)
        # Another class might take the same weights, and predict something else with them.
        if self.learner != learner_name(found) and name.lower() != found.__name__.lower():
            raise FewlabelError(
                f"This model's learner is {name}, not {found.__name__}. Pass the one it was trained with."
            )
        return found

    def _backbone(self, encoder: Encoder, needs: BackboneNeeds, custom: nn.Module | None, example: Tensor) -> nn.Module:
        if self.backbone == "fine-tuned":
            [(modality, source)] = encoder.sources.items()
            network = source.network(modality)
            network.unfreeze(self.unfreeze)
            return FineTuned(network, _output_width(network, example), needs)
        if self.backbone != "custom":
            return build_backbone(self.backbone, self.shape, needs)
        if custom is not None:
            return copy.deepcopy(custom)
        if self.stack is None:
            raise FewlabelError(
                "This model has a backbone of your own, whose code is not saved with it. "
                "Load it in Python with fewlabel.load(folder, backbone=YourModule())."
            )
        return build_stack(self.stack)

    @classmethod
    def of(cls, learner: str | type[Learner], backbone: str | nn.Module, x: Tensor, unfreeze: int) -> "Blueprint":
        name, shape = learner_name(learner), list(network_input(x[:1]).shape[1:])
        if isinstance(backbone, nn.Module):
            return cls(name, "custom", shape, stack=describe_stack(backbone))
        return cls(name, "fine-tuned" if unfreeze else backbone, shape, unfreeze)


@torch.no_grad()
def _output_width(backbone: nn.Module, example: Tensor) -> int:
    try:
        return backbone.eval()(example).reshape(len(example), -1).shape[1]
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise FewlabelError(
            f"The backbone must map a batch of shape {list(example.shape)} to one tensor, but: {error}"
        ) from error


@dataclass(eq=False, repr=False)
class TrainedLearner:
    """The part of a `Model` that a pipeline runs. That class describes the fields."""

    encoder: Encoder
    blueprint: Blueprint
    learner: Learner
    target_shift: float = 0.0
    target_scale: float = 1.0
    trained_on: list[str] = field(default_factory=list)
    history: History = field(default_factory=History)
    label_variance: float = 0.0

    def __repr__(self) -> str:
        return f"Model({self.blueprint.learner}, {self.blueprint.backbone} backbone, {self.kind})"

    @property
    def kind(self) -> Kind:
        return self.learner.options.kind

    @property
    def backbone(self) -> nn.Module:
        return self.learner.backbone

    def describe(self) -> dict[str, Any]:
        """All but the weights, as JSON can hold it."""
        return {
            "encoder": asdict(self.encoder),
            "blueprint": asdict(self.blueprint),
            "options": asdict(self.learner.options),
            "target": [self.target_shift, self.target_scale, self.label_variance],
            "trained_on": self.trained_on,
            "history": asdict(self.history),
        }

    def tensors(self) -> dict[str, Tensor]:
        """The learner's state, less a pretrained encoder's frozen weights, which its own files hold."""
        state = self.learner.state_dict(keep_vars=True)
        if self.blueprint.backbone == "fine-tuned":
            state = {n: t for n, t in state.items() if t.requires_grad or not n.startswith("backbone.")}
        return {name: tensor.detach() for name, tensor in state.items()}

    def load_tensors(self, tensors: dict[str, Tensor]) -> None:
        """Replace the weights.

        Args:
            tensors: What `tensors()` gave for a model of the same architecture.
        """
        if {n: t.shape for n, t in tensors.items()} != {n: t.shape for n, t in self.tensors().items()}:
            raise FewlabelError("The saved weights do not fit the backbone. Pass the one it was trained with.")
        self.learner.load_state_dict(tensors, strict=False)

    @classmethod
    def restore(
        cls,
        description: dict[str, Any],
        tensors: dict[str, Tensor],
        encoder: Encoder,
        backbone: nn.Module | None = None,
        learner: type[Learner] | None = None,
    ) -> Self:
        """The model that was saved.

        Args:
            description: What `describe()` gave.
            tensors: What `tensors()` gave.
            encoder: The one that the description names, already opened.
            backbone: Your own backbone, if it is more than a plain stack of layers.
            learner: Your own subclass of Learner, if the model was trained with one.
        """
        blueprint, options = Blueprint(**description["blueprint"]), dict(description["options"])
        with torch.random.fork_rng([]):
            built = blueprint.build(encoder, as_kind(options.pop("kind")), backbone, learner, **options)
        shift, scale, variance = description["target"]
        history = History.from_json(description["history"])
        model = cls(encoder, blueprint, built, shift, scale, description["trained_on"], history, variance)
        model.load_tensors(tensors)
        return model
