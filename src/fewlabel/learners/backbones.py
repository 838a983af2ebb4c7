"""The built-in networks, and what can be known about a user's own."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.learners.conv4 import Conv4

BACKBONES = ("linear", "mlp", "conv4")
ACTIVATIONS: dict[str, type[nn.Module]] = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "gelu": nn.GELU}
# The squared length at which an untrained embedding gives distances that suit a softmax.
METRIC_LENGTH = 6.0


@dataclass(frozen=True)
class BackboneNeeds:
    """What a learner asks of a built-in backbone."""

    metric: bool = False  # distances between its outputs are the logits
    scalar: bool = False  # it is the whole network, and outputs the prediction
    adapted: bool = False  # an inner loop changes it task by task, which rules out batch norm
    absorbs_linear: bool = False  # the learner's own parameters can stand for any linear map


def build_backbone(name: str, shape: Sequence[int], needs: BackboneNeeds) -> nn.Module:
    """`shape` is one item's: [D] or [3, H, W]."""
    if name == "conv4":
        return Conv4(shape[-1], batch_norm=not needs.adapted, scalar=needs.scalar)
    [inputs] = shape
    if name == "mlp":
        hidden = 256 if inputs >= EMBEDDING_WIDTH else 40
        last = nn.Linear(hidden, 1 if needs.scalar else hidden)
        return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), last)
    if needs.absorbs_linear:
        return nn.Sequential()
    if needs.scalar:
        return nn.Sequential(nn.Linear(inputs, 1))
    # Training starts from the encoder's own geometry.
    layer = nn.Linear(inputs, inputs, bias=False)
    layer.weight.data = torch.eye(inputs) * ((METRIC_LENGTH / inputs) ** 0.5 if needs.metric else 1)
    return nn.Sequential(layer)


class FineTuned(nn.Module):
    """A pretrained encoder whose last layers learn."""

    def __init__(self, encoder: nn.Module, width: int, needs: BackboneNeeds) -> None:
        super().__init__()
        self.encoder = encoder
        self.length = (METRIC_LENGTH if needs.metric else width) ** 0.5
        self.last = nn.Linear(width, 1) if needs.scalar else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.encoder(x) * self.length)

    def train(self, mode: bool = True) -> "FineTuned":
        # Frozen layers must behave as they do in use, batch norm and dropout included.
        return super().train(False)


def last_layer_input(network: nn.Module, x: Tensor) -> Tensor:
    """What the network's last linear layer reads, or its output if it ends otherwise."""
    seen: list[Tensor] = []
    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])))
        output = network(x)
    return seen[-1] if seen and seen[-1].shape[:-1] == (len(x),) else output


def stack_layers(module: nn.Module) -> list[nn.Module] | None:
    """The layers of a plain stack of linear layers and activations, or None for any other network."""
    layers = list(module) if type(module) is nn.Sequential else [module]
    if any(type(layer) not in (nn.Linear, *ACTIVATIONS.values()) for layer in layers):
        return None
    parameters = [parameter for layer in layers for parameter in layer.parameters()]
    unusual = (
        len(set(parameters)) < len(parameters)
        or not all(parameter.requires_grad for parameter in parameters)
        or any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())
        or any(getattr(layer, "approximate", "none") != "none" for layer in layers)
    )
    return None if unusual else layers


def describe_stack(module: nn.Module) -> dict[str, Any] | None:
    """JSON from which `build_stack` makes the same network, for those that are plain stacks."""
    if (layers := stack_layers(module)) is None:
        return None
    activation_names = {activation: name for name, activation in ACTIVATIONS.items()}
    names = list(module._modules) if type(module) is nn.Sequential else [""]
    return {
        name: [layer.in_features, layer.out_features, layer.bias is not None]
        if isinstance(layer, nn.Linear)
        else activation_names[type(layer)]
        for name, layer in zip(names, layers, strict=True)
    }


def build_stack(description: dict[str, Any]) -> nn.Module:
    stack = nn.Sequential()
    for name, spec in description.items():
        layer = ACTIVATIONS[spec]() if isinstance(spec, str) else nn.Linear(*spec)
        if not name:
            return layer
        stack.add_module(name, layer)
    return stack
