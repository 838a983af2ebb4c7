"""The data-allocation paper's Figures 1 to 3. Its budget b counts context points, so 2b labels are bought."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import gmean

from fewlabel.data.dataset import Dataset
from fewlabel.data.generated import linear_tasks, sinusoid_tasks
from fewlabel.data.kinds import NUMBER
from fewlabel.models.model import Model
from fewlabel.planning.bandit import TwoArms
from fewlabel.planning.grid_search import best_tasks
from fewlabel.planning.online import allocate
from fewlabel.planning.theory import LinearMAML, LinearTheory
from fewlabel.planning.trials import HeldOutEpisodes, LabelledVectors, ModelTrials
from fewlabel.reports.charts import Line, Panel
from fewlabel.studies.claims import OURS, Claim, Estimate, controlled, marked
from fewlabel.studies.coin import Coin, differs_from_a_coin, share_of_tasks
from fewlabel.studies.config import StudyConfig
from fewlabel.studies.findings import Findings
from fewlabel.sweeps.engine import Sweep
from fewlabel.training.trainer import train_many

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
NOISE = 0.2  # of a sinusoid's labels. The paper leaves the size to its appendix, so this is its linear tasks'.
TEST_QUERIES = 20


def exponent(budgets: Any, tasks: Any) -> float:
    return float(np.polyfit(np.log(budgets), np.log(tasks), 1)[0])


class GridLosses:
    """A grid's losses [seeds, allocations], with the allocations of all budgets in a row."""

    def __init__(self, allocations: list[tuple[float, int]], losses: np.ndarray) -> None:
        """An allocation is a budget and its number of tasks."""
        (self.budget_of, self.tasks), self.losses = np.array(allocations).T, losses
        self.budgets = np.unique(self.budget_of)
        self.parts = [self.budget_of == budget for budget in self.budgets]

    def optima(self, losses: np.ndarray) -> np.ndarray:
        return np.array([best_tasks(self.tasks[part], losses[part]) for part in self.parts])

    def has_minima(self) -> Claim:
        """The control: an optimum can be placed only where both ends of a curve are worse than it."""

        def rise(losses: np.ndarray) -> float:
            curves = [losses[part] for part in self.parts]
            return float(np.mean([min(curve[0], curve[-1]) / curve.min() - 1 for curve in curves]))

        claim = "The curves have a minimum inside the grid: the lower end over it"
        return Claim.gain(claim, Estimate.of(self.losses, rise), 0, "+.1%")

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


def _square_root_with_fixed_shots(fixed: GridLosses) -> Claim:
    claim = f"It grows as the square root when a new task gets {SHOTS} labels: exponent"
    return replace(Claim.within(claim, fixed.exponent(), 0.4, 0.6), origin=OURS)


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
    claims = controlled(
        same.has_minima(),
        Claim.within(
            "Equation 8 gives the simulated loss: mean error, for n of 8 or more", error, -np.inf, 0.05, ".1%"
        ),
        Claim.within("Equation 9 gives the best number of tasks: simulated over predicted", ratio, 0.75, 1.33),
        Claim.within("The best number of tasks grows as the budget's square root: exponent", same.exponent(), 0.4, 0.6),
        _square_root_with_fixed_shots(fixed),
    )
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


