"""Holding tasks or classes out of training, and scoring a model on them."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset, codes
from fewlabel.data.episodes import DEFAULT_WAYS, NO_ROW
from fewlabel.data.kinds import Kind
from fewlabel.errors import DataWarning
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.fitted import beliefs_about
from fewlabel.models.history import TrainingVerdict
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.bootstrap import FEWEST_TASKS, interval, resampled_means
from fewlabel.training.episode_batch import EpisodeBatch, gather_features
from fewlabel.training.episode_source import EpisodeSource
from fewlabel.training.oracle import Oracle
from fewlabel.training.settings import Settings

EPISODES = 200
FEW_EPISODES = 20  # where an episode is dear: its labels are bought, or a large network adapts to it


def held_out_rows(data: Dataset, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """[N], true for the rows of the tasks, or else the classes, that training must not see."""
    units = codes(data.y) if data.task is None else data.task_codes()
    count, fewest = units.max() + 1, 2 if data.task is None else 1
    held = max(round(settings.validation * count), fewest)
    if data.task is None and count >= 2 * DEFAULT_WAYS:
        held = max(held, DEFAULT_WAYS)
    held = min(held, count - max(fewest, (settings.ways or 0) if data.task is None else 0))
    if settings.validation == 0:
        held = 0
    elif held < fewest:
        warnings.warn(f"There are too few {_unit(data)} to hold any out for validation.", DataWarning, stacklevel=5)
        held = 0
    # A task or class of one row makes no episode, so it is the last to be held out.
    order = (rng.random(count) + (np.bincount(units) < 2)).argsort()
    return np.isin(units, order[:held])


def held_out_name(data: Dataset, count: int) -> str:
    doubt = " (too few to speak for others)" * (data.task is not None and count < FEWEST_TASKS)
    return f"{count} held-out {_unit(data) if count > 1 else 'task'}{doubt}"


def _unit(data: Dataset) -> str:
    return "classes" if data.task is None else "tasks"


class Validation:
    """Random episodes of the held-out rows."""

    def __init__(
        self, data: Dataset, rows: np.ndarray, kind: Kind, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.held_out = held_out_name(data, len(set((data.y if data.task is None else data.task)[rows])))
        self.kind, self.settings = kind, settings
        if settings.ways and kind.has_classes:
            most = max(len(set(data.y[rows][task])) for task in data.take(rows).rows_by_task().values())
            if most < settings.ways:  # keep the labels per class, with the classes that there are
                sizes = {name: getattr(settings, name) for name in ("context_size", "query_size")}
                scaled: dict[str, Any] = {
                    name: size and max(size * most // settings.ways, 1) for name, size in sizes.items()
                }
                settings = replace(settings, ways=max(most, 2), **scaled)
        self.episode_source = EpisodeSource(data, rows, kind, settings, rng)

    def draw(self, oracle: Oracle, pipeline: Pipeline) -> EpisodeBatch:
        assert pipeline.model is not None
        learner = pipeline.model.learner
        adapts_a_network = learner.needs(self.kind).adapted and not learner.is_stack
        return self.episode_source.random(
            FEW_EPISODES if adapts_a_network or self.settings.oracle else EPISODES, oracle
        )

    def verdict(self, batch: EpisodeBatch, trained: np.ndarray, untrained: np.ndarray) -> TrainingVerdict:
        low, high = interval(resampled_means(untrained - trained, batch.tasks)).tolist()
        size = batch.context_size
        return TrainingVerdict(
            self.kind, self.held_out, size, float(trained.mean()), float(untrained.mean()), low, high
        )


def errors(pipeline: Pipeline, kind: Kind, encoded: Tensor, batch: EpisodeBatch) -> np.ndarray:
    """Each episode's error rate or mean squared error on its queries."""
    queries = (batch.rows[:, batch.context_size :] != NO_ROW).sum(1)
    return query_errors(pipeline, kind, encoded, batch).sum(1) / queries.clip(min=1)


@torch.no_grad()
def query_errors(pipeline: Pipeline, kind: Kind, encoded: Tensor, batch: EpisodeBatch) -> np.ndarray:
    """[episodes, queries] mistakes or squared errors, and zero on padding."""
    head, scores = pipeline.head(kind), []
    assert isinstance(head, Head)
    distinct, places = np.unique(batch.rows, return_inverse=True)
    features = gather_features(pipeline, encoded, distinct)
    at_once = 50 if features.ndim == 2 and features.is_floating_point() else 2
    for start in range(0, len(batch.rows), at_once):
        part = slice(start, start + at_once)
        x = features[torch.as_tensor(places.reshape(batch.rows.shape)[part], device=features.device)]
        context, query = replace(batch, rows=batch.rows[part], labels=batch.labels[part]).split(x)
        fitted = head.fit(head.statistics(context.x, context.mask), context)
        scores.append(beliefs_about(head.bind(fitted), query.x).error(query.y) * query.mask)
    return torch.cat(scores).double().cpu().numpy()
