"""What may be asked of a batch of pools. A strategy chooses among that."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import rows_of
from fewlabel.selection.strategies.base import Strategy
from fewlabel.threads import one_blas_thread


class Picker:
    """Pools of vectors [B, M, D]. Rows are [B, n] positions in them, with NO_ROW for padding.

    Neither a taken item nor one that shares its code in `copies` [B, M] is offered. It holds no labels, and keeps the
    last strategy's state only to save work.
    """

    def __init__(self, vectors: Tensor, mask: Tensor, copies: Tensor | None = None) -> None:
        positions = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        self.vectors, self.copies = vectors, positions if copies is None else copies
        first = positions.scatter_reduce(1, self.copies, positions, "amin", include_self=False)
        self.originals = mask & (first.gather(1, self.copies) == positions)
        self._strategy: Strategy | None = None
        self._known = torch.zeros_like(mask)  # the taken items that the state knows of

    def eligible(self, taken: Tensor) -> Tensor:
        taken_copies = torch.zeros_like(self.copies).scatter_add_(1, self.copies, taken.long())
        return self.originals & (taken_copies.gather(1, self.copies) == 0)

    @torch.no_grad()
    @one_blas_thread
    def pick(
        self,
        strategy: Strategy,
        outlook: Outlook,
        taken: Tensor,
        n: int,
        rng: np.random.Generator,
        among: Tensor | None = None,
    ) -> Tensor:
        """The next n rows of each pool, optionally from `among` [B, M] only."""
        eligible = self.eligible(taken) if among is None else self.eligible(taken) & among
        return strategy.pick(self.state(strategy, taken), outlook, eligible, n, rng)

    def state(self, strategy: Strategy, taken: Tensor) -> Any:
        """The strategy's, caught up with what was taken since. After a release, it is replayed."""
        if is_new := strategy is not self._strategy:
            self._start, self._strategy = strategy.start(self.vectors, self.originals), strategy
        if is_new or (self._known & ~taken).any():
            self._state, self._known = self._start, torch.zeros_like(taken)
        if (news := taken & ~self._known).any():
            for rows in rows_of(news).split(1024, 1):
                self._state = strategy.update(self._state, rows)
        self._known = taken
        return self._state
