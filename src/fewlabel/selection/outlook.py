"""What a strategy may know when it picks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from fewlabel.data.kinds import Kind
from fewlabel.learners.beliefs import Adapted, Beliefs, ClassBeliefs, NumberBeliefs
from fewlabel.policy.networks import Policy


@dataclass(frozen=True)
class Outlook:
    """The labels paid for, and the head's beliefs, which are worked out only where a strategy looks."""

    kind: Kind
    believe: Callable[[Tensor | None], Beliefs]  # about rows [B, n], or about every row
    labelled: Tensor  # [B, M]
    y: Tensor  # [B, M] zero where not labelled
    pending: Tensor  # [B, M] asked for, and not answered yet
    all_classes_named: bool
    policy: Callable[[], Policy]
    adapted: Callable[[], Adapted]  # the fitted head itself
    features: Tensor  # [B, M, ...] which it reads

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
