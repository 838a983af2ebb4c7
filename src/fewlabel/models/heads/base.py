"""What every head is."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from torch import Tensor

from fewlabel.learners.beliefs import Adapted
from fewlabel.learners.examples import Examples
from fewlabel.policy.networks import Policy

Fitted: TypeAlias = Any


class Head:
    """Turns the labels of a batch of pools into predictions. A subclass defines `kinds`, `fit` and `bind`.

    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.learners.beliefs import ClassBeliefs
    >>> class NearestMean(Head):
    ...     kinds = ("classes",)
    ...
    ...     def fit(self, statistics, labelled):
    ...         return {"means": labelled.class_means(labelled.x), "present": labelled.present()}
    ...
    ...     def bind(self, fitted):
    ...         distances = lambda x: (x[:, :, None] - fitted["means"][:, None]).square().sum(-1)
    ...         return lambda x: ClassBeliefs.among(-distances(x), fitted["present"])
    >>> FewLabelClassifier(head=NearestMean()).fit([[0], [1], [8], [9]], [*"aabb"]).predict([[7]]).tolist()
    ['b']

    Args:
        policy: Gives the meta-learned settings, for a head that has some.
    """

    kinds: ClassVar[tuple[str, ...]]

    def __init__(self, policy: Callable[[], Policy] | None = None) -> None:
        self._policy = policy

    @property
    def policy(self) -> Policy:
        assert self._policy is not None
        return self._policy()

    def statistics(self, pool: Tensor, mask: Tensor) -> Any:
        """Whatever can be learned from the pools before any label, worked out once.

        Args:
            pool: [B, M, D] features.
            mask: [B, M], false on padding and on copies.
        """
        return None

    def fit(self, statistics: Any, labelled: Examples) -> Fitted:
        """All that a predictor must save: tensors by name, or a dataclass of them.

        Args:
            statistics: What `statistics` gave.
            labelled: Each pool's labelled items.
        """
        raise NotImplementedError

    def bind(self, fitted: Fitted) -> Adapted:
        """A function from features [B, N, D] to beliefs.

        Args:
            fitted: What `fit` gave.
        """
        raise NotImplementedError

    def restore(self, tensors: dict[str, Tensor]) -> Fitted:
        """What `fit` gave, from a saved predictor.

        Args:
            tensors: Its tensors by name.
        """
        return tensors
