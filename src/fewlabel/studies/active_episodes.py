"""The active-episodes paper's experiments."""

from dataclasses import replace

import numpy as np

from fewlabel.data.episodes import NO_ROW, EpisodeSampler
from fewlabel.data.public import has_tiered_imagenet, public_data
from fewlabel.reports.charts import Panel
from fewlabel.studies.active_trial import CHECKPOINTS, RANDOM, Scenario
from fewlabel.studies.claims import Claim, Estimate
from fewlabel.studies.comparison import LEARNER_TITLES, Comparison
from fewlabel.studies.config import StudyConfig
from fewlabel.studies.findings import Findings

BOTH = "TrCtx+TrQry"
TIERED = "tiered_imagenet"
CPU_SHAPES = [(2, 5), (5, 2), (5, 5), (5, 10), (20, 2)]  # classes, and labels for each
PAPER_EPISODES = {"cifar100": (200, 100), "mix": (1000, 200), "mix_excluded": (1000, 200), TIERED: (2000, 1000)}


def _scenario(config: StudyConfig, data: str, ways: int, shots: int) -> Scenario:
    return config.pick(
        Scenario(data, "small", ways, 2, 5, 2),
        Scenario(data, "small", ways, shots, 100, 200 // ways),
        Scenario(data, "conv4", ways, shots, *PAPER_EPISODES[data]),
    )


def _scenarios(config: StudyConfig, *sets: str) -> list[Scenario]:
    every = [(ways, shots) for ways in (2, 5, 20) for shots in (2, 5, 10, 20)]
    shapes = config.pick([(3, 2)], CPU_SHAPES, every)
    return [_scenario(config, data, *shape) for data in sets for shape in shapes]


def _main_sets(config: StudyConfig) -> list[str]:
    return ["mix", *[TIERED] * (config.scale == "paper" and has_tiered_imagenet(config.data_dir))]


def _compare(config: StudyConfig, scenarios: list[Scenario], *modes: str) -> Comparison:
    return Comparison.run(config, config.seeds(5, 50), scenarios, list(modes))


def _findings(comparison: Comparison, claims: list[Claim]) -> Findings:
    return Findings(claims, comparison.panels(), comparison.method(), comparison.table())


def _unless_run(comparison: Comparison) -> list[Claim]:
    return [Claim.not_run("The same on tieredImageNet")] * all(s.data != TIERED for s in comparison.scenarios)


def imbalance(config: StudyConfig) -> Findings:
    data, seeds = public_data("cifar100", "train", config.data_dir), config.seeds(10, 50)
    count, all_ways = config.pick(10, 200, 1000), config.pick([2, 5], [2, 5, 20], [2, 5, 20])
    labels = np.unique(data.y, return_inverse=True)[1]

    def extremes(sampler: EpisodeSampler, seed: int) -> np.ndarray:
        pools = sampler.draw(count, 50 * sampler.ways, 0, np.random.default_rng(seed), balanced=False).context
        sizes = np.array([np.unique(labels[rows[rows != NO_ROW]], return_counts=True)[1] for rows in pools])
        return np.array([sizes.min(1).mean(), sizes.max(1).mean()])

    samplers = [EpisodeSampler(data, np.random.default_rng(0), by_class=True, ways=ways) for ways in all_ways]
    sizes = np.array([[extremes(sampler, seed) for sampler in samplers] for seed in seeds])
    claims = [
        Claim.within(
            f"With N = {all_ways[-1]} the {name} class has about {size} items", found, size - 5, size + 5, ".1f"
        )
        for name, size, found in zip(("smallest", "largest"), (20, 80), map(Estimate.of, sizes[:, -1].T), strict=True)
    ]
    lines = [
        Estimate.of(sizes[..., n]).line(name, [*map(str, all_ways)], marks="D")
        for n, name in enumerate(("smallest", "largest"))
    ]
    method = (
        "Each class offers ceil(100 · U(0, 1]) items, as the paper describes, scaled to 50 a class in all. "
        f"{count} candidate sets of CIFAR-100 for each of {len(seeds)} seeds; any large classes would give the same."
    )
    return Findings(claims, [Panel("Classes in a candidate set", "N", "Items", lines)], method)


def active_training(config: StudyConfig) -> Findings:
    comparison = _compare(config, _scenarios(config, *_main_sets(config)), "TrQry", "TrCtx", BOTH, "TrQry by auto")
    claims = [*comparison.helps_each_learner("TrQry"), *comparison.helps_each_learner("TrCtx")]
    claims += [comparison.beats("TrQry", "TrCtx"), comparison.beats(BOTH, "TrQry"), comparison.beats("TrQry by auto")]
    return _findings(comparison, claims + _unless_run(comparison))


def saving(curves: np.ndarray) -> float:
    """The share of episodes that the second curve saves in reaching the first one's end, or minus the reverse."""
    random, active = np.maximum.accumulate(curves, 1)
    ahead, behind, sign = (active, random, 1) if active[-1] >= random[-1] else (random, active, -1)
    return sign * (1 - float(np.interp(behind[-1], ahead, np.linspace(0, 1, len(ahead)))))


def convergence(config: StudyConfig) -> Findings:
    scenarios = [_scenario(config, data, 5, 10) for data in _main_sets(config)]
    if config.scale == "cpu":
        scenarios = [replace(scenario, shots=5, episodes=300) for scenario in scenarios]
    comparison = _compare(config, scenarios, "RANDOMx2", BOTH, "TrQry by auto")
    curves = {mode: comparison.of_training(mode, "curve") for mode in [RANDOM, *comparison.modes]}
    pairs = np.stack([curves[RANDOM], curves[BOTH]], -2).mean(1)
    claims = [
        Claim.within(
            f"Active episodes save half of {LEARNER_TITLES[name]}'s training",
            Estimate.of(pairs[:, n], saving),
            0.5,
            np.inf,
            ".0%",
        )
        for n, name in enumerate(comparison.learners)
    ]
    lead = (curves[BOTH] - curves["RANDOMx2"])[..., 1:].mean((1, 2, 3))
    claims += [Claim.gain("They learn faster than RANDOMx2: mean points along the curve", Estimate.of(lead))]
    panels = [
        Panel(
            f"{LEARNER_TITLES[name]} on {scenario.data}",
            "Training episodes",
            "Accuracy, %",
            [
                Estimate.of(curve[:, s, n]).line(mode, np.linspace(0, scenario.episodes, CHECKPOINTS + 1))
                for mode, curve in curves.items()
            ],
        )
        for s, scenario in enumerate(scenarios)
        for n, name in enumerate(comparison.learners)
    ]
    return replace(_findings(comparison, claims + _unless_run(comparison)), panels=panels)


def active_testing(config: StudyConfig) -> Findings:
    shapes = config.pick([(3, 2)], CPU_SHAPES[::2], [(2, 10), (5, 10), (20, 10)])
    scenarios = [_scenario(config, data, *shape) for data in ("mix", "mix_excluded") for shape in shapes]
    comparison = _compare(config, scenarios, "TeCtx", "TeCtx by auto")
    inside, outside = (part.mean((1, 2)) for part in np.split(comparison.gain("TeCtx"), 2, 1))
    claims = [
        *comparison.helps_each_learner("TeCtx"),
        Claim.gain("It helps out of distribution: points", Estimate.of(outside)),
        Claim.gain("And more there than in distribution: points", Estimate.of(outside - inside)),
        comparison.beats("TeCtx by auto", "TeCtx"),
    ]
    return _findings(comparison, claims)


def contexts(config: StudyConfig) -> Findings:
    comparison = _compare(config, _scenarios(config, "mix"), "TrCtx", "TeCtx", "TrCtx+TeCtx")
    added = Estimate.of(comparison.gain("TrCtx+TeCtx", "TeCtx").mean((1, 2)))
    same = Claim.within("TeCtx alone is comparable to TrCtx+TeCtx: points that TrCtx adds", added, -1, 1, "+.1f")
    return _findings(comparison, [comparison.beats("TrCtx"), comparison.beats("TeCtx"), same])


def combinations(config: StudyConfig) -> Findings:
    comparison = _compare(
        config, _scenarios(config, *_main_sets(config)), "TrQry", "TeCtx", "TrQry+TeCtx", "TeCtx by auto"
    )
    claims = [comparison.beats("TrQry+TeCtx", other) for other in (RANDOM, "TrQry", "TeCtx")]
    return _findings(comparison, [*claims, comparison.beats("TeCtx by auto", "TrQry+TeCtx"), *_unless_run(comparison)])


def balanced(config: StudyConfig) -> Findings:
    uneven = [_scenario(config, "cifar100", 5, 5)]
    comparison = _compare(config, [replace(uneven[0], balanced=True)], "TrQry", "TeCtx", "TrQry+TeCtx", "TeCtx by auto")
    easier = comparison.of_test(RANDOM) - _compare(config, uneven).of_test(RANDOM)
    claims = [
        Claim.gain("Accuracy is higher on balanced episodes: points", Estimate.of(easier.mean((1, 2)))),
        comparison.beats("TrQry+TeCtx"),
        comparison.beats("TeCtx by auto"),
    ]
    return _findings(comparison, claims)


def pretrained(config: StudyConfig) -> Findings:
    scenarios = [
        replace(_scenario(config, "mix", 5, shots), network="linear") for shots in config.pick([2], [5], [2, 5, 10, 20])
    ]
    comparison = _compare(config, scenarios, "TrQry", "TeCtx", "TrQry+TeCtx", "TeCtx by auto")
    return _findings(
        comparison, [comparison.beats(mode) for mode in ("TrQry", "TeCtx", "TrQry+TeCtx", "TeCtx by auto")]
    )


def conv4(config: StudyConfig) -> Findings:
    """The one trial that is trained from pixels below the paper's scale. Distance and time are measured on it."""
    scenario = config.pick(
        Scenario("cifar100", "conv4", 2, 2, 5, 2),
        Scenario("cifar100", "conv4", 5, 5, *PAPER_EPISODES["cifar100"]),
        Scenario("mix", "conv4", 5, 10, *PAPER_EPISODES["mix"]),
    )
    modes = ["RANDOMx2", "TrQry", "TrCtx", "TeCtx", "TrQry+TeCtx", "TeCtx by auto"]
    comparison = Comparison.run(config, config.seeds(10, 50), [scenario], modes, ["protonet"])
    distances = np.stack([comparison.of_test(mode, "distance").ravel() for mode in ("TeCtx", RANDOM)], 1)
    seconds = {
        m: (comparison.of_training(m, "seconds") + comparison.of_test(m, "seconds")).ravel() for m in [RANDOM, *modes]
    }
    closer = Estimate.of(distances, lambda mean: 1 - mean[0] / mean[1])
    slower = Estimate.of(np.stack([seconds["TrQry+TeCtx"], seconds[RANDOM]], 1), lambda mean: mean[0] / mean[1])
    claims = [
        *(comparison.beats(mode) for mode in modes[1:]),
        Claim.gain("TeCtx brings prototypes closer to the queries (paper: by 16%)", closer, 0.02, "+.1%"),
        Claim.within("TrQry+TeCtx takes little more time than RANDOM (paper: 1.28x)", slower, -np.inf, 1.5),
    ]
    times = Estimate.of(np.stack(list(seconds.values()), 1)).line(
        "", [m.replace("+", "+\n").replace(" by", "\nby") for m in seconds], marks="D"
    )
    findings = _findings(comparison, claims)
    return replace(findings, panels=[*findings.panels, Panel("Training and testing", "", "Processor seconds", [times])])
