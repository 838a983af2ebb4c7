"""Adam and SGD as plain updates. torch.optim's classes would spend a quarter of a small step on bookkeeping."""

import torch
from torch import Tensor
from torch.optim.adam import adam


class Optimizer:
    """Updates `weights` in place. `state` has all that a checkpoint must keep, and is restored in place too."""

    def __init__(self, weights: list[Tensor], lr: float) -> None:
        self.weights, self.lr = weights, lr
        self.state: dict[str, Tensor] = {}

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        with torch.no_grad():
            self.update(list(gradients))

    def update(self, gradients: list[Tensor]) -> None:
        raise NotImplementedError


class SGD(Optimizer):
    def update(self, gradients: list[Tensor]) -> None:
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.sub_(gradient, alpha=self.lr)


class Adam(Optimizer):
    """With torch's default settings."""

    def __init__(self, weights: list[Tensor], lr: float) -> None:
        super().__init__(weights, lr)
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.steps = [torch.zeros((), device=weight.device) for weight in weights]
        named = {"exp_avg": self.means, "exp_avg_sq": self.squares, "step": self.steps}
        self.state = {f"{n}.{name}": tensor for name, tensors in named.items() for n, tensor in enumerate(tensors)}

    def update(self, gradients: list[Tensor]) -> None:
        # The fused kernel walks memory, so a gradient must be laid out as its weight is.
        gradients = [
            gradient if gradient.stride() == weight.stride() else torch.empty_like(weight).copy_(gradient)
            for weight, gradient in zip(self.weights, gradients, strict=True)
        ]
        adam(
            self.weights,
            gradients,
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.lr,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )


class ResumedAdam:
    """Makes an Adam for each stage of a training, with the moments that were last kept.

    A fresh Adam moves every weight by the whole rate, and that jolt would drown what a short stage learns.
    """

    def __init__(self) -> None:
        self.kept: dict[str, Tensor] = {}
        self.latest: dict[str, Tensor] = {}

    def __call__(self, weights: list[Tensor], lr: float) -> Adam:
        optimizer = Adam(weights, lr)
        for name, tensor in self.kept.items():
            optimizer.state[name].copy_(tensor)  # to each of the runs that are side by side
        self.latest = optimizer.state
        return optimizer

    def keep(self) -> None:
        self.kept = self.latest


OPTIMIZERS: dict[str, type[Optimizer]] = {"adam": Adam, "sgd": SGD}
