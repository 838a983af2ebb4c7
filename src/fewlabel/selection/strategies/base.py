"""What every strategy is."""

from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from fewlabel.data.dataset import Kind
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import best


class Strategy:
    """Chooses items from a batch of pools. It never sees a label that was not paid for.

    Its state is a value: `start` builds it, `update` returns a new one, and `pick` leaves it alone.
    A strategy that only ranks items defines `score`; one whose picks affect each other defines `pick`.
    """

    kinds: ClassVar[tuple[Kind, ...]] = ("classes", "number")
    reason: ClassVar[str]  # why an item was asked for, as the label store records it

    def start(self, pool: Tensor, mask: Tensor) -> Any:
        """The state for pools [B, M, D], with mask [B, M] false on padding and on copies."""
        return None

    def update(self, state: Any, picked: Tensor) -> Any:
        """The state once rows [B, n] are taken. NO_ROW is padding."""
        return state

    def score(self, state: Any, outlook: Outlook) -> Tensor:
        """[B, M], higher for items more worth labelling."""
        raise NotImplementedError

    def pick(self, state: Any, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        """[B, n] distinct eligible rows, best first, and NO_ROW where a pool runs out."""
        return best(self.score(state, outlook), eligible, n, rng)

    def explain(self, outlook: Outlook) -> str:
        return self.reason
