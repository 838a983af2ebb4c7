"""What can be learned from a pool before any label. Each part is worked out once, when a fit first needs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout
from fewlabel.geometry import sampled_rows
from fewlabel.models.guesses import GuessSource, guessed_groups
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.pool import PoolHead, PoolStructure
from fewlabel.models.process.kernel import Hyperparameters
from fewlabel.models.process.regression import Regression, fit_process
from fewlabel.models.process.scaling import Scaling
from fewlabel.policy.networks import Policy
from fewlabel.stats.groups import SMALLEST_GROUP


@dataclass
class PoolStatistics:
    features: Features
    originals: Tensor  # [n], false on copies
    layout: RowLayout
    policy: Callable[[], Policy]
    has_tasks: bool = False  # that learn together
    sources: Sequence[GuessSource] = ()
    _of_heads: dict[type, Any] = field(default_factory=dict)

    @cached_property
    def sample(self) -> Features:
        """Distinct items at random."""
        rows = sampled_rows(self.originals[None])[0]
        return self.features[rows[self.originals[rows]].cpu().numpy()]

    @cached_property
    def structure(self) -> PoolStructure:
        vectors = self.features.values[None, :, : self.layout.vector_width]
        return PoolHead(self.policy).statistics(vectors, self.originals[None])

    def of_head(self, head: Head) -> Any:
        if type(head) not in self._of_heads:
            self._of_heads[type(head)] = head.statistics(self.features.values[None], self.originals[None])
        return self._of_heads[type(head)]

    def regression(
        self, features: Features, targets: np.ndarray, known: Hyperparameters | None = None
    ) -> tuple[Regression, float]:
        """A Gaussian process on this pool's scales, and its log evidence per label."""
        scaling, counts = self._scaling
        scaling = scaling.knowing(self.layout, counts >= SMALLEST_GROUP, features.rows)
        features = Features.of(features.values, features.task)
        return fit_process(self.layout, scaling, features, targets, self.has_tasks, known)

    @cached_property
    def expected_guesses(self) -> list[Regression]:
        """For each source, what it tends to say of an item."""
        regressions, (scaling, counts) = [], self._scaling
        for source, guesses in zip(self.sources, self.features.guesses.T, strict=True):
            rows, common = np.flatnonzero(~np.isnan(guesses)), scaling.vocabulary[counts >= SMALLEST_GROUP]
            groups = guessed_groups(self.layout, self.features[rows], source.outputs(guesses[rows]), common)
            regressions.append(self.regression(*groups)[0])
        return regressions

    @cached_property
    def _scaling(self) -> tuple[Scaling, np.ndarray]:
        return Scaling.of(self.layout, self.sample.rows)
