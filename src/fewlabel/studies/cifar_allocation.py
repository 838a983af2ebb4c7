"""The data-allocation paper's Figure 4 and its table. Here a budget counts every label."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from fewlabel.data.dataset import rows_by_code
from fewlabel.data.episodes import EpisodeSampler
from fewlabel.data.kinds import CLASSES
from fewlabel.learners.conv4 import Conv4
from fewlabel.planning.bandit import TwoArms
from fewlabel.planning.costs import Costs
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.trials import HeldOutEpisodes, LabelledVectors, ModelTrials, TrainingSet
from fewlabel.reports.charts import Line, Panel
from fewlabel.studies.claims import OURS, REPEAT, Claim, Estimate, controlled, marked
from fewlabel.studies.coin import Coin, differs_from_a_coin, share_of_tasks
from fewlabel.studies.config import Form, Images, StudyConfig, small_network
from fewlabel.studies.findings import Findings

WAYS = 5
INNER_RATE = 0.1


@dataclass(frozen=True)
class CifarTasks:
    """5-way tasks are drawn beforehand, and may share images. A new task adapts on `shots` labels."""

    train: Images
    val: Images
    test: Images
    shots: int
    val_tasks: int
    test_tasks: int
    device: str
    inner_lr: float = INNER_RATE

    def draw(self, tasks: int, labels: int, seed: int) -> tuple[Pilot, TrainingSet, HeldOutEpisodes, HeldOutEpisodes]:
        """The training, validation and test tasks."""
        shapes = [(self.test_tasks, 2 * self.shots), (self.val_tasks, 2 * self.shots), (tasks, labels)]
        x, y, rng = [], [], np.random.default_rng(seed)
        for images, (count, size) in zip((self.test, self.val, self.train), shapes, strict=True):
            rows = EpisodeSampler(images.dataset(), rng, by_class=True, ways=WAYS).draw(count, size, 0, rng).context
            x += list(images.x[rows])
            y += list(images.y[rows])
        vectors, unit_of = np.concatenate(x), np.repeat(np.arange(len(y)), [len(task) for task in y])
        torch.manual_seed(seed)
        backbone = small_network(vectors.shape[1])
        if vectors.dtype == np.uint8:  # trials take vectors, so the network folds them back into images
            size, vectors = vectors.shape[1], np.moveaxis(vectors, 3, 1).reshape(len(vectors), -1) / np.float32(255)
            backbone = nn.Sequential(nn.Unflatten(1, (3, size, size)), Conv4(size, batch_norm=False, scalar=False))
        options = {"backbone": backbone, "inner_steps": 5, "inner_lr": self.inner_lr, "tasks_per_step": 4}
        options |= {
            "device": self.device,
            "validation": 0,
            "standardize": False,
            "balanced": False,
            "fixed_split": True,
        }
        pilot = Pilot(
            ModelTrials(CLASSES, False, options, "maml"), LabelledVectors(vectors, np.concatenate(y)), unit_of
        )
        units, kept = rows_by_code(unit_of), self.test_tasks + self.val_tasks
        val, test = (
            HeldOutEpisodes(*np.split(np.stack(part), [self.shots], 1))
            for part in (units[self.test_tasks : kept], units[: self.test_tasks])
        )
        return pilot, units[kept:], val, test

    def accuracy(self, pilot: Pilot, model: Any, test: HeldOutEpisodes) -> float:
        return 100 - 100 * float(pilot.learner.score([model], pilot.items, test, [self.shots]).mean())


@dataclass(frozen=True)
class OnlineRuns:
    """Each is [seeds]."""

    tasks: np.ndarray
    labels: np.ndarray  # of each task
    shares: np.ndarray
    accuracy: np.ndarray

    def cells(self) -> list[str]:
        allocation = f"{self.tasks.mean():.0f}, {self.labels.mean():.0f}"
        return [
            Estimate.of(self.accuracy).text(".1f"),
            allocation,
            f"{self.shares.min():.2f} to {self.shares.max():.2f}",
        ]


def _fixed(cifar: CifarTasks, steps: int, trial: tuple[int, int, int]) -> float:
    pilot, sample, _, test = cifar.draw(*trial)
    [model] = pilot.learner.train(pilot.items, [sample], trial[-1], steps=steps)
    return cifar.accuracy(pilot, model, test)


def _online(cifar: CifarTasks, method: TwoArms, trial: tuple[int, int]) -> list[float]:
    budget, seed = trial
    pilot, supply, val, test = cifar.draw(budget // method.labels_per_task + 50, 6 * method.labels_per_task, seed)
    rng = np.random.default_rng(seed)
    model, sample, _, decisions = method.run(pilot, supply, val, cifar.shots, Costs(0, 1), budget, rng)
    return [len(sample), len(sample[0]), share_of_tasks(decisions), cifar.accuracy(pilot, model, test)]


def cifar_allocation(config: StudyConfig) -> Findings:
    form: Form = config.pick("embeddings", "embeddings", "pixels")
    train, val, test = (config.images("cifar100", split, form) for split in ("train", "val", "test"))
    sizes = config.pick((10, 4, 4), (50, 50, 200), (100, 200, 500))
    cifar, seeds = CifarTasks(train, val, test, *sizes, config.device), config.seeds(4, 5)
    rates = config.pick([0.01, INNER_RATE], [0.01, INNER_RATE], [0.001, 0.01, INNER_RATE])
    total, steps = config.pick(200, 60_000, 60_000), config.pick(1, 600, 30_000)
    depths = config.pick([10, 20], [10, 30, 100, 300], [10, 20, 50, 100, 300, 1000, 2000])
    small, large = config.pick((120, 150), (5000, 10_000), (10_000, 30_000))
    start = TwoArms(tasks=50, labels_per_task=50, more_tasks=10, more_labels=10)
    method = config.pick(
        TwoArms(tasks=5, labels_per_task=10, more_tasks=5, more_labels=10, steps=1, trials=1, trial_steps=1),
        replace(start, steps=50, trials=4, trial_steps=100),
        replace(start, steps=100, trials=5, trial_steps=100),
    )

    def search(rate: float) -> np.ndarray:
        """[seeds, depths] accuracies."""
        trials = [(total // depth, depth, seed) for seed in seeds for depth in depths]
        found = config.sweep.map(partial(_fixed, replace(cifar, inner_lr=rate), steps), trials, "Searching")
        return np.reshape(found, (len(seeds), -1))

    def online(chooser: TwoArms, budget: int, rate: float) -> OnlineRuns:
        run, trials = partial(_online, replace(cifar, inner_lr=rate), chooser), [(budget, seed) for seed in seeds]
        return OnlineRuns(*np.transpose(config.sweep.map(run, trials, "Allocating online")))

    grids = {rate: search(rate) for rate in rates}
    swept = {rate: online(method, large, rate) for rate in rates}
    poorer, coin = online(method, small, INNER_RATE), online(Coin.like(method), large, INNER_RATE)
    widths = [total // depth for depth in depths]
    claims = _grid_claims(grids[INNER_RATE], widths) + _online_claims(swept, poorer, coin)

    runs = {f"{large:,} labels, α = {rate:g}": found for rate, found in swept.items()}
    runs |= {f"{small:,} labels, α = {INNER_RATE:g}": poorer, f"{large:,} labels, α = {INNER_RATE:g}, a coin": coin}
    curves = [Estimate.of(grid).line(f"α = {rate:g}", widths) for rate, grid in grids.items()]
    crosses = [Line(name, found.tasks.tolist(), found.accuracy.tolist(), marks="x") for name, found in runs.items()]
    panels = [
        Panel(f"The grid, with {total:,} labels", "Tasks", "Accuracy, %", curves, "x"),
        Panel("Online runs", "Tasks", "Accuracy, %", crosses),
    ]
    words = (
        f"MAML with 5 inner steps and {'Conv4' if form == 'pixels' else 'a small network on embeddings'}, on 5-way "
        f"CIFAR-FS tasks; a new task has {cifar.shots} labels. The grid trains for {steps:,} steps. The online "
        f"algorithm starts from ({method.tasks}, {method.labels_per_task}), with Δm = {method.more_tasks}, "
        f"Δn = {method.more_labels}, Δt = {method.steps}, K₀ = {method.trials}, K₁ = {method.trial_steps} and "
        f"{cifar.val_tasks} validation tasks. {len(seeds)} seeds."
    )
    header = ["Online runs", "Accuracy, %", "Tasks, labels each", "Add-a-task share"]
    return Findings(claims, panels, words, (header, [[name, *found.cells()] for name, found in runs.items()]))


def _grid_claims(accuracy: np.ndarray, widths: list[int]) -> list[Claim]:
    lost = Estimate.of(accuracy, lambda mean: mean.max() - mean[0])
    return controlled(
        Claim.gain("Allocation matters: the best over the worst, points", Estimate.of(accuracy, np.ptp)),
        Claim.gain(
            f"Tasks beat labels: {widths[0]:,} tasks against {widths[-1]}, points",
            Estimate.of(accuracy[:, 0] - accuracy[:, -1]),
        ),
        Claim.within("The best allocation is near the most tasks: points that it loses", lost, -np.inf, 1, ".1f"),
    )


def _online_claims(swept: dict[float, OnlineRuns], poorer: OnlineRuns, coin: OnlineRuns) -> list[Claim]:
    usual, gentle = swept[INNER_RATE], swept[min(swept)]
    wider = Estimate.of(np.column_stack([gentle.tasks, usual.tasks]), lambda mean: mean[0] / mean[1] - 1)
    return [
        Claim.gain("Online accuracy grows with the budget: points", Estimate.of(usual.accuracy - poorer.accuracy)),
        *marked(
            OURS, Claim.gain("The online algorithm beats a coin: points", Estimate.of(usual.accuracy - coin.accuracy))
        ),
        *controlled(
            differs_from_a_coin(usual.shares),
            Claim.within("It adds tasks in 0.8 to 0.95 of its decisions", Estimate.of(usual.shares), 0.8, 0.95),
            *marked(REPEAT, Claim.gain("A smaller inner rate leads to more tasks", wider, 0.1, "+.0%")),
        ),
    ]
