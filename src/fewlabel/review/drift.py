"""Noticing new items that are unlike the pool, on which the model's confidence means little."""

import numpy as np
import torch
from scipy.special import bdtrc
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.notes import warn
from fewlabel.modelling.family_model import EncodedPool
from fewlabel.modelling.labels import Labels
from fewlabel.modelling.pool_model import PoolModel
from fewlabel.models.novelty import FALSE_ALARMS, Novelty

POOL_SAMPLE, NEW_SAMPLE = 2000, 500
ALARMING_SHARE, BY_CHANCE = 0.2, 0.01


class Drift:
    """Counts the new items that lie further from the pool's than nearly all of those do from each other."""

    def __init__(self, model: PoolModel, labels: Labels, tasks: list[object]) -> None:
        self._pools = {task: model.family(labels, task).model.pool for task in tasks}
        self._novelties: dict[int, Novelty] = {}
        self._items = self._sampled = 0
        self._unlike = 0.0

    @property
    def share(self) -> float:
        return self._unlike / max(self._items, 1)

    def add(self, data: Dataset) -> None:
        """Measure a sample of these. A new task's items are compared with the first task's family."""
        sample, first = data.take(_sampled_rows(len(data), NEW_SAMPLE)), next(iter(self._pools.values()))
        for task, rows in sample.rows_by_task().items():
            pool = self._pools.get(task, first)
            novelty = self._novelty(pool)
            distances = novelty(_vectors(pool, pool.pipeline.features(sample.inputs.take(rows))))
            self._unlike += int((distances > novelty.limit).sum()) * len(data) / len(sample)
        self._items, self._sampled = self._items + len(data), self._sampled + len(sample)

    def warn_if_large(self) -> None:
        count = round(self.share * self._sampled)
        if self.share >= ALARMING_SHARE and bdtrc(count - 1, self._sampled, FALSE_ALARMS) < BY_CHANCE:
            warn(
                f"About {self.share:.0%} of these items are unlike the pool's, where {FALSE_ALARMS:.0%} is usual. "
                "Their predictions may be wrong, however confident. Add such items to the pool, and label some."
            )

    def _novelty(self, pool: EncodedPool) -> Novelty:
        if id(pool) not in self._novelties:
            vectors = _vectors(pool, pool.features[0, _sampled_rows(len(pool.data), POOL_SAMPLE)])
            distinct = np.unique(vectors.cpu().numpy(), axis=0)  # copies would make every other item seem far
            self._novelties[id(pool)] = Novelty.of(torch.from_numpy(distinct).to(vectors.device), classes=1)
        return self._novelties[id(pool)]


def _vectors(pool: EncodedPool, features: Tensor) -> Tensor:
    return pool.pipeline.vectors(features[None])[0]


def _sampled_rows(size: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(size)[:most]
