"""What every head is."""

from typing import Any, ClassVar, TypeAlias

from torch import Tensor
from torch.nn import functional as F

from fewlabel.data.dataset import Kind
from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.learners.beliefs import Adapted
from fewlabel.learners.examples import Examples

Fitted: TypeAlias = dict[str, Tensor]


class Head:
    """Turns the labels of a batch of pools into predictions."""

    kinds: ClassVar[tuple[Kind, ...]]

    def survey(self, pool: Tensor, mask: Tensor) -> Any:
        """Whatever can be learned from the pool [B, M, D] before any label, worked out once."""
        return None

    def fit(self, survey: Any, labelled: Examples) -> Fitted:
        """All that a predictor must save. `labelled` is the whole pool, masked where it has no label."""
        raise NotImplementedError

    def bind(self, fitted: Fitted) -> Adapted:
        raise NotImplementedError


def on_sphere(x: Tensor) -> Tensor:
    """Unit vectors. A few measurements get one more coordinate first, so that their size still counts."""
    width = x.shape[-1]
    return F.normalize(x if width >= EMBEDDING_WIDTH else F.pad(x, (0, 1), value=2 * width**0.5), dim=-1)
