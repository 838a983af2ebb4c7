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
from fewlabel.training.episode_batch import EpisodeBatch, candidate_features, gather_features
from fewlabel.training.episode_source import CANDIDATES_PER_CLASS, first_rows, fitting_size, padded
from fewlabel.training.oracle import Oracle
from fewlabel.training.trainer import train
from fewlabel.training.validation import errors

RANDOM = "RANDOM"
TRAINING: dict[str, dict[str, Any]] = {
    RANDOM: {},
    "RANDOMx2": {},
    "TrQry": {"query_strategy": "entropy"},
    "TrCtx": {"context_strategy": "entropy"},
    "TrCtx+TrQry": {"context_strategy": "entropy", "query_strategy": "entropy"},
    "TrQry of 59": {"query_strategy": "entropy", "query_sample": 59},
}
DOUBLE = "double"  # a random test context of twice the size
# Outer and inner rates. Conv4 has the paper's 0.05; the rest were chosen under RANDOM, without the test classes.
RATES = {
    "conv4": {"protonet": (0.05, 0), "fomaml": (0.05, 0.01), "protomaml": (0.05, 0.01)},
    "small": {"protonet": (0.05, 0), "fomaml": (0.05, 0.3), "protomaml": (0.01, 0.01)},
    "linear": {"protonet": (0.001, 0), "fomaml": (0.05, 0.03), "protomaml": (0.01, 0.01)},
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
    checkpoints: int = 20
    strategies: tuple[str, ...] = ("entropy",)  # for the test context, besides a random one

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
    """Test episodes that depend on the seed alone, each with two sets of random queries.

    The paper's are among the candidates that the context left, so a strategy that takes the hard items makes them
    easier. The held-out ones are set aside first, and are the same for every strategy.
    """

    def __init__(self, images: Images, scenario: Scenario, seed: int, device: str) -> None:
        self.data, self.balanced, self.seed, self.device = images.dataset(), scenario.balanced, seed, device
        self.oracle, rng = Oracle(self.data, CLASSES), np.random.default_rng([seed, 1])
        sampler = EpisodeSampler(self.data, rng, by_class=True, ways=scenario.ways)
        items = scenario.size + scenario.candidates
        rows = sampler.draw(scenario.test_episodes, items, 0, rng, balanced=scenario.balanced).context
        self.sizes = fitting_size(scenario.size, rows, items)
        self.held_out = first_rows(rows, self.sizes)
        self.pools = first_rows(rows, np.full(len(rows), scenario.candidates), self.sizes)
        self.encoded: torch.Tensor | None = None

    def score(self, model: Model, strategy: str) -> dict[str, Any]:
        """Each measure on the paper's queries and on the held-out ones. Only the paper's accuracy is timed."""
        if self.encoded is None:
            self.encoded = model.encoder(self.data.inputs).to(self.device)
        pipeline, start = Pipeline(model.encoder, model, "model").on(self.device), time.process_time()
        context, queries = self.episodes(pipeline, strategy)
        tasks = np.arange(len(context))
        batches = [EpisodeBatch.of(Episodes(tasks, context, rows), self.oracle) for rows in (queries, self.held_out)]
        accuracy, seconds = self._accuracy(pipeline, batches[0]), time.process_time() - start
        found = {"accuracy": [accuracy, self._accuracy(pipeline, batches[1])], "seconds": seconds}
        if model.blueprint.learner == "protonet":
            found["distance"] = [self._distance(pipeline, batch) for batch in batches]
        return found

    def episodes(self, pipeline: Pipeline, strategy: str) -> tuple[np.ndarray, np.ndarray]:
        """The context, and queries from the candidates that it left."""
        if strategy in ("random", DOUBLE):
            sizes = self.sizes * (2 if strategy == DOUBLE else 1)
            return first_rows(self.pools, sizes), first_rows(self.pools, self.sizes, sizes)
        assert self.encoded is not None
        distinct, places = np.unique(self.pools, return_inverse=True)
        features, places = candidate_features(pipeline, self.encoded, distinct), places.reshape(self.pools.shape)
        together = max(2_000_000 // self.pools.shape[1] ** 2, 1) if features.ndim == 2 else 1
        context, queries, rng = [], [], np.random.default_rng(self.seed)
        for part in (slice(start, start + together) for start in range(0, len(self.pools), together)):
            rows, sizes, pools = self.pools[part], self.sizes[part], features[torch.from_numpy(places[part])]
            selector = ActiveSelector(rows, rows != NO_ROW, self.oracle, pipeline, pools, rng, self.balanced)
            context += list(selector.context(strategy, rows != NO_ROW, sizes))
            queries += list(selector.queries("random", rows != NO_ROW, sizes, None))
        return padded(context), padded(queries)

    def _accuracy(self, pipeline: Pipeline, batch: EpisodeBatch) -> float:
        assert self.encoded is not None
        return 100 - 100 * float(errors(pipeline, CLASSES, self.encoded, batch).mean())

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
    curve: list[dict[str, Any]] = []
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
        balanced=scenario.balanced,
        disjoint=True,
        steps=scenario.episodes,
        tasks_per_step=1,
        optimizer="sgd",
        lr=lr,
        inner_lr=inner_lr,
        inner_steps=5 if trial.learner == "fomaml" else 1,
        distance="euclidean" if trial.learner == "protonet" else "squared",  # ProtoMAML's linear head needs the square
        validation=0,
        validate_every=scenario.episodes // scenario.checkpoints,
        watch=watch,
        seed=trial.seed,
        device=device,
        **TRAINING[trial.training],
    )
    # Only what some study reads, since an active test can take longer than the training.
    first = scenario.strategies[:1]
    strategies = {RANDOM: (DOUBLE, *scenario.strategies), "TrQry": first, "TrCtx": first}.get(trial.training, ())
    starts, ends = np.array(pauses).T
    return {
        "tests": {"random": curve[-1]} | {strategy: meta_test.score(model, strategy) for strategy in strategies},
        "curve": [float(np.mean(point["accuracy"])) for point in curve],
        "seconds": float((starts[1:] - ends[:-1]).sum()),
        "reused": model.history.reused_share,
    }
