"""Labelled data, encoded, that problems to practise on are cut from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.dataset import codes, rows_by_code
from fewlabel.data.sources import as_dataset
from fewlabel.features.layout import RowLayout
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.policy.problems import Clusters
from fewlabel.training.trainer import labelled_part

FEWEST_ITEMS = 8  # of a class


@dataclass(frozen=True)
class Source:
    layout: RowLayout
    rows: np.ndarray  # [N, W]
    y: np.ndarray  # [N] class numbers, or floats that a problem cuts into classes
    task: np.ndarray  # [N]

    @classmethod
    def of(cls, source: Any, encoder: str | None) -> "Source":
        data = labelled_part(as_dataset(source))
        pipeline = Pipeline.build(data.inputs, None, "auto", encoder, "cpu")
        assert pipeline.views is not None and data.kind is not None
        y = codes(data.y) if data.kind.has_classes else data.y
        return cls(pipeline.views.layout, pipeline.features(data.inputs).numpy(), y, data.task_codes())

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "i"

    def clusters(self) -> list[Clusters]:
        """For each task that has two classes of some size, their vectors."""
        vectors, tasks = self.rows[:, : self.layout.vector_width], []
        for rows in rows_by_code(self.task) if self.has_classes else ():
            classes = [vectors[rows[members]] for members in rows_by_code(self.y[rows]) if len(members) >= FEWEST_ITEMS]
            tasks += [classes] * (len(classes) >= 2)
        return tasks
