"""Training episodes with their labels, chosen at random or by the labelling loop."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.episodes import DEFAULT_WAYS, NO_ROW, Episodes, EpisodeSampler, compact
from fewlabel.data.kinds import Kind
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.active_episodes import ActiveSelector
from fewlabel.training.episode_batch import EpisodeBatch, candidate_features
from fewlabel.training.oracle import Oracle
from fewlabel.training.settings import Settings

CANDIDATES_PER_CLASS = 50
DISJOINT_DRAWS = 20  # of tasks and classes, before an episode settles for used items


def fitting_size(size: int, rows: np.ndarray, candidates: int) -> np.ndarray:
    """[B] sizes that still leave a choice where a candidate set [B, M] is smaller than asked, as Omniglot's are."""
    available = (rows != NO_ROW).sum(1)
    return np.clip(np.maximum(available // 4, available * size // candidates), 1, size)


def first_rows(rows: np.ndarray, counts: np.ndarray, skipped: np.ndarray | None = None) -> np.ndarray:
    """The first `counts` [B] of rows [B, M], after those `skipped` [B]."""
    position = np.arange(rows.shape[1]) - (0 if skipped is None else skipped[:, None])
    return compact(np.where((position >= 0) & (position < counts[:, None]), rows, NO_ROW))


@dataclass(frozen=True)
class Draw:
    """Candidate sets, and the episodes that random selection takes from them."""

    candidates: Episodes
    random: Episodes

    def reuse(self, used: np.ndarray) -> float:
        rows = self.random.rows
        return float(used[rows[rows != NO_ROW]].mean())


class EpisodeSource:
    """Draws the episodes of some of a dataset's rows, as the settings ask."""

    def __init__(
        self, data: Dataset, rows: np.ndarray, kind: Kind, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.settings, self.kind, self.rng = settings, kind, rng
        self.rows = np.append(rows, NO_ROW)
        part = data.take(rows)
        by_class = self._samples_classes(data)
        half_task = max(int(np.median(np.bincount(part.task_codes()))) // 2, 1)
        fixed_context = (settings.context_size or half_task) if settings.fixed_split else None
        self.sampler = EpisodeSampler(part, rng, by_class=by_class, ways=settings.ways, first=fixed_context)

        default_size = fixed_context or self._default_size(half_task)
        self.context_size = settings.context_size or default_size
        self.query_size = settings.query_size or (self.context_size if kind.has_classes else default_size)
        ways = self.sampler.ways if by_class else DEFAULT_WAYS
        twice_an_episode = 2 * (self.context_size + self.query_size)
        self.candidates = settings.candidates or max(CANDIDATES_PER_CLASS * ways, twice_an_episode)
        self.slots = 0  # items in the episodes so far, counted each time

    def _samples_classes(self, data: Dataset) -> bool:
        """A task's own mix of classes is kept unless the episodes are to be balanced or narrowed."""
        settings = self.settings
        if not self.kind.has_classes or settings.oracle is not None or settings.fixed_split:
            return False
        return data.task is None or settings.balanced or settings.ways is not None

    def _default_size(self, half_task: int) -> int:
        if self.sampler.by_class:
            return 5 * self.sampler.ways
        return min(half_task, 25 if self.kind.has_classes else 10)

    def random(self, count: int, oracle: Oracle, query_size: int | None = None) -> EpisodeBatch:
        """Episodes with random context and queries, whatever the strategies."""
        return EpisodeBatch.of(self._draw(count, query_size or self.query_size).random, oracle)

    def training_batch(self, count: int, oracle: Oracle, pipeline: Pipeline, encoded: Tensor) -> EpisodeBatch:
        """Episodes to train on. `pipeline` holds the current model, for the strategies."""
        if not self.settings.disjoint:
            draw = self._draw(count, self.query_size, active=self.settings.is_active)
            return self._paid(self._select(draw, oracle, pipeline, encoded), oracle)
        # One at a time, so that each knows what the one before has used.
        singles = []
        for _ in range(count):
            singles.append(self._select(self._disjoint_draw(oracle.used), oracle, pipeline, encoded))
            self._paid(singles[-1], oracle)
        sides = ([e.context[0] for e in singles], [e.query[0] for e in singles])
        return EpisodeBatch.of(Episodes(np.concatenate([e.tasks for e in singles]), *map(padded, sides)), oracle)

    def _paid(self, episodes: Episodes, oracle: Oracle) -> EpisodeBatch:
        batch = EpisodeBatch.of(episodes, oracle)
        self.slots += int((batch.rows != NO_ROW).sum())
        return batch

    def _disjoint_draw(self, used: np.ndarray) -> Draw:
        """One episode that needs no used item, or else the one that needs fewest. Every mode draws alike."""
        avoid, draws = used[self.rows], []
        for _ in range(DISJOINT_DRAWS if self.sampler.spare(avoid) >= self.context_size else 1):
            draws.append(self._draw(1, self.query_size, avoid, self.settings.is_active))
            if not draws[-1].reuse(used):
                break
        return min(draws, key=lambda draw: draw.reuse(used))

    def _draw(self, count: int, query_size: int, avoid: np.ndarray | None = None, active: bool = False) -> Draw:
        balanced, separate = self.settings.balanced or not self.sampler.by_class, self.sampler.separate

        def sample(context_size: int, query_size: int) -> Episodes:
            drawn = self.sampler.draw(count, context_size, query_size, self.rng, balanced=balanced, avoid=avoid)
            return Episodes(drawn.tasks, self.rows[drawn.context], self.rows[drawn.query])

        if not active and (balanced or separate):  # the sampler's own episodes need no candidates
            episodes = sample(self.context_size, query_size)
            return Draw(episodes, episodes)
        if separate:  # where time or groups keep the two sides apart, each has candidates of its own
            pools = sample(self.candidates, self.candidates)
            context = first_rows(pools.context, self._most(self.context_size, pools.rows))
            query = first_rows(pools.query, self._most(query_size, pools.rows))
        else:
            pools = sample(self.candidates, 0)
            rows = pools.context
            sizes = np.minimum(self._sizes(rows, self.context_size, query_size), self._most(self.context_size, rows))
            context, query = first_rows(rows, sizes), first_rows(rows, self._most(query_size, rows), sizes)
        return Draw(pools, Episodes(pools.tasks, context, query))

    def _most(self, size: int, rows: np.ndarray) -> np.ndarray:
        return fitting_size(size, rows, self.candidates) if self.settings.candidates else np.full(len(rows), size)

    @staticmethod
    def _sizes(candidates: np.ndarray, context_size: int, query_size: int) -> np.ndarray:
        """[B] context sizes that leave a small candidate set its share of queries."""
        available = (candidates != NO_ROW).sum(1)
        return np.clip(available * context_size // (context_size + query_size), 1, context_size)

    def _select(self, draw: Draw, oracle: Oracle, pipeline: Pipeline, encoded: Tensor) -> Episodes:
        """The strategies pick the context and then the queries, as many of each as random selection takes."""
        settings, rows = self.settings, draw.candidates.rows
        if not settings.is_active:
            return draw.random
        real = rows != NO_ROW
        if settings.disjoint and not draw.reuse(oracle.used):
            real &= ~oracle.used[rows]
        early = np.arange(rows.shape[1]) < draw.candidates.context.shape[1]
        for_context, for_queries = real & early, real & ~early if self.sampler.separate else real
        context_sizes, query_sizes = ((side != NO_ROW).sum(1) for side in (draw.random.context, draw.random.query))

        features, stratified = candidate_features(pipeline, encoded, rows), settings.balanced and self.sampler.by_class
        selector = ActiveSelector(rows, real, oracle, pipeline, features, self.rng, stratified)
        context = selector.context(settings.context_strategy, for_context, context_sizes)
        query = selector.queries(settings.query_strategy, for_queries, query_sizes, settings.query_sample)
        return Episodes(draw.candidates.tasks, context, query)


def padded(rows: list[np.ndarray]) -> np.ndarray:
    width = max(map(len, rows))
    return np.stack([np.pad(row, (0, width - len(row)), constant_values=NO_ROW) for row in rows])
