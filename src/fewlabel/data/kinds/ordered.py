"""Classes on a scale, such as ratings and grades: in the class list's order, or whole numbers."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fewlabel.data.kinds.classes import ClassDistribution, Classes
from fewlabel.errors import FewlabelError
from fewlabel.stats.odds import ABSENT, softmax

WHOLE_NUMBER = re.compile(r"[-+]?\d+")
PULL = 0.5  # of the place that the model expects on the scale, against its odds for each class alone
STEP_COST = 0.75  # of being one step further off, against being wrong at all


class Ordered(Classes):
    @property
    def form(self) -> str:
        return "classes"

    def ordered(self, names: Iterable[Any]) -> list[Any]:
        return sorted(names, key=lambda name: int(name) if _is_whole(name) else np.inf)

    def check_unlisted(self, name: Any) -> None:
        if not _is_whole(name):
            raise FewlabelError(
                f"{name!r} is no whole number, so its place on the scale is unknown. List the classes in their order "
                "(classes=, or --classes)."
            )

    def refined(self, distribution: ClassDistribution, classes: Sequence[Any]) -> ClassDistribution:
        """Neighbours lend each other probability, and the class to name is the one that is least far off."""
        places, p = np.arange(len(classes), dtype=float), distribution.expected()
        offsets = places - (p * places).sum(1, keepdims=True)
        spread = (p * np.square(offsets)).sum(1, keepdims=True) + 0.05
        is_possible = distribution.logits > ABSENT
        logits = np.where(is_possible, (np.log(p + 1e-9) - PULL * np.square(offsets) / spread / 2) / (1 + PULL), ABSENT)
        costs = 1 - np.eye(len(places)) + STEP_COST * np.abs(places - places[:, None])
        return ClassDistribution(logits, np.where(is_possible, -(softmax(logits) @ costs), ABSENT))

    def distances(self, labels: Sequence[Any], classes: Sequence[Any]) -> np.ndarray:
        places = self.targets(labels, classes)
        return np.square(places - places[:, None])


def looks_like_a_scale(names: Iterable[Any]) -> bool:
    """Three to eleven whole numbers in a row, from near zero.

    >>> looks_like_a_scale(["1", "3", "2"]), looks_like_a_scale([0, 1]), looks_like_a_scale([200, 404, 500])
    (True, False, False)
    """
    numbers = {int(name) if _is_whole(name) else np.nan for name in names}
    return 3 <= len(numbers) <= 11 and bool(np.ptp([*numbers]) < len(numbers) + 1) and -5 <= min(numbers) <= 1


def _is_whole(name: Any) -> bool:
    return bool(WHOLE_NUMBER.fullmatch(str(name)))
