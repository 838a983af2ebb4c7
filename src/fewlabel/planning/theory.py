"""One-step MAML on mixed linear regression, the setting of the data-allocation paper.

Losses here are halved squared errors, as in the paper. A task of n labels trains on n/2 as context
and n/2 as queries, so the paper's budget b is half of the labels that are really bought.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.planning.trials import Adapt

PAPER_RATE = 0.3


@dataclass(frozen=True)
class LinearTheory:
    """y = w·x + N(0, noise²), with x ~ N(0, I) and each task's w ~ N(w₀, spread²/inputs · I).

    Pass it to `plan` in place of a pilot.

    Args:
        inputs: The number of inputs, which are independent and of unit variance.
        noise: The standard deviation of a label's noise.
        spread: The typical distance of a task's weights from their mean.
        inner_lr: MAML's inner rate. Without it, `plan` takes the best rate for a new task.

    >>> theory = LinearTheory(inputs=32, noise=0.2, spread=0.2, inner_lr=0.3)
    >>> round(theory.paper_loss(budget=512, tasks=8), 5), round(theory.paper_tasks(budget=512), 2)
    (0.03503, 6.4)
    """

    inputs: int
    noise: float
    spread: float
    inner_lr: float | None = None

    def __post_init__(self) -> None:
        require_at_least(1, inputs=self.inputs)
        require_at_least(0, noise=self.noise, spread=self.spread, inner_lr=self.inner_lr)
        if self.noise == self.spread == 0:
            raise FewlabelError("With no noise and no spread every task is the same, and there is nothing to plan.")

    @property
    def rate(self) -> float:
        return PAPER_RATE if self.inner_lr is None else self.inner_lr

    def paper_loss(self, budget: Any, tasks: Any) -> Any:
        """Equation 8. It holds only if new tasks adapt on budget/tasks labels, like the training tasks.

        Args:
            budget: The paper's b, which is half of the labels bought.
            tasks: Training tasks.
        """
        p, rate, inflation = self.inputs, self.rate, 1 + 1 / tasks + self.inputs / budget
        step_noise = rate**2 * p * tasks / budget
        from_spread = self.spread**2 * ((1 - rate) ** 2 + step_noise) * inflation
        return (from_spread + self.noise**2 * (1 + p / budget + step_noise * inflation)) / 2

    def paper_tasks(self, budget: Any) -> Any:
        """Equation 9, the square-root law: the number of tasks that minimises equation 8.

        Args:
            budget: The paper's b, which is half of the labels bought.
        """
        p, share = self.inputs, self.spread**2 / (self.spread**2 + self.noise**2)
        return (1 - self.rate) / self.rate * (share * budget / (p + p**2 / budget)) ** 0.5

    def best_rate(self, shots: Any) -> Any:
        """The inner rate with the least loss on a new task, if training has found w₀.

        Args:
            shots: The labels that a new task adapts on.
        """
        p = self.inputs
        return self.spread**2 / (self.spread**2 * (1 + (p + 1) / shots) + self.noise**2 * p / shots)

    def loss_from(self, start_error: Any, shots: Any, rate: Any) -> Any:
        """The exact loss on a new task, from given start weights.

        Args:
            start_error: |ω - w₀|², for start weights ω.
            shots: The labels that a new task adapts on.
            rate: The inner rate.
        """
        from_noise = self.noise**2 * (1 + rate**2 * self.inputs / shots)
        return (from_noise + self._left_after_step(shots, rate) * (self.spread**2 + start_error)) / 2

    def loss(self, tasks: Any, labels: Any, shots: Any, rate: Any = None) -> Any:
        """The expected loss after training on tasks of `labels` real labels, for any number of `shots`.

        Args:
            tasks: Training tasks.
            labels: Labels of each training task, context and queries together.
            shots: The labels that a new task adapts on.
            rate: The inner rate. By default the theory's own.
        """
        rate = self.rate if rate is None else rate
        return self.loss_from(self.start_error(tasks, labels, rate), shots, rate)

    def start_error(self, tasks: Any, labels: Any, rate: Any) -> Any:
        """E|ω - w₀|²: the variance of one task's meta-gradient at w₀ over the squared curvature, for many tasks.

        With M = I - αC for the context's covariance C, it needs the first four moments of a Wishart matrix.

        Args:
            tasks: Training tasks.
            labels: Labels of each training task, context and queries together.
            rate: The inner rate.
        """
        n, p, a = np.asarray(labels) / 2, self.inputs, rate
        c1, c2 = p, p * (n + p + 1) / n  # E tr Cᵏ
        c3 = p * (n**2 + p**2 + 3 * n * p + 3 * n + 3 * p + 4) / n**2
        c4 = p * (n**3 + p**3 + 6 * n * p * (n + p) + 6 * (n**2 + p**2) + 17 * n * p + 21 * (n + p) + 20) / n**3
        c11, c12 = p * (p + 2 / n), c2 * (p + 4 / n)  # E tr Cʲ tr Cᵏ
        c22 = c2**2 + 4 * p * (2 * n**2 + 2 * p**2 + 5 * n * p + 5 * (n + p) + 5) / n**3
        m2, m4 = p - 2 * a * c1 + a**2 * c2, p - 4 * a * c1 + 6 * a**2 * c2 - 4 * a**3 * c3 + a**4 * c4
        m22 = 2 * p * m2 - p**2 + 4 * a**2 * c11 - 4 * a**3 * c12 + a**4 * c22
        m2c, m2_c = c1 - 2 * a * c2 + a**2 * c3, p * c1 - 2 * a * c11 + a**2 * c12
        from_spread = self.spread**2 / p * ((1 + 1 / n) * m4 + m22 / n)
        from_noise = self.noise**2 / n * (m2 + a**2 * ((1 + 1 / n) * m2c + m2_c / n))
        # As in least squares, the error grows faster than 1/tasks when there are few queries for each input.
        crowding = 1 / np.maximum(1 - (p + 1) / (tasks * n), 0.01)
        return (from_spread + from_noise) / self._left_after_step(n, rate) ** 2 / tasks * crowding

    def _left_after_step(self, shots: Any, rate: Any) -> Any:
        """The share of the weights' squared error that one step on this many labels leaves."""
        return (1 - rate) ** 2 + rate**2 * (self.inputs + 1) / shots


@dataclass(frozen=True)
class LinearMAML:
    """Exact one-step MAML for a linear model, as a `learner` for `plan`, `grid` and `allocate`.

    The adapted prediction is linear in the start weights, so the best ones solve a least-squares problem.

    >>> from fewlabel import allocate, linear_tasks
    >>> allocate(linear_tasks(40, 20, inputs=2), 60, new_task_labels=4, learner=LinearMAML(inner_lr=0.1)).labels <= 60
    True

    Args:
        inner_lr: The rate of the one inner step.
    """

    inner_lr: float = PAPER_RATE

    def start(self, tasks: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """The start weights with the least query loss.

        Args:
            tasks: (x, y) arrays. The first half of each task is its context, and the rest are its queries.
        """
        rows, targets = [], []
        for x, y in tasks:
            half = max(len(y) // 2, 1)
            step = self.inner_lr / half * x[half:] @ x[:half].T
            rows.append(x[half:] - step @ x[:half])
            targets.append(y[half:] - step @ y[:half])
        return np.linalg.lstsq(np.concatenate(rows), np.concatenate(targets))[0]

    def __call__(self, tasks: list[tuple[np.ndarray, np.ndarray]]) -> Adapt:
        start = self.start(tasks)
        return lambda x, y, queries: queries @ (start - self.inner_lr * x.T @ (x @ start - y) / len(y))
