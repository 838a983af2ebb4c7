"""Gradient steps on a copy of any network for each task of a batch."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeAlias
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.func import functional_call, vjp, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

Network: TypeAlias = Callable[[Tensor], Tensor]  # [B, N, ...] to [B, N, outputs]
Step: TypeAlias = Callable[[Tensor], Tensor]  # outputs to the loss's gradient in them, times minus the rate
Weights: TypeAlias = dict[str, Tensor]  # each [B, ...]

_unbatchable: WeakSet[nn.Module] = WeakSet()


@dataclass(frozen=True)
class TaskLinear:
    """A linear layer with its own weights for each task."""

    weight: Tensor  # [B, inputs, outputs]
    bias: Tensor | None  # [B, 1, outputs]

    def __call__(self, x: Tensor) -> Tensor:
        return torch.bmm(x, self.weight) if self.bias is None else torch.baddbmm(self.bias, x, self.weight)

    def backward(self, delta: Tensor) -> Tensor:
        return torch.bmm(delta, self.weight.mT)

    def stepped(self, x: Tensor, delta: Tensor) -> "TaskLinear":
        bias = None if self.bias is None else self.bias + delta.sum(1, keepdim=True)
        return TaskLinear(torch.baddbmm(self.weight, x.mT, delta), bias)


def descend(
    backbone: nn.Module, head: TaskLinear | None, x: Tensor, step: Step, steps: int, second_order: bool
) -> Network:
    """The network after `steps` steps on each task's context x. Frozen parameters stay; tied ones stay tied."""
    trainable = ((name, p) for name, p in backbone.named_parameters() if p.requires_grad)
    weights = {name: parameter.expand(len(x), *parameter.shape) for name, parameter in trainable}
    for _ in range(steps):
        with torch.set_grad_enabled(second_order and torch.is_grad_enabled()):
            features, pull_back, *_ = vjp(lambda weights: _run(backbone, weights, x), weights)
            delta = step(features if head is None else head(features))
            [changes] = pull_back(delta if head is None else head.backward(delta))
        weights = {name: weight + changes[name] for name, weight in weights.items()}
        if head is not None:
            head = head.stepped(features if second_order else features.detach(), delta)

    def network(x: Tensor) -> Tensor:
        features = _run(backbone, weights, x)
        return features if head is None else head(features)

    return network


def _run(backbone: nn.Module, weights: Weights, x: Tensor) -> Tensor:
    def one_task(weights: Weights, x: Tensor) -> Tensor:
        return functional_call(backbone, weights, (x,)).reshape(len(x), -1)

    with _plain_kernels(backbone):
        if backbone not in _unbatchable:
            try:
                return vmap(one_task)(weights, x)
            except RuntimeError:  # its control flow depends on the data; a real fault recurs below
                _unbatchable.add(backbone)
        tasks = ({name: weight[b] for name, weight in weights.items()} for b in range(len(x)))
        return torch.stack([one_task(*task) for task in zip(tasks, x, strict=True)])


@contextmanager
def _plain_kernels(backbone: nn.Module) -> Iterator[None]:
    """The fused kernels of attention and of recurrent layers have no second derivative."""
    with sdpa_kernel(SDPBackend.MATH), ExitStack() as restore:
        if any(isinstance(layer, nn.RNNBase) for layer in backbone.modules()):
            for library in (torch.backends.mkldnn, torch.backends.cudnn):
                restore.callback(setattr, library, "enabled", library.enabled)
                library.enabled = False  # type: ignore[attr-defined]
        yield
