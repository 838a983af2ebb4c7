"""Putting the views on a common scale, by what the pool says of each."""

from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse

from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout, View
from fewlabel.portable import NO_TERM
from fewlabel.threads import one_blas_thread

POWERS = np.linspace(-2, 3, 11)  # of Yeo and Johnson's transform
UNWARPED = "table as given"  # a straight line through a skewed column is bent once the column is made normal
AXES, AXES_FROM = 96, 1024  # principal axes of an embedding, and the items that they are found from
CLIP = 3.0  # deviations, beyond which a number counts for less and less


@dataclass(frozen=True)
class Scaled:
    """Items as a kernel reads them."""

    units: dict[str, Any]  # unit rows by view, whose products are cosines; sparse for words
    table: np.ndarray  # [n, T]
    task: np.ndarray  # [n]

    def __len__(self) -> int:
        return len(self.task)

    def __getitem__(self, rows: Any) -> "Scaled":
        return Scaled({name: unit[rows] for name, unit in self.units.items()}, self.table[rows], self.task[rows])


@dataclass(frozen=True)
class Scaling:
    power: np.ndarray  # [W] for each feature of the row; 1 changes nothing
    centre: np.ndarray  # [W]
    scale: np.ndarray  # [W]
    axes: np.ndarray  # [W, AXES] for each embedding, its principal axes, each as long as the pool's spread along it
    vocabulary: np.ndarray  # [V] the sorted numbers of the terms that several items have
    rarity: np.ndarray  # [V] their inverse document frequency

    @classmethod
    @one_blas_thread
    def of(cls, layout: RowLayout, pool: np.ndarray) -> tuple["Scaling", np.ndarray]:
        """From a sample [N, W] of the pool; and for each term of the vocabulary, how many of the items have it."""
        numbers = _number_features(layout)
        power, pool = np.ones(pool.shape[1]), pool.astype(float)
        power[numbers] = _most_normal_powers(pool[:, numbers])
        pool[:, numbers] = yeo_johnson(pool[:, numbers], power[numbers])
        spread, scale = pool.std(0), np.ones(pool.shape[1])
        features = [*numbers, *(n for view in layout.of_type("layer") for n in range(view.start, view.stop))]
        scale[features] = np.where(spread[features] > 1e-6, spread[features], 1)
        axes = np.zeros((pool.shape[1], AXES), np.float32)
        for view in layout.of_type("embedding"):
            found = _principal_axes(_unit(pool[:AXES_FROM, view.span] - pool[:, view.span].mean(0)))
            axes[view.span, : found.shape[1]] = found
        terms = [pool[:, view.span].ravel() for view in layout.of_type("words")]
        vocabulary, counts = np.unique(np.concatenate([[NO_TERM], *terms]), return_counts=True)
        shared = (counts > 1) & (vocabulary != NO_TERM)
        rarity = 1 + np.log((1 + len(pool)) / (1 + counts[shared]))
        return cls(power, pool.mean(0), scale, axes, vocabulary[shared], rarity), counts[shared]

    def knowing(self, layout: RowLayout, common: np.ndarray, rows: np.ndarray) -> "Scaling":
        """With only the `common` terms [V] and those of these rows. A rare word could give an unlabelled item away."""
        kept = common.copy()
        for view in layout.of_type("words"):
            kept |= np.isin(self.vocabulary, rows[:, view.span])
        return replace(self, vocabulary=self.vocabulary[kept], rarity=self.rarity[kept])

    def __call__(self, layout: RowLayout, features: Features) -> Scaled:
        rows = features.rows
        units = {view.name: self._direction(view, rows) for view in layout.of_type("embedding", "layer")}
        for view in layout.of_type("embedding"):
            units[principal(view)] = _unit(units[view.name] @ self.axes[view.span])
        units |= {view.name: tf_idf(rows[:, view.span], self) for view in layout.of_type("words")}
        table = rows[:, places := _table_features(layout)].astype(float)
        if len(places):
            units[UNWARPED] = np.clip(table - self.centre[places], -10, 10) / len(layout.table) ** 0.5
        return Scaled(units, self._normal(table, places), features.task)

    def _direction(self, view: View, rows: np.ndarray) -> np.ndarray:
        return _unit((rows[:, view.span] - self.centre[view.span]) / self.scale[view.span])

    def _normal(self, table: np.ndarray, places: np.ndarray) -> np.ndarray:
        table = (yeo_johnson(table, self.power[places]) - self.centre[places]) / self.scale[places]
        beyond = np.maximum(np.abs(table) - CLIP, 0)
        return table - np.sign(table) * (beyond - np.log1p(beyond))


@singledispatch
def tf_idf(terms: np.ndarray, scaling: Scaling) -> Any:
    """[n, V] sparse unit rows, from the numbers of each item's terms."""
    places = np.searchsorted(scaling.vocabulary, terms)
    items, slots = np.nonzero(np.append(scaling.vocabulary, -1)[places] == terms)
    weights = scaling.rarity[places[items, slots]]
    weights = weights / np.sqrt(np.bincount(items, weights**2, len(terms)))[items]
    return sparse.csr_array((weights, (items, places[items, slots])), shape=(len(terms), len(scaling.vocabulary)))


def cosines(a: Any, b: Any) -> np.ndarray:
    """Between unit rows, which may be sparse."""
    products = a @ b.T
    return products.toarray() if sparse.issparse(products) else products


def principal(embedding: View) -> str:
    """The name of an embedding's second reading. Labels tend to follow the directions in which the pool varies most."""
    return f"{embedding.name}: principal axes"


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(np.square(rows).sum(1, keepdims=True)), 1e-9)


def _principal_axes(x: np.ndarray) -> np.ndarray:
    """[D, up to AXES], from the smaller of the two Gram matrices."""
    if len(x) < x.shape[1]:
        return x.T @ np.linalg.eigh(x @ x.T).eigenvectors[:, -AXES:]
    variances, directions = np.linalg.eigh(x.T @ x)
    return (directions * np.sqrt(variances.clip(min=0)))[:, -AXES:]


def _table_features(layout: RowLayout) -> np.ndarray:
    return np.array([feature for view in layout.table for feature in range(view.start, view.stop)], dtype=np.int64)


def _number_features(layout: RowLayout) -> np.ndarray:
    """A number's second feature, if it has one, flags a gap."""
    return np.array([view.start for view in layout.of_type("number")], dtype=np.int64)


def yeo_johnson(x: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    above, below = (np.where(exponent == 0, 1e-8, exponent) for exponent in (power, 2 - power))
    exponent = np.where(x >= 0, above, below)
    return np.sign(x) * np.expm1(exponent * np.log1p(np.abs(x))) / exponent


def _most_normal_powers(x: np.ndarray) -> np.ndarray:
    """For each column, by maximum likelihood. Of equally good powers, the nearest to 1."""
    stretch = (np.sign(x) * np.log1p(np.abs(x))).mean(0)
    fits = [(p - 1) * stretch - np.log(yeo_johnson(x, p).var(0) + 1e-12) / 2 - 0.02 * abs(p - 1) for p in POWERS]
    return POWERS[np.argmax(fits, 0)]
