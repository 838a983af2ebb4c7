"""The active-episodes paper's experiments. Each of its claims is made in one study, and is a repeat in any other."""

from dataclasses import replace
from functools import partial

import numpy as np

from fewlabel.data.episodes import NO_ROW, EpisodeSampler
from fewlabel.data.public import has_tiered_imagenet, public_data
from fewlabel.reports.charts import Panel
from fewlabel.studies.active_trial import RANDOM, Scenario
from fewlabel.studies.claims import OURS, REPEAT, Claim, Estimate, controlled, marked
from fewlabel.studies.comparison import HELD_OUT, LEARNER_TITLES, Comparison, mean_gain, on_both_queries
from fewlabel.studies.config import StudyConfig
from fewlabel.studies.findings import Findings

BOTH, BEST = "TrCtx+TrQry", "TrQry+TeCtx"
WITH_AUTO = ("entropy", "auto")
TIERED = "tiered_imagenet"
PAPER_EPISODES = {"cifar100": (200, 100), "mix": (1000, 200), "mix_excluded": (1000, 200), TIERED: (2000, 1000)}


def _scenario(config: StudyConfig, data: str, ways: int = 5, shots: int = 10) -> Scenario:
    return config.pick(
        Scenario(data, "small", 3, 2, 2, 2, checkpoints=1),
        Scenario(data, "small", ways, shots, 100, 200 // ways),
        Scenario(data, "conv4", ways, shots, *PAPER_EPISODES[data]),
    )


def _scenarios(config: StudyConfig, sets: list[str]) -> list[Scenario]:
    """T = 10N, as in the paper's figures."""
    return [_scenario(config, data, ways) for data in sets for ways in config.pick([3], [2, 5], [2, 5, 20])]


def _main_sets(config: StudyConfig) -> list[str]:
    return ["mix", *[TIERED] * (config.scale == "paper" and has_tiered_imagenet(config.data_dir))]


def _compare(config: StudyConfig, scenarios: list[Scenario], *modes: str) -> Comparison:
    return Comparison.run(config, config.seeds(5, 50), scenarios, list(modes))


def _findings(comparison: Comparison, claims: list[Claim]) -> Findings:
    return Findings(claims, comparison.panels(), comparison.method(), comparison.table())


def _unless_run(comparison: Comparison) -> list[Claim]:
    missing = all(scenario.data != TIERED for scenario in comparison.scenarios)
    return marked(REPEAT, Claim.not_run("The same on tieredImageNet")) * missing


def _lead_of_metric_learners(comparison: Comparison, mode: str) -> np.ndarray:
    return comparison.only("protonet", "protomaml").gain(mode) - comparison.only("fomaml").gain(mode)


def imbalance(config: StudyConfig) -> Findings:
    data, seeds = public_data("cifar100", "train", config.data_dir), config.seeds(10, 50)
    count, all_ways = config.pick(10, 200, 1000), config.pick([2, 5], [2, 5, 20], [2, 5, 20])
    labels = np.unique(data.y, return_inverse=True)[1]

    def extremes(sampler: EpisodeSampler, seed: int) -> np.ndarray:
        pools = sampler.draw(count, 50 * sampler.ways, 0, np.random.default_rng(seed), balanced=False).context
        sizes = np.array([np.unique(labels[rows[rows != NO_ROW]], return_counts=True)[1] for rows in pools])
        return np.array([sizes.min(1).mean(), sizes.max(1).mean(), sizes.mean()])

    samplers = [EpisodeSampler(data, np.random.default_rng(0), by_class=True, ways=ways) for ways in all_ways]
    sizes = np.array([[extremes(sampler, seed) for sampler in samplers] for seed in seeds])
    claims = [
        Claim.within(
            f"With N = {all_ways[-1]} the {name} class has about {size} items", found, size - 5, size + 5, ".1f"
        )
        for name, size, found in zip(("smallest", "largest"), (20, 80), map(Estimate.of, sizes[:, -1].T), strict=False)
    ]
    full = Claim.within("Candidate sets are full: items a class", Estimate.of(sizes[:, -1, 2]), 49, 51, ".1f")
    lines = [
        Estimate.of(sizes[..., n]).line(name, [*map(str, all_ways)], marks="D")
        for n, name in enumerate(("smallest", "largest"))
    ]
    method = (
        "Each class offers ceil(100 · U(0, 1]) items, as the paper describes, scaled to 50 a class in all. "
        f"{count} candidate sets of CIFAR-100 for each of {len(seeds)} seeds; any large classes would give the same."
    )
    return Findings(controlled(full, *claims), [Panel("Classes in a candidate set", "N", "Items", lines)], method)


def active_training(config: StudyConfig) -> Findings:
    scenarios = _scenarios(config, _main_sets(config))
    comparison = _compare(config, scenarios, "RANDOMx2", "TrQry", "TrCtx", BOTH, "TrQry of 59")
    claims = []
    for one in map(comparison.only, comparison.learners):
        claims += controlled(one.training_control(), *one.beats("TrQry"), *one.beats("TrCtx"))
    claims += controlled(
        comparison.training_control(),
        *comparison.beats("TrQry", "TrCtx"),
        *comparison.beats(BOTH, "TrQry"),
        mean_gain("TrQry helps ProtoNet and ProtoMAML more than foMAML", _lead_of_metric_learners(comparison, "TrQry")),
        comparison.ours_beats("TrQry of 59", "TrQry"),
    )
    protonet, fomaml, protomaml = (comparison.only(name).of_test("TrQry") for name in LEARNER_TITLES)
    curves = comparison.of_training(RANDOM, "curve")
    claims += controlled(
        mean_gain("Training helps the learner that it helps least", (curves[..., -1] - curves[..., 0]).mean(1).min(1)),
        mean_gain("With TrQry, ProtoMAML beats ProtoNet", protomaml - protonet),
        mean_gain("With TrQry, ProtoNet beats foMAML", protonet - fomaml),
    )
    return _findings(comparison, claims + _unless_run(comparison))


def saving(curves: np.ndarray) -> float:
    """The share of episodes that the second curve saves in reaching the first one's end, or minus the reverse."""
    random, active = np.maximum.accumulate(curves, 1)
    ahead, behind, sign = (active, random, 1) if active[-1] >= random[-1] else (random, active, -1)
    return sign * (1 - float(np.interp(behind[-1], ahead, np.linspace(0, 1, len(ahead)))))


def convergence(config: StudyConfig) -> Findings:
    """Conv4 on pixels, since a network on embeddings has converged before episodes can differ."""
    scenarios = [_scenario(config, data) for data in _main_sets(config)]
    scenarios = config.pick(scenarios, [Scenario("cifar100", "conv4", 2, 10, 1000, 50, strategies=())], scenarios)
    learners = config.pick(["protonet"], ["protonet"], list(LEARNER_TITLES))
    comparison = Comparison.run(config, config.seeds(5, 50), scenarios, ["RANDOMx2", BOTH], learners)
    curves = {mode: comparison.of_training(mode, "curve") for mode in [RANDOM, *comparison.modes]}
    pairs, doubling = np.stack([curves[RANDOM], curves[BOTH]], -2).mean(1), curves["RANDOMx2"] - curves[RANDOM]
    claims = []
    for n, title in enumerate(LEARNER_TITLES[name] for name in learners):
        saved = Estimate.of(pairs[:, n], saving)
        claims += controlled(
            mean_gain(f"RANDOMx2 beats RANDOM along {title}'s curve", doubling[:, :, n, 1:]),
            Claim.within(f"Active episodes save half of {title}'s training", saved, 0.5, np.inf, ".0%"),
        )
    claims += controlled(
        mean_gain("RANDOMx2 beats RANDOM along the curves", doubling[..., 1:]),
        mean_gain("Active episodes beat RANDOMx2 along the curves", (curves[BOTH] - curves["RANDOMx2"])[..., 1:]),
    )
    panels = [
        Panel(
            f"{LEARNER_TITLES[name]} on {scenario.data}",
            "Training episodes",
            "Accuracy, %",
            [
                Estimate.of(curve[:, s, n]).line(mode, np.linspace(0, scenario.episodes, scenario.checkpoints + 1))
                for mode, curve in curves.items()
            ],
        )
        for s, scenario in enumerate(scenarios)
        for n, name in enumerate(comparison.learners)
    ]
    return replace(_findings(comparison, claims + _unless_run(comparison)), panels=panels)


def active_testing(config: StudyConfig) -> Findings:
    comparison = _compare(config, _scenarios(config, ["mix", "mix_excluded"]), "TeCtx")
    inside, outside = np.split(comparison.gain("TeCtx"), 2, 1)
    claims = controlled(
        comparison.test_control(),
        *(claim for name in comparison.learners for claim in comparison.only(name).beats("TeCtx")),
        *on_both_queries("TeCtx helps out of distribution", outside),
        *on_both_queries("It helps more there than in distribution", outside - inside),
        *on_both_queries(
            "It helps ProtoNet and ProtoMAML more than foMAML", _lead_of_metric_learners(comparison, "TeCtx")
        ),
    )
    return _findings(comparison, claims)


def contexts(config: StudyConfig) -> Findings:
    scenarios = _scenarios(config, ["mix"])
    comparison = _compare(config, scenarios, "RANDOMx2", "TrCtx", "TeCtx", "TrCtx+TeCtx")
    added, small = comparison.gain("TrCtx+TeCtx", "TeCtx"), partial(Claim.within, low=-1, high=1, spec="+.1f")
    claims = on_both_queries("TrCtx adds little to TeCtx", added, small)
    return _findings(comparison, controlled(comparison.training_control(), *claims))


def combinations(config: StudyConfig) -> Findings:
    comparison = _compare(config, _scenarios(config, _main_sets(config)), "RANDOMx2", "TrQry", "TeCtx", BEST)
    claims = controlled(comparison.test_control(), *comparison.beats(BEST, "TrQry"))
    claims += controlled(comparison.training_control(), *comparison.beats(BEST, "TeCtx"))
    return _findings(comparison, claims + _unless_run(comparison))


def cifar_shapes(config: StudyConfig) -> Findings:
    """This study and the next two are in the paper's appendix. Its text says only that active selection wins."""
    every = [(ways, shots) for ways in (2, 5, 20) for shots in (2, 5, 10, 20)]
    shapes = config.pick([(3, 2)], [(2, 5), (5, 2), (5, 5), (5, 10), (20, 2)], every)
    comparison = _compare(config, [_scenario(config, "cifar100", *shape) for shape in shapes], "TrQry", "TeCtx", BEST)
    return _findings(comparison, controlled(comparison.test_control(), *comparison.beats(BEST)))


def balanced(config: StudyConfig) -> Findings:
    uneven = _scenario(config, "cifar100")
    comparison = _compare(config, [replace(uneven, balanced=True)], "TrQry", "TeCtx", BEST)
    imbalanced = _compare(config, [uneven], BEST)
    easier = np.stack([comparison.of_test(mode) - imbalanced.of_test(mode) for mode in (RANDOM, BEST)], 1)
    higher = on_both_queries("Balanced episodes score higher than imbalanced ones", easier)
    return _findings(comparison, controlled(comparison.test_control(), *comparison.beats(BEST), *higher))


def pretrained(config: StudyConfig) -> Findings:
    scenario = replace(_scenario(config, "mix"), network="linear", strategies=WITH_AUTO)
    comparison = _compare(config, [scenario], "TrQry", "TeCtx", BEST, "TeCtx by auto")
    claims = [*comparison.beats(BEST), comparison.ours_beats("TeCtx by auto", "TeCtx")]
    return _findings(comparison, controlled(comparison.test_control(), *claims))


def conv4(config: StudyConfig) -> Findings:
    """ProtoNet from pixels at every scale. The paper's distance and time are measured on it, at T = 50."""
    scenario = config.pick(
        Scenario("cifar100", "conv4", 2, 2, 2, 2, checkpoints=1),
        Scenario("cifar100", "conv4", 5, 10, 100, 50, checkpoints=1),
        _scenario(config, "mix"),
    )
    modes = ["RANDOMx2", "TrQry", "TeCtx", BEST]
    comparison = Comparison.run(config, config.seeds(5, 50), [scenario], modes, ["protonet"])
    distances = np.stack([comparison.of_test(mode, "distance")[:, 0, 0] for mode in ("TeCtx", RANDOM)], 1)
    paper, held_out = (Estimate.of(part, lambda mean: 1 - mean[0] / mean[1]) for part in np.moveaxis(distances, -1, 0))
    seconds = {
        mode: (comparison.of_training(mode, "seconds") + comparison.of_test(mode, "seconds")).ravel()
        for mode in [RANDOM, *modes]
    }
    slower = Estimate.of(np.stack([seconds[BEST], seconds[RANDOM]], 1), lambda mean: mean[0] / mean[1])
    closer = "TeCtx brings prototypes closer to the queries"
    claims = [
        Claim.within("TrQry+TeCtx takes little more time than RANDOM (paper: 1.28x)", slower, -np.inf, 1.5),
        *controlled(comparison.training_control(), *marked(REPEAT, *comparison.beats("TrQry"))),
        *controlled(
            comparison.test_control(),
            *marked(REPEAT, *comparison.beats("TeCtx"), *comparison.beats(BEST)),
            Claim.gain(f"{closer} (paper: by 16%)", paper, 0.02, "+.1%"),
            *marked(OURS, Claim.gain(closer + HELD_OUT, held_out, 0.02, "+.1%")),
        ),
    ]
    times = Estimate.of(np.stack(list(seconds.values()), 1)).line("", list(seconds), marks="D")
    findings = _findings(comparison, claims)
    return replace(findings, panels=[*findings.panels, Panel("Training and testing", "", "Processor seconds", [times])])


def conv4_maml(config: StudyConfig) -> Findings:
    """TeCtx adapts the whole network after each label, and is left to a GPU."""
    scenario = config.pick(
        Scenario("cifar100", "conv4", 2, 2, 1, 2, checkpoints=1, strategies=()),
        Scenario("cifar100", "conv4", 2, 10, 100, 50, checkpoints=1, strategies=()),
        _scenario(config, "mix"),
    )
    modes = ["RANDOMx2", "TrQry", *["TeCtx"] * bool(scenario.strategies)]
    comparison = Comparison.run(config, config.seeds(3, 50), [scenario], modes, ["fomaml", "protomaml"])
    claims = []
    for one in map(comparison.only, comparison.learners):
        claims += controlled(one.training_control(), *one.beats("TrQry"))
        if scenario.strategies:
            claims += controlled(one.test_control(), *one.beats("TeCtx"))
    claims += [Claim.not_run("TeCtx beats RANDOM")] * (not scenario.strategies)
    return _findings(comparison, marked(REPEAT, *claims))
