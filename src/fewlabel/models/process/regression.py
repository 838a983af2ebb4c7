"""A regression on all of an item's views: the Gaussian process, and trees over the table."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout
from fewlabel.models.forest import Forest, forest_mean
from fewlabel.models.process.evidence import Evidence
from fewlabel.models.process.kernel import UNUSUAL, Hyperparameters, Kernel
from fewlabel.models.process.posterior import Posterior
from fewlabel.models.process.scaling import Scaled, Scaling, principal
from fewlabel.threads import one_blas_thread

FEWEST_FOR_TREES = 16  # labels
MOST_OUTPUTS_FOR_TREES = 32
MANY_LABELS, INDUCING_FOR_MANY = 8000, 1024  # each label costs the square of the inducing points


@dataclass(frozen=True)
class Regression:
    """Its results are in the units of the targets as they were given. The posterior is worked out from its fields."""

    layout: RowLayout
    scaling: Scaling
    hyperparameters: Hyperparameters
    features: Features
    targets: np.ndarray  # [n, outputs], standardised
    shift: np.ndarray  # [outputs]
    scale: float
    forest: Forest | None = None

    @cached_property
    @one_blas_thread
    def posterior(self) -> Posterior:
        return Posterior(Kernel(self.layout), self.hyperparameters, self.scaled(self.features), self.targets)

    @property
    def is_empty(self) -> bool:
        return not len(self.targets)

    @property
    def noise(self) -> float:
        return float(self.hyperparameters.noise * self.scale**2)

    def scaled(self, features: Features) -> Scaled:
        return self.scaling(self.layout, features)

    @one_blas_thread
    def means(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The process's and the forest's, [n, outputs] each. Without a forest, the process stands in for it."""
        if self.is_empty:
            return (prior := _for_each(features, self.shift)), prior
        process = self.posterior.mean(items := self.scaled(features))
        forest = forest_mean(np.hstack([items.table, process]), self.forest) if self.forest else process
        return self._unscaled(process), self._unscaled(forest)

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Like `means`, for each labelled item without its label."""
        process = forest = self.posterior.left_out_mean
        if self.forest:
            forest = self.forest.left_out(np.hstack([self.scaled(self.features).table, process]))
        return self._unscaled(process), self._unscaled(forest)

    def left_out_mean(self) -> np.ndarray:
        """The process's alone."""
        return self._unscaled(self.posterior.left_out_mean)

    def left_out_variance(self) -> np.ndarray:
        return self.posterior.left_out_variance * self.scale**2

    @one_blas_thread
    def variance(self, features: Features) -> np.ndarray:
        """[n], of a new label."""
        if self.is_empty:
            return _for_each(features, self.scale**2)[:, 0]
        return self.posterior.variance(self.scaled(features)) * self.scale**2 + self.noise

    @one_blas_thread
    def covariance(self, features: Features) -> np.ndarray:
        """[n, n], of the true values."""
        items, given = self.scaled(features), self.hyperparameters
        if not self.is_empty:
            return self.posterior.covariance(items) * self.scale**2
        shared, own = (Kernel(self.layout)(items, items, w, given.relevance) for w in (given.shared, given.own))
        return (shared + own * (items.task[:, None] == items.task)) * self.scale**2

    def labels(self) -> np.ndarray:
        """The targets as they were given."""
        return self._unscaled(self.targets)

    def variance_shares(self) -> dict[str, float]:
        """Of the prior variance of a label: the embeddings', each task's own, and the noise's."""
        given = self.hyperparameters
        embeddings = {name for view in self.layout.of_type("embedding") for name in (view.name, principal(view))}
        is_embedding = np.array([component.view in embeddings for component in Kernel(self.layout).components])
        signal = given.shared[:-1].sum() + given.own.sum()
        return {
            "embedding": float((given.shared + given.own) @ is_embedding / signal),
            "task": float(given.own.sum() / signal),
            "noise": float(given.noise / (signal + given.noise)),
        }

    def conformity(self, task: np.ndarray) -> np.ndarray:
        """[n]: 1, or less where an item's task has more of its own than in common with the others."""
        given = self.hyperparameters
        own_to_shared = given.own[:-1].sum() / given.shared[:-1].sum()  # base rates aside
        return 1 / np.maximum(own_to_shared + UNUSUAL * np.isin(task, given.unusual), 1)

    def with_forest(self, smallest_leaf: int, share_of_features: float) -> "Regression":
        """Trees find the steps and interactions in a table that a smooth kernel blurs."""
        labels, outputs = self.targets.shape
        if not self.layout.table or labels < FEWEST_FOR_TREES or outputs > MOST_OUTPUTS_FOR_TREES:
            return self
        # The process's predictions tell the trees what the other views and the item's task say.
        table, process = self.scaled(self.features).table, self.posterior.left_out_mean
        mixed = not self.hyperparameters.has_tasks
        grown = replace(self, forest=Forest.fit(table, process, self.targets, smallest_leaf, share_of_features, mixed))
        vars(grown)["posterior"] = self.posterior
        return grown

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.shift


@one_blas_thread
def fit_process(
    layout: RowLayout,
    scaling: Scaling,
    features: Features,
    targets: np.ndarray,
    has_tasks: bool,
    known: Hyperparameters | None = None,
) -> tuple[Regression, float]:
    """The process for targets [n, outputs], and the log evidence per label. `known` spares the search."""
    shift = targets.mean(0) if len(targets) else np.zeros(targets.shape[1])
    varies = bool(len(targets)) and bool((targets != targets[0]).any())
    # Labels that are all equal say nothing about the scale, but each further one makes a wide one less likely.
    fallback = max(float(np.abs(shift).max()), 1.0) * max(0.5 ** max(len(targets) - 1, 0), 1e-15)
    scale = float((targets - shift).std()) if varies else fallback
    standard = (targets - shift) / scale * varies
    if known is not None:
        return Regression(layout, scaling, known, features, standard, shift, scale), 0.0
    # Columns of one-hot labels sum to one, and those of classes without a label are empty.
    outputs, informative = max(int(np.any(standard != 0, axis=0).sum()) - 1, 1), slice(None if varies else 0)
    search = Evidence(Kernel(layout), scaling(layout, features[informative]), standard[informative], outputs, has_tasks)
    found, evidence = search.best()
    if len(targets) > MANY_LABELS and outputs <= MOST_OUTPUTS_FOR_TREES:
        found = replace(found, inducing=INDUCING_FOR_MANY)
    fitted = Regression(layout, scaling, found, features, standard, shift, scale)
    if has_tasks and varies and len(unusual := fitted.posterior.unusual_tasks(search.outputs)):
        fitted = replace(fitted, hyperparameters=replace(found, unusual=unusual))
    return fitted, evidence / max(sum(len(block.items) for block in search.blocks), 1) - np.log(scale)


def _for_each(features: Features, row: np.ndarray | float) -> np.ndarray:
    return 0.0 * features.task[:, None] + row
