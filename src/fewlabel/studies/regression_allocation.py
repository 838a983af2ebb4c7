"""The data-allocation paper's Figures 1 to 3. Its budget b counts context points, so 2b labels are bought."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import gmean

from fewlabel.data.generated import linear_tasks, sinusoid_tasks
from fewlabel.planning.bandit import TwoArms
from fewlabel.planning.grid_search import Grid, best_tasks, grid
from fewlabel.planning.online import allocate
from fewlabel.planning.theory import LinearMAML, LinearTheory
from fewlabel.reports.charts import Line, Panel
from fewlabel.studies.claims import Claim, Estimate
from fewlabel.studies.config import StudyConfig
from fewlabel.studies.findings import Findings

THEORY = LinearTheory(inputs=32, noise=0.2, spread=0.2, inner_lr=0.3)
SHOTS = 10  # for a new task, where the number is fixed
MAML: dict[str, Any] = {
    "learner": "maml",
    "backbone": "mlp",
    "standardize": False,
    "fixed_split": True,
    "tasks_per_step": 10,
}
INNER_RATE = 0.01


def exponent(budgets: Any, tasks: Any) -> float:
    return float(np.polyfit(np.log(budgets), np.log(tasks), 1)[0])


class GridLosses:
    """A grid's losses [seeds, allocations], with the allocations of all budgets in a row."""

    def __init__(self, allocations: list[tuple[float, int]], losses: np.ndarray) -> None:
        """An allocation is a budget and its number of tasks."""
        (self.budget_of, self.tasks), self.losses = np.array(allocations).T, losses
        self.budgets = np.unique(self.budget_of)
        self.parts = [self.budget_of == budget for budget in self.budgets]

    @classmethod
    def of(cls, found: Grid) -> "GridLosses":
        allocations = [(b / 2, a.tasks) for b, part in zip(found.budgets, found.allocations, strict=True) for a in part]
        return cls(allocations, np.concatenate(found.losses).T)

    def optima(self, losses: np.ndarray) -> np.ndarray:
        return np.array([best_tasks(self.tasks[part], losses[part]) for part in self.parts])

    def best(self) -> Estimate:
        """In logarithms, so that the interval stays above zero."""
        logs = Estimate.of(self.losses, lambda losses: np.log(self.optima(losses)))
        return Estimate(*np.exp([logs.value, logs.low, logs.high]).tolist())

    def exponent(self) -> Estimate:
        return Estimate.of(self.losses, lambda losses: exponent(self.budgets, self.optima(losses)))

    def over_optima(self, tasks: np.ndarray) -> Estimate:
        """Tasks [seeds, budgets] over the grid's best, as a geometric mean. The interval has the noise of both."""

        def ratio(mean: np.ndarray) -> float:
            found, losses = np.split(mean, [len(self.budgets)])
            return float(gmean(found / self.optima(losses)))

        return Estimate.of(np.hstack([tasks, self.losses]), ratio)

    def curves(self, marks: str = "o-") -> list[Line]:
        return [
            Estimate.of(self.losses[:, part]).line(f"b = {b:g}", self.tasks[part], marks=marks, colour=n)
            for n, (b, part) in enumerate(zip(self.budgets, self.parts, strict=True))
        ]


