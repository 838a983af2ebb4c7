"""The default head for classes: the pool head, a Gaussian process and trees, weighed by the evidence.

The pool head leads while labels are few and classes are clusters. The process finds the views and columns that the
labels follow. The policy sets each expert's weight.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.kinds.classes import ClassDistribution, expected_f1
from fewlabel.features.items import Features
from fewlabel.models.heads.fitted import ViewHead
from fewlabel.models.heads.pool import PoolFit, PoolHead
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.labelled import Labelled
from fewlabel.models.process.regression import Regression
from fewlabel.policy.blend_features import Evidence, blend_features
from fewlabel.policy.many_classes import towards_clusters
from fewlabel.policy.networks import Signals
from fewlabel.stats.odds import ABSENT, softmax

JUDGED_ON = 512  # items of the pool's sample
LEAST_SCORE = 0.03  # added before a logarithm, since a regression's scores reach zero
LEAST_SHARE = 0.003  # likewise, for a class's share
CLUSTERS_LEAD = 0.3  # the probability of clusters from which the ranker picks
EVERY_TASK = -1
FEWEST_TASKS = 3  # with labels, from which a class that only one of them uses is taken for its own
SAME_F1 = 0.005  # a gain that is not worth more emphasis, which costs accuracy
MOST_IN_A_FOLD = 800  # labels that the pool head compares one by one, when it is fitted without some


@dataclass(frozen=True)
class Ensemble(ViewHead):
    clusters: PoolFit
    regression: Regression
    offsets: np.ndarray  # [OFFSETS, ways] log shares of the pool by the pool head, and of the labels
    owner: np.ndarray  # [ways] the only task that may be given a class, or EVERY_TASK
    weights: np.ndarray  # [EXPERTS + OFFSETS]
    bias: np.ndarray  # [ways] for decisions
    clustered: float  # the probability that each class is one cluster
    newcomer_bias: np.ndarray | None = None  # [ways] in place of `bias`, for a task that has no labels

    kinds = ("classes",)

    @classmethod
    def fit(cls, pool: PoolStatistics, labelled: Labelled, earlier: Self | None = None) -> "Ensemble":
        return fit_with_signals(pool, labelled, earlier)[0]

    def __call__(self, features: Features) -> ClassDistribution:
        return self._blended(self.scores(features), features.task)

    @property
    def present(self) -> np.ndarray:
        return self.clusters.present[0].cpu().numpy()

    @property
    def clusters_lead(self) -> bool:
        """Until two classes are known, covering the pool is all that can be done."""
        return bool(self.clustered >= CLUSTERS_LEAD or self.present.sum() < 2)

    def scores(self, features: Features) -> list[np.ndarray]:
        """[n, ways] or [ways] each, in the order of the policy's EXPERTS and OFFSETS."""
        clusters = _log_probabilities(self.clusters, self._vectors(features))
        return self._scores(clusters, *self.regression.means(features), features.task)

    @torch.no_grad()
    def left_out(self, pool: PoolStatistics, labelled: Labelled) -> ClassDistribution:
        """The process and the trees have it in closed form, and the pool head is fitted again for each fold."""
        clusters, head = np.zeros((len(labelled), labelled.ways)), PoolHead(pool.policy)
        examples = replace(labelled.examples(), x=self._vectors(labelled.features))
        for rows in labelled.folds():
            others = replace(examples, mask=examples.mask.index_fill(1, torch.from_numpy(rows).to(examples.y), False))
            without = head.fit_and_describe(pool.structure, others, MOST_IN_A_FOLD)[0]
            clusters[rows] = _log_probabilities(without, examples.x[:, rows])
        task = labelled.features.task
        made = self._blended(self._scores(clusters, *self.regression.left_out(), task), task)
        is_the_only_one = made.observed(labelled.y) == np.bincount(labelled.y, minlength=labelled.ways)
        return ClassDistribution(*(np.where(is_the_only_one, ABSENT, part) for part in (made.logits, made.preference)))

    def _vectors(self, features: Features) -> Tensor:
        return features.values[None, :, : self.regression.layout.vector_width]

    def _scores(
        self, clusters: np.ndarray, process: np.ndarray, forest: np.ndarray, task: np.ndarray
    ) -> list[np.ndarray]:
        # The pool head knows nothing of tasks, so it counts for less in a task that follows a rule of its own.
        clusters = clusters * self.regression.conformity(task)[:, None]
        return [clusters, process, *(np.log(np.maximum(s, 0) + LEAST_SCORE) for s in (process, forest)), *self.offsets]

    def _blended(self, scores: list[np.ndarray], task: np.ndarray) -> ClassDistribution:
        logits = sum(weight * score for weight, score in zip(self.weights, scores, strict=True))
        if (self.owner != EVERY_TASK).any():
            is_lent = np.where(self.owner == EVERY_TASK, 0.0, np.abs(task[:, None] - self.owner))
            logits = np.where(is_lent > 0, ABSENT, logits)
        logits = np.where(self.present, logits, ABSENT)
        if self.newcomer_bias is None:
            return ClassDistribution(logits, logits + self.bias)
        has_labels = np.isin(task, np.unique(self.regression.features.task))[:, None]
        return ClassDistribution(logits, logits + self.newcomer_bias + has_labels * (self.bias - self.newcomer_bias))


