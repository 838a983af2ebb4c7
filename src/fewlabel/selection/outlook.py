"""What a strategy may know when it picks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.kinds import Kind
from fewlabel.data.kinds.classes import ClassDistribution
from fewlabel.data.kinds.distribution import Distribution
from fewlabel.data.kinds.numbers import NumberDistribution
from fewlabel.data.kinds.tags import TagDistribution
from fewlabel.features.items import Features
from fewlabel.learners.beliefs import Adapted, Beliefs, ClassBeliefs, NumberBeliefs, TagBeliefs
from fewlabel.learners.examples import Examples, pick
from fewlabel.models.heads.fitted import FittedHead, PlainHead, ViewHead, beliefs_about
from fewlabel.models.heads.linear import BayesianLinear
from fewlabel.policy.networks import Policy


@dataclass(frozen=True)
class Fits:
    """The fitted heads of a batch of pools: one function for all, or a default head for each."""

    adapted: Adapted | None = None
    values: Tensor | None = None  # [B, M, ...] which it reads
    default: Sequence[tuple[ViewHead, Features]] = ()
    is_learned: bool = False  # `adapted` is a trained learner's own

    @classmethod
    def of(cls, head: FittedHead, features: Features) -> "Fits":
        if isinstance(head, PlainHead):
            return cls(head.adapted, features.values[None], is_learned=head.learner_adapts)
        assert isinstance(head, ViewHead)
        return cls(default=[(head, features)])

    def distributions(self, rows: Tensor | None) -> list[Distribution]:
        """By the default heads, about rows [B, n] or about all."""
        each = [slice(None)] * len(self.default) if rows is None else rows.cpu().numpy()
        return [head.distribution(pool[own]) for (head, pool), own in zip(self.default, each, strict=True)]

    def beliefs(self, rows: Tensor | None) -> Beliefs:
        if self.adapted is not None and self.values is not None:
            return beliefs_about(self.adapted, self.values if rows is None else pick(self.values, rows))

        def stacked(part: Callable[..., np.ndarray]) -> Tensor:
            return torch.from_numpy(np.array(list(map(part, made)), np.float32)).to(self.default[0][1].values.device)

        match (made := self.distributions(rows))[0]:
            case ClassDistribution():
                return ClassBeliefs(stacked(lambda d: d.logits), stacked(lambda d: d.preference - d.logits))
            case TagDistribution():
                return TagBeliefs(stacked(lambda d: d.logits))
            case _:
                mean = stacked(lambda d: d.mean)
                return NumberBeliefs(mean, stacked(NumberDistribution.spread)[..., None], mean.new_zeros(len(made), 1))


@dataclass(frozen=True)
class Outlook:
    """The labels paid for, and the head's beliefs, which are worked out only where a strategy looks."""

    kind: Kind
    fits: Callable[[], Fits]
    vectors: Tensor  # [B, M, D]
    labelled: Tensor  # [B, M]
    y: Tensor  # [B, M] zero where not labelled
    pending: Tensor  # [B, M] asked for, and not answered yet
    all_classes_named: bool
    policy: Callable[[], Policy]

    @torch.no_grad()
    def believe(self, rows: Tensor | None) -> Beliefs:
        """About rows [B, n], or about every row."""
        beliefs = self.fits().beliefs(rows)
        if not isinstance(beliefs, NumberBeliefs) or beliefs.has_spread:
            return beliefs
        # A learner with no spread of its own borrows that of a linear model on its embedding.
        linear, everything = BayesianLinear(), torch.ones_like(self.labelled)
        fitted = linear.fit(
            linear.statistics(self.vectors, everything), Examples(self.vectors, self.y.float(), self.labelled)
        )
        spread = linear.bind(fitted)(self.vectors if rows is None else pick(self.vectors, rows))
        assert isinstance(spread, NumberBeliefs)
        return replace(spread, mean=beliefs.mean)

    @cached_property
    def beliefs(self) -> Beliefs:
        return self.believe(None)

    def classes(self, rows: Tensor | None = None) -> ClassBeliefs:
        beliefs = self.beliefs if rows is None else self.believe(rows)
        assert isinstance(beliefs, ClassBeliefs)
        return beliefs

    def numbers(self) -> NumberBeliefs:
        assert isinstance(self.beliefs, NumberBeliefs)
        return self.beliefs
