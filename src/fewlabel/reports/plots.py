"""One figure for each kind of result."""

import base64
import copy
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from fewlabel.models.history import History
from fewlabel.planning.grid_search import Grid
from fewlabel.planning.result import Allocation, Plan
from fewlabel.reports.tables import is_share
from fewlabel.training.scores import Evaluation

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's
GREY = "#6b7280"
PHONE_INCHES = 3.6


def for_a_phone(figure: Figure) -> Figure:
    """The figure laid out narrow, panel under panel, so that its text keeps its size on a small screen."""
    narrow = copy.deepcopy(figure)
    column = narrow.add_gridspec(len(narrow.axes), 1)
    for row, axes in enumerate(narrow.axes):
        axes.set_subplotspec(column[row])
        if axes.get_xscale() == "log" and (decades := np.ptp(np.log10(axes.get_xlim()))) > 1.5:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if decades < 2.5 else (1,)))
    key_height = 0.0
    if narrow.legends:
        narrow.legends.clear()
        key_height = 0.2 * len(add_key(narrow, columns=1).texts)
    narrow.set_size_inches(PHONE_INCHES, 2.9 * len(narrow.axes) + key_height)
    return narrow


def add_key(figure: Figure, columns: int = 4) -> Legend:
    """A framed legend below the panels, where its marks cannot pass for points."""
    marks, names = figure.axes[0].get_legend_handles_labels()
    return figure.legend(marks, names, loc="outside lower center", ncols=columns, fontsize="small")


def data_uri(figure: Figure) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _axes(x: str, y: str, *, log_x: bool = True) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.6, 4.1), layout="constrained")
    style(axes := figure.subplots(), x.capitalize(), y.capitalize(), log_x)
    return figure, axes


def style(axes: Axes, x: str, y: str, log_x: bool) -> None:
    axes.set(xlabel=x, ylabel=y)
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))


def learning_curves(evaluation: Evaluation) -> Figure:
    figure, axes = _axes("labels", evaluation.metric)
    budgets = sorted({score.labels for score in evaluation.scores})
    shown = [point for point in evaluation.random_curve if point[0] >= budgets[0] / 2]
    axes.plot(*zip(*shown, strict=True), color=GREY, label="random")
    for strategy in dict.fromkeys(score.strategy for score in evaluation.scores):
        value, low, high = np.array([(s.value, s.low, s.high) for s in evaluation.scores if s.strategy == strategy]).T
        style = {"color": GREY, "fmt": "o"} if strategy == "random" else {"label": strategy, "fmt": "o-"}
        axes.errorbar(budgets, value, np.abs([value - low, high - value]), capsize=3, **style)  # type: ignore[arg-type]
    for name in dict.fromkeys(score.strategy for score in evaluation.baselines):
        axes.plot(budgets, [evaluation.score(name, labels).value for labels in budgets], "s--", label=name)
    if is_share(evaluation):
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    add_key(figure, columns=3)
    return figure


def _forecast(plan: Plan, allocations: list[Allocation], along: str, x_name: str) -> Figure:
    """The loss against one field of the allocations, with the plan marked."""
    figure, axes = _axes(x_name, plan.metric)
    x, loss, low, high = np.array([(getattr(a, along), a.loss, a.low, a.high) for a in allocations]).T
    axes.plot(x, loss, label="expected")
    if (low < high).any():
        # Lines, since a band as wide as a small pilot's would fill the panel.
        axes.plot(x, low, "--", color=GREY, linewidth=1, label="90% interval")
        axes.plot(x, high, "--", color=GREY, linewidth=1)
    if along == "labels_per_task" and (close := (plan.as_good[0] <= x) & (x <= plan.as_good[1])).sum() > 1:
        axes.plot(x[close], loss[close], color=COLOURS[2], linewidth=7, alpha=0.4, label="about as good")
    label = f"the plan: {plan.tasks:,} {plan.unit} of {plan.labels_per_task:,} labels"
    axes.plot(getattr(plan, along), plan.loss, "o", color=COLOURS[1], markersize=9, label=label)
    if plan.metric == "error rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    # The interval of a poor allocation may run off the chart, rather than flatten the curve.
    top = 1.1 * max(loss.max(), plan.loss_interval[1])
    if top < high.max():
        axes.set_ylim(low.min() - (top - low.min()) / 20, top)
    add_key(figure)
    return figure


def allocation_curve(plan: Plan) -> Figure:
    near = [
        a
        for a in plan.allocations
        if a.labels_per_task <= 12 * max(plan.labels_per_task, 4) and a.loss <= 4 * plan.loss
    ]
    return _forecast(plan, near, "labels_per_task", f"labels each (fewer {plan.unit} to the right)")


def shots_curve(plan: Plan) -> Figure:
    return _forecast(plan, plan.by_new_task_labels, "new_task_labels", "labels for a new task")


def budget_curve(plan: Plan) -> Figure:
    return _forecast(plan, [a for a in plan.by_budget if a.loss <= 4 * plan.loss], "cost", "money spent")


def grid_curves(grid: Grid) -> Figure:
    figure, axes = _axes(grid.unit, grid.metric)
    for budget, allocations, best in zip(grid.budgets, grid.allocations, grid.best, strict=True):
        tasks, loss, low, high = np.array([(a.tasks, a.loss, a.low, a.high) for a in allocations]).T
        [line] = axes.plot(tasks, loss, ".-", label=f"a budget of {budget:,.10g}")
        axes.fill_between(tasks, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.plot(best.tasks, best.loss, "D", color=line.get_color())
    add_key(figure)
    return figure


def pilot_fit(plan: Plan) -> Figure:
    figure, axes = _axes(f"{plan.unit} trained on", plan.metric)
    depths = sorted({cell.labels_per_task for cell in plan.measured})
    for place, labels in enumerate(depths):
        pairs = zip(plan.measured, plan.fitted, strict=True)
        points = [(c.tasks, c.loss, c.low, c.high, fit) for c, fit in pairs if c.labels_per_task == labels]
        tasks, loss, low, high, fitted = np.array(points).T
        tasks *= 1.02 ** (place - (len(depths) - 1) / 2)  # side by side, or the bars would cover each other
        [line] = axes.plot(tasks, fitted, alpha=0.7)
        bars = np.abs([loss - low, high - loss])
        axes.errorbar(tasks, loss, bars, fmt="o", color=line.get_color(), elinewidth=1, label=f"{labels} labels each")
    axes.set_xticks(sorted({cell.tasks for cell in plan.measured}))
    if plan.metric == "error rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_key(figure)
    return figure


def training_curve(history: History, validation: bool) -> Figure:
    values = history.validation_error if validation else history.training_loss
    figure, axes = _axes("step", "error on held-out episodes" if validation else "training loss", log_x=False)
    axes.plot(history.steps, np.array(values, dtype=float), marker=".")
    axes.axvline(history.best_step, color=COLOURS[1], linestyle=":", label="the weights that were kept")
    add_key(figure)
    return figure
