"""From the search space to a plan, with what a buyer would ask next."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewlabel.planning.forecast import Forecast
from fewlabel.planning.process import ProcessTrials
from fewlabel.planning.result import Allocation, Plan
from fewlabel.planning.search_space import LARGEST_BUDGET, BudgetLine, Loss, SearchSpace

AS_GOOD = 0.01  # an allocation within this share of the best loss
NOT_WORTH, SURELY_NOT = 0.02, 0.05  # of the pilot's loss that the plan saves: on average, and in 9 resamples of 10
FLAT_RANGE = 6  # the split hardly matters if the depths that are as good span this factor
COSTLY_DOUBT = 0.02  # of the loss, lost on average if one of the resamples' curves is the true one


def recommend(space: SearchSpace, budget: float, target: float | None, forecast: Forecast | None) -> Plan:
    """Without a forecast, the loss comes from theory and has no interval."""

    def listed(line: BudgetLine) -> list[Allocation]:
        return _allocations(space, line, forecast and forecast.interval)

    best = space.best(budget)
    [chosen] = listed(best)
    line = space.line(budget, chosen.new_task_labels)
    close = line.labels[space.loss(line) <= chosen.loss * (1 + AS_GOOD)]
    by_budget = {share: listed(space.best(share * budget)) for share in 2 ** np.arange(-3, 3.5, 0.5)}
    plan = Plan(
        tasks=chosen.tasks,
        labels_per_task=chosen.labels_per_task,
        new_task_labels=chosen.new_task_labels,
        cost=chosen.cost,
        loss=chosen.loss,
        loss_interval=(chosen.low, chosen.high),
        as_good=(int(close.min()), int(close.max())),
        budget=budget,
        unit=forecast.pilot.unit if forecast else "tasks",
        metric=forecast.pilot.metric if forecast else "mean squared error",
        allocations=listed(line),
        by_new_task_labels=listed(space.by_shots(budget) if space.future_tasks else _other_shots(space, best)),
        by_budget=list({a.cost: a for found in by_budget.values() for a in found}.values()),
        half=next(iter(by_budget[0.5]), None),
        twice=by_budget[2][0],
        pilot_shape=listed(line.nearest(forecast.shapes[-1, 1]))[0] if forecast else None,
        target_budget=None if target is None else space.budget_for(target, budget),
    )
    notes = [*_split_notes(plan), *_money_notes(plan, space, target), *_lever_notes(plan, space)]
    plan = replace(plan, notes=notes)
    return _with_evidence(plan, space, line, forecast) if forecast else plan


def _allocations(space: SearchSpace, line: BudgetLine, interval: Loss | None) -> list[Allocation]:
    losses = space.loss(line)
    bounds = interval(*space.arguments(line)) if interval else (losses, losses)
    columns = (line.tasks, line.labels, line.shots, space.cost(line), losses, *bounds)
    return [Allocation(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _other_shots(space: SearchSpace, best: BudgetLine) -> BudgetLine:
    shots = np.union1d(np.geomspace(1, space.most_shots, 20).round().astype(int), best.shots)
    return replace(best[[0] * len(shots)], shots=shots)


def _split_notes(plan: Plan) -> Iterator[str]:
    low, high = plan.as_good
    is_flat = high >= FLAT_RANGE * low or all(low <= a.labels_per_task <= high for a in plan.allocations)
    if low < high:
        opening = "The split hardly matters: anything" if is_flat else "Anything"
        yield f"{opening} from {low:,} to {high:,} labels each gives {plan.shown(plan.loss * (1 + AS_GOOD))} or less."
    if (same := plan.pilot_shape) and same.loss <= plan.loss * 1.001:
        yield f"The pilot's own shape, {same.labels_per_task:,} labels each, does just as well."
    elif same:
        yield (
            f"Keeping to the pilot's shape, {same.tasks:,} {plan.unit} of {same.labels_per_task:,} labels, "
            f"would give {plan.shown(same.loss)}, against the plan's {plan.shown(plan.loss)}."
        )


def _money_notes(plan: Plan, space: SearchSpace, target: float | None) -> Iterator[str]:
    def outcome(a: Allocation) -> str:
        return f"{plan.shown(a.loss)} ({a.tasks:,} {plan.unit} of {a.labels_per_task:,})"

    yield space.costs.prices(plan.unit)
    if owned := space.costs.owned:
        new = f"so {plan.tasks - len(owned):,} {plan.unit} are new"
        yield f"The plan includes the {len(owned):,} {plan.unit} and {sum(owned):,} labels that you own, {new}."
    half = outcome(plan.half) if plan.half else "no allocation"
    yield f"Half the money gives {half}, and twice {outcome(plan.twice)}."
    if target is not None and plan.target_budget is not None:
        doubt = ", but that lies inside the interval" * (plan.loss_interval[0] < target < plan.loss_interval[1])
        yield f"A loss of {plan.shown(target)} needs a budget of about {plan.target_budget:,.10g}{doubt}."
    elif target is not None:
        floor = space.loss(space.best(LARGEST_BUDGET * max(plan.budget, space.costs.label_cost)))[0]
        yield (
            f"A loss of {plan.shown(target)} is out of reach: {LARGEST_BUDGET:,} times the budget gives "
            f"{plan.shown(floor)}. It takes more labels for each new task, better inputs or another learner."
        )


def _lever_notes(plan: Plan, space: SearchSpace) -> Iterator[str]:
    shots = plan.new_task_labels
    if space.future_tasks:
        spent = space.future_tasks * shots * space.costs.label_cost
        yield f"Of the cost, {spent:,.10g} is for {shots} labels on each of {space.future_tasks:,} future tasks."
    elif space.new_task_labels == "same":
        yield "As in the paper, a new task is assumed to get half as many labels as a training task, at no cost."
    fewer, more = (
        min(plan.by_new_task_labels, key=lambda a: abs(np.log(a.new_task_labels / (factor * shots))))
        for factor in (0.5, 2)
    )
    others = [
        f"{plan.shown(a.loss)} with {a.new_task_labels} label{'s' * (a.new_task_labels > 1)}"
        for a in (fewer, more)
        if a.new_task_labels != shots
    ]
    if others:
        stronger = " That is a stronger lever than twice the money." * (more.loss < plan.twice.loss)
        if more.loss > 1.01 * plan.loss and not space.future_tasks:  # else they crowd out training labels
            stronger = " More labels do not help this learner on the pilot, which may be chance."
        yield f"A new task's {plan.metric} would be {', and '.join(others)}.{stronger}"


def _with_evidence(plan: Plan, space: SearchSpace, line: BudgetLine, forecast: Forecast) -> Plan:
    pilot, (tasks, labels) = forecast.pilot, forecast.shapes.T
    column = int(np.abs(np.log(forecast.surface.shots / plan.new_task_labels)).argmin())
    shots, losses = np.full_like(tasks, forecast.surface.shots[column]), forecast.measured[..., column]
    columns = (tasks, labels, shots, 0 * tasks, losses.mean(0), *np.quantile(losses, [0.05, 0.95], axis=0))
    reach = plan.tasks * plan.labels_per_task / (tasks[-1] * labels[-1])
    rounds = f"{forecast.rounds} rounds" if forecast.rounds > 1 else "one round"
    simulation = (
        "The variances that it finds in the pilot were then carried on to sizes"
        if isinstance(pilot.learner, ProcessTrials)
        else "The learner was also trained on tasks simulated from a hierarchical linear model of the pilot, at sizes"
    )
    how = (
        f"{simulation} along the budget. A curve through these, scaled to the pilot's level,"
        if forecast.simulated
        else "A curve through those losses"
    )
    usual = f"Typical real families count for {forecast.doubt:.0%} of its shape. " * (forecast.doubt > 0)
    plan = _against_the_pilot(plan, space, line, forecast)
    method = (
        f"The learner was trained on {len(tasks)} sizes of subsample of the pilot, in {rounds} of "
        f"cross-validation over its {len(pilot.usable)} {pilot.unit}"
        + (f", with new tasks of {pilot.ways} classes. " if pilot.learner.by_class else ". ")
        + f"{how} gives the forecast. {usual}"
        f"The plan has {reach:.2g} times the labels of the largest subsample, "
        f"{tasks[-1]} {pilot.unit} of {labels[-1]}. Intervals resample whole {pilot.unit}, and widen with that "
        f"extrapolation. It is assumed that the {pilot.unit} you buy and the future ones are like the pilot's, that "
        "items are labelled at random, and that the learner stays the same. The loss is a mean over new tasks; a "
        "single one can do much better or worse. This is no power analysis: it does not say how many labels a "
        "significance test needs."
    )
    return replace(
        plan,
        source="simulation" if forecast.simulated else "subsamples",
        cautions=list(_cautions(plan, space, line, forecast, reach)),
        method=method,
        measured=[Allocation(*row) for row in zip(*(column.tolist() for column in columns), strict=True)],
        fitted=forecast(tasks, labels, shots).tolist(),
    )


def _against_the_pilot(plan: Plan, space: SearchSpace, line: BudgetLine, forecast: Forecast) -> Plan:
    sizes = forecast.pilot.sizes[forecast.pilot.usable]
    alone = forecast.of_tasks(sizes, plan.new_task_labels)
    tasks, labels, shots = space.arguments(line[line.labels == plan.labels_per_task])
    if not len(space.costs.owned):  # the pilot's labels would still be there
        tasks, labels = tasks + len(sizes), (tasks * labels + sizes.sum()) / (tasks + len(sizes))
    planned = forecast.surface(tasks, labels, shots).min(1)
    saved = (alone - planned) / (alone + 1e-12)
    is_enough = bool(saved.mean() <= NOT_WORTH and np.quantile(saved, 0.9) <= SURELY_NOT)
    naive = forecast.pilot.naive_loss(plan.new_task_labels)
    return replace(plan, pilot_loss=float(alone.mean()), pilot_is_enough=is_enough, naive_loss=naive)


def _cautions(plan: Plan, space: SearchSpace, line: BudgetLine, forecast: Forecast, reach: float) -> Iterator[str]:
    pilot, (low, high) = forecast.pilot, plan.loss_interval
    rivals = forecast.surface(*space.arguments(line)) + 1e-12
    regret = (rivals[:, line.labels == plan.labels_per_task].min(1) / rivals.min(1)).mean() - 1
    unknown = (
        "which split is best" if regret > COSTLY_DOUBT else "what the loss will be" if high > 2 * low + 1e-9 else ""
    )
    if unknown and not plan.pilot_is_enough:
        depth = np.clip(plan.labels_per_task, forecast.shapes[-1, 1], 2 * forecast.shapes[-1, 1])
        yield (
            f"The pilot is too small to tell {unknown}. Before buying the rest, extend it to "
            f"{max(2 * len(pilot.usable), 12)} {pilot.unit} of {depth} labels, and plan again with it as owned "
            '(owned="pilot", or --owned pilot).'
        )
    if plan.labels_per_task > (deepest := int(pilot.sizes.max())) and not space.costs.max_labels_per_task:
        yield (
            f"None of the pilot's {pilot.unit} has more than {deepest:,} labels. "
            "If that is all there can be, say so "
            f"(max_labels_per_task={deepest}, or --max-labels-per-task {deepest})."
        )
    if not isinstance(space.new_task_labels, int) and plan.new_task_labels >= space.most_shots:
        yield f"The pilot cannot score new tasks with over {space.most_shots} labels. Deepen it to see if more pay."
    if reach > 10:
        yield f"This extrapolates to {reach:,.0f} times the labels of the largest subsample that was measured."
