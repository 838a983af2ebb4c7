"""The default head for classes: the pool head, a Gaussian process and trees, weighed by the evidence.

The pool head leads while labels are few and classes are clusters. The process finds the views and columns that the
labels follow. The policy sets each expert's weight, which also calibrates the probabilities.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from fewlabel.features.layout import RowLayout
from fewlabel.learners.beliefs import ABSENT, ClassBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.pool import PoolFit, PoolHead, PoolStructure
from fewlabel.models.heads.views import PoolSample, ViewHead, ViewPosterior, each_pool
from fewlabel.models.process.fitting import fit_process, with_forest
from fewlabel.models.process.regression import Regression, RegressionState
from fewlabel.models.states import restored
from fewlabel.policy.blend_features import Evidence, blend_features, likeliest_slope
from fewlabel.policy.many_classes import towards_clusters
from fewlabel.policy.networks import EXPERTS, Features

JUDGED_ON = 512  # items of the pool's sample
LEAST_SCORE = 0.03  # added before a logarithm, since a regression's scores reach zero
LEAST_SHARE = 0.003  # likewise, for a class's share
CLUSTERS_LEAD = 0.3  # the probability of clusters from which the ranker picks
EVERY_TASK = -1
FEWEST_TASKS = 3  # with labels, from which a class that only one of them uses is taken for its own


@dataclass(frozen=True)
class Experts:
    clusters: PoolFit
    regressions: list[RegressionState]
    offsets: Tensor  # [B, 1, ways, OFFSETS] log shares of the pool by the pool head, and of the labels
    owner: Tensor  # [B, 1, ways] the only task that may be given a class, or EVERY_TASK


@dataclass(frozen=True)
class EnsembleFit:
    experts: Experts
    weights: Tensor  # [B, EXPERTS + OFFSETS]
    bias: Tensor  # [B, 1, ways] for decisions
    clustered: Tensor  # [B] the probability that each class is one cluster


@dataclass(frozen=True)
class Ensemble(ViewPosterior):
    layout: RowLayout
    fit: EnsembleFit
    evidence: Features = field(default_factory=dict)  # [B] that the weights were set by, for the policy's training

    def __call__(self, x: Tensor) -> ClassBeliefs:
        logits = (self.scores(x) @ self.fit.weights[:, None, :, None])[..., 0]
        return ClassBeliefs(logits.masked_fill(~self.allowed(x), ABSENT), self.fit.bias)

    def clusters_lead(self) -> Tensor:
        """Until two classes are known, covering the pool is all that can be done."""
        return (self.fit.clustered >= CLUSTERS_LEAD) | (self.fit.experts.clusters.present.sum(1) < 2)

    def left_out(self) -> np.ndarray:
        """[n, ways], the first pool's probabilities for each example without its label, by the process alone."""
        regression, present = self.regressions[0], self.fit.experts.clusters.present[0].cpu().numpy()
        if regression.is_empty:
            return np.zeros((0, len(present)))
        scores = np.where(present, regression.left_out()[0], -1e3)
        return softmax(likeliest_slope(scores, regression.labels().argmax(1)) * scores, 1)

    def scores(self, x: Tensor) -> Tensor:
        """[B, N, ways, EXPERTS + OFFSETS], which the logits are a weighted sum of."""
        pools = list(zip(self.regressions, x.cpu().numpy(), strict=True))
        process, forest = _tensor([regression.means(rows) for regression, rows in pools], x).unbind(1)
        clusters = self.fit.experts.clusters(x[..., : self.layout.vector_width]).logits.log_softmax(-1).clamp(min=-15)
        # The pool head cannot tell tasks apart, so it has less say in one that follows a rule of its own.
        clusters = clusters * _tensor([regression.conformity(rows) for regression, rows in pools], x)[..., None]
        return expert_scores(clusters, process, forest, self.fit.experts.offsets)

    def allowed(self, x: Tensor) -> Tensor:
        """[B, N or 1, ways]"""
        present, owner = self.fit.experts.clusters.present[:, None], self.fit.experts.owner
        if self.layout.task is None:
            return present
        return present & ((owner == EVERY_TASK) | (owner == x[..., self.layout.task.span]))


def expert_scores(clusters: Tensor, process: Tensor, forest: Tensor, offsets: Tensor) -> Tensor:
    scores = {
        "clusters": clusters,
        "process": process,
        "log_process": (process.clamp(min=0) + LEAST_SCORE).log(),
        "forest": (forest.clamp(min=0) + LEAST_SCORE).log(),
    }
    return torch.cat(
        [torch.stack([scores[name] for name in EXPERTS], -1), offsets.expand(-1, process.shape[1], -1, -1)], -1
    )


@dataclass(frozen=True)
class EnsembleSurvey:
    structure: PoolStructure
    samples: list[PoolSample]
    judged_on: Tensor  # [B, JUDGED_ON, W]
    real: Tensor  # [B, JUDGED_ON]


