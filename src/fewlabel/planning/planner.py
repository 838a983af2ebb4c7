"""`plan`: from a pilot, or from theory, to a recommendation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.files import StrPath
from fewlabel.planning.costs import Costs
from fewlabel.planning.forecast import Forecast, forecast
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.recommendation import recommend
from fewlabel.planning.result import Plan
from fewlabel.planning.search_space import NewTaskLabels, SearchSpace
from fewlabel.planning.theory import LinearTheory
from fewlabel.planning.trials import AnyLearner
from fewlabel.sweeps.engine import Sweep


def plan(
    pilot: Any,
    budget: float,
    *,
    new_task_labels: NewTaskLabels = None,
    task_cost: float = 0,
    label_cost: float = 1,
    learner: AnyLearner = None,
    min_labels_per_task: int = 2,
    max_labels_per_task: int | None = None,
    max_tasks: int | None = None,
    owned: Sequence[int] | Literal["pilot"] = (),
    future_tasks: int = 0,
    target_loss: float | None = None,
    repeats: int | None = None,
    encoder: str | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: StrPath | None = None,
    **options: Any,
) -> Plan:
    """How many tasks, with how many labels each, give the least loss on new tasks for this budget?

    Args:
        pilot: Labelled items of some tasks, as for `train`. Or a LinearTheory, to plan from assumptions.
        budget: The money to spend. m tasks of n labels cost m · (task_cost + n · label_cost).
        new_task_labels: The labels that a future task will get, or "same" for half of a training task's.
            With `future_tasks` it may be left out, and is then chosen too.
        task_cost: The cost of opening a task, before any label.
        label_cost: The cost of one label.
        learner: A name or a subclass of Learner, as for `train`. Or your own function `fit(tasks) -> adapt`,
            where `tasks` is a list of (x, y) arrays and `adapt(context_x, context_y, query_x)` predicts.
        min_labels_per_task: The fewest labels worth giving a task.
        max_labels_per_task: The most labels that a task can have.
        max_tasks: The most tasks that there are.
        owned: The number of labels of each task that is already paid for, or "pilot" for the pilot's.
        future_tasks: The budget also pays for the labels of this many future tasks.
        target_loss: An error rate or mean squared error. The plan then says what budget reaches it.
        repeats: Rounds of trials. By default 2 for a learner without gradient steps on under 50 tasks, else 1.
        encoder: The name or folder of the pretrained model that embeds texts or images.
        seed: Decides the subsamples, the simulations and each training.
        jobs: Processes to run the trials on.
        scheduler: The address of a Dask cluster to run them on instead.
        cache: A folder that keeps finished trials, so that the same call resumes.
        **options: Keywords of `train` for each trial, but for those about pixels. `steps` is 200 by default.

    >>> theory = LinearTheory(inputs=8, noise=0.5, spread=0.5)
    >>> small, large = (plan(theory, budget, new_task_labels=10, task_cost=20) for budget in (10_000, 100_000))
    >>> round(large.tasks / small.tasks), round(large.labels_per_task / small.labels_per_task)
    (10, 1)
    """
    require_at_least(0, future_tasks=future_tasks, target_loss=target_loss)
    require_at_least(1, repeats=repeats)
    shots = _fixed_shots(new_task_labels, future_tasks)
    costs = Costs(task_cost, label_cost, min_labels_per_task, max_labels_per_task, max_tasks)
    if isinstance(pilot, LinearTheory) and (learner or options.keys() - {"device"} or isinstance(owned, str)):
        raise FewlabelError("Without a pilot the learner is linear MAML, and there is no pilot to own. Give a pilot.")
    if not isinstance(pilot, LinearTheory):
        pilot = Pilot.of(pilot, learner, encoder, options)
    costs = replace(costs, owned=pilot.sizes.tolist() if isinstance(owned, str) else list(owned))
    costs.require_enough(budget, set_aside := future_tasks * (shots or 1) * label_cost)
    if isinstance(pilot, LinearTheory):
        return _from_theory(
            pilot, budget, target_loss, SearchSpace(pilot.loss, costs, new_task_labels, future_tasks, 0)
        )
    made = forecast(pilot, costs, budget - set_aside, shots, repeats, Sweep(jobs, scheduler, cache), seed)
    return recommend(search_space_of(made, costs, new_task_labels, future_tasks), budget, target_loss, made)


def search_space_of(made: Forecast, costs: Costs, new_task_labels: NewTaskLabels, future_tasks: int = 0) -> SearchSpace:
    return SearchSpace(made, costs, new_task_labels, future_tasks, int(made.surface.shots[-1]))


def _fixed_shots(new_task_labels: NewTaskLabels, future_tasks: int) -> int | None:
    if new_task_labels is None and not future_tasks:
        raise FewlabelError(
            "The best split depends on how many labels a new task will get. Give that number "
            "(new_task_labels=, or --new-task-labels), or have it chosen too (future_tasks=, or --future-tasks)."
        )
    if new_task_labels == "same" and future_tasks:
        raise FewlabelError(
            'The paper\'s convention, "same", pays for no future tasks (future_tasks=, or --future-tasks).'
        )
    if new_task_labels is None or new_task_labels == "same":
        return None
    if not isinstance(new_task_labels, int | np.integer):
        raise FewlabelError(
            f'A new task\'s labels are a whole number or "same", not {new_task_labels!r} '
            "(new_task_labels=, or --new-task-labels)."
        )
    require_at_least(1, new_task_labels=new_task_labels)
    return int(new_task_labels)


def _from_theory(theory: LinearTheory, budget: float, target: float | None, space: SearchSpace) -> Plan:
    same = space.new_task_labels == "same"

    def rate(shots: Any) -> Any:
        return theory.rate if same or theory.inner_lr is not None else theory.best_rate(shots)

    def loss(tasks: np.ndarray, labels: np.ndarray, shots: np.ndarray) -> np.ndarray:
        return 2 * theory.loss(tasks, labels, shots, rate(shots))

    fixed = space.new_task_labels if isinstance(space.new_task_labels, int) else None
    most_shots = 8 * fixed if fixed else max(int(budget / space.costs.label_cost / 4), 1)
    made = recommend(replace(space, expected=loss, most_shots=most_shots), budget, target, None)
    assumed = (
        f"No pilot was used. Assumed: linear tasks on {theory.inputs} independent inputs of unit variance; noise of "
        f"standard deviation {theory.noise:g}; task weights at a typical distance of {theory.spread:g} from their "
        f"mean; and one-step MAML at rate {rate(made.new_task_labels):.2g}, with half of a task's labels as context."
    )
    notes = made.notes
    if same and theory.rate > 0:
        tasks = theory.paper_tasks(budget / space.costs.label_cost / 2)
        notes = [*notes, f"The paper's equation 9, which has no cost for a task, gives {tasks:,.1f} tasks."]
    method = (
        "The loss is the closed form for linear MAML, which is exact for many tasks. It has no interval, and is only "
        "as good as its assumptions: label a pilot before a large purchase. This is no power analysis."
    )
    return replace(made, cautions=[assumed], notes=notes, method=method, naive_loss=theory.noise**2 + theory.spread**2)
