import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewlabel
from fewlabel import FewlabelError
from fewlabel.planning.costs import Costs
from fewlabel.planning.curve import Curve


def grand_mean(tasks):
    """A learner whose excess loss is exactly spread²/m + noise²/(mn)."""
    mean = np.mean([y.mean() for _, y in tasks])
    return lambda context_x, context_y, query_x: np.full(len(query_x), mean)


def pilot(spread, noise, tasks=24, labels=32):
    rng = np.random.default_rng(0)
    y = spread * rng.normal(size=(tasks, 1)) + noise * rng.normal(size=(tasks, labels))
    return fewlabel.Dataset(rng.normal(size=(y.size, 1)), y.ravel(), np.repeat(np.arange(tasks), labels))


@pytest.mark.parametrize(("spread", "noise"), [(1.0, 0.5), (0.5, 2.0)])
def test_the_plan_is_near_the_known_optimum(spread, noise):
    def excess(labels):
        return (20 + labels) * (spread**2 + noise**2 / labels)

    plan = fewlabel.plan(pilot(spread, noise), 4000, task_cost=20, new_task_labels=2, learner=grand_mean)
    assert plan.tasks == 4000 // (20 + plan.labels_per_task) and plan.cost <= 4000
    assert min(map(excess, range(2, 200))) / excess(plan.labels_per_task) > 0.85
    assert plan.loss_interval[0] < spread**2 + noise**2 < plan.loss_interval[1]


def test_the_curve_recovers_its_coefficients():
    tasks, labels = np.repeat([4, 8, 16], 3), np.tile([2, 6, 20], 3)
    excess = 1 / tasks + 3 / (tasks * labels) + 2 / (tasks * labels**2)
    curve = Curve.fit(tasks, labels, 0.5 + excess / (1 + 0.7 * excess))
    assert curve.parameters == pytest.approx([0.5, 1, 3, 2, 0.7], rel=1e-3)


@given(st.floats(300, 1e7), st.floats(0, 100), st.floats(0.01, 10), st.none() | st.integers(3, 50))
def test_every_allocation_is_affordable(budget, task_cost, label_cost, most):
    costs = Costs(budget, task_cost, label_cost, 3, most)
    tasks, labels = costs.allocations()
    assert (costs.of(tasks, labels) <= budget * (1 + 1e-9)).all() and (costs.of(tasks + 1, labels) > budget).all()
    assert tasks.min() >= 2 and labels.min() >= 3 and labels.max() <= (most or np.inf)


def test_a_users_function_never_trains_on_the_task_it_is_scored_on():
    def fit(tasks):
        trained = {x[0, 0] for x, _ in tasks}

        def adapt(context_x, context_y, query_x):
            assert context_x[0, 0] not in trained and len(context_y) == 3
            assert not set(context_y) & set(query_x[:, 1])
            return np.zeros(len(query_x))

        return adapt

    task, y = np.repeat(np.arange(8), 8), np.arange(64) + 0.5
    with pytest.warns(fewlabel.DataWarning):
        plan = fewlabel.plan(
            fewlabel.Dataset(np.column_stack([task, y]), y, task), 100, new_task_labels=3, learner=fit, repeats=1
        )
    assert "hardly matters" in str(plan)


def test_built_in_learners_and_a_pilot_of_classes(blobs):
    ragged = fewlabel.linear_tasks(12, 16, mean=0.5).take(np.random.default_rng(0).random(192) < 0.8)
    plan = fewlabel.plan(ragged, 600, task_cost=5, new_task_labels=4, max_labels_per_task=16, repeats=1)
    assert (
        plan.unit == "tasks" and 2 <= plan.labels_per_task <= 16 and plan.loss_interval[1] > 0.2**2 and plan.loss < 0.2
    )
    plan = fewlabel.plan(blobs(12, each=12, spread=2.0), 600, new_task_labels=6, steps=5)
    assert (plan.unit, plan.metric) == ("classes", "error rate") and 0 < plan.loss < 0.6


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pilot(1, 1), {"budget": 30, "task_cost": 20}, "2 tasks of 2 labels already cost 44"),
        (pilot(1, 1), {"task_cost": -1}, "task_cost must be at least 0"),
        (pilot(1, 1), {"new_task_labels": 32}, "lower --new-task-labels to 31"),
        (pilot(1, 1, tasks=1), {}, "too small to plan from"),
        (fewlabel.Dataset(np.eye(4), [0.5] * 4, [0, 0, 1, 1]), {}, "Every label is 0.5"),
        (pilot(1, 1), {"learner": lambda tasks: lambda *_: [0.0]}, "gave 1 predictions"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(FewlabelError, match=message):
        fewlabel.plan(data, **{"budget": 1000, "new_task_labels": 5} | options)
