"""The one labelling loop, for a batch of pools. It decides what may be asked; a strategy chooses among that."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.kinds import as_kind
from fewlabel.learners.beliefs import Adapted, Beliefs, NumberBeliefs
from fewlabel.learners.examples import Examples, pick
from fewlabel.models.heads.base import Fitted
from fewlabel.models.heads.linear import BayesianLinear
from fewlabel.models.pipeline import Pipeline, predict
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import marked, rows_of
from fewlabel.selection.strategies.base import Strategy
from fewlabel.threads import one_blas_thread

Oracle: TypeAlias = Callable[[Tensor], Tensor]  # rows [B, n] to their labels


class Loop:
    """Pools of features [B, M, ...]. Rows are [B, n] positions in them, with NO_ROW for padding.

    An item is taken from when it is asked for or labelled until the loop is cleared. Neither a
    taken item nor one that shares its code in `copies` [B, M] is offered.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        features: Tensor,
        mask: Tensor,
        kind: str,
        strategy: Strategy,
        rng: np.random.Generator,
        *,
        copies: Tensor | None = None,
    ) -> None:
        self.pipeline, self.features, self.mask = pipeline, features, mask
        self.head, self.kind, self.rng = pipeline.head(kind), as_kind(kind), rng
        positions = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        self._copies = positions if copies is None else copies
        first = positions.scatter_reduce(1, self._copies, positions, "amin", include_self=False)
        self.originals = mask & (first.gather(1, self._copies) == positions)
        self.clear()
        self.use(strategy)

    def use(self, strategy: Strategy) -> None:
        self.strategy = strategy
        self._start = self._state = None
        self._in_state: Tensor | None = None  # the taken items that the state knows of

    def clear(self, ways: int = 0, all_named: bool = False, hints: Examples | None = None) -> None:
        """Release every item and forget every label. What is known of the pools is kept.

        `hints` are examples from outside the pools, which the head learns from as if they were labels.
        """
        self.ways = max(ways, 1) if self.kind.has_classes else 0
        self.all_named, self.hints = all_named, hints
        no_targets = torch.from_numpy(self.kind.targets([], range(self.ways)))
        self.y = self.mask.new_zeros((*self.mask.shape, *no_targets.shape[1:]), dtype=no_targets.dtype)
        self.labelled = self.taken = self.skipped = torch.zeros_like(self.mask)
        self._fitted: Fitted = None
        self._adapted: Adapted | None = None

    @torch.no_grad()
    @one_blas_thread
    def ask(self, n: int, among: Tensor | None = None) -> Tensor:
        """Take the next n rows of each pool, optionally from `among` [B, M] only."""
        eligible, outlook = self.eligible() if among is None else self.eligible() & among, self.outlook()
        rows = self.strategy.pick(self.state(), outlook, eligible, n, self.rng)
        self.reason = self.strategy.explain(outlook)
        self.take(rows)
        return rows

    def take(self, rows: Tensor) -> None:
        self.taken = self.taken | self._marked(rows)

    def hold(self, pending: Tensor, skipped: Tensor) -> None:
        """Make these rows the only ones that are taken without a label."""
        self.skipped = self._marked(skipped)
        self.taken = self.labelled | self.skipped | self._marked(pending)

    def tell(self, rows: Tensor, labels: Tensor) -> None:
        real = rows >= 0
        self.y = self.y.index_put((real.nonzero()[:, 0], rows[real]), labels[real].to(self.y.dtype))
        self.labelled = self.labelled | self._marked(rows)
        self.take(rows)
        self._fitted = self._adapted = None
        if not self.y.is_floating_point():  # a class can appear at any time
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
        return self.originals & (taken_copies.gather(1, self._copies) == 0)

    def outlook(self) -> Outlook:
        pending = self.taken & ~self.labelled & ~self.skipped
        known = self.labelled, self.y, pending, self.all_named
        return Outlook(self.kind, self.believe, *known, self.pipeline.policy, self.adapted, self.features)

    def part(self, rows: Tensor) -> "Loop":
        """A loop for asking among rows [n] of a single pool. It believes what this one has learned from all."""
        features, mask = self.features[:, rows], self.originals[:, rows]
        part = Loop(self.pipeline, features, mask, self.kind, self.strategy, self.rng)
        part.ways, part.all_named, part._fitted, part._adapted = self.ways, self.all_named, self.fit(), self.adapted()
        part.y, part.labelled, part.skipped = self.y[:, rows], self.labelled[:, rows], self.skipped[:, rows]
        part.taken = self.taken[:, rows]
        return part

    def examples(self, among: Tensor | None = None) -> Examples:
        """The labelled items, or those `among` [B, M], and the hints."""
        labelled = Examples(self.features, self.y, self.labelled if among is None else among, self.ways).compact()
        return labelled if self.hints is None else labelled.joined(self.hints)

    @torch.no_grad()
    @one_blas_thread
    def fit(self) -> Fitted:
        if self._fitted is None:
            self._fitted = self.head.fit(self.survey, self.examples())
        return self._fitted

    @torch.no_grad()
    def adapted(self) -> Adapted:
        self._adapted = self._adapted or self.head.bind(self.fit())
        return self._adapted

    @torch.no_grad()
    def believe(self, rows: Tensor | None = None) -> Beliefs:
        """The head's beliefs about these rows, or about all."""
        beliefs = predict(self.adapted(), self.features if rows is None else pick(self.features, rows))
        if isinstance(beliefs, NumberBeliefs) and not beliefs.has_spread:
            # A learner with no spread of its own borrows that of a linear model on its embedding.
            linear, examples = BayesianLinear(), Examples(self.vectors, self.y, self.labelled)
            adapted = linear.bind(linear.fit(linear.survey(self.vectors, self.mask), examples))
            spread = adapted(self.vectors if rows is None else pick(self.vectors, rows))
            assert isinstance(spread, NumberBeliefs)
            return replace(spread, mean=beliefs.mean)
        return beliefs

    @torch.no_grad()
    def adapted_without(self, hidden: Tensor) -> Adapted:
        """The head as it would be had it not seen the labels of rows [B, n]."""
        examples = self.examples(self.labelled & ~self._marked(hidden))
        return self.head.bind(self.head.refit(self.survey, examples, self.fit()))

    @cached_property
    def survey(self) -> Any:
        return self.head.survey(self.features, self.originals)

    @cached_property
    def vectors(self) -> Tensor:
        return self.pipeline.vectors(self.features)

    def state(self) -> Any:
        """The strategy's state, caught up with what was taken since. After a release, it is replayed."""
        if self._in_state is None:
            self._start = self.strategy.start(self.vectors, self.originals)
        if self._in_state is None or (self._in_state & ~self.taken).any():
            self._state, self._in_state = self._start, torch.zeros_like(self.mask)
        if (news := self.taken & ~self._in_state).any():
            for rows in rows_of(news).split(1024, 1):
                self._state = self.strategy.update(self._state, rows)
        self._in_state = self.taken
        return self._state

    def _marked(self, rows: Tensor) -> Tensor:
        return marked(rows, self.mask.shape[1])
