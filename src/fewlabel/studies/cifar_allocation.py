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
from fewlabel.studies.claims import Claim, Estimate
from fewlabel.studies.config import Form, Images, StudyConfig, small_network
from fewlabel.studies.findings import Findings

WAYS = 5


@dataclass(frozen=True)
class CifarTasks:
    """5-way tasks are drawn beforehand, and may share images. A new task adapts on `shots` labels."""

    train: Images
    val: Images
    test: Images
    shots: int
    test_tasks: int
    device: str

    def draw(self, tasks: int, labels: int, seed: int) -> tuple[Pilot, TrainingSet, HeldOutEpisodes, HeldOutEpisodes]:
        """The training tasks, 10 validation tasks and the test tasks."""
        shapes = [(self.test_tasks, 2 * self.shots), (10, 2 * self.shots), (tasks, labels)]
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
        options = {"backbone": backbone, "inner_steps": 5, "inner_lr": 0.1, "tasks_per_step": 4, "device": self.device}
        options |= {"validation": 0, "standardize": False, "balanced": False, "fixed_split": True}
        pilot = Pilot(
            ModelTrials(CLASSES, False, options, "maml"), LabelledVectors(vectors, np.concatenate(y)), unit_of
        )
        units, kept = rows_by_code(unit_of), self.test_tasks + 10
        val, test = (
            HeldOutEpisodes(*np.split(np.stack(part), [self.shots], 1))
            for part in (units[self.test_tasks : kept], units[: self.test_tasks])
        )
        return pilot, units[kept:], val, test

    def accuracy(self, pilot: Pilot, model: Any, test: HeldOutEpisodes) -> float:
        return 100 - 100 * float(pilot.learner.score([model], pilot.items, test, [self.shots]).mean())


def _fixed(cifar: CifarTasks, steps: int, trial: tuple[int, int, int]) -> float:
    pilot, sample, _, test = cifar.draw(*trial)
    [model] = pilot.learner.train(pilot.items, [sample], trial[-1], steps=steps)
    return cifar.accuracy(pilot, model, test)


def _online(cifar: CifarTasks, method: TwoArms, trial: tuple[int, int]) -> list[float]:
    budget, seed = trial
    pilot, supply, val, test = cifar.draw(budget // method.labels_per_task + 50, 6 * method.labels_per_task, seed)
    rng = np.random.default_rng(seed)
    model, sample, _, decisions = method.run(pilot, supply, val, cifar.shots, Costs(0, 1), budget, rng)
    share = np.mean([decision.arm == "tasks" for decision in decisions])
    return [len(sample), len(sample[0]), float(share), cifar.accuracy(pilot, model, test)]


def cifar_allocation(config: StudyConfig) -> Findings:
    form: Form = config.pick("embeddings", "embeddings", "pixels")
    train, val, test = (config.images("cifar100", split, form) for split in ("train", "val", "test"))
    cifar = CifarTasks(train, val, test, config.pick(10, 50, 100), config.pick(4, 200, 500), config.device)
    total, steps, seeds = config.pick(400, 60_000, 60_000), config.pick(2, 600, 30_000), config.seeds(4, 5)
    depths = config.pick([10, 20], [10, 20, 50, 100, 300], [10, 20, 50, 100, 300, 1000, 2000])
    trials = [(total // depth, depth, seed) for seed in seeds for depth in depths]
    fixed = np.reshape(config.sweep.map(partial(_fixed, cifar, steps), trials, "Searching"), (len(seeds), -1))

    budgets = config.pick([150, 250], [10_000, 20_000], [10_000, 15_000, 20_000, 30_000, 60_000])
    start = TwoArms(tasks=50, labels_per_task=50, more_tasks=10, more_labels=10)
    method = config.pick(
        TwoArms(tasks=5, labels_per_task=10, more_tasks=5, more_labels=10, steps=1, trials=1, trial_steps=1),
        replace(start, steps=25, trials=2, trial_steps=10),
        replace(start, steps=100, trials=3, trial_steps=50),
    )
    runs = config.sweep.map(
        partial(_online, cifar, method), [(b, s) for s in seeds for b in budgets], "Allocating online"
    )
    tasks, labels, shares, accuracy = np.array(runs).T.reshape(4, len(seeds), -1)

    widths = [total // depth for depth in depths]
    claims = [
        Claim.gain(
            f"Tasks beat labels: {widths[0]:,} tasks against {widths[-1]}, points",
            Estimate.of(fixed[:, 0] - fixed[:, -1]),
        ),
        Claim.within(
            "The best allocation is near the most tasks: points that it loses to the best",
            Estimate.of(fixed, lambda mean: mean.max() - mean[0]),
            -np.inf,
            1,
            ".1f",
        ),
        Claim.within(
            "The online algorithm adds tasks in 0.8 to 0.95 of its decisions", Estimate.of(shares.mean(1)), 0.8, 0.95
        ),
        Claim.gain("Its accuracy grows with the budget: points", Estimate.of(accuracy[:, -1] - accuracy[:, 0])),
    ]
    crosses = [
        Line(f"{b:,} labels", tasks[:, n].tolist(), accuracy[:, n].tolist(), marks="x") for n, b in enumerate(budgets)
    ]
    panels = [
        Panel("The grid", "Tasks", "Accuracy, %", [Estimate.of(fixed).line(f"{total:,} labels", widths)], "x"),
        Panel("Online runs", "Tasks", "Accuracy, %", crosses),
    ]
    rows = [
        [
            f"{b:,}",
            Estimate.of(accuracy[:, n]).text(".1f"),
            f"{tasks[:, n].mean():.0f}, {labels[:, n].mean():.0f}",
            f"{shares[:, n].min():.2f} to {shares[:, n].max():.2f}",
        ]
        for n, b in enumerate(budgets)
    ]
    words = (
        f"MAML with 5 inner steps and {'Conv4' if form == 'pixels' else 'a small network on embeddings'}, on 5-way "
        f"CIFAR-FS tasks; a new task has {cifar.shots} labels. The grid trains for {steps:,} steps. The online "
        f"algorithm starts from ({method.tasks}, {method.labels_per_task}), with Δm = {method.more_tasks}, "
        f"Δn = {method.more_labels}, Δt = {method.steps}, K₀ = {method.trials} and K₁ = {method.trial_steps}. "
        f"{len(seeds)} seeds."
    )
    return Findings(claims, panels, words, (["Budget", "Accuracy, %", "Tasks, labels each", "Add-a-task share"], rows))
