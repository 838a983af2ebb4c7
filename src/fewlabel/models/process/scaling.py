"""Putting the views on a common scale, by what the pool says of each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fewlabel.features.layout import RowLayout, View
from fewlabel.features.words import NO_TERM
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
    def of(cls, layout: RowLayout, pool: np.ndarray) -> "Scaling":
        """From a sample [N, W] of the pool."""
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
        return cls(
            power, pool.mean(0), scale, axes, vocabulary[shared], 1 + np.log((1 + len(pool)) / (1 + counts[shared]))
        )

    def __call__(self, layout: RowLayout, rows: np.ndarray) -> Scaled:
        units = {view.name: self._direction(view, rows) for view in layout.of_type("embedding", "layer")}
        for view in layout.of_type("embedding"):
            units[principal(view)] = _unit(units[view.name] @ self.axes[view.span])
        units |= {view.name: self.tf_idf(rows[:, view.span]) for view in layout.of_type("words")}
        if features := _table_features(layout):
            units[UNWARPED] = (rows[:, features] - self.centre[features]).clip(-10, 10) / len(layout.table) ** 0.5
        task = rows[:, layout.task.start].astype(np.int64) if layout.task else np.zeros(len(rows), np.int64)
        return Scaled(units, self._table(layout, rows), task)

    def _direction(self, view: View, rows: np.ndarray) -> np.ndarray:
        return _unit((rows[:, view.span] - self.centre[view.span]) / self.scale[view.span])

    def _table(self, layout: RowLayout, rows: np.ndarray) -> np.ndarray:
        features = np.array(_table_features(layout), dtype=np.int64)
        table, is_number = rows[:, features].astype(float), np.isin(features, _number_features(layout))
        table[:, is_number] = yeo_johnson(table[:, is_number], self.power[features[is_number]])
        table = (table - self.centre[features]) / self.scale[features]
        beyond = (np.abs(table) - CLIP).clip(min=0)
        return table - np.sign(table) * (beyond - np.log1p(beyond))

    def tf_idf(self, terms: np.ndarray) -> sparse.csr_array:
        """[n, V] unit rows, from the numbers of each item's terms."""
        places = np.searchsorted(self.vocabulary, terms)
        items, slots = np.nonzero(np.append(self.vocabulary, -1)[places] == terms)
        weights = self.rarity[places[items, slots]]
        weights = weights / np.sqrt(np.bincount(items, weights**2, len(terms)))[items]
        return sparse.csr_array((weights, (items, places[items, slots])), shape=(len(terms), len(self.vocabulary)))


def principal(embedding: View) -> str:
    """The name of an embedding's second reading. Labels tend to follow the directions in which the pool varies most."""
    return f"{embedding.name}: principal axes"


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)


def _principal_axes(x: np.ndarray) -> np.ndarray:
    """[D, up to AXES], from the smaller of the two Gram matrices."""
    if len(x) < x.shape[1]:
        return x.T @ np.linalg.eigh(x @ x.T).eigenvectors[:, -AXES:]
    variances, directions = np.linalg.eigh(x.T @ x)
    return (directions * np.sqrt(variances.clip(min=0)))[:, -AXES:]


def _table_features(layout: RowLayout) -> list[int]:
    return [feature for view in layout.table for feature in range(view.start, view.stop)]


def _number_features(layout: RowLayout) -> np.ndarray:
    """A number's second feature, if it has one, flags a gap."""
    return np.array([view.start for view in layout.of_type("number")], dtype=np.int64)


def yeo_johnson(x: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    exponent, size = np.where(x >= 0, power, 2 - power), np.log1p(np.abs(x))
    exponent = np.where(exponent == 0, 1e-9, exponent)
    return np.sign(x) * np.expm1(exponent * size) / exponent


def _most_normal_powers(x: np.ndarray) -> np.ndarray:
    """For each column, by maximum likelihood. Of equally good powers, the nearest to 1."""
    stretch = (np.sign(x) * np.log1p(np.abs(x))).mean(0)
    fits = [(p - 1) * stretch - np.log(yeo_johnson(x, p).var(0) + 1e-12) / 2 - 0.02 * abs(p - 1) for p in POWERS]
    return POWERS[np.argmax(fits, 0)]
