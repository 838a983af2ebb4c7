"""Combining a base head's predictions with sources of guesses, by what left-out labels say of each."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize
from scipy.special import expit, log_softmax

from fewlabel.data.kinds.classes import ClassDistribution
from fewlabel.data.kinds.numbers import NumberDistribution
from fewlabel.data.kinds.tags import TagDistribution
from fewlabel.models.heads.tags import threshold_for
from fewlabel.stats.logistic import fit_logistic
from fewlabel.stats.odds import ABSENT

Readings: TypeAlias = list[tuple[np.ndarray, np.ndarray]]  # for each source [n, guesses]: given, and expected

# The centre and deviation of: the base head's weight, and the logits that a class gains from its name being guessed
# or expected.
BASE, GIVEN, EXPECTED = (0.8, 0.3), (1.5, 1.2), (1.5, 1.5)
# The deviation of any other weight of a guess for a class, if the guess is a class's name and if it is not.
NAMED, UNNAMED = 0.4, 2.0
LEAST_PROBABILITY = 0.002
DOUBT = 2.0  # the log evidence that a source must bring, for what its parameters cost
RARE_EMPHASIS = 0.3
UNSEEN_TAG = -2.5  # the log-odds of a tag that has no label yet


@dataclass(frozen=True)
class ClassStack:
    base_weight: float
    weights: np.ndarray  # [all sources' readings, classes]
    possible: np.ndarray  # [classes] it has a label, a hint or a guess
    bias: np.ndarray  # [classes] for decisions

    def __call__(self, base: ClassDistribution, readings: Readings) -> ClassDistribution:
        logits = np.where(
            self.possible, self.base_weight * _log_base(base) + _side_by_side(readings) @ self.weights, ABSENT
        )
        return ClassDistribution(logits, logits + self.bias)

    @classmethod
    def fit(
        cls, left_out: ClassDistribution, readings: Readings, y: np.ndarray, matches: list[np.ndarray], seen: np.ndarray
    ) -> "ClassStack":
        """Each source is first tried alone. Its prior then shrinks to nothing as the evidence speaks against it."""
        base, trust = _log_base(left_out), []
        alone = -log_softmax(base, 1)[np.arange(len(y)), y].sum()
        for reading, match in zip(readings, matches, strict=True):
            prior_odds = 4.0 * match.any() * 0.5 ** (len(y) / 10)
            trust.append(expit(alone - _likeliest(base, [reading], y, [match], [1.0])[2] - DOUBT + prior_odds))
        weight, weights, _ = _likeliest(base, readings, y, matches, trust)
        possible = seen | np.any([match.any(0) for match in matches], axis=0)
        return cls(1 + max(trust) * (weight - 1), weights, possible, np.zeros(len(seen)))

    def deciding_for(self, base: ClassDistribution, readings: Readings) -> "ClassStack":
        """With decisions that favour the classes which are rare among these items."""
        share = self(base, readings).expected().mean(0)
        return replace(self, bias=-RARE_EMPHASIS * np.log(share + LEAST_PROBABILITY))


def _likeliest(
    base: np.ndarray, readings: Readings, y: np.ndarray, matches: list[np.ndarray], trust: list[float]
) -> tuple[float, np.ndarray, float]:
    """The base's weight, the readings', and their negative log posterior. It searches in units of the priors."""
    x, truth = _side_by_side(readings), np.eye(base.shape[1])[y]
    blocks = [(match, t, prior) for match, t in zip(matches, trust, strict=True) for prior in (GIVEN, EXPECTED)]
    block_of = np.repeat(np.arange(len(blocks)), [len(match) for match, _, _ in blocks])
    names = np.vstack([t * match for match, t, _ in blocks])
    free = np.concatenate([t * np.where(match.any(1), NAMED, UNNAMED) for match, t, _ in blocks])[:, None]
    centre, deviation = np.array([prior for _, _, prior in blocks]).T

    def unpacked(z: np.ndarray) -> tuple[float, np.ndarray]:
        by_name, others = (centre + deviation * z[1 : 1 + len(blocks)])[block_of], z[1 + len(blocks) :]
        return BASE[0] + BASE[1] * z[0], by_name[:, None] * names + free * others.reshape(names.shape)

    def cost(z: np.ndarray) -> tuple[float, np.ndarray]:
        weight, weights = unpacked(z)
        log_p = log_softmax(weight * base + x @ weights, 1)
        error = np.exp(log_p) - truth
        slope = x.T @ error
        by_name = deviation * np.bincount(block_of, (slope * names).sum(1))
        slopes = np.concatenate([[BASE[1] * np.vdot(error, base)], by_name, (free * slope).ravel()])
        return z @ z / 2 - np.vdot(truth, log_p), z + slopes

    found = optimize.minimize(cost, np.zeros(1 + len(blocks) + names.size), jac=True, method="L-BFGS-B")
    return *unpacked(found.x), float(found.fun)


def _log_base(base: ClassDistribution) -> np.ndarray:
    """The base head knows nothing against a class that it has not seen."""
    is_seen = base.logits > ABSENT
    unseen = np.where(
        base.logits.max(1, keepdims=True) > ABSENT, 0.2 / np.ones_like(base.logits).sum(1, keepdims=True), 1.0
    )
    return np.log(np.where(is_seen, base.expected(), unseen) + LEAST_PROBABILITY)


def _side_by_side(readings: Readings) -> np.ndarray:
    return np.hstack([part for reading in readings for part in reading])


@dataclass(frozen=True)
class NumberStack:
    """A linear regression of the labels on the base head's left-out predictions and the readings."""

    weights: np.ndarray  # [1 + readings]
    offset: float
    shrinkage: float  # of the base head's deviation

    @classmethod
    def untrained(cls, sources: int) -> "NumberStack":
        return cls(np.array([0, *[1 / sources, 0] * sources]), 0.0, 1.0)

    @classmethod
    def fit(
        cls, base: NumberDistribution, readings: Readings, y: np.ndarray, matches: list[np.ndarray], seen: np.ndarray
    ) -> "NumberStack":
        """Until there are a few labels, guesses are taken at their word."""
        if len(y) < 5:
            return cls.untrained(len(readings))
        x, residual = np.column_stack([base.mean, _side_by_side(readings)]), y - base.mean
        scale = (y.std() + 1e-12) / (x.std(0) + 1e-12)
        standard, prior_precision = (x - x.mean(0)) * scale, residual.var() * 4 + 1e-12
        inverse = np.linalg.pinv(standard.T @ standard + prior_precision * np.eye(x.shape[1]), hermitian=True)
        change = inverse @ standard.T @ (residual - residual.mean())
        leverage = ((standard @ inverse) * standard).sum(1) + 1 / len(y)
        errors = (residual - residual.mean() - standard @ change) / (1 - leverage).clip(min=0.05)
        shrinkage = min(np.sqrt(np.square(errors).mean() / (np.square(residual).mean() + 1e-12)), 1)
        weights = np.eye(x.shape[1])[0] + change * scale
        return cls(weights, float(y.mean() - x.mean(0) @ weights), float(shrinkage))

    def deciding_for(self, base: NumberDistribution, readings: Readings) -> "NumberStack":
        return self

    def __call__(self, base: NumberDistribution, readings: Readings) -> NumberDistribution:
        mean = base.mean * self.weights[0] + (_side_by_side(readings) @ self.weights[1:, None])[:, 0] + self.offset
        return NumberDistribution.of(mean, base.spread() * self.shrinkage, replace(base.scale, logarithmic=False))


