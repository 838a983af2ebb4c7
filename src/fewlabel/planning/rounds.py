"""Allocating a budget in rounds, each judged only from the labels already paid for."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.planning.costs import Costs
from fewlabel.planning.forecast import FEWEST_LABELS, FEWEST_UNITS, FOLDS, forecast
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.planner import search_space_of
from fewlabel.sweeps.engine import Sweep

OPENING_TASKS = 8
TRIFLE = 0.02  # of the budget, which is spent without planning
GROWTH = 2  # a round multiplies the money spent by this
WORTH = 0.01  # the least share of the loss, and of a new task's items, that the rest of the money must be able to gain


@dataclass(frozen=True)
class Round:
    more: np.ndarray  # items of each task to label
    gain: float | None = None  # the share of the loss that all the money left should save, where that was forecast
    error_rate: float | None = None  # of a new task, by the labels so far

    @property
    def reason_to_pause(self) -> str:
        """Empty while the rest of the money is worth spending."""
        if self.gain is not None and self.gain < WORTH:
            return f"spending it is forecast to lower the loss on new tasks by only {max(self.gain, 0):.1%}"
        if self.error_rate is not None and self.error_rate < WORTH:
            return f"new tasks are already forecast to have only {self.error_rate:.1%} of their items wrong"
        return ""


@dataclass(frozen=True)
class Rounds:
    """The arrays have an entry for each task, in the order in which tasks are to be opened.

    The first round opens a few tasks just deep enough to score on. Each later one plans from all
    labels so far, with those as owned, and buys the best allocation for twice the money spent.
    """

    budget: float
    costs: Costs
    new_task_labels: int
    seed: int = 0

    def spent(self, taken: np.ndarray) -> float:
        return float((taken > 0).sum() * self.costs.task_cost + taken.sum() * self.costs.label_cost)

    def next(self, taken: np.ndarray, labelled: np.ndarray, sizes: np.ndarray, pilot: Callable[[], Pilot]) -> Round:
        """`taken` counts pending items too, and `sizes` all there are."""
        sizes = self._capped(sizes)
        if not (last := self.remainder(taken, sizes)).any():
            return Round(last)
        scored, enough = labelled > self.new_task_labels, labelled >= FEWEST_LABELS
        if scored.sum() >= FOLDS and enough.sum() >= FEWEST_UNITS["tasks"]:
            found = self._planned(taken, sizes, pilot)
        else:  # while answers are pending, or if tasks are too small to score on, it can only go on opening
            depth = self.new_task_labels + max(self.new_task_labels // 2, 5)
            tasks = max(OPENING_TASKS, int((taken >= np.minimum(depth, sizes)).sum()) * 3 // 2)
            found = Round(self._filled(taken, tasks, depth, self.budget, sizes) - taken)
        return found if found.more.any() else replace(found, more=last)

    def remainder(self, taken: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """One way to spend all that is left: nothing, once the campaign is over."""
        sizes = self._capped(sizes)
        deepened = self._deepened(taken, self.budget, sizes)
        return self._filled(deepened, len(sizes), int(sizes.max()), self.budget, sizes) - taken

    def _capped(self, sizes: np.ndarray) -> np.ndarray:
        return np.minimum(sizes, self.costs.max_labels_per_task or sizes)

    def _planned(self, taken: np.ndarray, sizes: np.ndarray, pilot: Callable[[], Pilot]) -> Round:
        spent = self.spent(taken)
        limit = self.budget if self.budget < 1.25 * GROWTH * spent else GROWTH * spent
        deepest = max(int(np.quantile(sizes, 0.75)), self.costs.min_labels_per_task)
        costs = replace(self.costs, owned=taken[taken > 0].tolist(), max_tasks=len(sizes), max_labels_per_task=deepest)
        if self.budget - spent < TRIFLE * self.budget or not len(costs.allocations(limit - spent)[0]):
            return Round(np.zeros_like(taken))
        made = forecast(pilot(), costs, self.budget - spent, self.new_task_labels, 1, Sweep(), self.seed, brief=True)
        space = search_space_of(made, costs, self.new_task_labels)

        def bought(limit: float) -> np.ndarray:
            [depth] = space.best(limit - spent).labels
            # Tasks that are too small for that depth leave money over, for more tasks and then for deeper ones.
            return self._deepened(self._filled(taken, len(sizes), int(depth), limit, sizes, whole=True), limit, sizes)

        now, at_the_end = (
            made.of_tasks(counts, self.new_task_labels).mean() for counts in (taken, bought(self.budget))
        )
        gain = float((now - at_the_end) / (now + 1e-12))
        return Round(bought(limit) - taken, gain, float(now) if made.pilot.learner.kind.has_classes else None)

    def _filled(
        self, taken: np.ndarray, tasks: int, depth: int, limit: float, sizes: np.ndarray, whole: bool = False
    ) -> np.ndarray:
        """Tasks filled to this depth while the money lasts: open ones, then those that have enough items."""
        target = taken.copy()
        for task in np.lexsort([sizes < depth, taken == 0])[:tasks]:
            count = self._affordable(target, task, wanted := min(depth, sizes[task]), limit)
            target[task] += count if target[task] or count == wanted or not whole else 0
        return target

    def _deepened(self, taken: np.ndarray, limit: float, sizes: np.ndarray) -> np.ndarray:
        """The rest of the money spent on the shallowest open tasks."""
        target = taken.copy()
        while (growing := np.flatnonzero((target > 0) & (target < sizes))).size:
            if (count := int((limit - self.spent(target)) / self.costs.label_cost + 1e-9)) <= 0:
                break
            target[growing[target[growing] == target[growing].min()][:count]] += 1
        return target

    def _affordable(self, target: np.ndarray, task: int, depth: int, limit: float) -> int:
        opening = 0 if target[task] else self.costs.task_cost
        count = min(depth - target[task], int((limit - self.spent(target) - opening) / self.costs.label_cost + 1e-9))
        return int(count) if count > 0 and target[task] + count >= self.costs.min_labels_per_task else 0
