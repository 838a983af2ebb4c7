"""Labelling a problem with the ensemble, while noting what each expert says of held-back items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.encoders.encoder import Encoder
from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout
from fewlabel.features.reader import ViewReader
from fewlabel.learners.examples import pick
from fewlabel.models.heads.ensemble import LEAST_SHARE, Ensemble, fit_with_signals
from fewlabel.models.pipeline import Pipeline
from fewlabel.policy.networks import Policy, Signals
from fewlabel.selection.outlook import Fits
from fewlabel.selection.strategies import make_strategy
from fewlabel.training.loop import Loop
from fewlabel.training.policy.problems import Problem

RANDOM_SHARE = 0.25  # of the problems, since users bring random labels too
GROWTH = 0.35  # each batch is this share of the labels so far, which keeps practice cheap
SCORED = 400  # held-back items, at most
SOFTNESS = 0.3  # of the decisions, so that the score has a gradient
SCORE_WEIGHT = 3.0  # against the log loss
RECOGNITION_WEIGHT = 0.1  # of telling plain clusters from other problems


@dataclass(frozen=True)
class Checkpoint:
    """Of the classes that have a label, and their held-back items."""

    evidence: Signals  # [1] each
    scores: Tensor  # [Q, ways, EXPERTS + OFFSETS]
    truth: Tensor  # [Q]
    weights: Tensor  # [Q] which give the classes their shares of the pool
    classes_count_alike: bool


@torch.no_grad()
def checkpoints_of(problem: Problem, policy: Policy, rng: np.random.Generator) -> list[Checkpoint]:
    width, mask = problem.pool.shape[-1], torch.ones_like(problem.truth, dtype=torch.bool)
    views = ViewReader(problem.layout or RowLayout.of_vectors(width, width >= EMBEDDING_WIDTH))
    strategy = make_strategy("random" if rng.random() < RANDOM_SHARE else "auto", "classes")
    task = None if problem.task is None else problem.task[None, : mask.shape[1]]
    pipeline = Pipeline(Encoder({}), own_policy=policy, views=views)
    loop = Loop(pipeline, problem.pool, mask, "classes", strategy, rng, task)
    loop.clear(problem.ways, problem.all_named)
    known = torch.tensor([problem.known], dtype=torch.long)
    loop.tell(known, pick(problem.truth, known))
    checkpoints = []
    while (spent := int(loop.labelled.sum())) < problem.budget:
        size = min(max(problem.batch, int(GROWTH * spent)), problem.budget - spent)
        loop.run(lambda rows: pick(problem.truth, rows), size, size)
        ensemble, signals = fit_with_signals(loop.pools[0], loop.labels(0))
        loop.fitted = Fits.of(ensemble, loop.pools[0].features)
        if ensemble.present.sum() > 1:
            checkpoints.append(_checkpoint(problem, ensemble, signals))
    return [checkpoint for checkpoint in checkpoints if len(checkpoint.truth)]


def _checkpoint(problem: Problem, ensemble: Ensemble, signals: Signals) -> Checkpoint:
    present = torch.from_numpy(ensemble.present)
    rows = present[problem.held_truth[0]].nonzero()[:, 0]
    rows = rows[:: len(rows) // (SCORED + 1) + 1]
    truth = problem.held_truth[0, rows]
    weights = (problem.truth[0].bincount(minlength=problem.ways) / truth.bincount(minlength=problem.ways))[truth]
    task = 0 if problem.task is None else problem.task[problem.pool.shape[1] :][rows.numpy()]
    each = np.broadcast_arrays(*ensemble.scores(Features.of(problem.held[0, rows], task)))
    scores = torch.from_numpy(np.stack(each, -1)).float()[:, present]
    renumbered = (present.cumsum(0) - 1)[truth]
    return Checkpoint(signals, scores, renumbered, weights / weights.sum(), problem.classes_count_alike)


def blend_loss(policy: Policy, checkpoints: Sequence[Checkpoint]) -> Tensor:
    """The log loss, which calibrates, less the score of the decisions, and the loss of telling which picker suits."""
    evidence = {
        name: torch.cat([checkpoint.evidence[name] for checkpoint in checkpoints]) for name in policy.features["blend"]
    }
    losses = []
    for checkpoint, weights, rare_emphasis, clustered in zip(checkpoints, *policy.blend(evidence), strict=True):
        logits = checkpoint.scores @ weights
        share = checkpoint.weights @ logits.detach().softmax(1)
        deciding = logits - rare_emphasis * (share + LEAST_SHARE).log()
        # The scale is taken out, or sharper probabilities alone would seem to decide better.
        decisions = (deciding / (SOFTNESS * logits.std(1).mean().clamp(min=1))).softmax(1)
        log_loss = checkpoint.weights @ F.cross_entropy(logits, checkpoint.truth, reduction="none")
        is_clustered = torch.tensor(float(checkpoint.classes_count_alike))
        recognition = F.binary_cross_entropy_with_logits(clustered, is_clustered)
        losses.append(log_loss - SCORE_WEIGHT * score(decisions, checkpoint) + RECOGNITION_WEIGHT * recognition)
    return torch.stack(losses).mean()


def score(decisions: Tensor, checkpoint: Checkpoint) -> Tensor:
    """Balanced accuracy or macro F1, of decisions [Q, ways] that may be soft."""
    truth = F.one_hot(checkpoint.truth, decisions.shape[1])
    hits, actual, predicted = (checkpoint.weights @ part.float() for part in (decisions * truth, truth, decisions))
    sizes = actual if checkpoint.classes_count_alike else (actual + predicted) / 2
    return (hits[actual > 0] / sizes[actual > 0]).mean()
