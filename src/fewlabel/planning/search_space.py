"""The ways to spend a budget, and the loss that each is expected to give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fewlabel.planning.costs import Costs, whole_log_steps

Loss: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # of tasks, labels each, and shots
NewTaskLabels: TypeAlias = int | Literal["same"] | None
RULE_OF_THUMB = 10  # labels a task, where it makes no difference
LARGEST_BUDGET = 1000  # times the given one, in the search for a target loss


@dataclass(frozen=True)
class BudgetLine:
    """Allocations, one at each position."""

    tasks: np.ndarray
    labels: np.ndarray
    shots: np.ndarray

    def __len__(self) -> int:
        return len(self.tasks)

    def __getitem__(self, places: np.ndarray | list[int]) -> "BudgetLine":
        return BudgetLine(self.tasks[places], self.labels[places], self.shots[places])

    def nearest(self, labels: int) -> "BudgetLine":
        """The one allocation that is closest to so many labels a task."""
        return self[[int(np.abs(np.log(self.labels / labels)).argmin())]]


@dataclass(frozen=True)
class SearchSpace:
    """`new_task_labels` is fixed, "same" for half of a training task's, or None to be chosen too."""

    expected: Loss
    costs: Costs
    new_task_labels: NewTaskLabels
    future_tasks: int
    most_shots: int  # that the loss is known for

    def cost(self, line: BudgetLine) -> np.ndarray:
        return self.costs.of(line.tasks, line.labels) + self.future_tasks * line.shots * self.costs.label_cost

    def arguments(self, line: BudgetLine) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a Loss. Owned tasks can be deeper than the new ones, and count through the mean depth."""
        return line.tasks, self.costs.total_labels(line.tasks, line.labels) / line.tasks, line.shots

    def loss(self, line: BudgetLine) -> np.ndarray:
        return self.expected(*self.arguments(line))

    def line(self, budget: float, shots: int | None = None) -> BudgetLine:
        """From widest to deepest, with these shots if they are not tied to the depth."""
        if self.new_task_labels != "same":
            shots = shots or self.new_task_labels
            assert shots is not None
            tasks, labels = self.costs.allocations(budget - self.future_tasks * shots * self.costs.label_cost)
            return BudgetLine(tasks, labels, np.full_like(tasks, shots))
        tasks, labels = self.costs.allocations(budget)
        labels = labels.clip(max=max(2 * self.most_shots + 1, self.costs.min_labels_per_task))
        return BudgetLine(tasks, labels, labels // 2)[np.unique(labels, return_index=True)[1]]

    def best_of(self, line: BudgetLine) -> BudgetLine:
        if not len(line):
            return line
        losses = self.loss(line)
        return line[losses <= losses.min() * (1 + 1e-9)].nearest(RULE_OF_THUMB)

    def by_shots(self, budget: float) -> BudgetLine:
        """The best allocation for each number of labels that a new task might get, of those that can be paid."""
        options = whole_log_steps(1, self.most_shots, 40)
        bests = [self.best_of(self.line(budget, shots)) for shots in options]
        return BudgetLine(*(np.concatenate([getattr(best, name) for best in bests]) for name in vars(bests[0])))

    def best(self, budget: float) -> BudgetLine:
        """One allocation, or none if the budget buys none."""
        return self.best_of(self.line(budget) if self.new_task_labels else self.by_shots(budget))

    def budget_for(self, target: float, budget: float) -> float | None:
        """The least budget whose best allocation reaches the target, by bisection; None if none within reason does."""

        def reaches(budget: float) -> bool:
            return bool((self.loss(self.best(budget)) <= target).any())

        low, high = 0.0, LARGEST_BUDGET * max(budget, self.costs.label_cost)
        if not reaches(high):
            return None
        while high - low > max(high / 200, self.costs.label_cost / 2):
            low, high = (low, middle) if reaches(middle := (low + high) / 2) else (middle, high)
        return float(self.cost(self.best(high))[0])
