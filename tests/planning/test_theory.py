import numpy as np
import pytest

import fewlabel
from fewlabel import LinearMAML, LinearTheory

PAPER = LinearTheory(inputs=32, noise=0.2, spread=0.2, inner_lr=0.3)


def test_equations_8_and_9():
    budgets = np.array([256, 512, 1024, 2048])
    assert PAPER.paper_loss(budgets, np.array([4, 8, 64, 16])) == pytest.approx(
        [0.03845, 0.03503, 0.03842, 0.03185], abs=5e-6
    )
    assert PAPER.paper_tasks(budgets) == pytest.approx([4.40, 6.40, 9.19, 13.10], abs=0.005)


def test_exact_maml_is_where_the_meta_gradient_vanishes():
    rng = np.random.default_rng(0)
    tasks = [(rng.normal(size=(n, 3)), rng.normal(size=n)) for n in (6, 6, 6, 6)]

    def meta_loss(w):
        return sum(np.square(x[3:] @ (w - 0.3 * x[:3].T @ (x[:3] @ w - y[:3]) / 3) - y[3:]).sum() for x, y in tasks)

    start = LinearMAML(0.3).start(tasks)
    assert [meta_loss(start + step) - meta_loss(start - step) for step in np.eye(3)] == pytest.approx([0] * 3, abs=1e-9)


@pytest.mark.parametrize(("tasks", "labels", "shots"), [(100, 4, 10), (20, 20, 2)])
def test_the_fixed_label_loss_matches_simulation(tasks, labels, shots):
    theory, rng = LinearTheory(inputs=4, noise=0.3, spread=0.6, inner_lr=0.3), np.random.default_rng(0)

    def draw(count, size):
        x = rng.normal(size=(count, size, 4))
        return x, (x @ rng.normal(0, 0.3, (count, 4, 1)))[..., 0] + rng.normal(0, 0.3, (count, size))

    starts = np.array([LinearMAML().start([*zip(*draw(tasks, labels), strict=True)]) for _ in range(300)])
    assert np.square(starts).sum(1).mean() == pytest.approx(theory.start_error(tasks, labels, 0.3), rel=0.12)
    x, y = draw(20_000, shots + 5)
    adapted = 0.2 - 0.3 * x[:, :shots].mT @ (x[:, :shots].sum(2) * 0.2 - y[:, :shots])[..., None] / shots
    loss = np.square((x[:, shots:] @ adapted)[..., 0] - y[:, shots:]).mean() / 2
    assert loss == pytest.approx(theory.loss_from(4 * 0.2**2, shots, 0.3), rel=0.03)


@pytest.mark.parametrize(("new_task_labels", "exponent"), [("same", 0.5), (10, 1.0)])
def test_the_square_root_law_holds_only_under_the_papers_convention(new_task_labels, exponent):
    budgets = [2**14, 2**16, 2**18]
    tasks = [fewlabel.plan(PAPER, budget, new_task_labels=new_task_labels).tasks for budget in budgets]
    assert np.polyfit(np.log(budgets), np.log(tasks), 1)[0] == pytest.approx(exponent, abs=0.04)
    if new_task_labels == "same":
        assert tasks[-1] == pytest.approx(PAPER.paper_tasks(budgets[-1] / 2), rel=0.1)
