"""Trials of the active-episodes paper over settings, learners and modes, and their paired comparisons."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fewlabel.reports.charts import Line, Panel
from fewlabel.studies.active_trial import DOUBLE, RANDOM, Scenario, Trial, run_trial
from fewlabel.studies.claims import OURS, Claim, Estimate, marked
from fewlabel.studies.config import Form, StudyConfig

LEARNER_TITLES = {"protonet": "ProtoNet", "fomaml": "foMAML", "protomaml": "ProtoMAML"}
TESTING = {"TeCtx": "entropy", "TeCtx by auto": "auto", "twice the test context": DOUBLE}
HELD_OUT = ", on held-out queries"
NETWORKS = {
    "conv4": "Conv4 from scratch",
    "small": "A two-layer network from scratch on DINOv2 embeddings",
    "linear": "A linear map that starts as the identity on DINOv2 embeddings",
}


def parts_of(mode: str) -> tuple[str, str]:
    """The training mode and the test strategy of a name such as TrQry+TeCtx."""
    *training, last = mode.split("+")
    return ("+".join(training) or RANDOM, TESTING[last]) if last in TESTING else (mode, "random")


def on_both_queries(
    claim: str, values: np.ndarray, judge: Callable[[str, Estimate], Claim] = Claim.gain
) -> list[Claim]:
    """From points [seeds, ..., queries]: the claim on the paper's queries, and our own on the held-out ones."""
    paper, held_out = (Estimate.of(part.reshape(len(part), -1).mean(1)) for part in np.moveaxis(values, -1, 0))
    return [judge(f"{claim}: points", paper), *marked(OURS, judge(f"{claim}{HELD_OUT}: points", held_out))]


def mean_gain(claim: str, values: np.ndarray) -> Claim:
    """From points [seeds, ...]."""
    return Claim.gain(f"{claim}: points", Estimate.of(values.reshape(len(values), -1).mean(1)))


@dataclass(frozen=True)
class Comparison:
    """Arrays are [seeds, settings, learners, ...]. A test's end in [queries]: the paper's, and the held-out ones."""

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

    def only(self, *learners: str) -> "Comparison":
        return replace(self, learners=list(learners))

    def of_training(self, mode: str, field: str) -> np.ndarray:
        return self._gathered(mode, lambda result: result[field])

    def of_test(self, mode: str, field: str = "accuracy") -> np.ndarray:
        return self._gathered(mode, lambda result: result["tests"][parts_of(mode)[1]][field])

    def _gathered(self, mode: str, read: Callable[[dict[str, Any]], Any]) -> np.ndarray:
        trials = product(self.seeds, self.scenarios, self.learners)
        values = np.array([read(self.results[Trial(s, n, parts_of(mode)[0], seed)]) for seed, s, n in trials])
        return values.reshape(len(self.seeds), len(self.scenarios), len(self.learners), *values.shape[1:])

    def gain(self, mode: str, over: str = RANDOM) -> np.ndarray:
        return self.of_test(mode) - self.of_test(over)

    def beats(self, mode: str, other: str = RANDOM) -> list[Claim]:
        """After random contexts both sets of queries are fair samples, and are pooled."""
        claim, gain = f"{mode} beats {other}{self.for_whom}", self.gain(mode, other)
        return on_both_queries(claim, gain) if "TeCtx" in mode + other else [mean_gain(claim, gain)]

    def ours_beats(self, mode: str, other: str = RANDOM) -> Claim:
        return replace(self.beats(mode, other)[-1], origin=OURS)

    def training_control(self) -> Claim:
        """Better training episodes can show only where larger ones do."""
        return self.beats("RANDOMx2")[0]

    def test_control(self) -> Claim:
        """Likewise for the test context."""
        return mean_gain(f"Twice the test context beats RANDOM{self.for_whom}", self.gain("twice the test context"))

    @property
    def for_whom(self) -> str:
        return f" for {LEARNER_TITLES[self.learners[0]]}" if len(self.learners) == 1 else ""

    def names(self) -> list[str]:
        several = len({scenario.data for scenario in self.scenarios}) > 1
        return [f"{s.ways}, {s.size}" + f"\n{s.data.split('_')[-1]}" * several for s in self.scenarios]

    def gains(self) -> dict[str, np.ndarray]:
        """Over RANDOM, by the name to show. Entropy's test context has an entry for each set of queries."""
        gains = {}
        for mode in self.modes:
            gain, strategy = self.gain(mode), parts_of(mode)[1]
            if strategy == "random":
                gains[mode] = gain.mean(-1)
            if strategy == "entropy":
                gains[mode] = gain[..., 0]
            if strategy != "random":
                gains[f"{mode}, held out"] = gain[..., 1]
        return gains

    def panels(self) -> list[Panel]:
        def lines(n: int) -> list[Line]:
            return [
                Estimate.of(gain[..., n]).line(name, self.names(), marks="o") for name, gain in self.gains().items()
            ]

        return [
            Panel(LEARNER_TITLES[name], "N, T", "Points over RANDOM", lines(n), zero=True)
            for n, name in enumerate(self.learners)
        ]

    def table(self) -> tuple[list[str], list[list[str]]]:
        baseline, gains = self.of_test(RANDOM), self.gains()
        rows = [
            [
                f"{LEARNER_TITLES[name]}, {_name(scenario)}",
                f"{baseline[:, s, n].mean():.1f}%",
                *(_with_margin(Estimate.of(gain[:, s, n])) for gain in gains.values()),
            ]
            for n, name in enumerate(self.learners)
            for s, scenario in enumerate(self.scenarios)
        ]
        return ["Setting", RANDOM, *gains], rows

    def method(self) -> str:
        def span(field: str) -> str:
            return " or ".join(f"{n:,}" for n in sorted({getattr(scenario, field) for scenario in self.scenarios}))

        data = " and ".join(dict.fromkeys(scenario.data for scenario in self.scenarios))
        reused = self.of_training(RANDOM, "reused").mean((0, 2))
        return (
            f"{NETWORKS[self.scenarios[0].network]}, on {data}. SGD for {span('episodes')} episodes, and "
            f"{span('test_episodes')} test episodes; {len(self.seeds)} seeds. A candidate set has 50 items a class. "
            f"Episodes are disjoint until items run out: under RANDOM, setting by setting, "
            f"{', '.join(f'{share:.0%}' for share in reused)} were reused. The paper's test queries are among the "
            "candidates that the context left, and held-out ones are set aside before it is chosen. A claim about "
            "several settings or learners is judged on their mean."
        )


def _with_margin(gain: Estimate) -> str:
    return f"{gain.value:+.1f} ± {gain.high - gain.value:.1f}"


def _name(scenario: Scenario) -> str:
    return f"{scenario.data}, N = {scenario.ways}, T = {scenario.size}"
