"""MAML's meta-gradient without autograd, for one inner step of a ReLU network on the squared error.

With g a task's query gradient after its step, the meta-gradient is g - αHg, where H is the Hessian of its context
loss. Hg is the derivative of backpropagation on the context in the direction g (Pearlmutter, 1994). ReLU has no
curvature, so that takes one more pass forward and one back.

All values are [B, N, width]. A delta is a gradient in a layer's output; those of the context are times -α.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.learners.backbones import stack_layers
from fewlabel.learners.examples import Examples


def relu_layers(backbone: nn.Module) -> list[Any] | None:
    """The linear layers, if each has a bias and ReLUs lie between them."""
    layers = stack_layers(backbone) or []
    is_relu_network = [type(layer) for layer in layers] == [nn.Linear, nn.ReLU] * (len(layers) // 2) + [nn.Linear]
    return layers[::2] if is_relu_network and all(layer.bias is not None for layer in layers[::2]) else None


class Multiplied:
    """A layer after its step on the context's inputs and deltas, with weights of its own for each task.

    The query goes to `forward`, and then its deltas to `take` and `backward`. They give the direction g.
    """

    def __init__(self, weight: Tensor, bias: Tensor, inputs: Tensor, deltas: Tensor) -> None:
        self.inputs, self.deltas = inputs, deltas
        self.weight, self.bias = torch.baddbmm(weight.T, inputs.mT, deltas), deltas.sum(1, keepdim=True).add_(bias)

    def forward(self, x: Tensor) -> Tensor:
        self.query = x
        return torch.bmm(x, self.weight).add_(self.bias)

    def take(self, deltas: Tensor) -> list[Tensor]:
        """Gives g's sum over the tasks, in the weight and in the bias."""
        self.g_weight, self.g_bias = torch.bmm(deltas.mT, self.query), deltas.sum(1, keepdim=True)
        del self.query  # so that what is in use stays within the processor's cache
        return [self.g_weight.sum(0), self.g_bias.sum((0, 1))]

    def backward(self, deltas: Tensor) -> Tensor:
        return torch.bmm(deltas, self.weight.mT)

    def forward_along_g(self) -> Tensor:
        """The context's inputs through a layer whose weights are g."""
        return torch.bmm(self.inputs, self.g_weight.mT).add_(self.g_bias)

    def backward_along_g(self) -> Tensor:
        return torch.bmm(self.deltas, self.g_weight)


class Factored:
    """The same for few items, by the products of each query with each item of the context."""

    def __init__(self, weight: Tensor, bias: Tensor, inputs: Tensor, deltas: Tensor) -> None:
        self.weight, self.bias, self.inputs, self.deltas = weight, bias, inputs, deltas

    def forward(self, x: Tensor) -> Tensor:
        self.query, self.input_products = x, torch.bmm(x, self.inputs.mT).add_(1)
        return _linear(x, self.weight, self.bias).baddbmm_(self.input_products, self.deltas)

    def take(self, deltas: Tensor) -> list[Tensor]:
        self.query_deltas, rows = deltas, _rows(deltas)
        return [torch.mm(rows.T, _rows(self.query)), rows.sum(0)]

    def backward(self, deltas: Tensor) -> Tensor:
        self.delta_products = torch.bmm(deltas, self.deltas.mT)
        return (deltas @ self.weight).baddbmm_(self.delta_products, self.inputs)

    def forward_along_g(self) -> Tensor:
        return torch.bmm(self.input_products.mT, self.query_deltas)

    def backward_along_g(self) -> Tensor:
        return torch.bmm(self.delta_products.mT, self.query)


@torch.inference_mode()
def meta_gradient(layers: list[Any], rate: Tensor, context: Examples, query: Examples) -> tuple[Tensor, list[Tensor]]:
    """The meta-loss, and its gradient in each layer's weight and bias."""
    weights, biases, last = [layer.weight for layer in layers], [layer.bias for layer in layers], len(layers) - 1
    pull = (context.weights() * (-2 * rate)).unsqueeze(-1)

    # The step on the context.
    inputs = [context.x.contiguous()]
    for n in range(last):
        inputs.append(_linear(inputs[n], weights[n], biases[n]).relu_())
    deltas = [_linear(inputs[last], weights[last], biases[last]).sub_(context.y.unsqueeze(-1)).mul_(pull)]
    for n in range(last, 0, -1):
        deltas.insert(0, _where_active(deltas[0] @ weights[n], inputs[n]))
    stepped = list(map(_stepped, weights, biases, inputs, deltas))

    # The query's loss, and g.
    x = query.x.contiguous()
    for layer in stepped[:last]:
        x = layer.forward(x).relu_()
    errors = stepped[last].forward(x).sub_(query.y.unsqueeze(-1))
    delta = errors * (query.weights() * (2 / len(errors))).unsqueeze(-1)
    loss, gradients = (errors * delta).sum() / 2, list[list[Tensor]]()
    for n in range(last, -1, -1):
        x = stepped[n].query
        gradients.insert(0, stepped[n].take(delta))
        delta = _where_active(stepped[n].backward(delta), x) if n else delta

    # How the context's signals, and then its deltas, move as the weights move along g.
    moved = stepped[0].forward_along_g()
    for n in range(1, last + 1):
        moved_input, moved = _rows(_where_active(moved, inputs[n])), stepped[n].forward_along_g()
        _rows(moved).addmm_(moved_input, weights[n].T)
        gradients[n][0].addmm_(_rows(deltas[n]).T, moved_input)
    moved = moved.mul_(pull)
    for n in range(last, -1, -1):
        moved_delta = _rows(moved)
        gradients[n][0].addmm_(moved_delta.T, _rows(inputs[n]))
        gradients[n][1].add_(moved_delta.sum(0))
        if n:
            _rows(moved := stepped[n].backward_along_g()).addmm_(moved_delta, weights[n])
            _where_active(moved, inputs[n])
    return loss, [gradient for pair in gradients for gradient in pair]


def _stepped(weight: Tensor, bias: Tensor, inputs: Tensor, deltas: Tensor) -> Factored | Multiplied:
    return (Factored if 2 * inputs.shape[1] < max(weight.shape) else Multiplied)(weight, bias, inputs, deltas)


def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """With one input, as in a curve's first layer, a matrix product is the slower way."""
    return torch.addcmul(bias, x, weight.T) if x.shape[2] == 1 else F.linear(x, weight, bias)


def _where_active(values: Tensor, outputs: Tensor) -> Tensor:
    """Zeroes, in place, the values of the ReLUs whose output is zero."""
    return torch.ops.aten.threshold_backward.grad_input(values, outputs, 0, grad_input=values)


def _rows(values: Tensor) -> Tensor:
    return values.flatten(0, 1)
