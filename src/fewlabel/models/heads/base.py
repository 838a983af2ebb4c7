"""What every head is."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from torch import Tensor

from fewlabel.data.dataset import Kind
from fewlabel.learners.beliefs import Adapted
from fewlabel.learners.examples import Examples
from fewlabel.models.policy import Policy

Fitted: TypeAlias = dict[str, Tensor]


class Head:
    """Turns the labels of a batch of pools into predictions."""

    kinds: ClassVar[tuple[Kind, ...]]

    def __init__(self, policy: Callable[[], Policy] | None = None) -> None:
        self._policy = policy

    @property
    def policy(self) -> Policy:
        """Meta-learned settings, loaded only for a head that has some."""
        assert self._policy is not None
        return self._policy()

    def survey(self, pool: Tensor, mask: Tensor) -> Any:
        """Whatever can be learned from the pool [B, M, D] before any label, worked out once."""
        return None

    def fit(self, survey: Any, labelled: Examples) -> Fitted:
        """All that a predictor must save."""
        raise NotImplementedError

    def bind(self, fitted: Fitted) -> Adapted:
        raise NotImplementedError
