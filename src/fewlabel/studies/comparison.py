"""Trials of the active-episodes paper over settings, learners and modes, and their paired comparisons."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fewlabel.reports.charts import Panel
from fewlabel.studies.active_trial import RANDOM, Scenario, Trial, run_trial
from fewlabel.studies.claims import Claim, Estimate
from fewlabel.studies.config import Form, StudyConfig

LEARNER_TITLES = {"protonet": "ProtoNet", "fomaml": "foMAML", "protomaml": "ProtoMAML"}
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
class Comparison:
    """Arrays are [seeds, settings, learners, ...]."""

    seeds: list[int]
    scenarios: list[Scenario]
    learners: list[str]
    modes: list[str]
    results: dict[Trial, dict[str, Any]]

    @classmethod
    def run(
        cls,
        config: StudyConfig,
        seeds: list[int],
        scenarios: list[Scenario],
        modes: list[str],
        learners: Any = LEARNER_TITLES,
    ) -> "Comparison":
        trainings = dict.fromkeys(parts_of(mode)[0] for mode in [RANDOM, *modes])
        results: dict[Trial, dict[str, Any]] = {}
        for scenario in scenarios:
            form: Form = "pixels" if scenario.network == "conv4" else "embeddings"
            training, testing = (config.images(scenario.data, split, form) for split in ("train", "test"))
            run = partial(run_trial, training, testing, config.device)
            trials = [Trial(scenario, name, mode, seed) for seed, name, mode in product(seeds, learners, trainings)]
            results |= zip(trials, config.sweep.map(run, trials, f"Training on {_name(scenario)}"), strict=True)
        return cls(seeds, scenarios, list(learners), modes, results)

    def of_training(self, mode: str, field: str) -> np.ndarray:
        trials = product(self.seeds, self.scenarios, self.learners)
        values = np.array([self.results[Trial(s, n, parts_of(mode)[0], seed)][field] for seed, s, n in trials])
        return values.reshape(len(self.seeds), len(self.scenarios), len(self.learners), *values.shape[1:])

    def of_test(self, mode: str, field: str = "accuracy") -> np.ndarray:
        return np.vectorize(lambda tests: tests[parts_of(mode)[1]][field])(self.of_training(mode, "tests"))

    def gain(self, mode: str, over: str = RANDOM) -> np.ndarray:
        return self.of_test(mode) - self.of_test(over)

    def beats(self, mode: str, other: str = RANDOM) -> Claim:
        return Claim.gain(f"{mode} beats {other}: points", Estimate.of(self.gain(mode, other).mean((1, 2))))

    def helps_each_learner(self, mode: str) -> list[Claim]:
        gains = self.gain(mode).mean(1)
        return [
            Claim.gain(f"{mode} beats RANDOM for {LEARNER_TITLES[name]}: points", Estimate.of(gains[:, n]))
            for n, name in enumerate(self.learners)
        ]

    def names(self) -> list[str]:
        several = len({scenario.data for scenario in self.scenarios}) > 1
        return [f"{s.ways}, {s.size}" + f"\n{s.data.split('_')[-1]}" * several for s in self.scenarios]

    def panels(self) -> list[Panel]:
        return [
            Panel(
                LEARNER_TITLES[name],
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
                f"{LEARNER_TITLES[name]}, {_name(scenario)}",
                f"{baseline[:, s, n].mean():.1f}%",
                *(_with_margin(Estimate.of(gain[:, s, n])) for gain in gains),
            ]
            for n, name in enumerate(self.learners)
            for s, scenario in enumerate(self.scenarios)
        ]
        return ["Setting", RANDOM, *self.modes], rows

    def method(self) -> str:
        def span(field: str) -> str:
            return " or ".join(f"{n:,}" for n in sorted({getattr(scenario, field) for scenario in self.scenarios}))

        data, reused = " and ".join(dict.fromkeys(s.data for s in self.scenarios)), self.of_training(RANDOM, "reused")
        return (
            f"{NETWORKS[self.scenarios[0].network]}, on {data}. SGD for {span('episodes')} episodes, and "
            f"{span('test_episodes')} test episodes; {len(self.seeds)} seeds. A candidate set has 50 items a class. "
            f"Episodes are disjoint until items run out: under RANDOM, {reused.mean():.0%} were reused. A claim about "
            "several settings or learners is judged on their mean."
        )


def _with_margin(gain: Estimate) -> str:
    return f"{gain.value:+.1f} ± {gain.high - gain.value:.1f}"


def _name(scenario: Scenario) -> str:
    return f"{scenario.data}, N = {scenario.ways}, T = {scenario.size}"
