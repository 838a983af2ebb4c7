"""The head for tags: one Gaussian process with an output for each tag, and one calibration for them all.

Most tags have few examples. So what a score means, and how much a tag's name says, is learned from all tags together.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import logit

from fewlabel.data.kinds.tags import TagDistribution, best_threshold
from fewlabel.features.items import Features
from fewlabel.features.layout import ViewType
from fewlabel.models.heads.fitted import ViewHead
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.labelled import Labelled
from fewlabel.models.process.kernel import Hyperparameters
from fewlabel.models.process.regression import Regression
from fewlabel.models.process.scaling import cosines
from fewlabel.stats.logistic import fit_logistic
from fewlabel.stats.odds import ABSENT

JUDGED_ON = 1024  # items of the pool's sample
# The centre and deviation of each signal's weight. The last two are in standard deviations over the pool.
PRIOR = {
    "constant": (-4.5, 1.5),
    "examples": (0.3, 0.5),
    "score": (3.0, 2.0),
    "words": (0.5, 0.5),
    "standing": (0.7, 0.5),
    "likeness": (0.7, 0.5),
}


@dataclass(frozen=True)
class TagHead(ViewHead):
    regression: Regression
    hints: int  # how many of the regression's last rows are names and descriptions
    examples: np.ndarray  # [tags] labels of each
    present: np.ndarray  # [tags] it has a label or a hint
    centre: np.ndarray  # [tags, signals] over the pool
    spread: np.ndarray
    weights: np.ndarray  # [signals]
    threshold: float  # on the logits

    kinds = ("tags",)

    @classmethod
    def fit(cls, pool: PoolStatistics, labelled: Labelled, earlier: Self | None = None) -> Self:
        regression = _regression(pool, labelled, earlier.regression.hyperparameters if earlier else None).with_forest(
            2, 0.5
        )
        y, blank = labelled.y[: len(labelled) - labelled.hints], np.zeros((labelled.y.shape[1], len(PRIOR)))
        prior, deviation = np.array(list(PRIOR.values())).T
        present = (labelled.y == 1).any(0)
        head = cls(regression, labelled.hints, (y == 1).sum(0), present, blank, blank + 1, prior, 0.0)

        of_pool = np.stack(np.broadcast_arrays(*(signals := head._signals(pool.sample[:JUDGED_ON]))), -1)
        is_standard = np.arange(len(PRIOR)) >= len(PRIOR) - 2
        head = replace(
            head, centre=of_pool.mean(0) * is_standard, spread=np.where(is_standard, of_pool.std(0) + 0.01, 1)
        )
        if len(y) and present.any():
            left_out = np.stack(np.broadcast_arrays(*head._standard(head._left_out_signals(labelled))), -1)[: len(y)]
            counts = ~np.isnan(y) & present
            head = replace(head, weights=fit_logistic(left_out[counts], y[counts], prior, deviation))
        return replace(head, threshold=threshold_for(head._distribution(signals).expected()))

    def __call__(self, features: Features) -> TagDistribution:
        return self._distribution(self._signals(features))

    def left_out(self, pool: PoolStatistics, labelled: Labelled) -> TagDistribution:
        return self._distribution(self._left_out_signals(labelled))

    def _distribution(self, signals: list[Any]) -> TagDistribution:
        logits = sum(weight * signal for weight, signal in zip(self.weights, self._standard(signals), strict=True))
        logits = np.where(self.present, logits, ABSENT)
        return TagDistribution(logits, logits - self.threshold)

    def _standard(self, signals: list[Any]) -> list[Any]:
        return [(signal - self.centre[:, n]) / self.spread[:, n] for n, signal in enumerate(signals)]

    def _signals(self, features: Features) -> list[Any]:
        process, forest = self.regression.means(features)
        return self._with(features, (process + forest) / 2, self.examples)

    def _left_out_signals(self, labelled: Labelled) -> list[Any]:
        return self._with(
            labelled.features, self.regression.left_out_mean(), (self.examples - (labelled.y == 1)).clip(min=0)
        )

    def _with(self, features: Features, score: np.ndarray, examples: np.ndarray) -> list[Any]:
        """Each broadcasts to [n, tags], in the order of PRIOR."""
        likeness, words = (self._likeness(features, type) for type in ("embedding", "words"))
        return [1.0, np.log1p(examples), score, 5 * words, score, likeness]

    def _likeness(self, features: Features, view_type: ViewType) -> np.ndarray | float:
        """[n, tags], the mean cosine to each tag's name and descriptions."""
        regression = self.regression
        if not self.hints or not (views := regression.layout.of_type(view_type)):
            return 0.0
        items = regression.scaled(features).units
        described = regression.scaled(regression.features[-self.hints :]).units
        of_tag = regression.labels()[-self.hints :] > 0.5
        return sum(cosines(items[v.name], described[v.name]) for v in views) @ (of_tag / of_tag.sum(0).clip(min=1))


def threshold_for(probabilities: np.ndarray) -> float:
    """On the logits."""
    return float(logit(np.clip(best_threshold(probabilities), 0.1, 0.5)))


def _regression(pool: PoolStatistics, labelled: Labelled, known: Hyperparameters | None) -> Regression:
    """An unknown label is set to what the known ones predict of it, which leaves every prediction as it was."""
    features, y = labelled.features, labelled.outputs()
    if not (unknown := np.isnan(y)).any():
        return pool.regression(features, y, known)[0]
    y = np.where(unknown, np.nansum(y, 0) / (~unknown).sum(0).clip(min=1), y)
    known = known or pool.regression(features, y)[0].hyperparameters
    patterns, pattern_of = np.unique(unknown.T, axis=0, return_inverse=True)
    for number, lacks in enumerate(patterns):
        if lacks.any():
            tags = pattern_of == number
            of_known = pool.regression(features[~lacks], y[~lacks][:, tags], known)[0]
            y[np.ix_(lacks, tags)] = of_known.means(features[lacks])[0]
    return pool.regression(features, y, known)[0]
