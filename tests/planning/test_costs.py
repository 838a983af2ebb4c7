import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fewlabel.planning.costs import Costs


@given(st.floats(300, 1e7), st.floats(0, 100), st.floats(0.01, 10), st.none() | st.integers(3, 50))
def test_every_allocation_is_affordable_and_full(budget, task_cost, label_cost, most):
    tasks, labels = Costs(task_cost, label_cost, 3, most).allocations(budget)
    each = task_cost + labels * label_cost
    assert (tasks * each <= budget * (1 + 1e-9)).all() and ((tasks + 1) * each > budget).all()
    assert tasks.min() >= 2 and labels.min() >= 3 and labels.max() <= (most or np.inf)


def test_owned_tasks_are_only_topped_up():
    costs = Costs(task_cost=10, owned=[4, 20], max_tasks=5)
    assert costs.of(3, 8) == 4 + 10 + 8 and costs.total_labels(3, 8) == 8 + 20 + 8
    assert [*zip(*costs.allocations(50), strict=True)] == [(5, 6), (4, 11), (3, 21), (2, 37)]
