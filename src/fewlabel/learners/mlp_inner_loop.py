"""The inner loop for a stack of linear layers, with backpropagation written out.

After steps with inputs H and output gradients Δ, scaled by minus the rate, a linear layer maps q to
qWᵀ + b + (qHᵀ + 1)Δ. While the context is small against the layer, that is cheaper than making
each task's weights. It is exact, to second order too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.learners.inner_loop import Network, Step, TaskLinear

aten: Any = torch.ops.aten


@dataclass(frozen=True)
class SharedLinear:
    """A linear layer whose tasks share the start weights and keep their steps beside them."""

    weight: Tensor  # [outputs, inputs]
    bias: Tensor | None
    inputs: Tensor | None = None  # H [B, S, inputs]
    deltas: Tensor | None = None  # Δ [B, S, outputs]

    def __call__(self, x: Tensor) -> Tensor:
        start = F.linear(x.contiguous(), self.weight, self.bias)
        if self.inputs is None or self.deltas is None:
            return start
        bias_input = x.new_full((), self.bias is not None)
        return torch.baddbmm(start, torch.baddbmm(bias_input, x, self.inputs.mT), self.deltas)

    def backward(self, delta: Tensor) -> Tensor:
        start = delta @ self.weight
        if self.inputs is None or self.deltas is None:
            return start
        return torch.baddbmm(start, torch.bmm(delta, self.deltas.mT), self.inputs)

    def stepped(self, x: Tensor, delta: Tensor) -> "SharedLinear | TaskLinear":
        if self.inputs is not None and self.deltas is not None:
            x, delta = torch.cat([self.inputs, x], 1), torch.cat([self.deltas, delta], 1)
        if 2 * x.shape[1] < max(self.weight.shape):
            return SharedLinear(self.weight, self.bias, x, delta)
        return TaskLinear(self.weight.T, self.bias).stepped(x, delta)


@dataclass(frozen=True)
class Activation:
    forward: Callable[[Tensor], Tensor]
    backward: Callable[[Tensor, Tensor, Tensor], Tensor]  # of the gradient, the input and the output

    def __call__(self, x: Tensor) -> Tensor:
        return self.forward(x)


ACTIVATIONS: dict[type, Activation] = {
    # Detached, because the slope's own derivative is zero and autograd would fill tensors with it.
    nn.ReLU: Activation(torch.relu, lambda g, x, y: aten.threshold_backward.default(g, y.detach(), 0)),
    nn.Tanh: Activation(torch.tanh, lambda g, x, y: aten.tanh_backward(g, y)),
    nn.Sigmoid: Activation(torch.sigmoid, lambda g, x, y: aten.sigmoid_backward(g, y)),
    nn.GELU: Activation(F.gelu, lambda g, x, y: aten.gelu_backward(g, x)),
}
Layer = SharedLinear | TaskLinear | Activation


def descend_stack(
    backbone: nn.Module, head: TaskLinear | None, x: Tensor, step: Step, steps: int, second_order: bool
) -> Network:
    """The same as `inner_loop.descend`, for a backbone that `stack_layers` accepts."""
    layers: list[Layer] = [
        SharedLinear(module.weight, module.bias) if isinstance(module, nn.Linear) else ACTIVATIONS[type(module)]
        for module in (backbone if isinstance(backbone, nn.Sequential) else [backbone])
    ]
    layers += [] if head is None else [head]
    for taken in range(steps):
        # Until their first step, tasks without a head share every weight, so all items can pass as one matrix.
        items = x.flatten(0, 1) if taken == 0 and head is None else x
        layers = _stepped(layers, items, len(x), step, second_order)
    return lambda x: _signals(layers, x)[-1]


def _stepped(layers: list[Layer], x: Tensor, tasks: int, step: Step, second_order: bool) -> list[Layer]:
    """The layers after one step on x, which is [B, N, D] or [B · N, D]."""

    def by_task(values: Tensor) -> Tensor:
        return values if values.ndim == 3 else values.view(tasks, len(values) // tasks, values.shape[1])

    with torch.set_grad_enabled(second_order and torch.is_grad_enabled()):
        signals = _signals(layers, x)
        delta = step(by_task(signals[-1]))
        deltas = _deltas(layers, signals, delta if x.ndim == 3 else delta.flatten(0, 1))
    return [
        layer if isinstance(layer, Activation) else layer.stepped(by_task(signal), by_task(delta))
        for layer, signal, delta in zip(layers, signals, deltas, strict=False)
    ]


def _signals(layers: list[Layer], x: Tensor) -> list[Tensor]:
    """Each layer's input, and last the output."""
    signals = [x]
    for layer in layers:
        signals.append(layer(signals[-1]))
    return signals


def _deltas(layers: list[Layer], signals: list[Tensor], delta: Tensor) -> list[Tensor]:
    """The gradient in each layer's output."""
    deltas = [delta]
    for n in range(len(layers) - 1, 0, -1):
        layer = layers[n]
        if isinstance(layer, Activation):
            deltas.append(layer.backward(deltas[-1], signals[n], signals[n + 1]))
        else:
            deltas.append(layer.backward(deltas[-1]))
    return deltas[::-1]
