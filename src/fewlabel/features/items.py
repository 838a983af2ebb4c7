"""Items as a model reads them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

NEW_TASK = -2  # the number of a task that has no labels. Those of earlier predictors' tasks are below it


@dataclass(frozen=True)
class Features:
    values: Tensor  # [n, ...] what the pipeline gave: the views side by side, or a network's features
    task: np.ndarray  # [n] numbers, which count only where tasks learn together
    guesses: np.ndarray  # [n, sources] each guess's place among its source's values, or its number; NaN for none

    @classmethod
    def of(cls, values: Tensor, task: np.ndarray | int = NEW_TASK, sources: int = 0) -> "Features":
        """Of items that have no guesses."""
        return cls(values, np.broadcast_to(task, len(values)), np.full((len(values), sources), np.nan))

    @property
    def rows(self) -> np.ndarray:
        return self.values.cpu().numpy()

    def __len__(self) -> int:
        return len(self.task)

    def __getitem__(self, rows: Any) -> "Features":
        rows = rows if isinstance(rows, slice) else np.array(rows, dtype=None if len(rows) else int)
        return Features(self.values[rows], self.task[rows], self.guesses[rows])

    def joined(self, other: "Features") -> "Features":
        task, guesses = np.concatenate([self.task, other.task]), np.concatenate([self.guesses, other.guesses])
        return Features(torch.cat([self.values, other.values]), task, guesses)
