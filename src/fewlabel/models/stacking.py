"""Combining a base head's predictions with sources of guesses, by what left-out labels say of each."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import optimize
from scipy.special import expit, log_softmax, softmax

Readings: TypeAlias = list[tuple[np.ndarray, np.ndarray]]  # for each source [n, guesses]: given, and expected

# The centre and deviation of: the base head's weight, and the logits that a class gains from its name being guessed
# or expected.
BASE, GIVEN, EXPECTED = (0.8, 0.3), (1.5, 1.2), (1.5, 1.5)
# The deviation of any other pull of a guess towards a class, if the guess is a class's name and if it is not.
NAMED, UNNAMED = 0.4, 2.0
LEAST_PROBABILITY = 0.002
DOUBT = 2.0  # the log evidence that a source must bring, for what its parameters cost
RARE_EMPHASIS = 0.3


@dataclass(frozen=True)
class ClassStack:
    base_weight: np.ndarray  # []
    pulls: np.ndarray  # [all sources' readings, classes]
    possible: np.ndarray  # [classes] it has a label, a hint or a guess
    bias: np.ndarray  # [classes] for decisions

    def __call__(self, base: np.ndarray, seen: np.ndarray, readings: Readings) -> np.ndarray:
        """[n, classes] logits, from the base head's probabilities."""
        return self.base_weight * _log_base(base, seen) + _side_by_side(readings) @ self.pulls

    @classmethod
    def fit(
        cls, left_out: np.ndarray, seen: np.ndarray, readings: Readings, y: np.ndarray, matches: list[np.ndarray]
    ) -> "ClassStack":
        """Each source is first tried alone. Its prior then shrinks to nothing as the evidence speaks against it."""
        base, trust = _log_base(left_out, seen), []
        alone = -log_softmax(base, 1)[np.arange(len(y)), y].sum()
        for reading, match in zip(readings, matches, strict=True):
            prior_odds = 4.0 * match.any() * 0.5 ** (len(y) / 10)
            trust.append(expit(alone - _likeliest(base, [reading], y, [match], [1.0])[2] - DOUBT + prior_odds))
        weight, pulls, _ = _likeliest(base, readings, y, matches, trust)
        possible = seen | np.any([match.any(0) for match in matches], axis=0)
        return cls(np.array(1 + max(trust) * (weight - 1)), pulls, possible, np.zeros(len(seen)))

    def deciding_for(self, base: np.ndarray, seen: np.ndarray, readings: Readings) -> "ClassStack":
        """With decisions that favour the classes which are rare among these items."""
        share = softmax(self(base, seen, readings), 1).mean(0)
        return replace(self, bias=-RARE_EMPHASIS * np.log(share + LEAST_PROBABILITY))


def _likeliest(
    base: np.ndarray, readings: Readings, y: np.ndarray, matches: list[np.ndarray], trust: list[float]
) -> tuple[float, np.ndarray, float]:
    """The base weight, the pulls, and their negative log posterior. Parameters are in deviations from their priors."""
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
        weight, pulls = unpacked(z)
        log_p = log_softmax(weight * base + x @ pulls, 1)
        error = np.exp(log_p) - truth
        slope = x.T @ error
        by_name = deviation * np.bincount(block_of, (slope * names).sum(1))
        slopes = np.concatenate([[BASE[1] * np.vdot(error, base)], by_name, (free * slope).ravel()])
        return z @ z / 2 - np.vdot(truth, log_p), z + slopes

    found = optimize.minimize(cost, np.zeros(1 + len(blocks) + names.size), jac=True, method="L-BFGS-B")
    return *unpacked(found.x), float(found.fun)


def _log_base(probabilities: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The base head knows nothing against a class that it has not seen."""
    return np.log(np.where(seen, probabilities, 0.2 / len(seen) if seen.any() else 1) + LEAST_PROBABILITY)


def _side_by_side(readings: Readings) -> np.ndarray:
    return np.hstack([part for reading in readings for part in reading])


@dataclass(frozen=True)
class NumberStack:
    """A linear regression of the labels on the base head's left-out predictions and the readings."""

    weights: np.ndarray  # [1 + readings]
    offset: np.ndarray  # []
    shrinkage: np.ndarray  # [] of the base head's deviation

    @classmethod
    def untrained(cls, sources: int) -> "NumberStack":
        return cls(np.array([0, *[1 / sources, 0] * sources]), np.array(0.0), np.array(1.0))

    @classmethod
    def fit(cls, left_out: np.ndarray, readings: Readings, y: np.ndarray) -> "NumberStack":
        """Until there are a few labels, guesses are taken at their word."""
        if len(y) < 5:
            return cls.untrained(len(readings))
        x, residual = np.column_stack([left_out, _side_by_side(readings)]), y - left_out
        scale = (y.std() + 1e-12) / (x.std(0) + 1e-12)
        standard, prior_precision = (x - x.mean(0)) * scale, residual.var() * 4 + 1e-12
        inverse = np.linalg.pinv(standard.T @ standard + prior_precision * np.eye(x.shape[1]), hermitian=True)
        change = inverse @ standard.T @ (residual - residual.mean())
        leverage = ((standard @ inverse) * standard).sum(1) + 1 / len(y)
        errors = (residual - residual.mean() - standard @ change) / (1 - leverage).clip(min=0.05)
        shrinkage = min(np.sqrt(np.square(errors).mean() / (np.square(residual).mean() + 1e-12)), 1)
        weights = np.eye(x.shape[1])[0] + change * scale
        return cls(weights, np.array(y.mean() - x.mean(0) @ weights), np.array(shrinkage))

    def __call__(self, base: np.ndarray, readings: Readings) -> np.ndarray:
        return np.column_stack([base, _side_by_side(readings)]) @ self.weights + self.offset
