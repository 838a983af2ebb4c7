"""Bootstrap intervals for a mean over episodes."""

import numpy as np

from fewlabel.data.dataset import codes

FEWEST_TASKS = 5
RESAMPLES = 2000


def resampled_means(scores: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """[RESAMPLES, ...] bootstrap means of scores [episodes, ...].

    Whole tasks are resampled when there are enough of them, so that the interval speaks of new
    tasks. Otherwise it speaks of new episodes from the same ones.
    """
    units = codes(tasks.tolist()) if spans_tasks(tasks) else np.arange(len(tasks))
    count = units.max() + 1
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)[:, units]
    return np.tensordot(weights / weights.sum(1, keepdims=True), scores, 1)


def spans_tasks(tasks: np.ndarray) -> bool:
    return len(np.unique(tasks)) >= FEWEST_TASKS


def interval(resampled: np.ndarray) -> np.ndarray:
    """[2, ...], the 95% interval."""
    return np.quantile(resampled, [0.025, 0.975], axis=0)
