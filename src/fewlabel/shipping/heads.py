"""A fitted model as an ONNX graph. The few steps that look things up have operators of their own."""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from onnx import TensorProto
from scipy import sparse
from torch import Tensor

from fewlabel.data.kinds.classes import one_hot_of_largest
from fewlabel.features.items import Features
from fewlabel.models.fitting import FittedModel
from fewlabel.models.forest import Forest, forest_mean
from fewlabel.models.heads.pool import largest_by_class
from fewlabel.models.process.posterior import TaskBlock, by_task, times_upper
from fewlabel.models.process.scaling import Scaled, Scaling, tf_idf
from fewlabel.shipping.tracing import FUNCTIONS, Value, graph_bytes, op, real

ML = "ai.onnx.ml"


def head_graph(model: FittedModel) -> bytes:
    """Its inputs are `features` [items, width] and `task` [items]. All the items of one call are of one task."""
    values: Any = Value("input")
    task: Any = Value("input")
    items = Features(
        values.cast(TensorProto.DOUBLE), task.cast(TensorProto.DOUBLE), np.full((1, model.sources), np.nan)
    )
    outputs: Any = model.corrected(model.head(items)).decided(model.rule)
    return graph_bytes({"features": (values, np.float32), "task": (task, np.int64)}, outputs)


def in_place_of(step: Any) -> Any:
    """Register a function as what this step does when it is traced."""
    return step.register(Value)


in_place_of(times_upper)(lambda rows, upper: rows @ upper)


@in_place_of(one_hot_of_largest)
def _one_hot(scores: Any) -> Any:
    places = op("CumSum", FUNCTIONS["ones_like"](scores), 1) - 1
    return op("Equal", op("ArgMax", scores, axis=1).cast(TensorProto.DOUBLE), places)


@in_place_of(largest_by_class)
def _largest_by_class(cosines: Any, classes: Tensor, ways: int) -> Any:
    members = (np.flatnonzero(classes[0].cpu().numpy() == number) for number in range(ways))
    none = 0 * cosines[:, :, :1] - 1
    return op("Concat", *(cosines[:, :, rows].max(2, keepdims=True) if len(rows) else none for rows in members), axis=2)


@in_place_of(tf_idf)
def _tf_idf(terms: Any, scaling: Scaling) -> Any:
    """Dense, with a last column of zero for the unknown terms."""
    places, rarity = _place_in(terms, scaling.vocabulary), np.append(scaling.rarity, 0)
    weights = FUNCTIONS["normalize"](op("Gather", rarity, places))
    return op("ScatterElements", 0 * terms[:, :1] + 0 * rarity, places, weights, axis=1, reduction="add")


@in_place_of(forest_mean)
def _forest_mean(x: Any, forest: Forest) -> Any:
    nodes, outputs = np.arange(len(forest.feature)), forest.value.shape[1]
    tree, is_leaf = np.searchsorted(forest.roots, nodes, side="right") - 1, forest.children[:, 0] == nodes
    own, children = nodes - forest.roots[tree], (forest.children - forest.roots[tree, None]) * ~is_leaf[:, None]
    thresholds = forest.threshold.astype(np.float32)  # rounded down, so that each float32 stays on its side
    thresholds = np.where(thresholds > forest.threshold, np.nextafter(thresholds, np.float32(-np.inf)), thresholds)
    tables = {
        **{"nodes_treeids": tree, "nodes_nodeids": own, "nodes_featureids": forest.feature, "nodes_values": thresholds},
        **{"nodes_truenodeids": children[:, 0], "nodes_falsenodeids": children[:, 1]},
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        **{"target_treeids": tree[is_leaf].repeat(outputs), "target_nodeids": own[is_leaf].repeat(outputs)},
        **{"target_ids": np.tile(np.arange(outputs), is_leaf.sum()), "target_weights": forest.value[is_leaf].ravel()},
    }
    attributes = {name: column.tolist() for name, column in tables.items()} | {"aggregate_function": "AVERAGE"}
    return op("TreeEnsembleRegressor", x.cast(TensorProto.FLOAT), domain=ML, n_targets=outputs, **attributes).cast(
        TensorProto.DOUBLE
    )


@in_place_of(by_task)
def _by_task(task: Any, items: Scaled, blocks: Mapping[int, TaskBlock], of: Callable[[Scaled, TaskBlock], Any]) -> Any:
    """The graph holds every task's block, and picks the items' own. A task without one gets the first's, times zero."""
    place, each = _place_in(task[:1], list(blocks)), [*blocks.values(), next(iter(blocks.values()))]

    def picked(arrays: Sequence[Any]) -> Any:
        if sparse.issparse(arrays[0]):  # as `cosines` takes it: transposed
            parts = {name: picked([getattr(a, name) for a in arrays]) for name in ("data", "indices", "indptr")}
            return SimpleNamespace(T=SimpleNamespace(**parts))
        stored, stops = np.concatenate([array.ravel() for array in arrays]), np.cumsum([array.size for array in arrays])
        span = (op("Gather", ends, place) for ends in (np.append(0, stops[:-1]), stops))
        own = op("Slice", stored.astype(np.int64) if stored.dtype.kind == "i" else real(stored), *span)
        return op("Reshape", own, op("Gather", np.array([array.shape for array in arrays]), place[0]), allowzero=1)

    units = {view: picked([block.items.units[view] for block in each]) for view in items.units}
    own = Scaled(units, picked([block.items.table for block in each]), task)
    parts = (
        picked([getattr(block, name) for block in each]) for name in ("weights", "root", "features", "coefficients")
    )
    return of(items, TaskBlock(own, *parts)) * op("Gather", np.append(np.ones(len(blocks)), 0), place)


def _place_in(numbers: Value, keys: Sequence[int] | np.ndarray) -> Value:
    """Each number's place among the keys, or their count if it is none of them."""
    known = [int(key) for key in keys] or [-(2**62)]  # the operator needs a key
    places = {"keys_int64s": known, "values_int64s": list(range(len(known))), "default_int64": len(keys)}
    return op("LabelEncoder", numbers.cast(TensorProto.INT64), domain=ML, **places)
