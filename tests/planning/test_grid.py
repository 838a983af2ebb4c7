from functools import partial

import numpy as np
import pytest

import fewlabel

MAKE = partial(fewlabel.linear_tasks, inputs=4, noise=0.3, spread=0.6)


def test_the_grid_finds_the_losses_of_the_theory():
    found = fewlabel.grid(
        MAKE, [100, 400], new_task_labels=10, labels_per_task=[4, 20], learner=fewlabel.LinearMAML(), repeats=20
    )
    theory = fewlabel.LinearTheory(4, 0.3, 0.6)
    assert [(a.tasks, a.labels_per_task) for a in found.allocations[1]] == [(100, 4), (20, 20)]
    for a in [*found.allocations[0], *found.allocations[1]]:
        assert a.low < a.loss < a.high and a.loss == pytest.approx(
            2 * theory.loss(a.tasks, a.labels_per_task, 10), rel=0.08
        )


def test_the_power_law_of_a_learner_with_a_known_optimum():
    def knows_its_best(tasks):
        total = sum(len(y) for _, y in tasks)
        return lambda x, y, queries: 0 * queries[:, 0] + 100 * (1 + np.log(len(tasks) / total**0.5) ** 2) ** 0.5

    found = fewlabel.grid(MAKE, [128, 512], new_task_labels=2, learner=knows_its_best, repeats=2)
    assert found.power_law.exponent == pytest.approx(0.5, abs=0.01)


def test_data_offers_only_the_cells_that_it_can_fill():
    data = MAKE(20, 16)
    [shapes] = fewlabel.grid(data, 64, new_task_labels="same", repeats=2).allocations
    assert [(a.tasks, a.labels_per_task, a.new_task_labels) for a in shapes] == [(8, 8, 4), (4, 16, 8)]
    with pytest.raises(fewlabel.FewlabelError, match="too few labels for any allocation of 1000"):
        fewlabel.grid(data, 1000, new_task_labels=4)
