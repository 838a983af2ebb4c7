"""The papers' experiments, as short configurations of the product's own parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fewlabel.errors import require_choice
from fewlabel.files import StrPath
from fewlabel.models.devices import resolve_device
from fewlabel.studies import active_episodes, regression_allocation
from fewlabel.studies.cifar_allocation import cifar_allocation
from fewlabel.studies.claims import NOISY
from fewlabel.studies.config import SCALES, StudyConfig
from fewlabel.studies.findings import Findings
from fewlabel.studies.online_allocation import online
from fewlabel.sweeps.engine import Sweep


@dataclass(frozen=True)
class Study:
    about: str
    run: Callable[[StudyConfig], Findings]


STUDIES = {
    "linear": Study(
        "Data allocation, Figure 1: linear regression and the square-root law", regression_allocation.linear
    ),
    "online": Study("Data allocation, section 4.1: the online algorithm, where the optimum is known", online),
    "sinusoid": Study("Data allocation, Figure 2: sinusoids, on a grid and online", regression_allocation.sinusoid),
    "inner-rate": Study("Data allocation, Figure 3: the inner rate", regression_allocation.inner_rate),
    "cifar-allocation": Study("Data allocation, Figure 4: CIFAR-FS, on a grid and online", cifar_allocation),
    "imbalance": Study("Active episodes, Figure 1: how imbalanced candidate sets are", active_episodes.imbalance),
    "active-training": Study("Active episodes, Figure 2: TrQry, TrCtx and both", active_episodes.active_training),
    "convergence": Study("Active episodes, Figure 3: accuracy against training episodes", active_episodes.convergence),
    "active-testing": Study(
        "Active episodes, Figure 4: TeCtx, in and out of distribution", active_episodes.active_testing
    ),
    "contexts": Study("Active episodes, Figure 5: TrCtx with TeCtx", active_episodes.contexts),
    "combinations": Study("Active episodes, Figure 6: TrQry with TeCtx", active_episodes.combinations),
    "cifar-shapes": Study("Active episodes: CIFAR-FS alone, for each N and T", active_episodes.cifar_shapes),
    "balanced": Study("Active episodes: balanced candidate sets", active_episodes.balanced),
    "pretrained": Study("Active episodes: a pretrained encoder", active_episodes.pretrained),
    "conv4": Study("Active episodes: ProtoNet on Conv4, distance to prototypes, and time", active_episodes.conv4),
    "conv4-maml": Study("Active episodes: foMAML and ProtoMAML on Conv4", active_episodes.conv4_maml),
}


def reproduce(
    study: str,
    scale: str = "cpu",
    *,
    data_dir: StrPath | None = None,
    out: StrPath = "studies",
    jobs: int = 1,
    scheduler: str | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Findings:
    """Run an experiment of either paper, and say whether its claims hold.

    >>> reproduce("linear", "quick").claims[0].verdict  # a quick run judges nothing
    'too noisy to tell'

    Args:
        study: A name from `fewlabel reproduce --list`, such as linear or active-testing.
        scale: quick takes seconds and only shows that the study runs, cpu takes minutes, and paper needs GPUs.
        data_dir: The folder that holds the data sets. By default they are downloaded into the cache.
        out: The folder for the figure, numbers and report. Finished trials are kept there, and studies share them.
        jobs: Processes to run the trials on.
        scheduler: The address of a Dask cluster to run them on instead.
        seed: Decides the seeds of the trials.
        device: cpu, cuda, cuda:N or auto.
    """
    require_choice("study", study, STUDIES)
    require_choice("scale", scale, SCALES)
    sweep = Sweep(jobs, scheduler, Path(out) / "cells")
    folder = None if data_dir is None else Path(data_dir).absolute()
    findings = STUDIES[study].run(StudyConfig(scale, folder, sweep, str(resolve_device(device)), seed))
    if scale == "quick":  # two seeds can agree by chance
        findings = replace(findings, claims=[replace(c, verdict=NOISY) if c.estimate else c for c in findings.claims])
    findings.write(Path(out), study, STUDIES[study].about, scale)
    return findings
