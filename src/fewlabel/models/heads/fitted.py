"""What every fitted head is, and a `Head` as one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.kinds.classes import ClassDistribution
from fewlabel.data.kinds.distribution import Distribution
from fewlabel.data.kinds.numbers import NumberDistribution, Scale
from fewlabel.features.items import Features
from fewlabel.learners.beliefs import Adapted, ClassBeliefs, NumberBeliefs, concatenated, require_finite
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.labelled import Labelled
from fewlabel.models.process.regression import Regression
from fewlabel.models.trained import TrainedLearner

CHUNK = 2048  # items at a time, which bounds the memory


class FittedHead:
    def __call__(self, features: Features) -> Any:
        """The distribution of a few items' labels."""
        raise NotImplementedError

    def left_out(self, pool: PoolStatistics, labelled: Labelled) -> Any:
        """The distribution for each item that it was fitted to, without that item's label."""
        raise NotImplementedError

    def learned_from(self, labelled: Labelled) -> np.ndarray:
        """False for the labels that it left out as slips."""
        return np.ones(len(labelled), dtype=bool)

    @torch.no_grad()
    def distribution(self, features: Features) -> Distribution:
        """For any number of items."""
        first, *rest = (self(features[start : start + CHUNK]) for start in range(0, len(features) or 1, CHUNK))
        return first.joined(*rest)


class ViewHead(FittedHead):
    """A default head. It reads all of an item's views, and is a dataclass of arrays, which a predictor saves."""

    kinds: ClassVar[tuple[str, ...]]
    regression: Regression

    @classmethod
    def fit(cls, pool: PoolStatistics, labelled: Labelled, earlier: Any = None) -> Self:
        """An `earlier` fit to more of the same labels lends its hyperparameters."""
        raise NotImplementedError

    @property
    def clusters_lead(self) -> bool:
        """Whether the policy's ranker should pick the items, and not the process."""
        return False


@dataclass(frozen=True)
class PlainHead(FittedHead):
    """A `Head` with what it learned from one pool."""

    head: Head
    state: Any
    y: np.ndarray
    model: TrainedLearner | None
    learner_adapts: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "adapted"}  # which may be a closure

    @cached_property
    def adapted(self) -> Adapted:
        with torch.no_grad():
            return self.head.bind(self.state)

    def __call__(self, features: Features) -> Distribution:
        return self.distribution_of(beliefs_about(self.adapted, features.values[None]))

    @torch.no_grad()
    def left_out(self, pool: PoolStatistics, labelled: Labelled) -> Distribution:
        def held_out(rows: np.ndarray) -> Distribution:
            adapted = self.head.bind(self.head.fit(pool.of_head(self.head), labelled.without(rows).examples()))
            return self.distribution_of(beliefs_about(adapted, labelled.features[rows].values[None]))

        first, *rest = map(held_out, folds := labelled.folds())
        return first.joined(*rest)[np.argsort(np.concatenate(folds))]

    def distribution_of(self, beliefs: ClassBeliefs | NumberBeliefs, pool: int = 0) -> Distribution:
        if isinstance(beliefs, ClassBeliefs):
            return ClassDistribution(_array(beliefs.logits[pool]), _array(beliefs.deciding().logits[pool]))
        mean, model = _array(beliefs.mean[pool]), self.model
        verdict = model and model.history.verdict  # its error on held-out tasks stands in for a spread
        variance = (
            _array(beliefs.variance()[pool]) if beliefs.has_spread else 0 * mean + (verdict.trained if verdict else 0)
        )
        # Without a model the noise is estimated from these few labels, which calls for Student's t.
        freedom = Scale.freedom if self.learner_adapts else max(len(self.y) - 1, 1)
        of_labels = model.label_variance if model else float(self.y.var()) if len(self.y) else 0.0
        scale = Scale(variance=of_labels, freedom=freedom)
        return NumberDistribution(mean, mean, np.sqrt(variance), scale, beliefs.has_spread or bool(verdict))


@torch.no_grad()
def beliefs_about(adapted: Adapted, features: Tensor) -> ClassBeliefs | NumberBeliefs:
    """About features [B, M, ...], worked out in chunks of bounded memory."""
    beliefs = concatenated([adapted(chunk) for chunk in features.split(chunk_rows(features), 1)])
    require_finite(beliefs)
    return beliefs


def chunk_rows(x: Tensor) -> int:
    """Rows of [B, M, ...] to run at a time. Images and tokens swell inside a network; vectors don't."""
    is_vectors = x.ndim == 3 and x.is_floating_point()
    return max((8192 if is_vectors else 128) // len(x), 8)


def _array(values: Tensor) -> np.ndarray:
    return values.double().cpu().numpy()
