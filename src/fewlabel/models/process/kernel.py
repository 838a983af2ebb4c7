"""The kernel: a weighted sum of components, each of which compares items by one view.

k(a, b) = Σ (shared weight + task weight · [a and b are of one task]) · component(a, b)
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.features.layout import RowLayout
from fewlabel.models.process.scaling import UNWARPED, Scaled, cosines, principal

TABLE, BASE_RATE = "table", "base rate"
# The weights that the evidence starts from, by a view's type and a component's shape.
PRIOR_WEIGHTS = {
    "embedding": {"linear": 1.0, "local": 0.3},
    "principal": {"linear": 1.0, "local": 0.3},
    "layer": {"linear": 0.25},
    "words": {"linear": 0.5},
    UNWARPED: {"linear": 0.05},
    TABLE: {"linear": 0.3, "local": 0.7},
    BASE_RATE: {"constant": 0.3},
}
UNUSUAL = 3.0  # what an unusual task has of its own, in shared weights: enough to turn the shared rule around
SHARPNESS = 2.5  # of an embedding's local component
TABLE_REACH = 0.25  # the squared distance between two items is about twice this


@dataclass(frozen=True)
class Component:
    view: str
    shape: str  # linear, local or constant
    prior_weight: float


@dataclass(frozen=True)
class Hyperparameters:
    shared: np.ndarray  # [components] weights of what all tasks have in common
    own: np.ndarray  # [components] weights of what is each task's own; zero without tasks
    relevance: np.ndarray  # [table views]
    noise: np.ndarray  # [] variance
    unusual: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # tasks that follow a rule of their own
    inducing: int = 1536  # the most points

    @property
    def has_tasks(self) -> bool:
        return bool(self.own.any())

    def own_of(self, task: int) -> np.ndarray:
        return self.own + UNUSUAL * self.shared if task in self.unusual else self.own


@dataclass(frozen=True)
class Kernel:
    layout: RowLayout

    @cached_property
    def components(self) -> list[Component]:
        views = [(v.name, str(v.type)) for v in self.layout.views if v.type in PRIOR_WEIGHTS]
        views += [(principal(view), "principal") for view in self.layout.of_type("embedding")]
        views += [(UNWARPED, UNWARPED), (TABLE, TABLE)] * bool(self.layout.table) + [(BASE_RATE, BASE_RATE)]
        return [Component(name, *pair) for name, type in views for pair in PRIOR_WEIGHTS[type].items()]

    @cached_property
    def input_of_component(self) -> np.ndarray:
        """Each embedded column is an input, and the table is the last. They count from 0; the base rate has -1."""
        column = {name: view.column for view in self.layout.views for name in (view.name, principal(view))}
        inputs = [None if c.view in (TABLE, UNWARPED) else column[c.view] for c in self.components[:-1]]
        return np.array([*map(list(dict.fromkeys(inputs)).index, inputs), -1])

    @cached_property
    def view_of_feature(self) -> np.ndarray:
        """For each feature of the table, its place among the table's views."""
        return np.repeat(np.arange(len(self.layout.table)), [view.width for view in self.layout.table])

    def __call__(self, a: Scaled, b: Scaled, weights: np.ndarray, relevance: np.ndarray) -> np.ndarray:
        """[len(a), len(b)], whatever the items' tasks."""
        parts = self.fixed_parts(a, b) + self.table_parts(a, b, relevance)[0]
        return _weighted_sum(parts, weights)

    def diagonal(self, a: Scaled, weights: np.ndarray, relevance: np.ndarray) -> np.ndarray:
        lengths = {name: (unit * unit).sum(1) for name, unit in a.units.items()}
        parts: list[Any] = [self._shaped(c, lengths[c.view]) for c in self.components[: self._fixed]]
        parts += [np.square(self.weighted(a, relevance)).sum(1), 1.0] if self.layout.table else []
        return _weighted_sum(parts, weights)

    def fixed_parts(self, a: Scaled, b: Scaled) -> list[np.ndarray]:
        """The first components, which have no parameter but their weight."""
        products = {name: cosines(unit, b.units[name]) for name, unit in a.units.items()}
        return [self._shaped(component, products[component.view]) for component in self.components[: self._fixed]]

    def table_parts(self, a: Scaled, b: Scaled, relevance: np.ndarray) -> tuple[list[np.ndarray], np.ndarray | None]:
        """The table's linear and Matérn-3/2 components, and the latter's slope against the squared distance."""
        if not self.layout.table:
            return [], None
        x, z = self.weighted(a, relevance), self.weighted(b, relevance)
        linear = x @ z.T
        squared = np.square(x).sum(1)[:, None] + np.square(z).sum(1) - 2 * linear
        distance = np.sqrt(3 * TABLE_REACH * np.maximum(squared, 0))
        decay = np.exp(-distance)
        return [linear, (1 + distance) * decay], -1.5 * TABLE_REACH * decay

    def weighted(self, a: Scaled, relevance: np.ndarray) -> np.ndarray:
        """The table with each column stretched by its relevance."""
        return a.table * np.sqrt(relevance[self.view_of_feature] / len(relevance))

    @cached_property
    def _fixed(self) -> int:
        return len(self.components) - 1 - 2 * bool(self.layout.table)

    @staticmethod
    def _shaped(component: Component, cosines: np.ndarray) -> np.ndarray:
        return cosines if component.shape == "linear" else np.exp(SHARPNESS * (cosines - 1))


def _weighted_sum(parts: list[Any], weights: np.ndarray) -> np.ndarray:
    """The last weight is the base rate's, which has no part."""
    return sum((weights[n] * part for n, part in enumerate(parts)), weights[-1])
