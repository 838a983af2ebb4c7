"""A family's items as features. It holds no labels, so it outlasts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import Kind
from fewlabel.features.items import Features
from fewlabel.modelling.hints import Hints
from fewlabel.models.fitting import FittedModel
from fewlabel.models.guesses import GuessSource
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.pipeline import Pipeline
from fewlabel.selection.picker import Picker


@dataclass
class EncodedPool:
    """Items are encoded when they are first needed."""

    data: Dataset
    kind: Kind
    pipeline: Pipeline
    has_tasks: bool  # that learn together, here or in earlier predictors
    listed: Mapping[Any, list[Any]]  # the class list, with its descriptions and examples
    priors: Sequence[FittedModel]
    sources: Sequence[GuessSource]

    @cached_property
    def features(self) -> Features:
        return self.encoded(self.data)

    def encoded(self, data: Dataset) -> Features:
        """Any of the pool's items, with their guesses."""
        task = np.zeros(len(data), int) if data.task is None else np.array([*map(self.task_numbers.get, data.task)])
        guesses = np.array([source.column(data.ids) for source in self.sources]).reshape(-1, len(data)).T
        return Features(self.pipeline.features(self.pipeline.conformed(data.inputs)), task, guesses)

    @cached_property
    def row_of(self) -> dict[Any, int]:
        return {item: row for row, item in enumerate(self.data.ids)}

    @cached_property
    def rows_by_task(self) -> dict[Any, np.ndarray]:
        return self.data.rows_by_task()

    @cached_property
    def task_numbers(self) -> dict[Any, int]:
        return {task: number for number, task in enumerate(self.rows_by_task)}

    @cached_property
    def picker(self) -> Picker:
        copies = torch.from_numpy(self.data.copies(self.kind))[None].to(self.pipeline.device)
        return Picker(
            self.pipeline.vectors(self.features.values[None]), torch.ones_like(copies, dtype=torch.bool), copies
        )

    @cached_property
    def statistics(self) -> PoolStatistics:
        return self.pipeline.statistics(self.features, self.picker.originals[0], self.has_tasks, self.sources)

    @cached_property
    def hints(self) -> Hints:
        return Hints.gather(self.pipeline, self.kind, self.listed, self.priors, len(self.sources))
