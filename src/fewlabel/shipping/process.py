"""A fitted Gaussian process and its trees as steps of a graph. Each step mirrors its namesake in models/process."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from onnx import TensorProto
from scipy import sparse

from fewlabel.features.layout import View
from fewlabel.models.forest import Forest
from fewlabel.models.pipeline import NEW_TASK
from fewlabel.models.process.kernel import SHARPNESS, TABLE_REACH
from fewlabel.models.process.posterior import TaskBlock
from fewlabel.models.process.regression import Regression
from fewlabel.models.process.scaling import CLIP, UNWARPED, Scaled, principal
from fewlabel.shipping.values import Value


@dataclass(frozen=True)
class Items:
    """The graph's inputs. All the items of one call are of one task."""

    features: Value  # [items, W]
    task: Value | None  # [1]

    def filled(self, row: Any) -> Value:
        """This row for each item."""
        return self.features.columns([0]) * 0 + row


class Process:
    def __init__(self, regression: Regression, items: Items) -> None:
        self.regression, self.items = regression, items
        self.layout, self.state, self.scaling = regression.layout, regression.state, regression.state.scaling

    def means(self) -> tuple[Value, Value]:
        """The process's and the forest's, [items, outputs] each."""
        state = self.state
        if self.regression.is_empty:
            return (prior := self.items.filled(state.shift)), prior
        process = self._shared @ self.regression.posterior._shared_coefficients
        if self.items.task is not None:
            process += self._own @ self._of_task([block.coefficients for block in self._blocks.values()])
        forest = _forest(state.forest, self._table.beside(process)) if state.forest else process
        return process * state.scale + state.shift, forest * state.scale + state.shift

    def variance(self) -> Value:
        """[items, 1], of a new label."""
        if self.regression.is_empty:
            return self.items.filled(self.state.scale**2)
        posterior = self.regression.posterior
        features = self._shared @ posterior._to_features
        variance = (self._diagonal(self._shared_weights) - features.square().sum()).maximum(0)
        if self.items.task is not None:
            told = self._own @ self._of_task([block.root.T for block in self._blocks.values()])
            variance += self._diagonal(self._own_weights) - told.square().sum()
            features -= told @ self._of_task([block.features for block in self._blocks.values()])
        variance += (features @ posterior._spread.T).square().sum()
        return variance.maximum(0) * self.state.scale**2 + self.regression.noise

    def conformity(self) -> Value | float:
        if self.items.task is None or self.layout.task is None:
            return 1.0
        unusual, rows = self.state.hyperparameters.unusual, np.zeros((1, self.layout.task.stop))
        return self.items.task.place_in(unusual).pick(
            [self.regression.conformity(rows + task).item() for task in (*unusual, NEW_TASK)]
        )

    def cosines(self, view: str, others: Scaled) -> Value:
        """[items, others]"""
        unit, rows = self._units[view], others.units[view]
        return _sparse_product(unit, rows) if sparse.issparse(rows) else unit @ rows.T

    # The kernel

    @cached_property
    def _shared(self) -> Value:
        return self._kernel(self.regression.posterior._inducing, self._shared_weights)

    @cached_property
    def _shared_weights(self) -> Value:
        return self.items.features.constant(self.state.hyperparameters.shared[None])

    def _kernel(self, others: Scaled, weights: Value) -> Value:
        cosines = {view: self.cosines(view, others) for view in self._units}
        if not self.layout.table:
            return self._weighted_sum(cosines, [], weights)
        z = self.regression.posterior.kernel.weighted(others, self.state.hyperparameters.relevance)
        linear = self._weighted @ z.T
        squared = self._weighted.square().sum() + np.square(z).sum(1) - 2 * linear
        distance = (3 * TABLE_REACH * squared.maximum(0)).sqrt()
        return self._weighted_sum(cosines, [linear, (1 + distance) * (0 - distance).exp()], weights)

    def _diagonal(self, weights: Value) -> Value:
        lengths = {view: unit.square().sum() for view, unit in self._units.items()}
        of_table = [self._weighted.square().sum(), 1.0] if self.layout.table else []
        return self._weighted_sum(lengths, of_table, weights)

    def _weighted_sum(self, cosines: dict[str, Value], of_table: list[Any], weights: Value) -> Value:
        fixed = [c for c in self.regression.posterior.kernel.components if c.view in cosines]
        parts = [cosines[c.view] if c.shape == "linear" else (SHARPNESS * (cosines[c.view] - 1)).exp() for c in fixed]
        first, *rest = (weights.columns([n]) * part for n, part in enumerate([*parts, *of_table, 1.0]))
        return sum(rest, first)

    @cached_property
    def _weighted(self) -> Value:
        relevance = self.state.hyperparameters.relevance
        return self._table * np.sqrt(relevance[self.regression.posterior.kernel.view_of_feature] / len(relevance))

    # What is the task's own

    @cached_property
    def _blocks(self) -> dict[int | None, TaskBlock]:
        """A last block, which tells nothing, stands for the tasks that have no labels."""
        blocks = self.regression.posterior._blocks
        some = next(iter(blocks.values()))
        blank = TaskBlock(some.items[:1], np.zeros((1, 1)), 0 * some.features[:1], 0 * some.coefficients[:1])
        return {**blocks, None: blank}  # type: ignore[dict-item]

    @cached_property
    def _block(self) -> Value:
        assert self.items.task is not None
        return self.items.task.place_in(list(self.regression.posterior._blocks))

    @cached_property
    def _own_weights(self) -> Value:
        own_of = self.state.hyperparameters.own_of
        return self._block.pick([own_of(NEW_TASK if task is None else task) for task in self._blocks])

    @cached_property
    def _own(self) -> Value:
        """[items, the task's labels]"""
        parts = [block.items for block in self._blocks.values()]
        stack = {True: sparse.vstack, False: np.vstack}
        units = {view: stack[sparse.issparse(u)]([p.units[view] for p in parts]) for view, u in parts[0].units.items()}
        everyone = Scaled(units, np.vstack([p.table for p in parts]), np.concatenate([p.task for p in parts]))
        return self._kernel(everyone, self._own_weights).op("Slice", *self._span(list(map(len, parts))), [1])

    def _of_task(self, matrices: list[np.ndarray]) -> Value:
        """The task's one of these, which are stored end to end."""
        stored = self._block.constant(np.concatenate([matrix.ravel() for matrix in matrices]))
        shape = self._block.pick([matrix.shape for matrix in matrices], np.int64).op("Reshape", [2])
        return stored.op("Slice", *self._span([matrix.size for matrix in matrices])).op("Reshape", shape)

    def _span(self, sizes: list[int]) -> tuple[Value, Value]:
        stops = np.cumsum(sizes)
        return self._block.pick(stops - sizes, np.int64), self._block.pick(stops, np.int64)

    # The scaling

    @cached_property
    def _units(self) -> dict[str, Value]:
        layout, scaling, x = self.layout, self.scaling, self.items.features
        units = {
            view.name: ((x.columns(view.span) - scaling.centre[view.span]) / scaling.scale[view.span]).unit()
            for view in layout.of_type("embedding", "layer")
        }
        for view in layout.of_type("embedding"):
            units[principal(view)] = (units[view.name] @ scaling.axes[view.span]).unit()
        units |= {view.name: self._tf_idf(view) for view in layout.of_type("words")}
        if features := self._table_features:
            centred = x.columns(features) - scaling.centre[features]
            units[UNWARPED] = centred.maximum(-10).minimum(10) / len(layout.table) ** 0.5
        return units

    def _tf_idf(self, view: View) -> Value:
        """[items, V + 1], whose last column is zero."""
        places = self.items.features.columns(view.span).place_in(self.scaling.vocabulary)
        rarity = np.append(self.scaling.rarity, 0)
        zeros = self.items.filled(np.zeros(len(rarity)))
        return zeros.op("ScatterElements", places, places.pick(rarity).unit(), axis=1, reduction="add")

    @cached_property
    def _table_features(self) -> list[int]:
        return [feature for view in self.layout.table for feature in range(view.start, view.stop)]

    @cached_property
    def _table(self) -> Value:
        """A power of 1, as all but numbers have, leaves a feature as it is."""
        features, scaling = self._table_features, self.scaling
        x, power = self.items.features.columns(features), scaling.power[features]
        is_negative = (0 - x) > 0
        exponent = is_negative * _not_zero(2 - power) + (1 - is_negative) * _not_zero(power)
        warped = x.sign() * ((exponent * (1 + x.abs()).log()).exp() - 1) / exponent
        table = (warped - scaling.centre[features]) / scaling.scale[features]
        beyond = (table.abs() - CLIP).maximum(0)
        return table - table.sign() * (beyond - (1 + beyond).log())


