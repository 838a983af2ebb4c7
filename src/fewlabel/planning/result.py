"""A plan, and how it reads."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Allocation:
    tasks: int
    labels_per_task: int
    new_task_labels: int
    cost: float
    loss: float  # on a new task
    low: float  # 90% interval; the loss itself where it comes from theory
    high: float


@dataclass(frozen=True)
class Plan:
    """What `plan` returns. Print it for the advice in words.

    >>> from fewlabel import LinearTheory, plan
    >>> best = plan(LinearTheory(inputs=8, noise=0.5, spread=0.5), 4000, new_task_labels=10, task_cost=20)
    >>> best.tasks * (20 + best.labels_per_task) == best.cost <= 4000
    True

    Args:
        tasks: Tasks to label, with those already owned. Classes, if the pilot has no task column.
        labels_per_task: Labels to give each.
        new_task_labels: Labels that a new task is taken to get.
        cost: What the plan spends.
        loss: The expected loss on a new task.
        loss_interval: Its 90% interval. Both ends are the loss itself where it comes from theory.
        as_good: The least and the most labels per task that do within 1% as well.
        budget: The money that was given.
        unit: What `tasks` counts: "tasks" or "classes".
        metric: What `loss` is: "error rate" or "mean squared error".
        allocations: All that the budget buys, from widest to deepest.
        by_new_task_labels: The loss for other numbers of labels on a new task.
        by_budget: The best allocations of other budgets.
        half: The best for half the budget, if that buys anything.
        twice: The best for twice the budget.
        pilot_shape: The budget spent on tasks as deep as the pilot's.
        target_budget: What the target loss needs, if one was given and is in reach.
        source: Where the losses come from: "theory", "subsamples" or "simulation".
        notes: What a buyer would ask next, in words.
        cautions: Reasons to doubt the plan, in words.
        method: How the forecast was made, in words.
        measured: The losses of subsamples of the pilot.
        fitted: The forecast at each of those.
        pilot_loss: The expected loss with the pilot's labels alone.
        pilot_is_enough: The budget would add next to nothing to them.
        naive_loss: The loss of always answering the commonest class or the mean. From theory, the least it can be.
    """

    tasks: int
    labels_per_task: int
    new_task_labels: int
    cost: float
    loss: float
    loss_interval: tuple[float, float]
    as_good: tuple[int, int]
    budget: float
    unit: str
    metric: str
    allocations: list[Allocation]
    by_new_task_labels: list[Allocation]
    by_budget: list[Allocation]
    half: Allocation | None
    twice: Allocation
    pilot_shape: Allocation | None
    target_budget: float | None
    source: str = "theory"
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    method: str = ""
    measured: list[Allocation] = field(default_factory=list)
    fitted: list[float] = field(default_factory=list)
    pilot_loss: float | None = None
    pilot_is_enough: bool = False
    naive_loss: float | None = None

    def __str__(self) -> str:
        return "\n".join([*self.answer(), *self.cautions, *self.notes])

    def answer(self) -> list[str]:
        """What to buy and what to expect, a sentence each."""
        low, high = self.loss_interval
        interval = f" (90% interval {self.shown(low)} to {self.shown(high)})" if low < high else ""
        meaning = (
            "That is the share of its other items that get the wrong class, as a mean over tasks."
            if self.metric == "error rate"
            else f"That is a typical error of {self.loss**0.5:.3g} in the label's units."
        )
        purchase = (
            f"{self.tasks:,} {self.unit} with {self.labels_per_task:,} labels each, "
            f"for {self.cost:,.10g} of the budget of {self.budget:,.10g}."
        )
        advice = f"Label {purchase}"
        if self.pilot_is_enough and self.pilot_loss is not None:
            advice = (
                f"Buy nothing more: the pilot alone should give about the same {self.metric}, "
                f"{self.shown(self.pilot_loss)}. The best use of the money would be {purchase}"
            )
        return [
            advice,
            f"Expected {self.metric} on a new task with {self.new_task_labels} labels: "
            f"{self.shown(self.loss)}{interval}. {meaning}",
            *self._baselines(),
        ]

    def _baselines(self) -> list[str]:
        if self.naive_loss is None:
            return []
        naive = f"Always answering the {'commonest class' if self.metric == 'error rate' else 'mean'} would give"
        if self.pilot_loss is None:
            return [f"{naive} at least {self.shown(self.naive_loss)}. Only a pilot can tell what buying nothing gives."]
        nothing = f"buying nothing beyond the pilot {self.shown(self.pilot_loss)}"
        return [f"{naive} {self.shown(self.naive_loss)}, and {nothing}."]

    def shown(self, loss: float) -> str:
        """A loss as the plan writes it.

        Args:
            loss: In the plan's metric.
        """
        if self.metric == "error rate":
            return f"{loss:.1%}"
        return f"{loss:,.0f}" if loss >= 1000 else f"{loss:.4g}"
