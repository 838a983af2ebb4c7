import numpy as np
import pytest

import fewlabel
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.process_simulation import ProcessSimulator
from fewlabel.planning.trials import HeldOutEpisodes

TERMS = {"new_task_labels": 3, "repeats": 1}


def levels(tasks, labels, spread, noise):
    """The input says nothing."""
    rng = np.random.default_rng(0)
    y = spread * rng.normal(size=(tasks, 1)) + noise * rng.normal(size=(tasks, labels))
    return fewlabel.Dataset(rng.normal(size=(y.size, 1)), y.ravel(), np.repeat(np.arange(tasks), labels))


@pytest.mark.parametrize("warp", [np.positive, np.exp])
def test_a_trial_has_the_errors_of_the_model_that_train_gives(warp):
    data = fewlabel.linear_tasks(32, 16, inputs=2, noise=0.2, spread=0.5, mean=0.4)
    data = fewlabel.Dataset(data.x, warp(data.y), data.task)
    pilot, (earlier, new) = Pilot.of(data, None, None, {}), np.split(np.arange(32 * 16).reshape(32, 16), [20])
    errors = pilot.learner.errors(pilot.items, [list(earlier)], HeldOutEpisodes(new[:, :4], new[:, 4:]), [4], 0)
    model = fewlabel.train(data.take(earlier.ravel()), validation=0)
    predicted = [model.adapt(data.take(rows[:4])).predict(data.x[rows[4:]]) for rows in new]
    assert pilot.learner.logarithmic == (warp is np.exp)
    assert errors.mean() == pytest.approx(np.square(predicted - data.y[new[:, 4:]]).mean(), rel=0.25)


def test_simulated_losses_follow_the_fitted_variances():
    """If the levels have r times the noise's variance, k labels leave 1 + r / (1 + k r) times the noise."""
    data = levels(40, 10, 1, 1)
    by_task = data.y.reshape(40, 10)
    r = by_task.mean(1).var(ddof=1) / by_task.var(1, ddof=1).mean() - 1 / 10
    few, many = ProcessSimulator.fit(Pilot.of(data, None, None, {})).losses([(3, 10), (100, 10)], [1, 9], 0)
    assert many[0] / many[1] == pytest.approx((1 + r / (1 + r)) / (1 + r / (1 + 9 * r)), rel=0.04) and few[0] > many[0]


def test_a_plan_says_to_buy_nothing_when_the_pilot_has_taught_all_there_is():
    plan = fewlabel.plan(levels(30, 12, 1, 1), 3000, task_cost=10, **TERMS)
    assert plan.pilot_is_enough and str(plan).startswith("Buy nothing more")
    assert plan.loss_interval[0] < 1.25 < plan.loss_interval[1]


def test_classes_are_simulated_and_a_plan_buys_where_there_is_more_to_learn():
    scores = fewlabel.linear_tasks(10, 10, inputs=20, spread=0.3, mean=0.3)
    plan = fewlabel.plan(fewlabel.Dataset(scores.x, np.where(scores.y > 0, "yes", "no"), scores.task), 1500, **TERMS)
    assert plan.source == "simulation" and not plan.pilot_is_enough and plan.loss < 0.9 * plan.pilot_loss
    assert "Expected error rate" in str(plan) and "the wrong class" in str(plan)
    assert plan.naive_loss == pytest.approx(0.5, abs=0.06) and "the commonest class" in str(plan)


def test_copies_do_not_count_as_labels_to_spare():
    scores = fewlabel.linear_tasks(6, 6, inputs=2, mean=1.0).take(np.repeat(np.arange(36), 3))
    plan = fewlabel.plan(fewlabel.Dataset(scores.x, np.where(scores.y > 0, "yes", "no"), scores.task), 300, **TERMS)
    assert max(measured.new_task_labels for measured in plan.measured) < 6


def test_a_budget_that_would_double_a_pilot_with_more_to_learn_is_worth_spending():
    assert not fewlabel.plan(fewlabel.linear_tasks(8, 8, inputs=20, spread=0.2, mean=0.5), 64, **TERMS).pilot_is_enough
