"""Training on part of a pilot, and scoring on tasks that were left out."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch

from fewlabel.data.dataset import Dataset, codes, rows_by_code
from fewlabel.data.episodes import DEFAULT_WAYS, NO_ROW, Episodes, EpisodeSampler
from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.ledger import Ledger
from fewlabel.training.lessons import Lessons
from fewlabel.training.trainer import train_many
from fewlabel.training.validation import errors

Adapt: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
Fit: TypeAlias = Callable[[list[tuple[np.ndarray, np.ndarray]]], Adapt]
QUERIES = 100
STEPS = 200


@dataclass(frozen=True)
class Pilot:
    """Labelled data as vectors. A unit is what a budget buys more of: a task, or else a class."""

    data: Dataset
    units: list[np.ndarray]  # each one's rows, in time order if there is one

    @classmethod
    def of(cls, data: Dataset) -> "Pilot":
        units = rows_by_code(codes(data.y) if data.task is None else data.task_codes())
        if data.time is not None:
            units = [rows[data.time[rows].argsort(kind="stable")] for rows in units]
        return cls(data, [rows for rows in units if len(rows) >= 2])

    @property
    def unit(self) -> str:
        return "classes" if self.data.task is None else "tasks"

    def test_episodes(self, units: np.ndarray, labels: int, count: int, rng: np.random.Generator) -> Episodes:
        """New tasks that adapt on `labels` labels. Those too small for that are left out."""
        by_class = self.data.task is None
        rows = np.concatenate([self.units[unit] for unit in units if by_class or len(self.units[unit]) > labels])
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            sampler = EpisodeSampler(self.data.take(rows), rng, by_class=by_class)
        whole = sampler.separate or by_class
        drawn = sampler.draw(count, labels if whole else labels + QUERIES, QUERIES if whole else 0, rng)
        context, query = (drawn.context, drawn.query) if whole else np.split(drawn.context, [labels], 1)
        rows = np.append(rows, NO_ROW)
        usable = (query != NO_ROW).any(1)
        return Episodes(drawn.tasks[usable], rows[context[usable]], rows[query[usable]])


class Trials:
    """Scores a learner, built in or the user's own, after training on given rows of each unit."""

    def __init__(self, pilot: Pilot, learner: str | Fit | None, options: dict[str, Any]) -> None:
        self.pilot, self.learner = pilot, learner
        # A task's own mix of classes is all that a few labels can give.
        self.options = {"steps": STEPS, "balanced": pilot.data.task is None, "validation": 0} | options
        self.x = pilot.data.x
        assert pilot.data.kind is not None
        self.kind = pilot.data.kind
        self.ledger = Ledger(pilot.data, self.kind)

    def losses(self, samples: list[list[np.ndarray]], test: Episodes, seed: int) -> np.ndarray:
        """[samples, episodes] squared error or error rate."""
        if callable(self.learner):
            return np.array([self._own_losses(self.learner, sample, test) for sample in samples])
        subsets = [self.pilot.data.take(np.concatenate(sample)) for sample in samples]
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            models = train_many(subsets, self.learner, seeds=[seed] * len(subsets), standardize=False, **self.options)
        lessons, x = Lessons.of(test, self.ledger), torch.from_numpy(self.x)
        return np.array([errors(Pipeline(model.encoder, model), self.kind, x, lessons) for model in models])

    def _own_losses(self, fit: Fit, sample: list[np.ndarray], test: Episodes) -> list[float]:
        if self.pilot.unit == "classes":
            groups = np.array_split(np.arange(len(sample)), max(len(sample) // DEFAULT_WAYS, 1))
            sample = [np.concatenate([sample[unit] for unit in group]) for group in groups]
        adapt = fit([self._pair(rows) for rows in sample])
        losses = []
        for context, query in zip(test.context, test.query, strict=True):
            query_x, truth = self._pair(query[query != NO_ROW])
            predicted = np.ravel(adapt(*self._pair(context[context != NO_ROW]), query_x))
            if len(predicted) != len(truth):
                raise FewlabelError(f"Your adapt function gave {len(predicted)} predictions for {len(truth)} queries.")
            losses.append(np.mean((predicted - truth) ** 2 if self.kind == "number" else predicted != truth))
        return losses

    def _pair(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y = self.pilot.data.y[rows]
        return self.x[rows].astype(float), y if self.kind == "number" else np.array(y.tolist())
