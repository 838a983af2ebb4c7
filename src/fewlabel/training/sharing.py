"""Episodes of tasks that learn together: the model that a pool with a task column gets, and plain pooling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import Dataset
from fewlabel.data.episodes import Episodes
from fewlabel.data.kinds import Kind
from fewlabel.features.items import Features
from fewlabel.modelling.families import families
from fewlabel.models.fitting import class_names
from fewlabel.models.heads.fitted import FittedHead
from fewlabel.models.labelled import Labelled
from fewlabel.models.pipeline import Pipeline
from fewlabel.selection.picking import marked
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.loop import Loop
from fewlabel.training.plain import plain_predictions, real_rows


def tasks_share(data: Dataset, kind: Kind) -> bool:
    """Whether labelled data has several tasks, and they all have their classes or their quantity in common."""
    used = {task: frozenset(class_names(kind, data.y[rows])) for task, rows in data.rows_by_task().items()}
    return len(used) > 1 and len(families(dict.fromkeys(used, frozenset()), used)) == 1


def side_by_side(drawn: Episodes, most: int) -> Iterator[Episodes]:
    """The episodes in order, in groups that hold no task twice."""
    start = 0
    for stop in range(1, len(drawn.tasks) + 1):
        if stop in (len(drawn.tasks), start + most) or drawn.tasks[stop] in drawn.tasks[start:stop]:
            yield Episodes(drawn.tasks[start:stop], drawn.context[start:stop], drawn.query[start:stop])
            start = stop


@dataclass(frozen=True)
class Family:
    """The labelled items of tasks that share."""

    pipeline: Pipeline
    kind: Kind
    items: Labelled

    @classmethod
    def of(cls, pipeline: Pipeline, data: Dataset, kind: Kind, more_classes: Sequence[Any] = ()) -> "Family":
        classes = kind.ordered({*class_names(kind, data.y), *more_classes})
        features = Features.of(pipeline.features(data.inputs), data.task_codes())
        return cls(pipeline, kind, Labelled(features, kind.targets(data.y, classes), classes))

    def fit(self, pool: np.ndarray, labelled: Labelled) -> FittedHead:
        return self.pipeline.fit(
            self.kind, self.pipeline.statistics(self.items.features[pool], has_tasks=True), labelled
        )

    def errors(self, head: FittedHead, queries: list[np.ndarray]) -> list[float]:
        """Of each episode."""
        made = head.distribution(self.items.features[np.concatenate(queries)])
        return self._by_episode(self.kind.refined(made, self.items.classes).prediction(), queries)

    def pooled_errors(self, labelled: Labelled, queries: list[np.ndarray]) -> list[float]:
        """Likewise for one plain model of all these labels, whatever their tasks."""
        x, asked = self._vectors(labelled), self.vectors[np.concatenate(queries)]
        return self._by_episode(plain_predictions(self.kind, x, labelled.y, asked), queries)

    @cached_property
    def vectors(self) -> np.ndarray:
        return self._vectors(self.items)

    def _vectors(self, labelled: Labelled) -> np.ndarray:
        return self.pipeline.vectors(labelled.features.values[None])[0].cpu().numpy()

    def _by_episode(self, predicted: np.ndarray, queries: list[np.ndarray]) -> list[float]:
        parts = np.split(predicted, np.cumsum([len(rows) for rows in queries])[:-1])
        return [self.kind.error(part, self.items.y[rows]) for part, rows in zip(parts, queries, strict=True)]


@dataclass(frozen=True)
class Newcomers:
    """A few tasks that are labelled side by side in one pool, while other tasks' labels are known."""

    family: Family
    episodes: Episodes
    known: Labelled

    def replay(
        self, strategy: Strategy, budgets: list[int], batch: int, known_classes: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """[episodes, budgets] errors."""
        family, pools, queries = self.family, real_rows(self.episodes.context), real_rows(self.episodes.query)
        items = family.items[np.concatenate(pools)]
        x, y, mask, _ = vars(items.examples()).values()
        loop = Loop(family.pipeline, x, mask, family.kind, strategy, rng, items.features.task[None])
        loop.clear(len(items.classes), known_classes, self.known)
        places = torch.arange(len(items), device=x.device).split([len(pool) for pool in pools])
        errors = []
        for spent, budget in pairwise([0, *budgets]):
            for done in range(spent, budget, batch):
                size = min(batch, budget - done)
                rows = torch.cat([loop.batch(min(size, len(own)), marked(own[None], len(items))) for own in places], 1)
                loop.tell(rows, y[:, rows[0]])
            errors.append(family.errors(loop.fits().default[0][0], queries))
        return np.array(errors).T

    def pooled(self, budgets: list[int], rng: np.random.Generator) -> np.ndarray:
        """[episodes, budgets] errors of plain pooling, on random labels."""
        orders = [rng.permutation(pool) for pool in real_rows(self.episodes.context)]
        bought = (self.family.items[np.concatenate([order[:n] for order in orders])] for n in budgets)
        queries = real_rows(self.episodes.query)
        return np.array([self.family.pooled_errors(own.joined(self.known), queries) for own in bought]).T
