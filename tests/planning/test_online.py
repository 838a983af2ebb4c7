import numpy as np
import pytest

import fewlabel
from fewlabel import TwoArms
from fewlabel.training.optimizers import Adam


def tasks(spread, noise, count=60, labels=60):
    """Each row's only input is its number, so that a learner can tell which rows it was given."""
    rng = np.random.default_rng(0)
    y = spread * rng.normal(size=(count, 1)) + noise * rng.normal(size=(count, labels))
    return fewlabel.Dataset(np.arange(y.size)[:, None] / 8, y.ravel(), np.arange(y.size) // labels)


def grand_mean(tasks):
    mean = np.mean([y.mean() for _, y in tasks])
    return lambda context_x, context_y, query_x: np.full(len(query_x), mean)


@pytest.mark.parametrize("arm", ["tasks", "labels"])
def test_the_papers_algorithm_takes_the_arm_that_pays_and_counts_what_it_read(arm):
    read = set()

    def fit(tasks):
        read.update(np.concatenate([x[:, 0] for x, _ in tasks]))
        size = len(tasks) if arm == "tasks" else len(tasks[0][1])
        return lambda context_x, context_y, query_x: np.full(len(query_x), 100 / size)

    method = TwoArms(more_tasks=2, more_labels=3, trials=2)
    replay = fewlabel.allocate(tasks(0.1, 0.1), 64, new_task_labels=5, learner=fit, method=method)
    steps = [(6, 24), (8, 32), (10, 40)] if arm == "tasks" else [(4, 28), (4, 40), (4, 52)]
    assert [(d.arm, d.tasks, d.labels) for d in replay.decisions[:3]] == [(arm, *step) for step in steps]
    assert replay.labels == replay.cost <= 64 < replay.labels_read == len(read) + 5 * 10


def test_in_the_papers_convention_a_new_task_gets_half_of_each_arms_labels():
    def fit(tasks):
        return lambda context_x, context_y, query_x: np.full(len(query_x), 60 / len(context_y))

    replay = fewlabel.allocate(tasks(0, 0.001), 32, new_task_labels="same", learner=fit, method=TwoArms())
    losses = [loss for d in replay.decisions for loss in (d.loss_with_tasks, d.loss_with_labels)]
    assert [*losses, replay.loss] == pytest.approx([(60 / shots) ** 2 for shots in (2, 3, 3, 4, 4)], rel=0.001)
    with pytest.raises(fewlabel.FewlabelError, match="is for the paper's algorithm"):
        fewlabel.allocate(tasks(1, 1), 32, new_task_labels="same")


def test_adam_goes_on_through_the_decisions_and_forgets_the_trials(monkeypatch):
    counts, update = [], Adam.update
    monkeypatch.setattr(Adam, "update", lambda adam, *args: update(adam, *args) or counts.append(int(adam.steps[0])))
    method, data = TwoArms(steps=2, trials=1, trial_steps=1), fewlabel.linear_tasks(20, 20)
    fewlabel.allocate(data, 48, new_task_labels=5, method=method, learner="maml", inner_lr=0.01)
    assert counts[:8] == [1, 2, 3, 3, 4, 5, 5, 6]


def test_when_all_labels_count_the_papers_algorithm_keeps_to_the_budget():
    method = TwoArms(count_all=True)
    replay = fewlabel.allocate(tasks(1, 1), 400, new_task_labels=5, task_cost=5, learner=grand_mean, method=method)
    assert replay.cost < 300 < replay.full_cost <= 400


def test_the_papers_algorithm_goes_on_training_maml():
    def loss(budget):
        method = TwoArms(tasks=20, labels_per_task=10, more_tasks=2, steps=25, trials=1, trial_steps=1)
        data = fewlabel.linear_tasks(60, 20, inputs=3, mean=1)
        return fewlabel.allocate(
            data, budget, new_task_labels=5, method=method, learner="maml", lr=0.005, inner_lr=0.01
        ).loss

    assert loss(360) < loss(200) / 4


def test_the_default_pays_for_every_label_it_reads_and_follows_the_data(monkeypatch):
    monkeypatch.setattr("fewlabel.planning.forecast.SMALL_PILOT", 0)

    def replay(spread, noise):
        data = tasks(spread, noise, count=100)
        data.inputs = fewlabel.Dataset(np.random.default_rng(1).normal(size=(len(data), 1))).inputs
        return fewlabel.allocate(data, 700, new_task_labels=2, task_cost=10, learner=grand_mean)

    wide, deep = replay(1, 0.2), replay(0.1, 1)
    assert wide.cost == wide.full_cost == deep.cost == deep.full_cost == 700
    assert wide.tasks > 1.5 * deep.tasks
    assert deep.decisions[0].labels == 8 * 7
