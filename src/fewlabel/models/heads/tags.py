"""The head for tags: one Gaussian process with an output for each tag, and one calibration for them all.

Most tags have few examples. So what a score means, and how much a tag's name says, is learned from all tags together.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit, logit
from torch import Tensor

from fewlabel.learners.beliefs import ABSENT, TagBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.views import PoolSample, ViewHead, ViewPosterior, each_pool
from fewlabel.models.logistic import fit_logistic
from fewlabel.models.process.fitting import fit_process, with_forest
from fewlabel.models.process.kernel import Hyperparameters
from fewlabel.models.process.regression import Regression, RegressionState
from fewlabel.models.states import restored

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
class TagFit:
    regression: RegressionState
    hints: np.ndarray  # [] how many of the regression's last rows are names and descriptions
    examples: np.ndarray  # [tags] labels of each
    present: np.ndarray  # [tags] it has a label or a hint
    centre: np.ndarray  # [tags, signals] over the pool
    spread: np.ndarray
    weights: np.ndarray  # [signals]
    threshold: np.ndarray  # [] on the logits


@dataclass(frozen=True)
class TagFits:
    pools: list[TagFit]


@dataclass(frozen=True)
class TagPosterior(ViewPosterior):
    fits: TagFits

    def __call__(self, x: Tensor) -> TagBeliefs:
        logits = [
            np.where(fit.present, (_signals(regression, fit, rows) - fit.centre) / fit.spread @ fit.weights, ABSENT)
            for regression, fit, rows in zip(self.regressions, self.fits.pools, x.cpu().numpy(), strict=True)
        ]
        thresholds = np.array([[[fit.threshold]] for fit in self.fits.pools])
        return TagBeliefs(
            *(torch.from_numpy(np.array(part, np.float32)).to(x.device) for part in (logits, -thresholds))
        )


class TagHead(ViewHead):
    kinds = ("tags",)

    def survey(self, pool: Tensor, mask: Tensor) -> list[PoolSample]:
        return self.samples(pool, mask)

    def fit(self, survey: list[PoolSample], labelled: Examples) -> TagPosterior:
        return self.refit(survey, labelled, None)

    def refit(self, survey: list[PoolSample], labelled: Examples, earlier: TagPosterior | None) -> TagPosterior:
        known = [r.state.hyperparameters for r in earlier.regressions] if earlier else [None] * len(survey)
        pools = zip(survey, each_pool(labelled), known, strict=True)
        made = [self._fit_pool(sample, rows, y, labelled.hints, given) for sample, (rows, y), given in pools]
        return TagPosterior([regression for regression, _ in made], TagFits([fit for _, fit in made]))

    def bind(self, fitted: TagPosterior) -> TagPosterior:
        return fitted

    def state(self, fitted: TagPosterior) -> TagFits:
        return fitted.fits

    def restore(self, tensors: dict[str, Tensor]) -> TagPosterior:
        fits = restored(TagFits, tensors)
        return TagPosterior([Regression(self.layout, fit.regression) for fit in fits.pools], fits)

    def _fit_pool(
        self, sample: PoolSample, rows: np.ndarray, y: np.ndarray, hints: int, known: Hyperparameters | None
    ) -> tuple[Regression, TagFit]:
        """In y [n, tags], NaN is unknown."""
        regression = with_forest(self._process(sample, rows, y.astype(float), known), 2, 0.5)
        labels, blank = len(y) - hints, np.zeros((y.shape[1], len(PRIOR)))
        prior, deviation = np.array(list(PRIOR.values())).T
        examples, present = (y[:labels] == 1).sum(0), (y == 1).any(0)
        fit = TagFit(regression.state, np.array(hints), examples, present, blank, blank + 1, prior, np.array(0.0))

        of_pool = _signals(regression, fit, sample.rows[:JUDGED_ON])
        is_standard = np.arange(len(PRIOR)) >= len(PRIOR) - 2
        fit = replace(fit, centre=of_pool.mean(0) * is_standard, spread=np.where(is_standard, of_pool.std(0) + 0.01, 1))
        if labels and present.any():
            left_out = _signals(regression, fit, rows[:labels], y[:labels])
            counts = ~np.isnan(y[:labels]) & present
            standard = (left_out - fit.centre) / fit.spread
            fit = replace(fit, weights=fit_logistic(standard[counts], y[:labels][counts], prior, deviation))
        probabilities = expit((of_pool - fit.centre) / fit.spread @ fit.weights)[:, present]
        return regression, replace(fit, threshold=np.array(_best_threshold(probabilities)))

    def _process(
        self, sample: PoolSample, rows: np.ndarray, y: np.ndarray, known: Hyperparameters | None
    ) -> Regression:
        """An unknown label is set to what the known ones predict of it, which leaves every prediction as it was."""
        if not (unknown := np.isnan(y)).any():
            return fit_process(self.layout, sample.scaling, rows, y, known)[0]
        y = np.where(unknown, np.nansum(y, 0) / (~unknown).sum(0).clip(min=1), y)
        known = known or fit_process(self.layout, sample.scaling, rows, y)[0].state.hyperparameters
        patterns, pattern_of = np.unique(unknown.T, axis=0, return_inverse=True)
        for number, lacks in enumerate(patterns):
            if lacks.any():
                tags = pattern_of == number
                of_known = fit_process(self.layout, sample.scaling, rows[~lacks], y[~lacks][:, tags], known)[0]
                y[np.ix_(lacks, tags)] = of_known.means(rows[lacks])[0]
        return fit_process(self.layout, sample.scaling, rows, y, known)[0]


def _signals(regression: Regression, fit: TagFit, rows: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
    """[n, tags, signals]. The first labelled rows come with their `own` labels, and are described without them."""
    if own is None:
        score, examples = np.mean(regression.means(rows), axis=0), fit.examples
    else:
        score, examples = regression.left_out()[0][: len(own)], fit.examples - (own == 1)
    likeness, words = (_likeness(regression, int(fit.hints), rows, type) for type in ("embedding", "words"))
    signals = {
        "constant": 1.0,
        "examples": np.log1p(examples),
        "score": score,
        "words": 5 * words,
        "standing": score,
        "likeness": likeness,
    }
    return np.stack(np.broadcast_arrays(*(signals[name] for name in PRIOR)), -1)


def _likeness(regression: Regression, hints: int, rows: np.ndarray, view_type: str) -> np.ndarray | float:
    """[n, tags], the mean cosine to each tag's name and descriptions."""
    if not hints:
        return 0.0
    state, views = regression.state, [view.name for view in regression.layout.views if view.type == view_type]
    items, described = regression.scaled(rows).units, regression.scaled(state.rows[-hints:]).units
    of_tag = regression.labels()[-hints:] > 0.5
    cosines = (items[view] @ described[view].T for view in views)
    total = sum(part.toarray() if sparse.issparse(part) else part for part in cosines)
    return total @ (of_tag / of_tag.sum(0).clip(min=1)) if views else 0.0


def _best_threshold(probabilities: np.ndarray) -> float:
    """The logit that gives the highest micro F1, if these probabilities are true."""
    ranked = np.sort(probabilities.ravel())[::-1]
    if not len(ranked):
        return 0.0
    expected = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return float(logit(np.clip(expected.max() / 2, 0.1, 0.5)))
