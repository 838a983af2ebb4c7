"""The default head for numbers: a Gaussian process and trees, on the labels or on their logarithms."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewlabel.learners.beliefs import WarpedBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.views import PoolSample, ViewHead, ViewPosterior, each_pool
from fewlabel.models.process.fitting import fit_process, with_forest
from fewlabel.models.process.regression import Regression, RegressionState
from fewlabel.models.states import restored

FOREST_WEIGHT = 0.25
LOGARITHM_PENALTY = 1.0  # the log evidence by which logarithms must lead
TRUST_IN_SPREAD = 10  # as many labels as it takes to half overrule the process's own spread


@dataclass(frozen=True)
class NumberFit:
    regression: RegressionState
    logarithmic: np.ndarray  # []
    floor: np.ndarray  # []
    inflation: np.ndarray  # [] of the variance, as left-out labels bear it out


@dataclass(frozen=True)
class NumberFits:
    pools: list[NumberFit]


@dataclass(frozen=True)
class NumberPosterior(ViewPosterior):
    fits: NumberFits

    def __call__(self, x: Tensor) -> WarpedBeliefs:
        centres, deviations = [], []
        for regression, fit, rows in zip(self.regressions, self.fits.pools, x.cpu().numpy(), strict=True):
            process, forest = regression.means(rows)
            centre = (process + FOREST_WEIGHT * (forest - process))[:, 0]
            centres.append(straightened(centre, regression.labels().max()) if fit.logarithmic else centre)
            deviations.append(np.sqrt(fit.inflation * regression.variance(rows)))
        logarithmic, floor = ([[getattr(fit, name)] for fit in self.fits.pools] for name in ("logarithmic", "floor"))
        parts = centres, deviations, logarithmic, floor
        return WarpedBeliefs.of(*(torch.from_numpy(np.array(part)).to(x.device) for part in parts))

    def left_out(self) -> np.ndarray:
        """[n], the first pool's prediction for each example without its label, by the process alone."""
        if self.regressions[0].is_empty:
            return np.zeros(0)
        centre = self.regressions[0].left_out()[0][:, 0]
        return np.exp(centre) if self.fits.pools[0].logarithmic else centre


class ProcessHead(ViewHead):
    kinds = ("number",)

    def survey(self, pool: Tensor, mask: Tensor) -> list[PoolSample]:
        return self.samples(pool, mask)

    def fit(self, survey: list[PoolSample], labelled: Examples) -> NumberPosterior:
        return self.refit(survey, labelled, None)

    def refit(self, survey: list[PoolSample], labelled: Examples, earlier: NumberPosterior | None) -> NumberPosterior:
        known = earlier.fits.pools if earlier else [None] * len(survey)
        pools = zip(survey, each_pool(labelled), known, strict=True)
        made = [self._fit_pool(sample, rows, y.astype(float), fit) for sample, (rows, y), fit in pools]
        return NumberPosterior([regression for regression, _ in made], NumberFits([fit for _, fit in made]))

    def bind(self, fitted: NumberPosterior) -> NumberPosterior:
        return fitted

    def state(self, fitted: NumberPosterior) -> NumberFits:
        return fitted.fits

    def restore(self, tensors: dict[str, Tensor]) -> NumberPosterior:
        fits = restored(NumberFits, tensors)
        return NumberPosterior([Regression(self.layout, fit.regression) for fit in fits.pools], fits)

    def _fit_pool(
        self, sample: PoolSample, rows: np.ndarray, y: np.ndarray, earlier: NumberFit | None
    ) -> tuple[Regression, NumberFit]:
        def attempt(logarithmic: bool) -> tuple[float, bool, Regression]:
            targets, known = np.log(y) if logarithmic else y, earlier.regression.hyperparameters if earlier else None
            regression, evidence = fit_process(self.layout, sample.scaling, rows, targets[:, None], known)
            # The logarithm's Jacobian makes the two evidences comparable.
            return (
                evidence - (targets.mean() + LOGARITHM_PENALTY / len(y) if logarithmic else 0),
                logarithmic,
                regression,
            )

        is_positive = len(set(y)) > 1 and y.min() > 0
        choices = [bool(earlier.logarithmic)] if earlier else [False, True][: 1 + is_positive]
        _, logarithmic, regression = max(map(attempt, choices), key=lambda tried: tried[0])
        regression = with_forest(regression, smallest_leaf=1, share_of_features=1.0)
        floor = 0.0 if len(y) and y.min() >= 0 else -np.inf
        return regression, NumberFit(regression.state, np.array(logarithmic), np.array(floor), _inflation(regression))


def straightened(logarithms: np.ndarray, largest: np.ndarray | float) -> np.ndarray:
    """Past the largest label a prediction follows the exponential's tangent, or one odd item could be far too high."""
    beyond = (logarithms - largest).clip(min=0)
    return logarithms - beyond + np.log1p(beyond)


def _inflation(regression: Regression) -> np.ndarray:
    if regression.is_empty:
        return np.array(1.0)
    posterior = regression.posterior
    surprises = np.square(regression.state.targets - posterior.left_out_mean)[:, 0] / posterior.left_out_variance
    return np.array((surprises.sum() + TRUST_IN_SPREAD) / (len(surprises) + TRUST_IN_SPREAD))
