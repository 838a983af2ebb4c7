"""Episodes of tasks that learn together: the model that a pool with a task column gets, and plain pooling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.episodes import NO_ROW, Episodes
from fewlabel.data.kinds import Kind
from fewlabel.learners.examples import Examples
from fewlabel.modelling.families import families
from fewlabel.models.hierarchical import class_names
from fewlabel.models.pipeline import NEW_TASK, Pipeline, predict
from fewlabel.selection.loop import Loop
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.plain import mean_error, plain_predictions, real_rows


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
    """Labelled rows of tasks that share. The last feature of a row numbers its task."""

    pipeline: Pipeline
    kind: Kind
    classes: list[Any]
    x: Tensor  # [N, W]
    y: np.ndarray  # as `kind.targets` gives them

    @classmethod
    def of(cls, pipeline: Pipeline, data: Dataset, kind: Kind, more_classes: Sequence[Any] = ()) -> "Family":
        pipeline = replace(pipeline, task=NEW_TASK)
        x = pipeline.features(data.inputs)
        x[:, -1] = torch.from_numpy(data.task_codes())
        classes = list(dict.fromkeys([*class_names(kind, data.y), *more_classes]))
        return cls(pipeline, kind, classes, x, kind.targets(data.y, classes))

    def examples(self, rows: np.ndarray) -> Examples:
        y = torch.from_numpy(self.y[rows]).to(self.x.device)
        return Examples(self.x[None, rows], y[None], self.x.new_ones(1, len(rows), dtype=torch.bool), len(self.classes))

    def fit(self, pool: np.ndarray, labelled: Examples) -> Any:
        head, items = self.pipeline.head(self.kind), self.examples(pool)
        with torch.no_grad():
            return head.fit(head.survey(items.x, items.mask), labelled)

    def errors(self, fitted: Any, queries: list[np.ndarray]) -> list[float]:
        """Of each episode."""
        beliefs = predict(self.pipeline.head(self.kind).bind(fitted), self.x[None, np.concatenate(queries)])
        return self._by_episode(beliefs.prediction()[0].cpu().numpy(), queries)

    def pooled_errors(self, labelled: Examples, queries: list[np.ndarray]) -> list[float]:
        """Likewise for one plain model of all these labels, whatever their tasks."""
        x, y = self.pipeline.vectors(labelled.x)[0].cpu().numpy(), labelled.y[0].cpu().numpy()
        return self._by_episode(plain_predictions(self.kind, x, y, self.vectors[np.concatenate(queries)]), queries)

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.pipeline.vectors(self.x[None])[0].cpu().numpy()

    def _by_episode(self, predicted: np.ndarray, queries: list[np.ndarray]) -> list[float]:
        parts = np.split(predicted, np.cumsum([len(rows) for rows in queries])[:-1])
        return [mean_error(self.kind, part, self.y[rows]) for part, rows in zip(parts, queries, strict=True)]


@dataclass(frozen=True)
class Newcomers:
    """A few tasks that are labelled side by side in one pool, while other tasks' labels are known."""

    family: Family
    episodes: Episodes
    known: Examples

    def replay(
        self, strategy: Strategy, budgets: list[int], batch: int, known_classes: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """[episodes, budgets] errors."""
        family, pools, queries = self.family, real_rows(self.episodes.context), real_rows(self.episodes.query)
        items = family.examples(np.concatenate(pools))
        loop = Loop(family.pipeline, items.x, items.mask, family.kind, strategy, rng)
        loop.clear(items.ways, known_classes, self.known)
        places = torch.arange(items.mask.shape[1], device=items.x.device).split([len(pool) for pool in pools])
        errors = []
        for spent, budget in pairwise([0, *budgets]):
            for done in range(spent, budget, batch):
                picks = [loop.part(own).ask(min(batch, budget - done, len(own)))[0] for own in places]
                rows = torch.cat([own[picked[picked != NO_ROW]] for own, picked in zip(places, picks, strict=True)])
                if len(rows):
                    loop.tell(rows[None], items.y[:, rows])
            errors.append(family.errors(loop.fit(), queries))
        return np.array(errors).T

    def pooled(self, budgets: list[int], rng: np.random.Generator) -> np.ndarray:
        """[episodes, budgets] errors of plain pooling, on random labels."""
        orders = [rng.permutation(pool) for pool in real_rows(self.episodes.context)]
        bought = (self.family.examples(np.concatenate([order[:n] for order in orders])) for n in budgets)
        queries = real_rows(self.episodes.query)
        return np.array([self.family.pooled_errors(own.joined(self.known), queries) for own in bought]).T
