"""Labelling a problem with the pool head, while noting what other candidates would have gained."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.encoders.encoder import Encoder
from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.learners.examples import Examples, pick
from fewlabel.models.heads.pool import PoolHead, PoolStructure
from fewlabel.models.pipeline import Pipeline
from fewlabel.policy.feature_names import CANDIDATE
from fewlabel.policy.networks import Policy, stacked
from fewlabel.selection.picking import best, drawn, rows_of
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.auto import Pools, shortlist
from fewlabel.training.loop import Loop
from fewlabel.training.policy.problems import Problem

TRIED = 24  # candidates at a step
STEPS_TRIED = 8
SCORED = 200  # held-back items, at most


@dataclass(frozen=True)
class Lookahead:
    """What each of some candidates would have gained at one step."""

    features: Tensor  # [TRIED, F]
    gains: Tensor  # [TRIED] held-out soft balanced accuracy after labelling each


@dataclass(frozen=True)
class Rollout:
    problem: Problem
    statistics: PoolStructure
    order: Tensor  # the rows as they were labelled
    lookaheads: list[Lookahead]

    def beliefs(self, head: PoolHead, rows: Tensor) -> ClassBeliefs:
        """About the held-back items, for each of the label sets rows [K, n]. NO_ROW is padding."""
        problem = self.problem
        labelled = Examples(problem.pool[0, rows], problem.truth[0, rows], rows >= 0, problem.ways)
        beliefs = head.bind(head.fit(self.statistics, labelled))(problem.held[:, self.scored])
        assert isinstance(beliefs, ClassBeliefs)
        return beliefs

    @property
    def scored(self) -> slice:
        return slice(None, None, -(-self.problem.held.shape[1] // SCORED))

    def truth(self, count: int) -> Tensor:
        return self.problem.held_truth[:, self.scored].expand(count, -1)


@torch.no_grad()
def roll_out(problem: Problem, policy: Policy, strategy: str, try_others: bool, rng: np.random.Generator) -> Rollout:
    mask = torch.ones_like(problem.truth, dtype=torch.bool)
    pipeline = Pipeline(Encoder({}), own_policy=policy)
    loop = Loop(pipeline, problem.pool, mask, "classes", make_strategy(strategy, "classes"), rng)
    loop.clear(problem.ways, problem.all_named)
    order = torch.tensor([problem.known], dtype=torch.long)
    loop.tell(order, pick(problem.truth, order))
    rollout, pools = Rollout(problem, loop.statistics, order[0], []), Pools(problem.pool, mask)
    starts = range(len(problem.known), problem.budget, problem.batch)
    tried = set(rng.permutation(len(starts))[: STEPS_TRIED * try_others])
    for step, spent in enumerate(starts):
        size = min(problem.batch, problem.budget - spent)
        # The lookahead is for one place in the batch, with those before it pending.
        before = int(rng.integers(size)) if step in tried else size
        rows = loop.ask(before) if before else order[:, :0]
        if before < size:
            if loop.eligible().sum() >= TRIED:
                rollout.lookaheads.append(_look_ahead(rollout, loop, pools, strategy == "auto"))
            rows = torch.cat([rows, loop.ask(size - before)], 1)
        loop.tell(rows, pick(problem.truth, rows))
        order = torch.cat([order, rows], 1)
    return Rollout(problem, rollout.statistics, order[order >= 0], rollout.lookaheads)


def _look_ahead(rollout: Rollout, loop: Loop, pools: Pools, trust_ranker: bool) -> Lookahead:
    """Half of the candidates are spread over the current favourites, and half are random."""
    outlook = loop.outlook()
    candidates = shortlist(
        (loop.picker.state(loop.strategy, loop.taken) if trust_ranker else pools).kernels,
        outlook,
        loop.eligible(),
        1,
        loop.rng,
    )
    features = candidates.features()
    gains = [name for name in CANDIDATE if name.startswith("gain")]
    promise = outlook.policy().rank(features) if trust_ranker else stacked(features, gains).amax(2)
    ranking = best(promise, candidates.open, int(candidates.open.sum()), loop.rng)[0]
    spaced = (np.arange(TRIED // 2) + np.linspace(0, 1, TRIED // 2) ** 2 * len(ranking) / 4).astype(int)
    places = torch.cat([ranking[spaced], drawn(candidates.open, TRIED // 2, loop.rng)[0]])
    rows = torch.cat([rows_of(loop.taken).expand(TRIED, -1), candidates.rows[0, places, None]], 1)
    assert isinstance(loop.head, PoolHead)
    truth = rollout.truth(TRIED)
    # Every class counts alike, or a rare one would never be worth a label.
    weights = F.normalize(1 / truth[0].bincount()[truth[0]], p=1, dim=0)
    accuracies = (-rollout.beliefs(loop.head, rows).loss(truth)).exp() @ weights
    return Lookahead(stacked(features, outlook.policy().features["candidate"])[0, places], accuracies)
