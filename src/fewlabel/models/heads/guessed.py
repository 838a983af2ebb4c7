"""A head that also reads sources of unreliable labels, and trusts each as far as the real labels bear it out.

A source is read in two ways: its guess for the item, and what a process that was fitted to all its guesses expects.
The second has less noise, and is there for new items too. The real labels weigh both against the base head.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.features.items import Features
from fewlabel.models.heads.fitted import CHUNK, ViewHead
from fewlabel.models.heads.stacking import ClassStack, NumberStack, Readings, TagStack
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.labelled import Labelled
from fewlabel.models.process.regression import Regression

STACKS: dict[str, Any] = {"classes": ClassStack, "number": NumberStack, "tags": TagStack}


@dataclass(frozen=True)
class GuessedHead(ViewHead):
    base: Any  # one of the other default heads
    stack: Any  # of STACKS
    expected_guesses: list[Regression]
    meanings: list[np.ndarray]  # of each source's guesses; empty for numbers

    @classmethod
    def over(cls, base: Any, pool: PoolStatistics, labelled: Labelled) -> "GuessedHead":
        head = cls(base, None, pool.expected_guesses, [source.meanings for source in pool.sources])
        labels, on_sample = np.arange(len(labelled) - labelled.hints), base(pool.sample)
        left_out = base.left_out(pool, labelled)[labels] if len(labels) else on_sample[labels]
        readings = head._read_all(labelled.features[labels]) if len(labels) else head._read_all(pool.sample[:1], 0)
        matches, seen = [source.match(labelled.classes) for source in pool.sources], getattr(base, "present", None)
        stack = STACKS[base.kinds[0]].fit(left_out, readings, labelled.y[labels], matches, seen)
        return replace(head, stack=stack.deciding_for(on_sample, head._read(pool.sample)))

    @property
    def regression(self) -> Regression:  # type: ignore[override]
        return self.base.regression

    @property
    def clusters_lead(self) -> bool:
        return self.base.clusters_lead

    def learned_from(self, labelled: Labelled) -> np.ndarray:
        return self.base.learned_from(labelled)

    def __call__(self, features: Features) -> Any:
        return self.stack(self.base(features), self._read(features))

    def left_out(self, pool: PoolStatistics, labelled: Labelled) -> Any:
        return self.stack(self.base.left_out(pool, labelled), self._read_all(labelled.features))

    def _read(self, features: Features) -> Readings:
        """Where an item has no guess, the expected one stands in."""
        readings = []
        for regression, meanings, guess in zip(self.expected_guesses, self.meanings, features.guesses.T, strict=True):
            expected, known = regression.means(features)[0], np.nan_to_num(guess)
            given = meanings[known.astype(int)].astype(float) if meanings.size else known[:, None]
            readings.append((np.where(np.isnan(guess)[:, None], expected, given), expected))
        return readings

    def _read_all(self, features: Features, first: int | None = None) -> Readings:
        parts = [self._read(features[start : start + CHUNK]) for start in range(0, len(features), CHUNK)]
        return [
            (np.vstack([p[n][0] for p in parts])[:first], np.vstack([p[n][1] for p in parts])[:first])
            for n in range(len(self.meanings))
        ]
