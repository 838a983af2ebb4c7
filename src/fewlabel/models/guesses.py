"""A source of unreliable labels, such as an old classifier or a language model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import rows_by_code
from fewlabel.data.kinds import Kind
from fewlabel.data.spelling import name_key
from fewlabel.errors import FewlabelError
from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout
from fewlabel.geometry import on_sphere
from fewlabel.limits import require_within
from fewlabel.portable import NO_TERM
from fewlabel.stats.groups import SMALLEST_GROUP, small_groups

MOST_GROUPS = 1500  # of guessed items, that a regression learns from


@dataclass(frozen=True)
class GuessSource:
    name: str
    names: list[Any]  # the classes or tags that it speaks of; none for numbers
    meanings: np.ndarray  # [distinct guesses, names], true where a guess gives that name
    by_item: Mapping[Any, float]  # each guess's place among the distinct ones, or its number

    @classmethod
    def of(cls, name: str, guesses: Mapping[Any, Any], kind: Kind) -> "GuessSource":
        try:
            checked = {guess: kind.check(guess) for guess, _ in Counter(guesses.values()).most_common()}
        except FewlabelError as error:
            raise FewlabelError(
                f"The guesses in {name} must be {kind if kind.has_classes else 'numbers'}, as the labels are. {error}"
            ) from error
        if not kind.has_classes:
            return cls(name, [], np.zeros((0, 0), bool), {item: checked[guess] for item, guess in guesses.items()})
        spelled: dict[str, Any] = {}
        places: dict[Any, int] = {}
        coded = {
            guess: places.setdefault(kind.renamed(label, lambda n: spelled.setdefault(name_key(n), n)), len(places))
            for guess, label in checked.items()
        }
        require_within(f"The source of guesses {name}", len(names := list(spelled.values())), "classes")
        meanings = np.array([[name in kind.names(label) for name in names] for label in places], dtype=bool)
        return cls(name, names, meanings, {item: coded[guess] for item, guess in guesses.items()})

    def column(self, ids: np.ndarray) -> np.ndarray:
        return np.array([self.by_item.get(item, np.nan) for item in ids], dtype=float)

    def outputs(self, guesses: np.ndarray) -> np.ndarray:
        """[n, names or 1], for guesses that are there."""
        return self.meanings[guesses.astype(int)].astype(float) if self.meanings.size else guesses[:, None]

    def match(self, classes: Sequence[Any]) -> np.ndarray:
        """[names, classes], true where one is the other."""
        keys = np.array([name_key(name) for name in classes] or [""])
        return np.array([name_key(name) for name in self.names], dtype=str)[:, None] == keys

    def further_classes(self, labelled: set[Any]) -> set[Any]:
        """Its other names are classes too, as long as the labels use its names."""
        ours, theirs = set(map(name_key, labelled)), {name_key(name): name for name in self.names}
        uses_names = not ours or 2 * len(ours & theirs.keys()) > len(ours)
        return {name for key, name in theirs.items() if key not in ours} if uses_names else set()


def guessed_groups(
    layout: RowLayout, pool: Features, outputs: np.ndarray, terms: np.ndarray
) -> tuple[Features, np.ndarray]:
    """Means of a few similar items with like guesses, and their mean `outputs`, since no predictor may hold an item
    that nobody labelled. A mean has those of the items' words that are among the `terms`."""
    rows = np.random.default_rng(0).permutation(len(pool))[: MOST_GROUPS * SMALLEST_GROUP]
    vectors = on_sphere(pool[rows].values[:, : layout.vector_width]).cpu().numpy()
    alike = outputs[rows] if outputs.shape[1] > 1 else outputs[rows].argsort(0).argsort(0) * 10 // len(rows)
    groups, spare = [], np.ones(len(rows), dtype=bool)
    for strata in (np.column_stack([alike, pool.task[rows]]), alike, alike[:, :1] * 0):  # coarser for what is left
        left = np.flatnonzero(spare)
        for stratum in rows_by_code(np.unique(strata[left], axis=0, return_inverse=True)[1].ravel()):
            groups += [left[stratum[group]] for group in small_groups(vectors[left[stratum]])]
        spare[np.array(groups, dtype=int)] = False
    members = rows[np.array(groups, dtype=int).reshape(-1, SMALLEST_GROUP)]
    values = pool.rows[members]
    means = values.mean(1)
    for view in layout.of_type("words"):
        for mean, of_members in zip(means, values[:, :, view.span], strict=True):
            found, counts = np.unique(of_members[np.isin(of_members, terms)], return_counts=True)
            commonest = found[np.argsort(-counts, kind="stable")][: view.width]
            mean[view.span] = np.pad(commonest, (0, view.width - len(commonest)), constant_values=NO_TERM)
    return Features.of(torch.from_numpy(means), pool.task[members[:, 0]]), outputs[members].mean(1)
