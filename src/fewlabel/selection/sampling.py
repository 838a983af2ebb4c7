"""Drawing items by chance, which is what makes their labels a fair test and their shares an estimate.

Chosen items are harder than the rest, so they test only the doubtful end of a model.
"""

import numpy as np

RANDOM_SHARE = 0.3  # of the default strategy's items
FIRST_LABELS, FIRST_OF_A_CLASS = 10, 2  # which are all chosen, since each counts for most
FIRST_FOR_A_LEARNER = 10  # of a class, likewise, since a trained learner gains less from a random label
# Of the even chance. A sure item's label tells little of a share, but only such labels show what a threshold misses.
LEAST_CHANCE = 0.8


def random_places(
    taken: int, n: int, classes: int, share: float = RANDOM_SHARE, is_learned: bool = False
) -> np.ndarray:
    """Which of the next n items are drawn at random. They are evenly spaced, so that any batch size gets its share.

    >>> random_places(10, 10, classes=2).nonzero()[0].tolist(), bool(random_places(0, 10, classes=2).any())
    ([1, 4, 8], False)
    """
    past = np.arange(taken, taken + n + 1) - max(
        FIRST_LABELS, (FIRST_FOR_A_LEARNER if is_learned else FIRST_OF_A_CLASS) * classes
    )
    return np.diff(np.floor(share * past.clip(min=0) + 0.5 + 1e-9)) > 0


def draw(
    sizes: np.ndarray, worth: np.ndarray, order: np.ndarray, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Up to n places in random order, and the chance that each had.

    An item's chance grows with its `worth`, and with the number of copies that it stands for, its size. The sample is
    systematic along `order`, and so is stratified by it.
    """
    from scipy.optimize import brentq

    def lifted(factor: float) -> np.ndarray:
        return np.maximum(factor * worth / np.average(worth, weights=sizes), LEAST_CHANCE)

    n, relative = min(n, len(sizes)), lifted(brentq(lambda factor: np.average(lifted(factor), weights=sizes) - 1, 0, 2))
    chance = n * sizes * relative / (sizes @ relative)
    while (chance > 1 + 1e-9).any():  # those are taken for sure, and the rest share what is left
        sure = chance >= 1
        chance = np.where(sure, 1, chance * (n - sure.sum()) / max(chance[~sure].sum(), 1e-12))
    steps = np.searchsorted(np.cumsum(chance[order]), rng.random() + np.arange(n), side="right")
    places = rng.permutation(order[np.unique(steps.clip(max=len(sizes) - 1))])
    return places, chance[places]
