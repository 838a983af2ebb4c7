"""What every strategy is."""

from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from fewlabel.data.kinds import KINDS
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import best


class Strategy:
    """Chooses items from a batch of pools. It never sees a label that was not paid for.

    Its state is a value: `start` builds it, `update` returns a new one, and `pick` leaves it alone.
    A strategy that only ranks items defines `score`; one whose picks affect each other defines `pick`.

    >>> from fewlabel import ActiveTask
    >>> class Outliers(Strategy):
    ...     reason = "it lies far from the centre"
    ...
    ...     def start(self, pool, mask):
    ...         return (pool - pool.mean(1, keepdim=True)).norm(dim=-1)
    ...
    ...     def score(self, state, outlook):
    ...         return state
    >>> ActiveTask([[0], [1], [50], [2]], strategy=Outliers()).ask(1)
    [2]
    """

    kinds: ClassVar[tuple[str, ...]] = tuple(KINDS)
    random_share: ClassVar[float] = 0.0  # of a batch, which is drawn by chance to check the model
    reason: ClassVar[str]  # why an item was asked for, as the label store records it

    def start(self, pool: Tensor, mask: Tensor) -> Any:
        """The state before anything is taken.

        Args:
            pool: [B, M, D] vectors.
            mask: [B, M], false on padding and on copies.
        """
        return None

    def update(self, state: Any, picked: Tensor) -> Any:
        """The state once more rows are taken.

        Args:
            state: The state before.
            picked: [B, n] rows, with -1 for padding.
        """
        return state

    def score(self, state: Any, outlook: Outlook) -> Tensor:
        """[B, M], higher for items more worth labelling.

        Args:
            state: What `start` or `update` gave.
            outlook: The labels so far, and the head's beliefs.
        """
        raise NotImplementedError

    def pick(self, state: Any, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        """[B, n] distinct eligible rows, best first, and -1 where a pool runs out.

        Args:
            state: What `start` or `update` gave.
            outlook: The labels so far, and the head's beliefs.
            eligible: [B, M], true for the items that may be asked for.
            n: How many for each pool.
            rng: For ties and random draws.
        """
        return best(self.score(state, outlook), eligible, n, rng)

    def explain(self, outlook: Outlook) -> str:
        """Why the last batch was asked for.

        Args:
            outlook: What it was picked from.
        """
        return self.reason
