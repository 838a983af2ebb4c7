"""Small logistic regressions under a Gaussian prior, which turn scores into probabilities."""

import numpy as np
from scipy import optimize
from scipy.special import expit


def fit_logistic(x: np.ndarray, y: np.ndarray, centre: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The likeliest weights [F] for features [n, F] and outcomes [n] of 0 or 1."""

    def cost(surprise: np.ndarray) -> tuple[float, np.ndarray]:
        logits = x @ (centre + deviation * surprise)
        slope = deviation * (x.T @ (expit(logits) - y))
        return np.logaddexp(0, logits).sum() - y @ logits + surprise @ surprise / 2, slope + surprise

    return centre + deviation * optimize.minimize(cost, np.zeros(len(centre)), jac=True, method="L-BFGS-B").x