class EnsembleHead(ViewHead):
    kinds = ("classes",)

    def survey(self, pool: Tensor, mask: Tensor) -> EnsembleSurvey:
        structure = PoolHead(self._policy).survey(pool[..., : self.layout.vector_width], mask)
        rows, real = structure.graph.rows[:, :JUDGED_ON], structure.graph.real[:, :JUDGED_ON]
        return EnsembleSurvey(structure, self.samples(pool, mask), pool.take_along_dim(rows[..., None], 1), real)

    def fit(self, survey: EnsembleSurvey, labelled: Examples) -> Ensemble:
        return self.refit(survey, labelled, None)

    def refit(self, survey: EnsembleSurvey, labelled: Examples, earlier: Ensemble | None) -> Ensemble:
        vectors, judged_on = (x[..., : self.layout.vector_width] for x in (labelled.x, survey.judged_on))
        clusters, task = PoolHead(self._policy).fit_and_describe(survey.structure, replace(labelled, x=vectors))
        pools = each_pool(labelled)
        known = [r.state.hyperparameters for r in earlier.regressions] if earlier else [None] * len(pools)
        regressions = [
            with_forest(fit_process(self.layout, sample.scaling, rows, np.eye(labelled.ways)[y], given)[0], 2, 0.5)
            for sample, (rows, y), given in zip(survey.samples, pools, known, strict=True)
        ]

        cluster_share = _mean(clusters(judged_on).probabilities(), survey.real)
        label_share = (labelled.counts() / labelled.mask.sum(1, keepdim=True).clamp(min=1))[:, None]
        offsets = (torch.stack([cluster_share, label_share], -1) + LEAST_SHARE).log()
        owner = torch.from_numpy(np.array([self._owners(rows, y, labelled.ways) for rows, y in pools])).to(
            offsets.device
        )
        experts = Experts(clusters, [regression.state for regression in regressions], offsets, owner[:, None])
        unweighted = Ensemble(regressions, self.layout, EnsembleFit(experts, *[offsets.new_zeros(0)] * 3))

        scores = unweighted.scores(survey.judged_on)
        evidence = self._evidence(regressions, [y for _, y in pools], scores, survey.real, task)
        return replace(unweighted, fit=self._weighed(experts, scores, survey.real, evidence), evidence=evidence)

    def bind(self, fitted: Ensemble) -> Ensemble:
        return fitted

    def state(self, fitted: Ensemble) -> EnsembleFit:
        return fitted.fit

    def restore(self, tensors: dict[str, Tensor]) -> Ensemble:
        fit = restored(EnsembleFit, tensors)
        return Ensemble([Regression(self.layout, state) for state in fit.experts.regressions], self.layout, fit)

    def _weighed(self, experts: Experts, scores: Tensor, real: Tensor, evidence: Features) -> EnsembleFit:
        blend = towards_clusters(self.policy.blend(evidence), evidence["share_of_means"])
        logits = (scores @ blend.weights[:, None, :, None])[..., 0]
        share = _mean(ClassBeliefs.among(logits, experts.clusters.present).probabilities(), real)
        bias = -blend.rare_emphasis[:, None, None] * (share + LEAST_SHARE).log()
        return EnsembleFit(experts, blend.weights, bias, blend.clustered.sigmoid())

    def _evidence(
        self, regressions: list[Regression], labels: list[np.ndarray], scores: Tensor, real: Tensor, task: Features
    ) -> Features:
        task = {name: values[:, 0].expand(len(regressions)) for name, values in task.items()}
        by_mean, pools = (task["kernel_accuracy"] - task["kernel_lead"] / 3).tolist(), list[dict[str, float]]()
        for regression, y, of_pool, is_real, mean_accuracy in zip(
            regressions, labels, scores, real, by_mean, strict=True
        ):
            classes, y = np.unique(y, return_inverse=True)
            of_pool = of_pool[is_real].cpu().numpy()[:, classes]
            if len(classes) < 2:
                pools.append({})  # there is nothing to weigh
                continue
            left_out, has_forest = regression.left_out()[0][:, classes], regression.state.forest is not None
            is_table, shares = not self.layout.of_type("embedding"), regression.variance_shares()
            evidence = Evidence(y, left_out, of_pool[..., 1], np.exp(of_pool[..., 0]), shares, is_table, has_forest)
            pools.append(blend_features(evidence, mean_accuracy))
        names = [name for name in self.policy.features["blend"] if name not in task]
        return task | {name: scores.new_tensor([pool.get(name, 0.0) for pool in pools]) for name in names}

    def _owners(self, rows: np.ndarray, y: np.ndarray, ways: int) -> np.ndarray:
        """Hints and earlier predictors' labels, whose tasks' numbers are negative, are there to be lent."""
        owners = np.full(ways, EVERY_TASK)
        if self.layout.task is not None and len(y):
            tasks, classes = np.unique([rows[:, self.layout.task.start].astype(int), y], axis=1)
            is_own = np.bincount(classes, minlength=ways)[classes] == 1
            is_own &= tasks >= 0
            if len(set(tasks)) >= FEWEST_TASKS and len(set(classes[~is_own])) > 1:
                owners[classes[is_own]] = tasks[is_own]
        return owners


def _tensor(arrays: list[Any], like: Tensor) -> Tensor:
    return torch.from_numpy(np.array(arrays, np.float32)).to(like.device)


def _mean(values: Tensor, real: Tensor) -> Tensor:
    """[B, 1, K], over the real items of [B, N, K]."""
    return (real / real.sum(1, keepdim=True).clamp(min=1))[:, None] @ values
