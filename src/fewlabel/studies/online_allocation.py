"""The data-allocation paper's online algorithm, where the best allocation is known and far from a coin's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fewlabel.data.generated import linear_arrays
from fewlabel.data.kinds import NUMBER
from fewlabel.planning.bandit import Shots, TwoArms, cost_of, shots_at
from fewlabel.planning.costs import Costs
from fewlabel.planning.online import in_rounds
from fewlabel.planning.pilot import Pilot, subsample
from fewlabel.planning.rounds import Rounds
from fewlabel.planning.theory import LinearMAML, LinearTheory
from fewlabel.planning.trials import FunctionTrials, HeldOutEpisodes, LabelledVectors, Shape, TrainingSet
from fewlabel.reports.charts import Line, Panel
from fewlabel.studies.claims import OURS, Claim, Estimate, controlled, marked
from fewlabel.studies.config import StudyConfig
from fewlabel.studies.findings import Findings

METHOD = TwoArms(trials=3, validation_tasks=20)
DEEPEST, QUERIES = 300, 20  # labels that a task has, and those of a validation task that it is scored on
COIN, EXACT, ONLINE, CAMPAIGN = "a coin", "exact payoffs", "the online algorithm", "a campaign"


@dataclass(frozen=True)
class World:
    name: str
    theory: LinearTheory
    shots: Shots
    task_cost: int
    budget: int
    widths: tuple[int, ...]  # the numbers of tasks on its grid

    def depth(self, tasks: int) -> int:
        return self.budget // tasks - self.task_cost

    def draw(self, seed: int) -> tuple[Pilot, TrainingSet]:
        """More tasks, and labels for each, than any method comes to."""
        tasks, theory = 2 * max(self.widths) + METHOD.validation_tasks, self.theory
        x, y = linear_arrays(tasks, DEEPEST, theory.inputs, theory.noise, theory.spread, mean=0, seed=seed)
        learner = FunctionTrials(NUMBER, False, {}, LinearMAML(theory.rate))
        pilot = Pilot(learner, LabelledVectors(x.reshape(y.size, -1), y.ravel()), np.arange(y.size) // DEEPEST)
        return pilot, list(np.arange(y.size).reshape(y.shape))

    def outcome(self, pilot: Pilot, bought: TrainingSet) -> list[float]:
        """The logarithm of the tasks bought, and the exact loss on new tasks, whose mean weights are zero."""
        start = LinearMAML(self.theory.rate).start([(pilot.items.x[rows], pilot.items.y[rows]) for rows in bought])
        shots = shots_at(self.shots, max(map(len, bought)))
        return [float(np.log(len(bought))), float(self.theory.loss_from(start @ start, shots, self.theory.rate))]

    def walk(self, choose: Callable[[list[Shape]], Shape]) -> Shape:
        """Where the algorithm's steps end, if its arms are chosen without trials."""
        tasks, labels = METHOD.tasks, METHOD.labels_per_task
        while True:
            arms = [(tasks + METHOD.more_tasks, labels), (tasks, labels + METHOD.more_labels)]
            if not (arms := [(m, n) for m, n in arms if n <= min(self.depth(m), DEEPEST)]):
                return tasks, labels
            tasks, labels = choose(arms)

    def expected_loss(self, shape: Shape) -> float:
        return float(self.theory.loss(*shape, shots_at(self.shots, shape[1])))


WORLDS = [
    World("Unlike tasks", LinearTheory(8, 0.1, 1), 10, 0, 512, (4, 8, 16, 32, 64, 128, 256)),
    World("The paper's tasks", LinearTheory(32, 0.2, 0.2), "same", 0, 1024, (4, 6, 8, 12, 16, 32, 64)),
    World("Costly, noisy tasks", LinearTheory(16, 1, 0.1), 10, 40, 1200, (4, 6, 8, 12, 16, 20, 24)),
]


def _trial(world: World, seed: int) -> dict[str, object]:
    (pilot, supply), rng = world.draw(seed), np.random.default_rng(seed)
    supply, validation = supply[: -METHOD.validation_tasks], np.array(supply[-METHOD.validation_tasks :])
    shots = shots_at(world.shots, world.depth(METHOD.tasks))
    episodes = HeldOutEpisodes(validation[:, :shots], validation[:, -QUERIES:])
    costs = Costs(world.task_cost)
    _, bought, read, _ = METHOD.run(pilot, supply, episodes, world.shots, costs, world.budget, rng)
    shapes = {
        COIN: world.walk(lambda arms: arms[rng.integers(len(arms))]),
        EXACT: world.walk(partial(min, key=world.expected_loss)),
    }
    return {
        **{name: world.outcome(pilot, subsample(supply, shape)) for name, shape in shapes.items()},
        ONLINE: world.outcome(pilot, bought),
        "grid": [world.outcome(pilot, subsample(supply, (m, world.depth(m))))[1] for m in world.widths],
        "trials": cost_of(pilot, np.setdiff1d(read, validation), costs) / world.budget,
    }