@dataclass(frozen=True)
class SinusoidGrid:
    """A seed's allocations are corners of one table of tasks and labels, and are scored on the same new tasks."""

    budgets: list[int]
    points: list[int]  # the values of n: a task has n context and n query points
    seeds: list[int]
    steps: int
    test_tasks: int
    device: str

    def losses(self, n: int) -> list[Any]:
        """[seeds, budgets, 2]: one training, scored in the paper's convention and with SHOTS."""
        sets, seeds = [], []
        for seed in self.seeds:
            table, rows = _table(max(self.budgets) // min(self.points), 2 * max(self.points), 2 * seed)
            sets += [table.take(rows[: budget // n, : 2 * n].ravel()) for budget in self.budgets]
            seeds += [seed] * len(self.budgets)
        options: dict[str, Any] = {"inner_lr": INNER_RATE, "steps": self.steps, "validation": 0, "device": self.device}
        models = train_many(sets, seeds=seeds, **MAML, **options)
        losses = [self._score(model, n, seed) for model, seed in zip(models, seeds, strict=True)]
        return np.reshape(losses, (len(self.seeds), len(self.budgets), 2)).tolist()

    def _score(self, model: Model, n: int, seed: int) -> np.ndarray:
        new, rows = _table(self.test_tasks, TEST_QUERIES + max(*self.points, SHOTS), 2 * seed + 1)
        tests = HeldOutEpisodes(rows[:, TEST_QUERIES:], rows[:, :TEST_QUERIES])
        errors = ModelTrials(NUMBER, False, MAML, "maml").score(
            [model], LabelledVectors(new.x, new.y), tests, [n, SHOTS]
        )
        return errors.mean((0, 2, 3))

    def run(self, sweep: Sweep) -> tuple[GridLosses, GridLosses]:
        cells = sweep.map(partial(SinusoidGrid.losses, self), self.points, "Searching")
        same, fixed = np.transpose(cells, (3, 1, 2, 0)).reshape(2, len(self.seeds), -1)
        allocations: list[tuple[float, int]] = [(budget, budget // n) for budget in self.budgets for n in self.points]
        return GridLosses(allocations, same), GridLosses(allocations, fixed)


def _table(tasks: int, labels: int, seed: int) -> tuple[Dataset, np.ndarray]:
    """Sinusoids, and their rows [tasks, labels]."""
    return sinusoid_tasks(tasks, labels, noise=NOISE, seed=seed), np.arange(tasks * labels).reshape(tasks, labels)


def _online(budgets: list[int], device: str, trial: tuple[TwoArms, float, int]) -> list[float]:
    """The loss, the add-a-task share, and the tasks at each budget. A run passes the smaller budgets on its way."""
    method, rate, seed = trial
    side = int(10 * budgets[-1] ** 0.5)  # far more tasks, and labels for each, than a run comes to
    data = sinusoid_tasks(4 * (side + method.validation_tasks), side, noise=NOISE, seed=seed)
    options: dict[str, Any] = MAML | {"inner_lr": rate, "device": device}
    replay = allocate(data, 2 * budgets[-1], new_task_labels="same", method=method, seed=seed, **options)
    labels, tasks = np.array([(decision.labels, decision.tasks) for decision in replay.decisions]).T
    return [replay.loss, share_of_tasks(replay.decisions), *np.interp(budgets, labels / 2, tasks).tolist()]


@dataclass(frozen=True)
class OnlineRuns:
    losses: np.ndarray  # [seeds], at the largest budget
    shares: np.ndarray  # [seeds]
    tasks: np.ndarray  # [seeds, budgets]

    @classmethod
    def of(cls, config: StudyConfig, method: TwoArms, rate: float) -> "OnlineRuns":
        run, trials = partial(_online, _budgets(config), config.device), [(method, rate, s) for s in _seeds(config)]
        runs = np.array(config.sweep.map(run, trials, "Allocating online"))
        return cls(runs[:, 0], runs[:, 1], runs[:, 2:])


def _budgets(config: StudyConfig) -> list[int]:
    return config.pick([16, 24], [200, 400, 800], [250, 500, 1000, 2000, 4000])


def _seeds(config: StudyConfig) -> list[int]:
    return config.seeds(6, 10)


def _method(config: StudyConfig) -> TwoArms:
    return config.pick(
        TwoArms(more_tasks=2, steps=1, trials=1, trial_steps=1),
        TwoArms(steps=100, trials=3, trial_steps=25, validation_tasks=50),
        TwoArms(steps=100, trials=10, trial_steps=100, validation_tasks=200),
    )


def _in_words(config: StudyConfig) -> str:
    method = _method(config)
    return (
        f"MAML with a 1-40-40-1 network, on sinusoids with noise {NOISE}; {len(_seeds(config))} seeds. The online "
        f"algorithm starts from 4 tasks of 2 + 2 points, with Δt = {method.steps}, K₀ = {method.trials}, K₁ = "
        f"{method.trial_steps} and {method.validation_tasks} validation tasks, in the paper's convention."
    )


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


def sinusoid(config: StudyConfig) -> Findings:
    budgets, steps, method = _budgets(config), config.pick(2, 10_000, 25_000), _method(config)
    online, coin = (OnlineRuns.of(config, chooser, INNER_RATE) for chooser in (method, Coin.like(method)))
    points = config.pick([4, 2], [40, 20, 10, 4, 2], [100, 50, 25, 10, 5, 2])
    grid = SinusoidGrid(budgets, points, _seeds(config), steps, config.pick(5, 500, 2000), config.device)
    same, fixed = grid.run(config.sweep)
    growth, coins_growth = (Estimate.of(runs.tasks, partial(exponent, budgets)) for runs in (online, coin))
    saved = Estimate.of(np.column_stack([online.losses, coin.losses]), lambda mean: 1 - mean[0] / mean[1])
    claims = [
        *marked(
            OURS,
            Claim.within("A coin's exponent is near 0.466 too", coins_growth, 0.366, 0.566, ".3f"),
            Claim.gain("The online algorithm ends with less loss than a coin", saved, 0.05, "+.0%"),
        ),
        *controlled(
            same.has_minima(),
            Claim.gain("The best number of tasks grows with the budget: exponent", same.exponent(), 0.1, ".2f"),
            Claim.within(
                "The online algorithm finds it: its tasks over the best", same.over_optima(online.tasks), 0.67, 1.5
            ),
            _square_root_with_fixed_shots(fixed),
        ),
        *controlled(
            differs_from_a_coin(online.shares),
            Claim.within("Its exponent is near 0.466", growth, 0.366, 0.566, ".3f"),
            Claim.within("It adds a task in 0.4 to 0.6 of its decisions", Estimate.of(online.shares), 0.4, 0.6),
        ),
    ]
    best = [
        Estimate.of(online.tasks).line("the online algorithm", budgets),
        Estimate.of(coin.tasks).line("a coin", budgets),
        Line("grid, the paper's convention", budgets, same.best().value),
        Line(f"grid, {SHOTS} labels for a new task", budgets, fixed.best().value),
    ]
    crosses = Line(
        "online runs", online.tasks[:, -1].tolist(), online.losses.tolist(), marks="x", colour=len(budgets) - 1
    )
    panels = [
        Panel("The grid, in the paper's convention", "Tasks", "Squared error", [*same.curves(), crosses], "x"),
        Panel(f"With {SHOTS} labels for a new task", "Tasks", "Squared error", fixed.curves(), "x"),
        Panel("The best allocation", "Budget b", "Tasks", best, "xy"),
    ]
    return Findings(claims, panels, f"{_in_words(config)} The grid trains for {steps:,} steps, with inner rate 0.01.")


def inner_rate(config: StudyConfig) -> Findings:
    rates = config.pick([0.0001, INNER_RATE], [0.0001, 0.001, INNER_RATE], [0.0001, 0.001, INNER_RATE])
    runs = [OnlineRuns.of(config, _method(config), rate) for rate in rates]
    tasks, losses = np.column_stack([run.tasks[:, -1] for run in runs]), np.column_stack([run.losses for run in runs])
    wider, worse = (Estimate.of(values, lambda mean: mean[0] / mean[-1] - 1) for values in (tasks, losses))
    claims = [
        Claim.gain("A smaller inner rate leads to a larger loss: 0.0001 against 0.01", worse, 0.05, "+.0%"),
        *controlled(differs_from_a_coin(runs[-1].shares), Claim.gain("And to more tasks", wider, 0.1, "+.0%")),
    ]
    clusters = _clusters(tasks, losses, [f"α = {rate:g}" for rate in rates])
    panel = Panel(f"Online runs with b = {_budgets(config)[-1]}", "Tasks", "Squared error", clusters)
    return Findings(claims, [panel], _in_words(config))