def _exact_losses(allocations: list[tuple[float, int]], seed: int) -> list[list[float]]:
    """[allocations, 2], under the paper's convention and with SHOTS. The start weights give the test loss."""
    losses = []
    for budget, tasks in allocations:
        n = int(budget // tasks)
        data = linear_tasks(tasks, 2 * n, inputs=THEORY.inputs, noise=THEORY.noise, spread=THEORY.spread, seed=seed)
        start = LinearMAML().start(list(zip(np.split(data.x, tasks), np.split(data.y, tasks), strict=True)))
        losses.append([float(THEORY.loss_from(start @ start, shots, THEORY.rate)) for shots in (n, SHOTS)])
    return losses


def linear(config: StudyConfig) -> Findings:
    budgets, seeds = config.pick([64, 128], [256, 512, 1024, 2048], [256, 512, 1024, 2048]), config.seeds(400, 2000)
    allocations: list[tuple[float, int]] = [(b, 2**k) for b in budgets for k in range(1, 11) if 2**k < b]
    losses = np.array(config.sweep.map(partial(_exact_losses, allocations), seeds, "Simulating"))
    same, fixed = GridLosses(allocations, losses[..., 0]), GridLosses(allocations, losses[..., 1])
    predicted, law = THEORY.paper_loss(same.budget_of, same.tasks), THEORY.paper_tasks(same.budgets)
    drawn = same.budget_of / same.tasks >= 8
    error = Estimate.of(same.losses, lambda losses: np.abs(predicted / losses - 1)[drawn].mean())
    ratio = Estimate.of(same.losses, lambda losses: gmean(same.optima(losses) / law))
    claims = [
        Claim.within(
            "Equation 8 gives the simulated loss: mean error, for n of 8 or more", error, -np.inf, 0.05, ".1%"
        ),
        Claim.within("Equation 9 gives the best number of tasks: simulated over predicted", ratio, 0.75, 1.33),
        Claim.within("The best number of tasks grows as the budget's square root: exponent", same.exponent(), 0.4, 0.6),
        Claim.within(f"So it does when a new task gets {SHOTS} labels: exponent", fixed.exponent(), 0.4, 0.6),
    ]
    theory = [
        Line("", same.tasks[part].tolist(), predicted[part].tolist(), marks="-", colour=n)
        for n, part in enumerate(same.parts)
    ]
    optima = [
        same.best().line("the paper's convention", budgets, marks="D"),
        Line("equation 9", budgets, law.tolist(), marks="-", colour=0),
        fixed.best().line(f"{SHOTS} labels for a new task", budgets, colour=1),
    ]
    loss = "Half the squared error"
    panels = [
        Panel("Simulation (dots) and equation 8", "Tasks", loss, same.curves("o") + theory, "x"),
        Panel(f"With {SHOTS} labels for a new task", "Tasks", loss, fixed.curves(), "x"),
        Panel("The best allocation", "Budget b", "Tasks", optima, "xy"),
    ]
    method = (
        f"Exact MAML with 32 inputs, noise and spread 0.2 and inner rate 0.3; {len(seeds)} seeds. A task "
        "has n context and n query points, with n at least 2. In the paper's convention a new task adapts on n too."
    )
    return Findings(claims, panels, method)


def _online(method: TwoArms, device: str, trial: tuple[int, float, int]) -> list[float]:
    budget, rate, seed = trial
    side = int(10 * budget**0.5)  # far more tasks, and labels for each, than a run comes to
    data = sinusoid_tasks(side, side, seed=seed)
    replay = allocate(
        data, 2 * budget, new_task_labels=SHOTS, method=method, seed=seed, inner_lr=rate, device=device, **MAML
    )
    return [replay.tasks, replay.loss, replay.share_of_more_tasks]


def _online_runs(config: StudyConfig, budgets: list[int], rates: list[float]) -> tuple[np.ndarray, str]:
    """Tasks, loss and the share of add-a-task decisions, [3, seeds, budgets, rates]; and the method in words."""
    method = TwoArms(steps=config.pick(2, 50, 100), trials=config.pick(1, 2, 3), trial_steps=config.pick(1, 10, 50))
    seeds = config.seeds(10, 10)
    trials = [(budget, rate, seed) for seed in seeds for budget in budgets for rate in rates]
    runs = np.array(config.sweep.map(partial(_online, method, config.device), trials, "Allocating online"))
    words = (
        f"The online algorithm starts from 4 tasks of 2 + 2 points, with Δt = {method.steps}, K₀ = {method.trials} and "
        f"K₁ = {method.trial_steps}, and is judged on new tasks with {SHOTS} labels; {len(seeds)} seeds."
    )
    return runs.T.reshape(3, len(seeds), len(budgets), len(rates)), words


def _clusters(tasks: np.ndarray, losses: np.ndarray, names: list[str]) -> list[Line]:
    """A cross for each run [seeds, clusters], and a diamond at each cluster's centre."""
    return [
        line
        for n, (name, x, y) in enumerate(zip(names, tasks.T, losses.T, strict=True))
        for line in (
            Line("", x.tolist(), y.tolist(), marks="x", colour=n),
            Line(name, [x.mean()], [y.mean()], marks="D", colour=n),
        )
    ]


def _sinusoid_budgets(config: StudyConfig) -> list[int]:
    return config.pick([16, 24], [100, 200, 400, 800], [250, 500, 1000, 2000, 4000])


def sinusoid(config: StudyConfig) -> Findings:
    budgets, steps = _sinusoid_budgets(config), config.pick(5, 1000, 25_000)
    runs, words = _online_runs(config, budgets, [INNER_RATE])
    tasks, losses, shares = runs[..., 0]
    repeats = len(tasks)  # one for each online seed, since over_optima joins the two
    options: dict[str, Any] = MAML | {
        "inner_lr": INNER_RATE,
        "steps": steps,
        "repeats": repeats,
        "device": config.device,
    }
    depths = config.pick([4, 8], [4, 10, 20, 40, 80, 160, 320], [4, 10, 20, 40, 100, 200, 400])
    options |= {"labels_per_task": depths, "seed": config.seed, **asdict(config.sweep)}
    search = partial(grid, sinusoid_tasks, [2 * budget for budget in budgets], **options)
    same, fixed = GridLosses.of(search(new_task_labels="same")), GridLosses.of(search(new_task_labels=SHOTS))
    ratio = fixed.over_optima(tasks)
    growth = Estimate.of(tasks, partial(exponent, budgets))
    claims = [
        Claim.gain(
            "On the grid, the best number of tasks grows with the budget: exponent", same.exponent(), 0.1, ".2f"
        ),
        Claim.within("It grows as the square root, in the paper's convention: exponent", same.exponent(), 0.4, 0.6),
        Claim.within("The online algorithm's exponent is near 0.466", growth, 0.366, 0.566, ".3f"),
        Claim.within("It adds a task in 0.4 to 0.6 of its decisions", Estimate.of(shares.mean(1)), 0.4, 0.6),
        Claim.within("It finds the grid's optimum: its tasks over the grid's best", ratio, 0.67, 1.5),
    ]
    best = [
        Estimate.of(tasks).line("the online algorithm", budgets),
        Line("grid, the paper's convention", budgets, same.best().value),
        Line(f"grid, {SHOTS} labels for a new task", budgets, fixed.best().value),
    ]
    online = fixed.curves() + _clusters(tasks, losses, [""] * len(budgets))
    panels = [
        Panel("The grid, in the paper's convention", "Tasks", "Squared error", same.curves(), "x"),
        Panel(f"With {SHOTS} labels, and online runs (crosses)", "Tasks", "Squared error", online, "x"),
        Panel("The best allocation", "Budget b", "Tasks", best, "xy"),
    ]
    method = f"A 1-40-40-1 network with inner rate 0.01. The grid trains for {steps:,} steps, with {repeats} seeds."
    return Findings(claims, panels, f"{method} {words}")


def inner_rate(config: StudyConfig) -> Findings:
    budgets, rates = (
        _sinusoid_budgets(config)[:2] if config.scale != "paper" else [1000, 4000],
        [0.0001, 0.001, INNER_RATE],
    )
    (tasks, losses, _), words = _online_runs(config, budgets, rates)

    def change(values: np.ndarray) -> Estimate:
        return Estimate.of(values, lambda mean: (mean[:, 0] / mean[:, -1]).mean() - 1)

    claims = [
        Claim.gain("A smaller inner rate leads to more tasks: 0.0001 against 0.01", change(tasks), 0.1, "+.0%"),
        Claim.gain("And to a larger loss", change(losses), 0.05, "+.0%"),
    ]
    names = [f"α = {rate:g}" for rate in rates]
    panels = [
        Panel(f"Online runs with b = {budget}", "Tasks", "Squared error", _clusters(tasks[:, n], losses[:, n], names))
        for n, budget in enumerate(budgets)
    ]
    return Findings(claims, panels, f"MAML on sinusoids. {words}")