def _campaign(world: World, seed: int) -> list[float]:
    assert world.shots != "same"
    pilot, supply = world.draw(seed)
    rounds = Rounds(world.budget, Costs(world.task_cost), world.shots, seed)
    return world.outcome(pilot, in_rounds(pilot, supply[: -METHOD.validation_tasks], rounds)[0])


class Runs:
    """Each method's logarithm of tasks and loss [seeds, 2] in one world. A campaign may have only the first seeds."""

    def __init__(self, config: StudyConfig, world: World) -> None:
        trials = config.sweep.map(partial(_trial, world), config.seeds(200, 1000), "Allocating online")
        found = {name: np.array([trial[name] for trial in trials]) for name in trials[0]}
        self.world, self.grid, self.trial_cost, self.methods = world, found.pop("grid"), found.pop("trials"), found
        self.best = int(self.grid.mean(0).argmin())
        if world.shots != "same":
            seeds = config.seeds(40, 1000)
            self.methods[CAMPAIGN] = np.array(config.sweep.map(partial(_campaign, world), seeds, "Campaigning"))

    def tasks(self, method: str) -> Estimate:
        return Estimate.of(self.methods[method][:, 0], np.exp)

    def regret(self, method: str) -> Estimate:
        return _excess(self.methods[method][:, 1], self.grid[:, self.best])

    def claims(self) -> list[Claim]:
        def beats(method: str, rival: str) -> Claim:
            lead = _excess(self.methods[rival][:, 1], self.methods[method][:, 1])
            return Claim.gain(f"{name}: {method} ends with less loss than {rival}", lead, 0.01, "+.1%")

        def finds(method: str, subject: str) -> Claim:
            claim = f"{name}: {subject} finds the best allocation: its loss over that one's"
            return Claim.within(claim, self.regret(method), -np.inf, 0.01, "+.1%")

        name = self.world.name
        ours = [beats(ONLINE, COIN), finds(EXACT, "with exact payoffs it")]
        ours += [beats(CAMPAIGN, ONLINE)] if CAMPAIGN in self.methods else []
        control = Claim.gain(f"{name}: a coin misses the best allocation", self.regret(COIN), 0.01, "+.1%")
        return controlled(control, finds(ONLINE, ONLINE), *marked(OURS, *ours))

    def rows(self) -> list[list[str]]:
        rows = [[self.world.name, "the grid's best", str(self.world.widths[self.best]), "", ""]]
        for method in self.methods:
            cost = Estimate.of(self.trial_cost).text(".1f") if method == ONLINE else ""
            rows.append(["", method, self.tasks(method).text(".0f"), self.regret(method).text("+.1%"), cost])
        return rows

    def panel(self) -> Panel:
        regrets = Estimate.of(self.grid, lambda losses: 100 * (losses / losses[self.best] - 1))
        ends = [
            Line(method, [self.tasks(method).value], [100 * self.regret(method).value], marks="D")
            for method in self.methods
        ]
        lines = [regrets.line("fixed allocations", self.world.widths), *ends]
        return Panel(self.world.name, "Tasks", "Loss over the best, %", lines, "x")


def _excess(losses: np.ndarray, others: np.ndarray) -> Estimate:
    """On the seeds that both have."""
    return Estimate.of(list(zip(losses, others, strict=False)), lambda mean: mean[0] / mean[1] - 1)


def online(config: StudyConfig) -> Findings:
    runs = [Runs(config, world) for world in config.pick(WORLDS[-1:], WORLDS, WORLDS)]
    worlds = " ".join(
        f"{w.name}: {w.theory.inputs} inputs, noise {w.theory.noise:g}, spread {w.theory.spread:g}, a task costs "
        f"{w.task_cost} of {w.budget:,} labels, and a new task gets {w.shots!r}."
        for w in (run.world for run in runs)
    )
    method = (
        f"Exact MAML on linear tasks; {len(runs[0].grid)} seeds, of which a campaign has the first "
        f"{len(runs[0].methods[CAMPAIGN])}. {worlds} The online algorithm has K₀ = {METHOD.trials} and "
        f"{METHOD.validation_tasks} validation tasks. With exact payoffs it takes the arm with the lower expected "
        "loss, as it would after endless trials. Its cost with trials leaves out the validation tasks. A campaign "
        "pays for all that it reads, and spends the whole budget. It has no use for the paper's convention."
    )
    header = ["World", "Method", "Tasks", "Loss over the best", "Cost with trials, in budgets"]
    table = header, [row for run in runs for row in run.rows()]
    return Findings([claim for run in runs for claim in run.claims()], [run.panel() for run in runs], method, table)
