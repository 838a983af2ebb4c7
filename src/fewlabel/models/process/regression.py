"""One pool's fitted experts: the process over all views, and trees over the table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.features.layout import RowLayout
from fewlabel.models.forest import Forest
from fewlabel.models.process.kernel import UNUSUAL, Hyperparameters, Kernel
from fewlabel.models.process.posterior import CHUNK, Posterior
from fewlabel.models.process.scaling import Scaled, Scaling, principal
from fewlabel.threads import one_blas_thread


@dataclass(frozen=True)
class RegressionState:
    """What a predictor stores. The posterior is worked out again from it."""

    scaling: Scaling
    hyperparameters: Hyperparameters
    rows: np.ndarray  # [n, W]
    targets: np.ndarray  # [n, outputs], standardised
    shift: np.ndarray  # [outputs]
    scale: np.ndarray  # []
    forest: Forest | None


@dataclass(frozen=True)
class Regression:
    """Its results are in the units of the targets as they were given."""

    layout: RowLayout
    state: RegressionState

    @cached_property
    @one_blas_thread
    def posterior(self) -> Posterior:
        state = self.state
        return Posterior(Kernel(self.layout), state.hyperparameters, self.scaled(state.rows), state.targets)

    @property
    def is_empty(self) -> bool:
        return not len(self.state.rows)

    @property
    def noise(self) -> float:
        return float(self.state.hyperparameters.noise * self.state.scale**2)

    @one_blas_thread
    def scaled(self, rows: np.ndarray) -> Scaled:
        return self.state.scaling(self.layout, rows)

    @one_blas_thread
    def means(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The process's and the forest's, [n, outputs] each. Without a forest, the process stands in for it."""
        if self.is_empty:
            return (prior := np.tile(self.state.shift, (len(rows), 1))), prior
        process, forest = [], []
        for items in self._chunks(rows):
            process.append(self.posterior.mean(items))
            forest.append(self.state.forest(items.table, process[-1]) if self.state.forest else process[-1])
        return self._unscaled(np.vstack(process)), self._unscaled(np.vstack(forest))

    @one_blas_thread
    def variance(self, rows: np.ndarray) -> np.ndarray:
        """[n], of a new label."""
        if self.is_empty:
            return np.full(len(rows), self.state.scale**2)
        spread = np.concatenate([self.posterior.variance(items) for items in self._chunks(rows)])
        return spread * self.state.scale**2 + self.noise

    @one_blas_thread
    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """[n, n], of the true values."""
        items, given = self.scaled(rows), self.state.hyperparameters
        if not self.is_empty:
            return self.posterior.covariance(items) * self.state.scale**2
        shared, own = (Kernel(self.layout)(items, items, w, given.relevance) for w in (given.shared, given.own))
        return (shared + own * (items.task[:, None] == items.task)) * self.state.scale**2

    def labels(self) -> np.ndarray:
        """The targets as they were given."""
        return self._unscaled(self.state.targets)

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The process's mean [n, outputs] and variance [n] for each label, given all the others."""
        return self._unscaled(self.posterior.left_out_mean), self.posterior.left_out_variance * self.state.scale**2

    def variance_shares(self) -> dict[str, float]:
        """Of the prior variance of a label: the embeddings', each task's own, and the noise's."""
        given, embeddings = (
            self.state.hyperparameters,
            {name for view in self.layout.of_type("embedding") for name in (view.name, principal(view))},
        )
        is_embedding = np.array([component.view in embeddings for component in Kernel(self.layout).components])
        signal = given.shared[:-1].sum() + given.own.sum()
        return {
            "embedding": float((given.shared + given.own) @ is_embedding / signal),
            "task": float(given.own.sum() / signal),
            "noise": float(given.noise / (signal + given.noise)),
        }

    def conformity(self, rows: np.ndarray) -> np.ndarray:
        """[n]: 1, or less where an item's task has more of its own than in common with the others."""
        if self.layout.task is None:
            return np.ones(len(rows))
        given = self.state.hyperparameters
        own_to_shared = given.own[:-1].sum() / given.shared[:-1].sum()  # base rates aside
        return 1 / np.maximum(own_to_shared + UNUSUAL * np.isin(rows[:, self.layout.task.start], given.unusual), 1)

    def _chunks(self, rows: np.ndarray) -> list[Scaled]:
        return [self.scaled(rows[start : start + CHUNK]) for start in range(0, len(rows), CHUNK)]

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        return values * self.state.scale + self.state.shift
