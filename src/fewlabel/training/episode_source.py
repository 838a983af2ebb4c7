"""Training episodes with their labels, chosen at random or by the labelling loop."""

import numpy as np
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.episodes import DEFAULT_WAYS, NO_ROW, Episodes, EpisodeSampler, compact
from fewlabel.data.kinds import Kind
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.active_episodes import ActiveSelector
from fewlabel.training.episode_batch import EpisodeBatch, gather_features
from fewlabel.training.oracle import Oracle
from fewlabel.training.settings import Settings

CANDIDATES_PER_CLASS = 50


def fitting_size(size: int, rows: np.ndarray, candidates: int) -> np.ndarray:
    """[B] sizes that still leave a choice where a candidate set [B, M] is smaller than asked, as Omniglot's are."""
    available = (rows != NO_ROW).sum(1)
    return np.clip(np.maximum(available // 4, available * size // candidates), 1, size)


def first_rows(rows: np.ndarray, counts: np.ndarray, skipped: np.ndarray | None = None) -> np.ndarray:
    """The first `counts` [B] of rows [B, M], after those `skipped` [B]."""
    position = np.arange(rows.shape[1]) - (0 if skipped is None else skipped[:, None])
    return compact(np.where((position >= 0) & (position < counts[:, None]), rows, NO_ROW))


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
        return EpisodeBatch.of(self._draw(count, self.context_size, query_size or self.query_size, None), oracle)

    def training_batch(self, count: int, oracle: Oracle, pipeline: Pipeline, encoded: Tensor) -> EpisodeBatch:
        """Episodes to train on. `pipeline` holds the current model, for the strategies."""
        if not self.settings.disjoint:
            return self._paid(self._episodes(count, oracle, pipeline, encoded), oracle)
        # One at a time, so that each knows what the one before has used.
        singles = []
        for _ in range(count):
            singles.append(self._episodes(1, oracle, pipeline, encoded))
            self._paid(singles[-1], oracle)
        sides = ([e.context[0] for e in singles], [e.query[0] for e in singles])
        return EpisodeBatch.of(Episodes(np.concatenate([e.tasks for e in singles]), *map(padded, sides)), oracle)

    def _paid(self, episodes: Episodes, oracle: Oracle) -> EpisodeBatch:
        batch = EpisodeBatch.of(episodes, oracle)
        self.slots += int((batch.rows != NO_ROW).sum())
        return batch

    def _draw(self, count: int, context_size: int, query_size: int, used: np.ndarray | None) -> Episodes:
        avoid = None if used is None else used[self.rows]
        balanced = self.settings.balanced or not self.sampler.by_class
        if balanced or self.sampler.separate or query_size == 0:
            drawn = self.sampler.draw(count, context_size, query_size, self.rng, balanced=balanced, avoid=avoid)
            return Episodes(drawn.tasks, self.rows[drawn.context], self.rows[drawn.query])
        pools = self._draw(count, self.candidates, 0, used)
        rows = pools.context
        sizes = np.minimum(self._sizes(rows, context_size, query_size), self._most(context_size, rows))
        return Episodes(pools.tasks, first_rows(rows, sizes), first_rows(rows, self._most(query_size, rows), sizes))

    def _most(self, size: int, rows: np.ndarray) -> np.ndarray:
        return fitting_size(size, rows, self.candidates) if self.settings.candidates else np.full(len(rows), size)

    @staticmethod
    def _sizes(candidates: np.ndarray, context_size: int, query_size: int) -> np.ndarray:
        """[B] context sizes that leave a small candidate set its share of queries."""
        available = (candidates != NO_ROW).sum(1)
        return np.clip(available * context_size // (context_size + query_size), 1, context_size)

    def _episodes(self, count: int, oracle: Oracle, pipeline: Pipeline, encoded: Tensor) -> Episodes:
        settings, used = self.settings, oracle.used if self.settings.disjoint else None
        if not settings.is_active:
            return self._draw(count, self.context_size, self.query_size, used)
        return self._active_episodes(count, used, oracle, pipeline, encoded)

    def _active_episodes(
        self, count: int, used: np.ndarray | None, oracle: Oracle, pipeline: Pipeline, encoded: Tensor
    ) -> Episodes:
        """Draw candidate sets, and let the strategies pick the context and then the queries."""
        settings, separate = self.settings, self.sampler.separate
        pools = self._draw(count, self.candidates, self.candidates if separate else 0, used)
        rows = np.hstack([pools.context, pools.query])
        real = rows != NO_ROW
        if used is not None:  # used items are offered only once too few others are left
            fresh = real & ~used[rows]
            real = np.where(fresh.sum(1, keepdims=True) >= self.context_size + self.query_size, fresh, real)
        # Where time or groups keep the two sides apart, each has candidates of its own.
        early = np.arange(rows.shape[1]) < pools.context.shape[1]
        for_context, for_queries = real & early, real & ~early if separate else real
        sizes = self._sizes(np.where(real, rows, NO_ROW), self.context_size, 0 if separate else self.query_size)
        sizes = np.minimum(sizes, self._most(self.context_size, rows))

        selector = ActiveSelector(rows, real, oracle, pipeline, gather_features(pipeline, encoded, rows), self.rng)
        context = selector.context(settings.context_strategy, for_context, sizes)
        query = selector.queries(settings.query_strategy, for_queries, self.query_size, settings.query_sample)
        return Episodes(pools.tasks, context, first_rows(query, self._most(self.query_size, rows)))


def padded(rows: list[np.ndarray]) -> np.ndarray:
    width = max(map(len, rows))
    return np.stack([np.pad(row, (0, width - len(row)), constant_values=NO_ROW) for row in rows])
