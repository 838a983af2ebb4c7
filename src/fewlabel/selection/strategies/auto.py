"""The default: a meta-learned ranking where classes are clusters, and variance reduction elsewhere."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.learners.examples import pick
from fewlabel.policy.candidate_features import LabelledRows
from fewlabel.policy.candidates import Candidates, untouched
from fewlabel.policy.pool_kernels import PoolKernels
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import best, drawn, greedy, marked, rows_of, within
from fewlabel.selection.sampling import RANDOM_SHARE
from fewlabel.selection.strategies.base import Strategy
from fewlabel.selection.strategies.entropy import Entropy
from fewlabel.selection.strategies.variance import Variance, by_process

# Beyond the sample, each request looks at this many items of a large pool, and adds the most doubtful.
SCANNED, SHORTLISTED = 4096, 512
RANKED_OF_A_CLASS = 2  # labels, after which a trained learner gets the items that it is least sure of
MOST_LABELS = 2048  # that candidates are compared with


@dataclass(frozen=True)
class Pools:
    pool: Tensor
    mask: Tensor

    @cached_property
    def kernels(self) -> PoolKernels:  # only the ranker needs them
        return PoolKernels.of(self.pool, self.mask)


class Auto(Strategy):
    """The ranker is a small network, trained to predict how much each candidate's label adds to accuracy."""

    random_share = RANDOM_SHARE
    reason = "the policy expected its label to add the most accuracy"

    def start(self, pool: Tensor, mask: Tensor) -> Pools:
        return Pools(pool, mask)

    def pick(self, state: Pools, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        if not outlook.kind.has_classes:
            return Variance().pick(state.mask, outlook, eligible, n, rng)
        ranked = clusters_lead(outlook)[:, None]
        if not ranked.any():
            return by_process(outlook, eligible, n, rng)
        if outlook.fits().is_learned:
            return for_a_learner(state, outlook, eligible, n, rng)
        picks = by_ranker(state.kernels, outlook, eligible, n, rng)
        return picks if ranked.all() else torch.where(ranked, picks, by_process(outlook, eligible & ~ranked, n, rng))

    def explain(self, outlook: Outlook) -> str:
        if outlook.kind.has_classes and outlook.fits().is_learned and is_past_the_ranker(outlook).all():
            return Entropy.reason
        return self.reason if outlook.kind.has_classes and clusters_lead(outlook).all() else Variance.reason


def clusters_lead(outlook: Outlook) -> Tensor:
    """[B]. A head without a process leaves all to the ranker."""
    leads = [head.clusters_lead for head, _ in outlook.fits().default] or [True] * len(outlook.labelled)
    return torch.tensor(leads, device=outlook.labelled.device)


def is_past_the_ranker(outlook: Outlook) -> Tensor:
    """[B]. The ranker finds each class's first examples. It never practised on a trained learner's mistakes."""
    ways = outlook.classes(outlook.y.new_zeros(len(outlook.y), 1)).logits.shape[-1]
    return (outlook.labelled.sum(1) >= RANKED_OF_A_CLASS * ways) & (ways > 1)


def for_a_learner(state: Pools, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
    if not (is_past := is_past_the_ranker(outlook)[:, None]).any():
        return by_ranker(state.kernels, outlook, eligible, n, rng)
    scanned = drawn(eligible, max(SCANNED, n), rng)
    picks = within(scanned, best(outlook.classes(scanned).entropy(), scanned >= 0, n, rng))
    return picks if is_past.all() else torch.where(is_past, picks, by_ranker(state.kernels, outlook, eligible, n, rng))


def by_ranker(pool: PoolKernels, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
    def score(candidates: Candidates) -> Tensor:
        features = candidates.features()
        # Practice has few pools of wholly separate clusters, so visiting each is not left to the network.
        first = untouched(features) & candidates.open
        return outlook.policy().rank(features).masked_fill(first.any(1, keepdim=True) & ~first, -torch.inf)

    candidates = shortlist(pool, outlook, eligible, n, rng)
    return within(candidates.rows, greedy(candidates, score, Candidates.after, candidates.open, n, rng))


def shortlist(pool: PoolKernels, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Candidates:
    rows = pool.graph.rows
    if (outside := eligible & ~marked(rows, eligible.shape[1])).any():
        scanned = drawn(outside, max(SCANNED, n), rng)
        doubt = -outlook.classes(scanned).deciding().margin()
        doubtful = best(doubt, scanned >= 0, min(max(SHORTLISTED, n), doubt.shape[1]), rng)
        rows = torch.cat([rows, within(scanned, doubtful)], 1)
    beliefs = outlook.classes(rows).deciding()
    known = F.pad(rows_of(outlook.labelled)[:, :MOST_LABELS], (0, 1), value=-1)
    counts = torch.zeros_like(beliefs.logits[:, 0]).scatter_add_(1, outlook.y, outlook.labelled.float())
    labelled = LabelledRows(known, pick(outlook.y, known), counts, outlook.all_classes_named)
    return Candidates.of(pool, rows, eligible, beliefs, labelled, rows_of(outlook.pending)[:, :MOST_LABELS])
