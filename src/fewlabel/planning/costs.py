"""What a budget can buy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.errors import FewlabelError, require_at_least

FEWEST_TASKS = 2
DEPTHS = 400  # of labels per task that are compared, at most


def whole_log_steps(low: float, high: float, count: int) -> list[int]:
    """At most `count` distinct whole numbers from low to high, evenly spaced in their logarithm."""
    return np.unique(np.geomspace(low, high, count).round().astype(int)).tolist()


@dataclass(frozen=True)
class Costs:
    """m tasks of n labels cost m · (task_cost + n · label_cost). Every label counts, context or query.

    `owned` has the labels of each task that is already paid for. Those tasks are among the m, and
    are topped up to n.
    """

    task_cost: float = 0
    label_cost: float = 1
    min_labels_per_task: int = 2
    max_labels_per_task: int | None = None
    max_tasks: int | None = None
    owned: Sequence[int] = ()

    def __post_init__(self) -> None:
        require_at_least(0, task_cost=self.task_cost, label_cost=self.label_cost, owned=min(self.owned, default=0))
        require_at_least(2, min_labels_per_task=self.min_labels_per_task)
        require_at_least(self.min_labels_per_task, max_labels_per_task=self.max_labels_per_task)
        require_at_least(self.fewest_tasks, max_tasks=self.max_tasks)
        if self.label_cost == 0:
            raise FewlabelError("label_cost must be above 0: with free labels there is nothing to trade.")

    @property
    def fewest_tasks(self) -> int:
        return max(FEWEST_TASKS, len(self.owned))

    def total_labels(self, tasks: np.ndarray | int, labels: np.ndarray | int) -> np.ndarray:
        kept = np.maximum.outer(labels, np.array(self.owned, dtype=int)).sum(-1)
        return kept + (tasks - len(self.owned)) * np.asarray(labels)

    def of(self, tasks: np.ndarray | int, labels: np.ndarray | int) -> np.ndarray:
        new_labels = self.total_labels(tasks, labels) - sum(self.owned)
        return (tasks - len(self.owned)) * self.task_cost + new_labels * self.label_cost

    def prices(self, unit: str) -> str:
        """In words, for units that are "tasks" or "classes"."""
        opening = f"{self.task_cost:,.10g} each to open" if self.task_cost else "nothing to open"
        return f"{unit.capitalize()} cost {opening}, and labels {self.label_cost:,.10g} each."

    def require_enough(self, budget: float, set_aside: float = 0) -> None:
        require_at_least(0, budget=budget)
        if (least := float(self.of(self.fewest_tasks, self.min_labels_per_task))) + set_aside > budget:
            others = f", and the future tasks' labels {set_aside:g}" if set_aside else ""
            raise FewlabelError(
                f"A budget of {budget:g} is too small: {self.fewest_tasks} tasks of "
                f"{self.min_labels_per_task} labels already cost {least:g}{others}."
            )

    def widest(self, budget: float, labels: np.ndarray) -> np.ndarray:
        """The most tasks of this many labels that the budget buys."""
        spare = budget - self.of(len(self.owned), labels)
        tasks = len(self.owned) + np.floor(spare / (self.task_cost + labels * self.label_cost) + 1e-9)
        return tasks.clip(max=self.max_tasks or 1e12).astype(int)

    def allocations(self, budget: float) -> tuple[np.ndarray, np.ndarray]:
        """Tasks and labels per task, from widest to deepest, where neither could be one more. There may be none."""
        deepest = self._deepest(budget, np.array([self.fewest_tasks]))[0]
        if deepest < self.min_labels_per_task:
            return np.zeros(0, dtype=int), np.zeros(0, dtype=int)
        labels = np.geomspace(self.min_labels_per_task, deepest, DEPTHS).round().astype(int)
        tasks = np.unique(self.widest(budget, labels))[::-1]
        labels = self._deepest(budget, tasks)
        # Learners split a task into context and queries, and a few labels split badly if they are odd.
        splits = (labels % 2 == 0) | (labels > 10) | (labels == deepest)
        return tasks[splits], labels[splits]

    def _deepest(self, budget: float, tasks: np.ndarray) -> np.ndarray:
        """The most labels that each of this many tasks can have, by bisection."""
        most = self.max_labels_per_task or min(int(budget / self.label_cost), 10**9) + max(self.owned, default=0)
        low, high = np.zeros_like(tasks), np.full_like(tasks, most)
        while (low < high).any():
            middle = (low + high + 1) // 2
            fits = self.of(tasks, middle) <= budget * (1 + 1e-12)
            low, high = np.where(fits, middle, low), np.where(fits, high, middle - 1)
        return low
