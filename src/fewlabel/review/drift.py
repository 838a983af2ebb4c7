"""Noticing new items that are unlike the pool, on which the model's confidence means little."""

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.notes import warn
from fewlabel.modelling.encoded import EncodedPool
from fewlabel.models.novelty import FALSE_ALARMS, Novelty

POOL_SAMPLE, NEW_SAMPLE = 2000, 1000
BY_CHANCE = 0.01


class Drift:
    """Counts the new items that lie further from the pool's than nearly all of those do from each other."""

    def __init__(self) -> None:
        self._novelties: dict[int, Novelty] = {}
        self._items = self._sampled = 0
        self._unlike = 0.0

    @property
    def share(self) -> float:
        return self._unlike / max(self._items, 1)

    @property
    def is_beyond_chance(self) -> bool:
        """By Fisher's exact test, since the pool's own 5% is a sample too. A small excess is of no account."""
        from scipy.stats import hypergeom

        known = sum(len(novelty.vectors) for novelty in self._novelties.values())
        count, usual = round(self.share * self._sampled), int(np.ceil(FALSE_ALARMS * known))
        chance = hypergeom.sf(count - 1, known + self._sampled, usual + count, self._sampled)
        return bool(chance < BY_CHANCE and self.share > FALSE_ALARMS + 0.02)

    def add(self, pool: EncodedPool, data: Dataset, share_of_part: float = 1) -> None:
        """Measure a sample of a family's new items."""
        sample = data.take(_sampled_rows(len(data), int(NEW_SAMPLE * share_of_part) + 1))
        novelty, features = self._novelty(pool), pool.pipeline.features(pool.pipeline.conformed(sample.inputs))
        self._unlike += int((novelty(_vectors(pool, features)) > novelty.limit).sum()) * len(data) / len(sample)
        self._items, self._sampled = self._items + len(data), self._sampled + len(sample)

    def warn_if_large(self) -> None:
        if self._items and self.is_beyond_chance:
            warn(
                f"About {self.share:.0%} of these items are unlike the pool's, where {FALSE_ALARMS:.0%} is usual. "
                "Their predictions may be wrong, however confident. Add such items to the pool, and label some."
            )

    def _novelty(self, pool: EncodedPool) -> Novelty:
        if id(pool) not in self._novelties:
            vectors = _vectors(pool, pool.features.values[_sampled_rows(len(pool.data), POOL_SAMPLE)])
            distinct = np.unique(vectors.cpu().numpy(), axis=0)  # copies would make every other item seem far
            self._novelties[id(pool)] = Novelty(torch.from_numpy(distinct).to(vectors.device))
        return self._novelties[id(pool)]


def _vectors(pool: EncodedPool, features: Tensor) -> Tensor:
    return pool.pipeline.vectors(features[None])[0]


def _sampled_rows(size: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(size)[:most]
