"""Cells of the active-episodes paper over settings, learners and modes, and their paired comparisons."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fewlabel.reports.charts import Panel
from fewlabel.studies.bench import Bench, Form
from fewlabel.studies.claims import Claim, Estimate
from fewlabel.studies.episodes import RANDOM, Cell, Setting, run_cell

LEARNERS = {"protonet": "ProtoNet", "fomaml": "foMAML", "protomaml": "ProtoMAML"}
TESTING = {"TeCtx": "entropy", "TeCtx by auto": "auto"}
NETWORKS = {
    "conv4": "Conv4 from scratch",
    "small": "A two-layer network from scratch on DINOv2 embeddings",
    "linear": "A linear map that starts as the identity on DINOv2 embeddings",
}


def parts_of(mode: str) -> tuple[str, str]:
    """The training mode and the test strategy of a name such as TrQry+TeCtx."""
    *training, last = mode.split("+")
    return ("+".join(training) or RANDOM, TESTING[last]) if last in TESTING else (mode, "random")


@dataclass(frozen=True)
class Matrix:
    """Arrays are [seeds, settings, learners, ...]."""

    seeds: list[int]
    settings: list[Setting]
    learners: list[str]
    modes: list[str]
    results: dict[Cell, dict[str, Any]]

    @classmethod
    def run(
        cls, bench: Bench, seeds: list[int], settings: list[Setting], modes: list[str], learners: Any = LEARNERS
    ) -> "Matrix":
        trainings = dict.fromkeys(parts_of(mode)[0] for mode in [RANDOM, *modes])
        results: dict[Cell, dict[str, Any]] = {}
        for setting in settings:
            form: Form = "pixels" if setting.network == "conv4" else "embeddings"
            training, testing = (bench.images(setting.data, split, form) for split in ("train", "test"))
            run = partial(run_cell, training, testing, bench.device)
            cells = [Cell(setting, name, mode, seed) for seed, name, mode in product(seeds, learners, trainings)]
            results |= zip(cells, bench.sweep.map(run, cells, f"Training on {_name(setting)}"), strict=True)
        return cls(seeds, settings, list(learners), modes, results)

    def of_training(self, mode: str, field: str) -> np.ndarray:
        cells = product(self.seeds, self.settings, self.learners)
        values = np.array([self.results[Cell(s, n, parts_of(mode)[0], seed)][field] for seed, s, n in cells])
        return values.reshape(len(self.seeds), len(self.settings), len(self.learners), *values.shape[1:])

    def of_test(self, mode: str, field: str = "accuracy") -> np.ndarray:
        return np.vectorize(lambda tests: tests[parts_of(mode)[1]][field])(self.of_training(mode, "tests"))

    def gain(self, mode: str, over: str = RANDOM) -> np.ndarray:
        return self.of_test(mode) - self.of_test(over)

    def beats(self, mode: str, other: str = RANDOM) -> Claim:
        return Claim.gain(f"{mode} beats {other}: points", Estimate.of(self.gain(mode, other).mean((1, 2))))

    def helps_each_learner(self, mode: str) -> list[Claim]:
        gains = self.gain(mode).mean(1)
        return [
            Claim.gain(f"{mode} beats RANDOM for {LEARNERS[name]}: points", Estimate.of(gains[:, n]))
            for n, name in enumerate(self.learners)
        ]

    def names(self) -> list[str]:
        several = len({setting.data for setting in self.settings}) > 1
        return [f"{s.ways}, {s.size}" + f"\n{s.data.split('_')[-1]}" * several for s in self.settings]

    def panels(self) -> list[Panel]:
        return [
            Panel(
                LEARNERS[name],
                "N, T",
                "Points over RANDOM",
                [Estimate.of(self.gain(mode)[..., n]).line(mode, self.names(), marks="o") for mode in self.modes],
                zero=True,
            )
            for n, name in enumerate(self.learners)
        ]

    def table(self) -> tuple[list[str], list[list[str]]]:
        baseline, gains = self.of_test(RANDOM), [self.gain(mode) for mode in self.modes]
        rows = [
            [
                f"{LEARNERS[name]}, {_name(setting)}",
                f"{baseline[:, s, n].mean():.1f}%",
                *(_with_margin(Estimate.of(gain[:, s, n])) for gain in gains),
            ]
            for n, name in enumerate(self.learners)
            for s, setting in enumerate(self.settings)
        ]
        return ["Setting", RANDOM, *self.modes], rows

    def method(self) -> str:
        def span(field: str) -> str:
            return " or ".join(f"{n:,}" for n in sorted({getattr(setting, field) for setting in self.settings}))

        data, reused = " and ".join(dict.fromkeys(s.data for s in self.settings)), self.of_training(RANDOM, "reused")
        return (
            f"{NETWORKS[self.settings[0].network]}, on {data}. SGD for {span('episodes')} episodes, and "
            f"{span('test_episodes')} test episodes; {len(self.seeds)} seeds. A candidate set has 50 items a class. "
            f"Episodes are disjoint until items run out: under RANDOM, {reused.mean():.0%} were reused. A claim about "
            "several settings or learners is judged on their mean."
        )


def _with_margin(gain: Estimate) -> str:
    return f"{gain.value:+.1f} ± {gain.high - gain.value:.1f}"


def _name(setting: Setting) -> str:
    return f"{setting.data}, N = {setting.ways}, T = {setting.size}"
