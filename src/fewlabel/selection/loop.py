"""The one labelling loop, for a batch of pools. It decides what may be asked; a strategy chooses among that."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Kind
from fewlabel.learners.beliefs import Beliefs, NumberBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Fitted
from fewlabel.models.heads.linear import BayesianLinear
from fewlabel.models.pipeline import Pipeline, predict
from fewlabel.selection.strategies.base import Strategy, marked

Oracle: TypeAlias = Callable[[Tensor], Tensor]  # rows [B, n] to their labels


class Loop:
    """Pools of features [B, M, ...]. Rows are [B, n] positions in them, with NO_ROW for padding.

    An item is taken from when it is asked for or labelled until it is released. Neither a taken
    item nor one that shares its code in `copies` [B, M] is offered.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        features: Tensor,
        mask: Tensor,
        kind: Kind,
        strategy: Strategy,
        rng: np.random.Generator,
        *,
        ways: int = 0,
        copies: Tensor | None = None,
    ) -> None:
        self.pipeline, self.features, self.mask = pipeline, features, mask
        self.head, self.kind, self.rng = pipeline.head(kind), kind, rng
        self.clear(ways)
        positions = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        self._copies = positions if copies is None else copies
        first = positions.scatter_reduce(1, self._copies, positions, "amin", include_self=False)
        self._offered = mask & (first.gather(1, self._copies) == positions)
        self.use(strategy)

    def use(self, strategy: Strategy) -> None:
        self.strategy = strategy
        self._start = self._state = None
        self._in_state: Tensor | None = None  # the taken items that the state knows of

    def clear(self, ways: int) -> None:
        """Release every item and forget every label. What is known of the pools is kept."""
        self.ways = max(ways, 1) if self.kind == "classes" else 0
        self.y = torch.zeros_like(self.mask, dtype=torch.long if self.ways else torch.float32)
        self.labelled = self.taken = self.skipped = torch.zeros_like(self.mask)
        self._beliefs: Beliefs | None = None

    @torch.no_grad()
    def ask(self, n: int, among: Tensor | None = None) -> Tensor:
        """Take the next n rows of each pool, optionally from `among` [B, M] only."""
        eligible = self.eligible() if among is None else self.eligible() & among
        state, beliefs = self._current_state(), self.beliefs()
        if isinstance(beliefs, NumberBeliefs):
            for pending in rows_of(self.taken & ~self.labelled & ~self.skipped).T:
                beliefs = beliefs.expecting(pending)
        rows = self.strategy.pick(state, beliefs, eligible, n, self.rng)
        self.reason = self.strategy.explain(state, beliefs)
        self.take(rows)
        return rows

    def take(self, rows: Tensor) -> None:
        self.taken = self.taken | self._marked(rows)

    def skip(self, rows: Tensor) -> None:
        self.skipped = self.skipped | self._marked(rows)
        self.take(rows)

    def tell(self, rows: Tensor, labels: Tensor) -> None:
        real = rows >= 0
        self.y = self.y.index_put((real.nonzero()[:, 0], rows[real]), labels[real].to(self.y.dtype))
        self.labelled = self.labelled | self._marked(rows)
        self.take(rows)
        self._beliefs = None
        if self.ways:
            self.ways = max(self.ways, int(self.y.max()) + 1)

    def run(self, oracle: Oracle, labels: int, batch: int = 1) -> Tensor:
        """Ask and tell until each pool has this many more labels, and give the rows in order."""
        asked = []
        for done in range(0, labels, batch):
            asked.append(self.ask(min(batch, labels - done)))
            self.tell(asked[-1], oracle(asked[-1]))
        return torch.cat(asked, 1)

    def eligible(self) -> Tensor:
        taken_copies = torch.zeros_like(self._copies).scatter_add_(1, self._copies, self.taken.long())
        return self._offered & (taken_copies.gather(1, self._copies) == 0)

    @torch.no_grad()
    def fit(self) -> Fitted:
        return self.head.fit(self._survey, Examples(self.features, self.y, self.labelled, self.ways))

    def beliefs(self) -> Beliefs:
        self._beliefs = self._beliefs or self._adapt()
        return self._beliefs

    @torch.no_grad()
    def _adapt(self) -> Beliefs:
        beliefs = predict(self.head.bind(self.fit()), self.features)
        if isinstance(beliefs, NumberBeliefs) and beliefs.factor is None:
            # A learner with no spread of its own borrows that of a linear model on its embedding.
            linear, examples = BayesianLinear(), Examples(self._vectors, self.y, self.labelled)
            spread = linear.bind(linear.fit(linear.survey(self._vectors, self.mask), examples))(self._vectors)
            assert isinstance(spread, NumberBeliefs)
            return replace(spread, mean=beliefs.mean)
        return beliefs

    @cached_property
    def _survey(self) -> Any:
        return self.head.survey(self.features, self.mask)

    @cached_property
    def _vectors(self) -> Tensor:
        return self.pipeline.vectors(self.features, self.mask)

    def _current_state(self) -> Any:
        """Catch the strategy up with what was taken since. After a release, replay from the start."""
        if self._in_state is None:
            self._start = self.strategy.start(self._vectors, self.mask)
        if self._in_state is None or (self._in_state & ~self.taken).any():
            self._state, self._in_state = self._start, torch.zeros_like(self.mask)
        if (news := self.taken & ~self._in_state).any():
            for rows in rows_of(news).split(1024, 1):
                self._state = self.strategy.update(self._state, rows)
        self._in_state = self.taken
        return self._state

    def _marked(self, rows: Tensor) -> Tensor:
        return marked(rows, self.mask.shape[1])


def rows_of(marks: Tensor) -> Tensor:
    """[B, n] positions of the true entries of [B, M], padded with NO_ROW."""
    task, position = marks.nonzero().T
    counts = marks.sum(1)
    rows = torch.full((len(marks), int(counts.max())), -1, device=marks.device)
    rows[task, torch.arange(len(task), device=marks.device) - (counts.cumsum(0) - counts)[task]] = position
    return rows
