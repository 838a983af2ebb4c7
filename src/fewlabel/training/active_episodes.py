"""Active episodes: a training context and queries that strategies choose."""

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.episodes import NO_ROW, compact
from fewlabel.models.pipeline import Pipeline
from fewlabel.selection.loop import Loop
from fewlabel.selection.picking import marked
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.oracle import Oracle


class ActiveSelector:
    """Picks the context, then the queries, from a batch of candidate sets, through the labelling loop."""

    def __init__(
        self,
        rows: np.ndarray,
        real: np.ndarray,
        oracle: Oracle,
        pipeline: Pipeline,
        features: Tensor,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.oracle, self.rng = rows, oracle, rng
        mask = torch.as_tensor(real, device=features.device)
        self.loop = Loop(pipeline, features, mask, oracle.kind, make_strategy("random", None), rng)
        self.seen: list[dict[int, int]] = [{} for _ in rows]  # each episode's classes, numbered as they appear

    def context(self, strategy: str | Strategy, among: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Algorithm 1: the model adapts again after each label."""
        if strategy == "random":
            picks = [self._first(among, sizes[:, None])]
            self.loop.tell(picks[0], self._labels(picks[0]))
        else:
            self.loop.use(make_strategy(strategy, self.oracle.kind))
            picks = []
            for taken in range(sizes.max()):
                picks.append(self.loop.ask(1, self._tensor(among & (taken < sizes[:, None]))))
                self.loop.tell(picks[-1], self._labels(picks[-1]))
        return compact(self._rows(torch.cat(picks, 1)))

    def queries(self, strategy: str | Strategy, among: np.ndarray, size: int, sample: int | None) -> np.ndarray:
        """The top of one ranking; with `sample`, each pick is the best of that many random candidates."""
        if strategy == "random":
            return compact(self._rows(self._first(among, size)))
        self.loop.use(make_strategy(strategy, self.oracle.kind))
        if sample is None:
            return compact(self._rows(self.loop.ask(size, self._tensor(among))))
        picks = []
        for _ in range(size):
            open_ = among & self.loop.eligible().cpu().numpy()
            drawn = (self.rng.random(among.shape) + ~open_).argsort(1)[:, :sample]
            picks.append(self.loop.ask(1, self._tensor(open_) & marked(self._tensor(drawn), among.shape[1])))
        return compact(self._rows(torch.cat(picks, 1)))

    def _first(self, among: np.ndarray, count: np.ndarray | int) -> Tensor:
        """Candidates come in random order, with balanced classes taking turns, so the first are a fair draw."""
        among = among & self.loop.eligible().cpu().numpy()
        chosen = among & (among.cumsum(1) <= count)
        return self._tensor(compact(np.where(chosen, np.arange(among.shape[1]), NO_ROW)))

    def _labels(self, picks: Tensor) -> Tensor:
        rows = self._rows(picks)
        labels = self.oracle(rows)
        if self.oracle.kind.has_classes:
            for seen, codes, real in zip(self.seen, labels, rows != NO_ROW, strict=True):
                codes[real] = [seen.setdefault(code, len(seen)) for code in codes[real].tolist()]
        return self._tensor(labels)

    def _rows(self, picks: Tensor) -> np.ndarray:
        positions = picks.cpu().numpy()
        return np.where(positions == NO_ROW, NO_ROW, np.take_along_axis(self.rows, positions, 1))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.loop.mask.device)
