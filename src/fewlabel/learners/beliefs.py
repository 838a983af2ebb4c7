"""What an adapted model predicts for a batch of tasks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor

from fewlabel.errors import FewlabelError
from fewlabel.learners.examples import pick
from fewlabel.stats.odds import ABSENT


@dataclass(frozen=True)
class ClassBeliefs:
    logits: Tensor  # [B, M, ways]
    bias: Tensor | None = None  # [B, M, ways] what a decision adds to the logits, so that rare classes are named too

    per_item: ClassVar[tuple[str, ...]] = ("logits",)

    @classmethod
    def among(cls, logits: Tensor, present: Tensor) -> "ClassBeliefs":
        """Classes without an example get no probability."""
        return cls(logits.masked_fill(~present[:, None], ABSENT))

    def deciding(self) -> "ClassBeliefs":
        """The beliefs whose likeliest class is the prediction."""
        return self if self.bias is None else ClassBeliefs(self.logits + self.bias)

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
class TagBeliefs:
    logits: Tensor  # [B, M, ways], each tag's own log-odds

    per_item: ClassVar[tuple[str, ...]] = ("logits",)

    def probabilities(self) -> Tensor:
        return self.logits.sigmoid()

    def entropy(self) -> Tensor:
        p = self.probabilities()
        return (torch.special.entr(p) + torch.special.entr(1 - p)).sum(-1)


@dataclass(frozen=True)
class NumberBeliefs:
    """Gaussian: the items' true values have covariance factor · factorᵀ, and a label adds noise."""

    mean: Tensor  # [B, M]
    factor: Tensor | None = None  # [B, M, K]; None for a learner that predicts no spread
    noise: Tensor | None = None  # [B, 1] variance

    per_item: ClassVar[tuple[str, ...]] = ("mean", "factor")

    @property
    def has_spread(self) -> bool:
        return self.factor is not None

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
        if not self.has_spread:
            return self.error(y)
        variance = self.variance()
        return (self.error(y) / variance + variance.log()) / 2

    def error(self, y: Tensor) -> Tensor:
        return (self.mean - y).square()


Beliefs: TypeAlias = ClassBeliefs | TagBeliefs | NumberBeliefs
Adapted: TypeAlias = Callable[[Tensor], ClassBeliefs | NumberBeliefs]


def concatenated(parts: list[Any]) -> Any:
    """The beliefs about several chunks of items, as one."""
    columns = {name: [getattr(part, name) for part in parts] for name in parts[0].per_item}
    joined: dict[str, Any] = {name: torch.cat(c, 1) for name, c in columns.items() if c[0] is not None}
    return parts[0] if len(parts) == 1 else replace(parts[0], **joined)


def require_finite(values: Beliefs | Tensor) -> None:
    if not isinstance(values, Tensor):
        values = values.mean if isinstance(values, NumberBeliefs) else values.logits
    if not values.isfinite().all():
        raise FewlabelError(
            "The model diverged: its outputs are no longer finite. Train with a lower --inner-lr or --lr."
        )