@dataclass(frozen=True)
class TagStack:
    """One logistic regression for all tags, on the base head's log-odds and each source's word on that tag."""

    weights: np.ndarray  # [2 + 2 sources]
    matches: list[np.ndarray]  # for each source [names, tags]
    possible: np.ndarray  # [tags] it has a label, a hint or a guess
    threshold: float = 0.0

    @classmethod
    def fit(
        cls, left_out: TagDistribution, readings: Readings, y: np.ndarray, matches: list[np.ndarray], seen: np.ndarray
    ) -> "TagStack":
        centre, deviation = np.array([BASE, (0.0, 1.0), *[GIVEN, EXPECTED] * len(matches)]).T
        stack = cls(
            centre, [match.astype(float) for match in matches], seen | np.any([m.any(0) for m in matches], axis=0)
        )
        signals = np.stack(np.broadcast_arrays(*stack._signals(left_out, readings)), -1)
        counts = ~np.isnan(y) & stack.possible
        return replace(stack, weights=fit_logistic(signals[counts], y[counts], centre, deviation))

    def deciding_for(self, base: TagDistribution, readings: Readings) -> "TagStack":
        return replace(self, threshold=threshold_for(self(base, readings).expected()))

    def __call__(self, base: TagDistribution, readings: Readings) -> TagDistribution:
        logits = sum(
            weight * signal for weight, signal in zip(self.weights, self._signals(base, readings), strict=True)
        )
        logits = np.where(self.possible, logits, ABSENT)
        return TagDistribution(logits, logits - self.threshold)

    def _signals(self, base: TagDistribution, readings: Readings) -> list[Any]:
        said = (part @ match for reading, match in zip(readings, self.matches, strict=True) for part in reading)
        return [np.where(base.logits > ABSENT, base.logits, UNSEEN_TAG), 1.0, *said]