@torch.no_grad()
def fit_with_signals(
    pool: PoolStatistics, labelled: Labelled, earlier: Ensemble | None = None
) -> tuple[Ensemble, Signals]:
    """The fit, and the signals [1] by which the policy weighed its experts."""
    examples, width, sample = labelled.examples(), pool.layout.vector_width, pool.sample[:JUDGED_ON]
    clusters, task = PoolHead(pool.policy).fit_and_describe(
        pool.structure, replace(examples, x=examples.x[..., :width])
    )
    regression = pool.regression(
        labelled.features, labelled.outputs(), earlier.regression.hyperparameters if earlier else None
    )[0]
    regression = regression.with_forest(smallest_leaf=2, share_of_features=0.5)

    by_clusters = _log_probabilities(clusters, sample.values[None, :, :width])
    label_share = np.bincount(labelled.y, minlength=labelled.ways) / max(len(labelled), 1)
    offsets = np.log(np.array([np.exp(by_clusters).mean(0), label_share]) + LEAST_SHARE)
    owner = _owners(labelled) if pool.has_tasks else np.full(labelled.ways, EVERY_TASK)
    experts = Ensemble(clusters, regression, offsets, owner, np.zeros(0), np.zeros(labelled.ways), 0.0)

    scores = experts._scores(by_clusters, *regression.means(sample), sample.task)
    signals = _signals(pool, regression, labelled.y, scores, {name: values[:, 0] for name, values in task.items()})
    blend = towards_clusters(pool.policy().blend(signals), signals["share_of_means"])
    weighed = replace(
        experts, weights=blend.weights[0].double().cpu().numpy(), clustered=float(blend.clustered.sigmoid())
    )
    share = softmax(weighed._blended(scores, sample.task).logits).mean(0)
    fitted = replace(weighed, bias=-float(blend.rare_emphasis) * np.log(share + LEAST_SHARE))
    if pool.has_tasks and len(np.unique(labelled.features.task)) >= FEWEST_TASKS:
        fitted = replace(fitted, newcomer_bias=_newcomer_bias(fitted, Features.of(sample.values), by_clusters))
    return fitted, signals


def _newcomer_bias(fitted: Ensemble, sample: Features, by_clusters: np.ndarray) -> np.ndarray:
    """The emphasis on rare classes with the best expected macro F1, when the pool's sample is taken for a new task.

    Where much of a label is its task's own, a new task's scores hardly differ from item to item. The usual emphasis
    would then name the commonest class for all.
    """
    process, forest = fitted.regression.means(sample)
    logits = fitted._blended(fitted._scores(by_clusters, process, forest, sample.task), sample.task).logits
    rarity, p = -np.log(softmax(logits).mean(0) + LEAST_SHARE), process.clip(min=0)
    biases = [fitted.bias + more * rarity for more in np.linspace(0, 1, 11)]
    f1 = np.array([np.nanmean(expected_f1(p, (logits + bias).argmax(1))) for bias in biases])
    return biases[int(np.argmax(f1 >= f1.max() - SAME_F1))]


def _log_probabilities(clusters: PoolFit, vectors: Tensor) -> np.ndarray:
    return clusters(vectors).logits.log_softmax(-1).clamp(min=-15)[0].double().cpu().numpy()


def _signals(
    pool: PoolStatistics, regression: Regression, y: np.ndarray, scores: list[np.ndarray], task: Signals
) -> Signals:
    (classes, y), found = np.unique(y, return_inverse=True), dict[str, float]()
    if len(classes) > 1:  # else there is nothing to weigh
        of_classes = (part[:, classes] for part in (regression.left_out_mean(), scores[1], np.exp(scores[0])))
        is_table, has_forest = not pool.layout.of_type("embedding"), regression.forest is not None
        evidence = Evidence(y, *of_classes, regression.variance_shares(), is_table, has_forest)  # type: ignore[call-arg, arg-type]
        found = blend_features(evidence, float(task["kernel_accuracy"] - task["kernel_lead"] / 3))
    like = task["kernel_lead"]
    return {name: like.new_tensor([found.get(name, 0.0)]) for name in pool.policy().features["blend"]} | task


def _owners(labelled: Labelled) -> np.ndarray:
    """Hints and earlier predictors' labels, whose tasks' numbers are negative, are there to be lent."""
    owners = np.full(labelled.ways, EVERY_TASK)
    tasks, classes = np.unique([labelled.features.task, labelled.y], axis=1)
    is_own = (np.bincount(classes, minlength=labelled.ways)[classes] == 1) & (tasks >= 0)
    if len(set(tasks)) >= FEWEST_TASKS and len(set(classes[~is_own])) > 1:
        owners[classes[is_own]] = tasks[is_own]
    return owners
