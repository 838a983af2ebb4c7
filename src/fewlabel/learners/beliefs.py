"""What an adapted model predicts for a batch of tasks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import torch
from torch import Tensor

from fewlabel.errors import FewlabelError
from fewlabel.learners.examples import pick

# Finite, so that a task with no classes yet gets even probabilities instead of NaN.
ABSENT = -1e30


@dataclass(frozen=True)
class ClassBeliefs:
    logits: Tensor  # [B, M, ways]

    @classmethod
    def among(cls, logits: Tensor, present: Tensor) -> "ClassBeliefs":
        """Classes without an example get no probability."""
        return cls(logits.masked_fill(~present[:, None], ABSENT))

    def seen(self) -> Tensor:
        """[B, ways], true for the classes that have an example."""
        return self.logits[:, 0] > ABSENT

    def probabilities(self) -> Tensor:
        return self.logits.softmax(-1)

    def entropy(self) -> Tensor:
        log_p = self.logits.log_softmax(-1)
        return -(log_p.exp() * log_p).sum(-1)

    def margin(self) -> Tensor:
        """The gap between the two likeliest classes."""
        top = torch.nn.functional.pad(self.probabilities(), (0, 1)).topk(2).values
        return top[..., 0] - top[..., 1]

    def loss(self, y: Tensor) -> Tensor:
        return -self.logits.log_softmax(-1).gather(-1, y[..., None])[..., 0]

    def error(self, y: Tensor) -> Tensor:
        top = self.logits.max(-1)
        return ((top.indices != y) | (top.values == ABSENT)).float()


@dataclass(frozen=True)
class NumberBeliefs:
    """Gaussian: the items' true values have covariance factor · factorᵀ, and a label adds noise."""

    mean: Tensor  # [B, M]
    factor: Tensor | None = None  # [B, M, K]; None for a learner that predicts no spread
    noise: Tensor | None = None  # [B, 1] variance

    def variance(self) -> Tensor:
        assert self.factor is not None and self.noise is not None
        return self.factor.square().sum(-1) + self.noise

    def entropy(self) -> Tensor:
        return self.variance().log() / 2

    def expecting(self, rows: Tensor) -> "NumberBeliefs":
        """The spread once rows [B] are labelled, which does not depend on their labels. -1 is no row."""
        assert self.factor is not None and self.noise is not None
        row = pick(self.factor, rows[:, None]) * (rows >= 0)[:, None, None]  # [B, 1, K]
        total = row.square().sum(-1) + self.noise
        shrink = 1 / (total + (total * self.noise).sqrt())  # Potter's square-root update
        return replace(self, factor=self.factor - (self.factor @ row.mT) * (shrink[..., None] * row))

    def loss(self, y: Tensor) -> Tensor:
        if self.factor is None:
            return self.error(y)
        variance = self.variance()
        return (self.error(y) / variance + variance.log()) / 2

    def error(self, y: Tensor) -> Tensor:
        return (self.mean - y).square()


Beliefs: TypeAlias = ClassBeliefs | NumberBeliefs
Adapted: TypeAlias = Callable[[Tensor], Beliefs]


def require_finite(values: Beliefs | Tensor) -> None:
    if not isinstance(values, Tensor):
        values = values.logits if isinstance(values, ClassBeliefs) else values.mean
    if not values.isfinite().all():
        raise FewlabelError(
            "The model diverged: its outputs are no longer finite. Train with a lower --inner-lr or --lr."
        )
