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
    """`tasks` counts classes when the pilot has no task column, and includes those already owned."""

    tasks: int
    labels_per_task: int
    new_task_labels: int
    cost: float
    loss: float
    loss_interval: tuple[float, float]
    as_good: tuple[int, int]  # the range of labels per task that does about as well
    budget: float
    unit: str
    metric: str
    allocations: list[Allocation]  # all that the budget buys
    by_new_task_labels: list[Allocation]
    by_budget: list[Allocation]  # the best for other budgets
    half: Allocation | None  # the best for half the budget, if that buys anything
    twice: Allocation
    pilot_shape: Allocation | None  # the budget spent on tasks as deep as the pilot's
    target_budget: float | None  # that the target loss needs, if one was given and is in reach
    source: str = "theory"  # or "subsamples" or "simulation"
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    method: str = ""
    measured: list[Allocation] = field(default_factory=list)  # subsamples of the pilot
    fitted: list[float] = field(default_factory=list)  # the forecast at each of those

    def __str__(self) -> str:
        return "\n".join([*self.answer(), *self.cautions, *self.notes])

    def answer(self) -> list[str]:
        low, high = self.loss_interval
        interval = f" (90% interval {self.shown(low)} to {self.shown(high)})" if low < high else ""
        in_units = f" That is a typical error of {self.loss**0.5:.3g} in the label's units." * (
            self.metric != "error rate"
        )
        return [
            f"Label {self.tasks:,} {self.unit} with {self.labels_per_task:,} labels each, "
            f"for {self.cost:,.10g} of the budget of {self.budget:,.10g}.",
            f"Expected {self.metric} on a new task with {self.new_task_labels} labels: "
            f"{self.shown(self.loss)}{interval}.{in_units}",
        ]

    def shown(self, loss: float) -> str:
        return f"{loss:.1%}" if self.metric == "error rate" else f"{loss:,.0f}" if loss >= 1000 else f"{loss:.4g}"
