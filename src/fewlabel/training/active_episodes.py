"""Active episodes: a training context and queries that strategies choose."""

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.episodes import NO_ROW, compact
from fewlabel.models.pipeline import Pipeline
from fewlabel.selection.picking import marked
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.loop import Loop
from fewlabel.training.oracle import Oracle, renumber


class ActiveSelector:
    """Picks the context, then the queries, from a batch of candidate sets, through the labelling loop.

    `stratified` picks have as many of each class as the first candidates, which take turns. That reads classes which
    nobody has paid for, as any balanced episode does.
    """

    def __init__(
        self,
        rows: np.ndarray,
        real: np.ndarray,
        oracle: Oracle,
        pipeline: Pipeline,
        features: Tensor,
        rng: np.random.Generator,
        stratified: bool,
    ) -> None:
        self.rows, self.oracle, self.rng = rows, oracle, rng
        strata = renumber(oracle.values[rows], real) if stratified else np.zeros_like(rows)
        self.strata = strata == np.arange(strata.max() + 1)[:, None, None]  # [strata, B, M]
        mask = torch.as_tensor(real, device=features.device)
        self.loop = Loop(pipeline, features, mask, oracle.kind, make_strategy("random", None), rng)
        self.seen: list[dict[int, int]] = [{} for _ in rows]  # each episode's classes, numbered as they appear

    def context(self, strategy: str | Strategy, among: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Algorithm 1: the model adapts again after each label."""
        quotas = self._quotas(among, sizes)
        if strategy == "random":
            picks = self._first(among, quotas)
            self.loop.tell(picks, self._labels(picks))
            return self._rows(picks)
        self.loop.strategy = make_strategy(strategy, self.oracle.kind)
        asked = []
        for _ in range(sizes.max()):
            asked.append(self.loop.ask(1, self._tensor(among & self._has_room(quotas, self.loop.taken))))
            self.loop.tell(asked[-1], self._labels(asked[-1]))
        return compact(self._rows(torch.cat(asked, 1)))

    def queries(self, strategy: str | Strategy, among: np.ndarray, sizes: np.ndarray, sample: int | None) -> np.ndarray:
        """The top of one ranking; with `sample`, each pick is the best of that many random candidates."""
        quotas = self._quotas(among, sizes)
        if strategy == "random":
            return self._rows(self._first(among, quotas))
        self.loop.strategy = make_strategy(strategy, self.oracle.kind)
        if sample is None:
            tops = [self._top(among & stratum, quota) for stratum, quota in zip(self.strata, quotas, strict=True)]
            return compact(np.hstack(tops))
        asked = []
        for _ in range(sizes.max()):
            open_ = self._open(among) & self._has_room(quotas, self.loop.taken & ~self.loop.labelled)
            drawn = (self.rng.random(among.shape) + ~open_).argsort(1)[:, :sample]
            asked.append(self.loop.ask(1, self._tensor(open_) & marked(self._tensor(drawn), among.shape[1])))
        return compact(self._rows(torch.cat(asked, 1)))

    def _quotas(self, among: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """[strata, B, 1] picks."""
        return (self.strata & among & (among.cumsum(1) <= sizes[:, None])).sum(2, keepdims=True)

    def _has_room(self, quotas: np.ndarray, picked: Tensor) -> np.ndarray:
        """[B, M], true in the strata whose quota is not filled."""
        filled = (self.strata & picked.cpu().numpy()).sum(2, keepdims=True)
        return (self.strata & (filled < quotas)).any(0)

    def _open(self, among: np.ndarray) -> np.ndarray:
        return among & self.loop.eligible().cpu().numpy()

    def _first(self, among: np.ndarray, quotas: np.ndarray) -> Tensor:
        """Candidates come in random order, so the first of each stratum are a fair draw."""
        open_ = self.strata & self._open(among)
        chosen = (open_ & (open_.cumsum(2) <= quotas)).any(0)
        return self._tensor(compact(np.where(chosen, np.arange(among.shape[1]), NO_ROW)))

    def _top(self, among: np.ndarray, quota: np.ndarray) -> np.ndarray:
        rows = self._rows(self.loop.ask(max(int(quota.max()), 1), self._tensor(among)))
        return np.where(np.arange(rows.shape[1]) < quota, rows, NO_ROW)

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
