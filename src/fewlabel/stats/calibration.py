"""Correcting a model's probabilities by what became of its predictions, with the doubt that is left."""

from dataclasses import dataclass

import numpy as np

from fewlabel.stats.odds import ABSENT, softmax

DRAWS, STEPS = 40, 30
FLOOR = 1e-3  # added to the probabilities, over all classes, so that one wrong label cannot outweigh all others


@dataclass(frozen=True)
class Calibration:
    """A Gaussian belief about the parameters of a correction."""

    mode: np.ndarray
    covariance: np.ndarray

    @classmethod
    def independent(cls, centre: list[float], deviation: list[float]) -> "Calibration":
        return cls(np.array(centre), np.diag(np.square(deviation)))

    def draws(self) -> np.ndarray:
        """[DRAWS, parameters], the same each time, in pairs on either side of the mode."""
        normal = np.random.default_rng(0).standard_normal((DRAWS // 2, len(self.mode)))
        steps = normal / np.sqrt(np.square(normal).mean(0)) @ np.linalg.cholesky(self.covariance).T
        return self.mode + np.vstack([steps, -steps])


def corrected(logits: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """[n, classes] logits. The parameters are weights for the `_signals`, and then an offset for each class."""
    logarithm, probability = _signals(logits, len(parameters) - 2)
    return np.where(logits > ABSENT, parameters[0] * logarithm + parameters[1] * probability + parameters[2:], ABSENT)


def correction(logits: np.ndarray, y: np.ndarray, weights: np.ndarray, prior: Calibration) -> Calibration:
    """The Laplace posterior of `corrected`'s parameters, from predictions that did not see their labels."""
    could_be = logits[np.arange(len(y)), y] > ABSENT
    logits, truth, weights = logits[could_be], np.eye(logits.shape[1])[y[could_be]], weights[could_be, None]
    signals, precision, mode = np.stack(_signals(logits, logits.shape[1])), np.linalg.inv(prior.covariance), prior.mode
    for _ in range(STEPS):
        p = softmax(corrected(logits, mode))
        error, mass = weights * (truth - p), weights * p
        slope = np.concatenate([(signals * error).sum((1, 2)), error.sum(0)]) - precision @ (mode - prior.mode)
        centred = signals - (signals * p).sum(2, keepdims=True)
        among_signals, across = np.einsum("ank,bnk->ab", centred * mass, centred), (centred * mass).sum(1)
        information = precision + np.block([[among_signals, across], [across.T, np.diag(mass.sum(0)) - mass.T @ p]])
        step = np.linalg.solve(information, slope)
        mode = mode + step / max(np.abs(step).max(), 1)  # a full step can overshoot where the labels are separable
        if np.abs(step).max() < 1e-3:
            break
    return Calibration(mode, np.linalg.inv(information))


def _signals(logits: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm sets the tails and the probability the middle, so each end of the scale has its own evidence."""
    p = softmax(logits)
    return np.log(p + FLOOR / classes), p
