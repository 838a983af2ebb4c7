"""What every learner is."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from fewlabel.data.kinds import Kind, as_kind
from fewlabel.learners.backbones import BackboneNeeds, stack_layers
from fewlabel.learners.beliefs import Adapted
from fewlabel.learners.examples import Examples


@dataclass(frozen=True)
class LearnerOptions:
    kind: Kind
    width: int  # of the backbone's output
    inner_steps: int = 1
    inner_lr: float = 0.01
    distance: str = "squared"

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", as_kind(self.kind))  # it may be given by name


class Learner(nn.Module):
    """A backbone, and a rule that adapts it to a batch of tasks from their examples.

    An item passes through `prepare`, the work that does not depend on the context, only once. The
    results are the `x` of the examples given to `adapt`, and the input of what it returns.

    >>> from fewlabel import Dataset, train
    >>> from fewlabel.learners.protonet import ProtoNet
    >>> class OnASphere(ProtoNet):
    ...     def prepare(self, x, mask):
    ...         return torch.nn.functional.normalize(super().prepare(x, mask), dim=-1)
    >>> data = Dataset([[n % 10, n] for n in range(100)], [n % 10 for n in range(100)])
    >>> train(data, OnASphere, steps=2).blueprint.learner
    'custom OnASphere'
    """

    kinds: ClassVar[tuple[Kind, ...]]
    predicts_spread: ClassVar[bool] = False  # its beliefs about numbers have a variance

    def __init__(self, backbone: nn.Module, options: LearnerOptions) -> None:
        super().__init__()
        self.backbone, self.options = backbone, options
        self.is_stack = stack_layers(backbone) is not None

    @classmethod
    def needs(cls, kind: Kind) -> BackboneNeeds:
        return BackboneNeeds()

    def prepare(self, x: Tensor, mask: Tensor) -> Tensor:
        """Features [B, N, ...] from inputs [B, N, ...]."""
        return self.run_backbone(x, mask)

    def embed(self, features: Tensor, mask: Tensor) -> Tensor:
        """Vectors [B, N, D] in which similar items lie close."""
        return features

    def adapt(self, context: Examples) -> Adapted:
        """A function from features to beliefs. Nothing is mutated."""
        raise NotImplementedError

    def solve(self, tasks: list[tuple[Tensor, Tensor]]) -> None:
        """Learn from whole (x, y) tasks without gradient steps. Called only if `has_solver`."""
        raise NotImplementedError

    @property
    def has_solver(self) -> bool:
        return False

    def forward(self, context: Examples, query: Examples) -> Tensor:
        """The meta-loss: the mean over tasks of the query loss after adapting to the context."""
        context_x, query_x = self.prepare_both(context, query)
        beliefs = self.adapt(replace(context, x=context_x))(query_x)
        if self.options.kind.has_classes:  # a class that the context lacks cannot be predicted, and teaches nothing
            query = replace(query, mask=query.mask & context.present().gather(1, query.y))
        return (beliefs.loss(query.y) * (query.weights() / len(query.y))).sum()

    def loss_and_gradients(self, context: Examples, query: Examples) -> tuple[Tensor, list[Tensor]]:
        """The meta-loss, and its gradient in each trainable parameter."""
        loss, weights = self(context, query), [weight for weight in self.parameters() if weight.requires_grad]
        return loss, list(torch.autograd.grad(loss, weights, materialize_grads=True))

    def prepare_both(self, context: Examples, query: Examples) -> tuple[Tensor, Tensor]:
        """One pass for the whole step, which is also what batch norm takes its statistics from."""
        features = self.prepare(torch.cat([context.x, query.x], 1), torch.cat([context.mask, query.mask], 1))
        return features[:, : context.x.shape[1]], features[:, context.x.shape[1] :]

    def run_backbone(self, x: Tensor, mask: Tensor) -> Tensor:
        if self.is_stack:
            return self.backbone(x)
        # Padding would cost time here, and enter batch norm's statistics.
        if mask.all() or not mask.any():
            return self.backbone(x.flatten(0, 1)).reshape(*mask.shape, -1)
        vectors = self.backbone(x[mask]).reshape(-1, self.options.width)
        return vectors.new_zeros(*mask.shape, self.options.width).index_put((mask,), vectors)