def _not_zero(exponent: np.ndarray) -> np.ndarray:
    """ONNX has no expm1, so a smaller exponent would lose more digits than it gains."""
    return np.where(exponent == 0, 1e-8, exponent)


def _sparse_product(x: Value, rows: Any) -> Value:
    """`x @ rows.T`, as differences in a running sum over the rows' entries."""
    rows = sparse.csr_array(rows)
    running = (x.columns(np.append(0, rows.indices)) * np.append(0, rows.data)).op("CumSum", 1)
    return running.columns(rows.indptr[1:]) - running.columns(rows.indptr[:-1])


def _forest(forest: Forest, x: Value) -> Value:
    """Every tree takes one step down at a time, until the deepest has reached its leaves."""
    x = x.cast(TensorProto.FLOAT).cast(TensorProto.DOUBLE)
    feature, children = x.constant(forest.feature, np.int64), x.constant(forest.children.ravel(), np.int64)
    threshold, nodes = x.constant(forest.threshold), (x.columns([0]) * 0 + forest.roots).integers()
    level = forest.roots
    while len(level := level[forest.children[level, 0] != level]):
        seen = x.op("GatherElements", feature.op("Gather", nodes), axis=1)
        goes_right = (seen > threshold.op("Gather", nodes)).integers()
        nodes, level = children.op("Gather", nodes + nodes + goes_right), forest.children[level].ravel()
    return nodes.pick(forest.value).op("ReduceMean", axes=[1], keepdims=0)
