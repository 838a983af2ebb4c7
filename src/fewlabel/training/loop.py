"""The labelling loop for a batch of pools whose labels an oracle holds, as training and evaluation run it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.kinds import as_kind
from fewlabel.data.kinds.distribution import Distribution
from fewlabel.features.items import Features
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.fitted import beliefs_about
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.labelled import Labelled
from fewlabel.models.pipeline import Pipeline
from fewlabel.selection.outlook import Fits, Outlook
from fewlabel.selection.picker import Picker
from fewlabel.selection.picking import best, marked
from fewlabel.selection.sampling import random_places
from fewlabel.selection.strategies.base import Strategy

Oracle: TypeAlias = Callable[[Tensor], Tensor]  # rows [B, n] to their labels


class Loop:
    """Pools of features [B, M, ...]. Where their items are of several tasks, `task` [B, M] numbers them."""

    def __init__(
        self,
        pipeline: Pipeline,
        features: Tensor,
        mask: Tensor,
        kind: str,
        strategy: Strategy,
        rng: np.random.Generator,
        task: np.ndarray | None = None,
    ) -> None:
        self.pipeline, self.features, self.mask, self.task = pipeline, features, mask, task
        self.head, self.kind, self.strategy, self.rng = pipeline.head(kind), as_kind(kind), strategy, rng
        self.clear()

    def clear(self, ways: int = 0, all_named: bool = False, known: Labelled | None = None) -> None:
        """Release every item and forget every label. `known` has other tasks' labels."""
        self.ways = max(ways, 1) if self.kind.has_classes else 0
        self.all_named, self.known = all_named, known
        no_targets = torch.from_numpy(self.kind.targets([], range(self.ways)))
        dtype = torch.float32 if no_targets.is_floating_point() else no_targets.dtype
        self.y = self.mask.new_zeros((*self.mask.shape, *no_targets.shape[1:]), dtype=dtype)
        self.labelled = self.taken = torch.zeros_like(self.mask)
        self.fitted: Fits | None = None

    def ask(self, n: int, among: Tensor | None = None) -> Tensor:
        """Take the strategy's next n rows of each pool, optionally from `among` [B, M] only."""
        return self._taken(self.picker.pick(self.strategy, self.outlook(), self.taken, n, self.rng, among))

    def batch(self, n: int, among: Tensor | None = None) -> Tensor:
        """Like `ask`, with the random items that a user's batch would have."""
        taken = int(self.taken.sum(1).max()) + len(self.known or ())
        share, is_learned = self.strategy.random_share, self.pipeline.learner_adapts
        at_random = int(random_places(taken, n, self.ways, share, is_learned).sum())
        eligible = self.eligible() if among is None else self.eligible() & among
        parts = [self._taken(best(eligible.float(), eligible, at_random, self.rng))] if at_random else []
        return torch.cat(parts + ([self.ask(n - at_random, among)] if n > at_random else []), 1)

    def tell(self, rows: Tensor, labels: Tensor) -> None:
        real = rows >= 0
        self.y = self.y.index_put((real.nonzero()[:, 0], rows[real]), labels[real].to(self.y.dtype))
        self.labelled, self.fitted = self.labelled | marked(self._taken(rows), self.mask.shape[1]), None
        if not self.y.is_floating_point():  # a class can appear at any time
            self.ways = max(self.ways, int(self.y.max()) + 1)

    def run(self, oracle: Oracle, labels: int, batch: int = 1) -> Tensor:
        """Ask and tell until each pool has this many more labels, and give the rows in order."""
        asked = []
        for done in range(0, labels, batch):
            asked.append(self.batch(min(batch, labels - done)))
            self.tell(asked[-1], oracle(asked[-1]))
        return torch.cat(asked, 1)

    def eligible(self) -> Tensor:
        return self.picker.eligible(self.taken)

    def outlook(self) -> Outlook:
        known = self.labelled, self.y, self.taken & ~self.labelled, self.all_named
        return Outlook(self.kind, self.fits, self.picker.vectors, *known, self.pipeline.policy)

    @torch.no_grad()
    def fits(self) -> Fits:
        if self.fitted is None and isinstance(self.head, Head):  # it takes all the pools at once
            examples = Examples(self.features, self.y, self.labelled, self.ways).compact()
            adapted = self.head.bind(self.head.fit(self.statistics, examples))
            self.fitted = Fits(adapted, self.features, is_learned=self.pipeline.learner_adapts)
        elif self.fitted is None:
            heads: Any = (self.pipeline.fit(self.kind, pool, self.labels(n)) for n, pool in enumerate(self.pools))
            self.fitted = Fits(default=list(zip(heads, (pool.features for pool in self.pools), strict=True)))
        return self.fitted

    def predictions(self, queries: Tensor) -> list[np.ndarray]:
        """Each pool's labels for other items [B, Q, ...], as a predictor would decide them."""
        fits, made = self.fits(), list[Distribution]()
        if isinstance(self.head, Head) and fits.adapted:
            beliefs, plain = beliefs_about(fits.adapted, queries), self.pipeline.plain(self.head, None, np.zeros(0))
            made = [plain.distribution_of(beliefs, pool) for pool in range(len(queries))]
        made += [head.distribution(Features.of(x)) for (head, _), x in zip(fits.default, queries, strict=False)]
        return [self.kind.refined(distribution, range(self.ways)).prediction() for distribution in made]

    def labels(self, pool: int) -> Labelled:
        rows = self.labelled[pool].nonzero()[:, 0].cpu().numpy()
        own = Labelled(self.pools[pool].features[rows], self.y[pool, rows].cpu().numpy(), range(self.ways))
        return own if self.known is None else own.joined(self.known)

    @cached_property
    def picker(self) -> Picker:
        return Picker(self.pipeline.vectors(self.features), self.mask)

    @cached_property
    def statistics(self) -> Any:
        assert isinstance(self.head, Head)
        return self.head.statistics(self.features, self.mask)

    @cached_property
    def pools(self) -> list[PoolStatistics]:
        tasks = np.zeros(self.mask.shape, int) if self.task is None else self.task
        parts = zip(self.features, tasks, self.mask, strict=True)
        return [self.pipeline.statistics(Features.of(x, task), real, self.task is not None) for x, task, real in parts]

    def _taken(self, rows: Tensor) -> Tensor:
        self.taken = self.taken | marked(rows, self.mask.shape[1])
        return rows
