import numpy as np
import pytest

import fewlabel
from fewlabel import FewlabelError
from fewlabel.planning import forecast
from fewlabel.planning.learning_curve import USUAL_PRICES, fit_curve, towards_usual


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

    terms = {"task_cost": 20, "new_task_labels": 2, "learner": grand_mean, "repeats": 1}
    plans = [fewlabel.plan(pilot(spread, noise), 4000, seed=seed, **terms) for seed in range(3)]
    assert min(map(excess, range(2, 200))) / np.mean([excess(plan.labels_per_task) for plan in plans]) > 0.85
    for plan in plans:
        assert plan.tasks == 4000 // (20 + plan.labels_per_task) and plan.cost <= 4000
        assert plan.loss_interval[0] < spread**2 + noise**2 < plan.loss_interval[1]


def test_a_linear_pilot_is_simulated_and_a_curved_one_is_not():
    def nearest(tasks):
        x, y = (np.concatenate(part) for part in zip(*tasks, strict=True))
        return lambda context_x, context_y, query_x: y[np.abs(query_x - x.T).argmin(1)]

    terms = {"budget": 2000, "task_cost": 10, "new_task_labels": 3, "repeats": 1}
    assert fewlabel.plan(pilot(1, 1), learner=grand_mean, **terms).source == "simulation"
    x = np.random.default_rng(0).uniform(-5, 5, (400, 1))
    curved = fewlabel.Dataset(x, np.sin(3 * x[:, 0]), np.arange(400) // 20)
    assert fewlabel.plan(curved, learner=nearest, **terms).source == "subsamples"


def test_the_curve_recovers_its_coefficients():
    tasks, labels = np.repeat([4, 8, 16], 3), np.tile([2, 6, 20], 3)
    losses = 0.5 + 1 / (tasks + 2) + (3 + 2 / labels) / (tasks * labels + 8)
    assert fit_curve(tasks, labels, losses) == pytest.approx([0.5, 1, 3, 2, 2, 8], rel=1e-6)


def test_a_curve_moves_to_a_typical_familys_as_far_as_it_is_doubted():
    shapes, flat = [(2, 4), (18, 16)], np.full((2, 1), 3.0)
    usual = np.exp(USUAL_PRICES @ [1 / 4 - 1 / 20, 1 / 40 - 1 / 320, 1 / 160 - 1 / 5120])
    for doubt in (0, 0.5, 1):
        assert towards_usual(shapes, flat, doubt)[:, 0] == pytest.approx([3 * usual**doubt, 3])


def test_what_a_buyer_asks_next():
    def own_mean(tasks):
        start = np.mean([y.mean() for _, y in tasks])
        return lambda context_x, context_y, query_x: np.full(
            len(query_x), (start + context_y.sum()) / (len(context_y) + 1)
        )

    terms = {"task_cost": 20, "learner": own_mean, "repeats": 1, "cache": "cache"}
    plan = fewlabel.plan(pilot(1, 1), 1000, new_task_labels=2, target_loss=0.5, **terms)
    assert plan.half.cost <= 500 < 1000 < plan.twice.cost <= 2000 and plan.half.loss > plan.loss > plan.twice.loss
    assert plan.pilot_shape.labels_per_task == 32 and plan.pilot_shape.loss > plan.loss
    assert plan.as_good[0] <= plan.labels_per_task <= plan.as_good[1]
    # This learner's loss is 1 + 1/(k + 1) at best, so labels for new tasks are the lever, and 0.5 is beyond it.
    by_shots = {a.new_task_labels: a.loss for a in plan.by_new_task_labels}
    assert by_shots[1] / by_shots[max(by_shots)] == pytest.approx(1.5 / (1 + 1 / (max(by_shots) + 1)), rel=0.1)
    assert plan.target_budget is None and "out of reach" in str(plan) and "stronger lever" in str(plan)
    assert "no power analysis" in plan.method
    assert plan.naive_loss == pytest.approx(1 + 1 / 2, rel=0.15)  # the mean of a new task's two labels
    assert f"mean would give {plan.naive_loss:.4g}, and buying nothing beyond the pilot {plan.pilot_loss:.4g}" in str(
        plan
    )

    reached = fewlabel.plan(pilot(1, 1), 1000, new_task_labels=2, target_loss=plan.twice.loss, **terms)
    assert reached.target_budget == pytest.approx(plan.twice.cost, rel=0.02)
    future = fewlabel.plan(pilot(1, 1), 1000, future_tasks=50, **terms)
    assert future.cost == future.tasks * (20 + future.labels_per_task) + 50 * future.new_task_labels <= 1000
    assert future.new_task_labels >= 10
    owning = fewlabel.plan(pilot(1, 1), 1000, new_task_labels=2, owned="pilot", **terms)
    depth = owning.labels_per_task
    assert 950 < owning.cost == (owning.tasks - 24) * (20 + depth) + 24 * max(depth - 32, 0) <= 1000


def test_a_small_pilot_of_unlike_tasks_says_what_to_collect():
    data = pilot(1, 0.1, tasks=6, labels=8)
    data.y[:8] += 10
    plan = fewlabel.plan(data, 1000, task_cost=5, new_task_labels=2, learner=grand_mean, repeats=1)
    assert "too small to tell" in str(plan) and "extend it to 12 tasks" in str(plan)


def test_a_users_function_never_trains_on_the_task_it_is_scored_on(monkeypatch):
    def fit(tasks):
        trained = {x[0, 0] for x, _ in tasks}

        def adapt(context_x, context_y, query_x):
            assert context_x[0, 0] not in trained
            assert not set(context_y) & set(query_x[:, 1])
            return np.zeros(len(query_x))

        return adapt

    monkeypatch.setattr(forecast, "EMBEDDING_WIDTH", 0)  # so that none is simulated, without such marks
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
        (pilot(1, 1), {"new_task_labels": 32}, "give new tasks only 31"),
        (pilot(1, 1), {"new_task_labels": None}, "new_task_labels=, or --new-task-labels"),
        (pilot(1, 1), {"new_task_labels": "many"}, "a whole number"),
        (pilot(1, 1), {"future_tasks": 200}, "future tasks' labels 1000"),
        (pilot(1, 1), {"budget": float("nan")}, "budget must be at least 0"),
        (pilot(1, 1), {"learner": grand_mean, "steps": 5}, "steps is for built-in learners"),
        (pilot(1, 1, tasks=1), {}, "too small to plan from"),
        (fewlabel.Dataset(np.eye(4), [0.5] * 4, [0, 0, 1, 1]), {}, "Every label is 0.5"),
        (pilot(1, 1), {"learner": lambda tasks: lambda *_: [0.0]}, "gave 1 predictions"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(FewlabelError, match=message):
        fewlabel.plan(data, **{"budget": 1000, "new_task_labels": 5} | options)
