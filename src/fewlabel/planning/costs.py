"""What a budget can buy."""

from dataclasses import dataclass

import numpy as np

from fewlabel.errors import FewlabelError, require_at_least

FEWEST_TASKS = 2


@dataclass(frozen=True)
class Costs:
    """m tasks of n labels cost m · (task_cost + n · label_cost). Every label counts, context or query."""

    budget: float
    task_cost: float = 0
    label_cost: float = 1
    min_labels_per_task: int = 2
    max_labels_per_task: int | None = None

    def __post_init__(self) -> None:
        require_at_least(0, budget=self.budget, task_cost=self.task_cost, label_cost=self.label_cost)
        require_at_least(2, min_labels_per_task=self.min_labels_per_task)
        require_at_least(self.min_labels_per_task, max_labels_per_task=self.max_labels_per_task)
        if self.label_cost == 0:
            raise FewlabelError("label_cost must be above 0: with free labels there is nothing to trade.")
        if (least := self.of(FEWEST_TASKS, self.min_labels_per_task)) > self.budget:
            raise FewlabelError(
                f"A budget of {self.budget:g} is too small: {FEWEST_TASKS} tasks of "
                f"{self.min_labels_per_task} labels already cost {least:g}."
            )

    def of(self, tasks: int, labels_per_task: int) -> float:
        return tasks * (self.task_cost + labels_per_task * self.label_cost)

    def allocations(self) -> tuple[np.ndarray, np.ndarray]:
        """Tasks and labels per task, from widest to deepest, where neither could be one more."""
        deepest = int((self.budget / FEWEST_TASKS - self.task_cost) / self.label_cost + 1e-9)
        deepest = min(deepest, self.max_labels_per_task or deepest)
        labels = np.unique(np.geomspace(self.min_labels_per_task, deepest, 400).round().astype(int))
        tasks = np.unique((self.budget / (self.task_cost + labels * self.label_cost) + 1e-9).astype(int))[::-1]
        affordable = ((self.budget / tasks - self.task_cost) / self.label_cost + 1e-9).astype(int)
        return tasks, affordable.clip(self.min_labels_per_task, deepest)
