"""Model-agnostic meta-learning (Finn et al., 2017)."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from fewlabel.data.kinds import CLASSES, NUMBER, Kind
from fewlabel.learners.backbones import BackboneNeeds, last_layer_input
from fewlabel.learners.base import Learner, LearnerOptions
from fewlabel.learners.beliefs import Adapted, ClassBeliefs, NumberBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.learners.inner_loop import Network, Step, TaskLinear, descend
from fewlabel.learners.mlp_inner_loop import descend_stack
from fewlabel.learners.relu_meta_gradient import meta_gradient, relu_layers


class MAML(Learner):
    """θ ← θ - α ∇L(θ; context), `inner_steps` times; training differentiates through those steps.

    For numbers the backbone is the whole network and L is the mean squared error. For classes L is
    the cross-entropy of a linear head that starts every class from one shared row.
    """

    kinds: ClassVar[tuple[Kind, ...]] = (CLASSES, NUMBER)
    second_order = True
    inner_lr: Tensor

    def __init__(self, backbone: nn.Module, options: LearnerOptions) -> None:
        super().__init__(backbone.eval(), options)
        # A buffer, so that runs side by side can each have their own.
        self.register_buffer("inner_lr", torch.tensor(options.inner_lr))
        if options.kind.has_classes:
            self.add_head()
        # A subclass may adapt otherwise.
        is_plain = type(self) is MAML and options.inner_steps == 1 and not options.kind.has_classes
        self.relu_layers = relu_layers(backbone) if is_plain else None

    @classmethod
    def needs(cls, kind: Kind) -> BackboneNeeds:
        return BackboneNeeds(scalar=not kind.has_classes, adapted=True)

    def add_head(self) -> None:
        self.row = nn.Parameter(torch.zeros(self.options.width))

    def start_head(self, context: Examples) -> TaskLinear:
        weight = self.row[None, :, None].expand(len(context.x), -1, context.ways)
        return TaskLinear(weight, weight.new_zeros(len(context.x), 1, context.ways))

    def train(self, mode: bool = True) -> "MAML":
        # Batch norm keeps its stored statistics, so that no item or task can leak into another.
        return super().train(False)

    def prepare(self, x: Tensor, mask: Tensor) -> Tensor:
        return x

    def prepare_both(self, context: Examples, query: Examples) -> tuple[Tensor, Tensor]:
        return context.x, query.x

    def embed(self, features: Tensor, mask: Tensor) -> Tensor:
        if not self.options.kind.has_classes:  # the network's one output says little about an item
            return last_layer_input(self.backbone, features.flatten(0, 1)).reshape(*mask.shape, -1)
        return self.run_backbone(features, mask)

    def adapt(self, context: Examples) -> Adapted:
        rate = (self.inner_lr * context.weights()).unsqueeze(-1)
        if not self.options.kind.has_classes:
            rate, y = rate + rate, context.y.unsqueeze(-1)
            network = self._descend(context, None, lambda output: rate * (y - output))
            return lambda x: NumberBeliefs(network(x).squeeze(-1))

        present, targets = context.present(), context.one_hot().to(rate.dtype)

        def step(logits: Tensor) -> Tensor:
            return rate * (targets - ClassBeliefs.among(logits, present).probabilities())

        network = self._descend(context, self.start_head(context), step)
        return lambda x: ClassBeliefs.among(network(x), present)

    def loss_and_gradients(self, context: Examples, query: Examples) -> tuple[Tensor, list[Tensor]]:
        if self.relu_layers is None:
            return super().loss_and_gradients(context, query)
        return meta_gradient(self.relu_layers, self.inner_lr, context, query)

    def _descend(self, context: Examples, head: TaskLinear | None, step: Step) -> Network:
        path = descend_stack if self.is_stack else descend
        return path(self.backbone, head, context.x, step, self.options.inner_steps, self.second_order)


class FirstOrderMAML(MAML):
    """MAML that treats the inner gradients as constants."""

    second_order = False
