"""One trial of the active-episodes paper: train in one mode, then test with each way of choosing the context."""

import time
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch

from fewlabel.data.episodes import NO_ROW, Episodes, EpisodeSampler
from fewlabel.data.kinds import CLASSES
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.studies.config import Images, small_network
from fewlabel.training.active_episodes import ActiveSelector
from fewlabel.training.episode_batch import EpisodeBatch, gather_features
from fewlabel.training.episode_source import CANDIDATES_PER_CLASS, first_rows, fitting_size
from fewlabel.training.oracle import Oracle
from fewlabel.training.trainer import train
from fewlabel.training.validation import errors

RANDOM = "RANDOM"
TRAINING = {  # the strategies for the context and the queries
    RANDOM: ("random", "random"),
    "RANDOMx2": ("random", "random"),
    "TrQry": ("random", "entropy"),
    "TrCtx": ("entropy", "random"),
    "TrCtx+TrQry": ("entropy", "entropy"),
    "TrQry by auto": ("random", "auto"),
}
CHECKPOINTS = 5
# Outer and inner rates. Conv4 has the paper's 0.05; the rest were chosen under RANDOM, within the training classes.
RATES = {
    "conv4": {"protonet": (0.05, 0), "fomaml": (0.05, 0.01), "protomaml": (0.05, 0.01)},
    "small": {"protonet": (0.01, 0), "fomaml": (0.05, 0.3), "protomaml": (0.01, 0.01)},
    "linear": {"protonet": (0.01, 0), "fomaml": (0.05, 0.03), "protomaml": (0.01, 0.01)},
}


@dataclass(frozen=True)
class Scenario:
    data: str
    network: Literal["conv4", "small", "linear"]
    ways: int
    shots: int
    episodes: int
    test_episodes: int
    balanced: bool = False

    @property
    def size(self) -> int:
        return self.ways * self.shots

    @property
    def candidates(self) -> int:
        return self.ways * CANDIDATES_PER_CLASS


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    learner: str
    training: str
    seed: int


class MetaTest:
    """Test episodes that depend on the seed alone. Their queries are a random part of the candidate set."""

    def __init__(self, images: Images, scenario: Scenario, seed: int, device: str) -> None:
        self.data, self.seed, self.device = images.dataset(), seed, device
        self.oracle, rng = Oracle(self.data, CLASSES), np.random.default_rng([seed, 1])
        sampler = EpisodeSampler(self.data, rng, by_class=True, ways=scenario.ways)
        rows = sampler.draw(scenario.test_episodes, scenario.candidates, 0, rng, balanced=scenario.balanced).context
        self.sizes = fitting_size(scenario.size, rows, scenario.candidates)
        self.queries = first_rows(rows, self.sizes)
        self.pools = first_rows(rows, np.full(len(rows), scenario.candidates), self.sizes)
        self.encoded: torch.Tensor | None = None

    def score(self, model: Model, strategy: str) -> dict[str, float]:
        if self.encoded is None:
            self.encoded = model.encoder(self.data.inputs).to(self.device)
        pipeline, start = Pipeline(model.encoder, model, "model").on(self.device), time.process_time()
        context = first_rows(self.pools, self.sizes) if strategy == "random" else self._choose(pipeline, strategy)
        batch = EpisodeBatch.of(Episodes(np.arange(len(context)), context, self.queries), self.oracle)
        accuracy = 100 - 100 * float(errors(pipeline, CLASSES, self.encoded, batch).mean())
        found = {"accuracy": accuracy, "seconds": time.process_time() - start}
        return found | ({"distance": self._distance(pipeline, batch)} if model.blueprint.learner == "protonet" else {})

    def _choose(self, pipeline: Pipeline, strategy: str) -> np.ndarray:
        assert self.encoded is not None
        distinct, places = np.unique(self.pools, return_inverse=True)
        features, places = gather_features(pipeline, self.encoded, distinct), places.reshape(self.pools.shape)
        together = max(2_000_000 // self.pools.shape[1] ** 2, 1) if features.ndim == 2 else 1
        context, rng = np.full_like(self.queries, NO_ROW), np.random.default_rng(self.seed)
        for part in (slice(start, start + together) for start in range(0, len(context), together)):
            real = self.pools[part] != NO_ROW
            pools = features[torch.from_numpy(places[part])]
            selector = ActiveSelector(self.pools[part], real, self.oracle, pipeline, pools, rng, False)
            rows = selector.context(strategy, real, self.sizes[part])
            context[part, : rows.shape[1]] = rows
        return context

    def _distance(self, pipeline: Pipeline, batch: EpisodeBatch) -> float:
        """From a query to its nearest prototype, on average."""
        assert self.encoded is not None
        context, query = batch.split(gather_features(pipeline, self.encoded, batch.rows))
        distances = torch.cdist(query.x, context.class_means(context.x))
        return float(distances.masked_fill(~context.present()[:, None], torch.inf).amin(2)[query.mask].mean())


def run_trial(training: Images, testing: Images, device: str, trial: Trial) -> dict[str, Any]:
    """The results by test strategy, and the accuracy with a random context at each checkpoint."""
    scenario, meta_test = trial.scenario, MetaTest(testing, trial.scenario, trial.seed, device)
    size = scenario.size * (2 if trial.training == "RANDOMx2" else 1)
    curve: list[dict[str, float]] = []
    pauses: list[tuple[float, float]] = []

    def watch(step: int, model: Model) -> None:
        start = time.process_time()
        curve.append(meta_test.score(model, "random"))
        pauses.append((start, time.process_time()))

    lr, inner_lr = RATES[scenario.network][trial.learner]
    torch.manual_seed(trial.seed)
    model = train(
        training.dataset(),
        trial.learner,
        backbone=small_network(training.x.shape[1]) if scenario.network == "small" else scenario.network,
        augment=(),
        ways=scenario.ways,
        context_size=size,
        query_size=size,
        candidates=scenario.candidates,
        context_strategy=TRAINING[trial.training][0],
        query_strategy=TRAINING[trial.training][1],
        balanced=scenario.balanced,
        disjoint=True,
        steps=scenario.episodes,
        tasks_per_step=1,
        optimizer="sgd",
        lr=lr,
        inner_lr=inner_lr,
        inner_steps=5 if trial.learner == "fomaml" else 1,
        validation=0,
        validate_every=scenario.episodes // CHECKPOINTS,
        watch=watch,
        seed=trial.seed,
        device=device,
    )
    strategies = ["entropy", "auto"] if trial.training == RANDOM else ["entropy"]
    starts, ends = np.array(pauses).T
    return {
        "tests": {"random": curve[-1]} | {strategy: meta_test.score(model, strategy) for strategy in strategies},
        "curve": [point["accuracy"] for point in curve],
        "seconds": float((starts[1:] - ends[:-1]).sum()),
        "reused": model.history.reused_share,
    }
