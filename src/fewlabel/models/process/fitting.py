"""Fitting one pool's experts to its labels."""

from dataclasses import replace

import numpy as np

from fewlabel.features.layout import RowLayout
from fewlabel.models.forest import Forest
from fewlabel.models.process.evidence import Evidence
from fewlabel.models.process.kernel import Hyperparameters, Kernel
from fewlabel.models.process.regression import Regression, RegressionState
from fewlabel.models.process.scaling import Scaling
from fewlabel.threads import one_blas_thread

FEWEST_FOR_TREES = 16  # labels
MOST_OUTPUTS_FOR_TREES = 32


@one_blas_thread
def fit_process(
    layout: RowLayout, scaling: Scaling, rows: np.ndarray, targets: np.ndarray, known: Hyperparameters | None = None
) -> tuple[Regression, float]:
    """The process for targets [n, outputs], and the log evidence per label. `known` spares the search."""
    shift = targets.mean(0) if len(targets) else np.zeros(targets.shape[1])
    # Labels that are all equal say nothing about the scale.
    scale = float((targets - shift).std() if len(targets) else 0) or max(float(np.abs(shift).max()), 1.0)
    standard = (targets - shift) / scale

    def regression(given: Hyperparameters) -> Regression:
        return Regression(layout, RegressionState(scaling, given, rows, standard, shift, np.array(scale), None))

    if known is not None:
        return regression(known), 0.0
    # Columns of one-hot labels sum to one, and those of classes without a label are empty.
    outputs = max(int(np.any(standard != 0, axis=0).sum()) - 1, 1)
    informative = slice(None if standard.any() else 0)
    search = Evidence(Kernel(layout), scaling(layout, rows[informative]), standard[informative], outputs)
    found, evidence = search.best()
    fitted = regression(found)
    if layout.task and standard.any() and len(unusual := fitted.posterior.unusual_tasks(search.outputs)):
        fitted = regression(replace(found, unusual=unusual))
    return fitted, evidence / max(sum(len(block.items) for block in search.blocks), 1) - np.log(scale)


def with_forest(regression: Regression, smallest_leaf: int, share_of_features: float) -> Regression:
    """Trees find the steps and interactions in a table that a smooth kernel blurs."""
    state = regression.state
    labels, outputs = state.targets.shape
    if not regression.layout.table or labels < FEWEST_FOR_TREES or outputs > MOST_OUTPUTS_FOR_TREES:
        return regression
    # The process's predictions tell the trees what the other views and the item's task say.
    table, process = regression.scaled(state.rows).table, regression.posterior.left_out_mean
    forest = Forest.fit(table, process, state.targets, smallest_leaf, share_of_features, regression.layout.task is None)
    grown = Regression(regression.layout, replace(state, forest=forest))
    vars(grown)["posterior"] = regression.posterior
    return grown
