"""What the labels say of other items.

    y = φ(x) · w + g(x) + noise

The shared part is linear in Nyström features φ, which are exact while every labelled item is an inducing point. Each
task has its own g. So the labels' covariance is low rank plus a block for each task, at a cost linear in the tasks.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from scipy import linalg

from fewlabel.models.process.kernel import UNUSUAL, Hyperparameters, Kernel
from fewlabel.models.process.scaling import Scaled

MOST_IN_A_BLOCK = 2048  # a task's further labels teach the shared part alone
UNUSUAL_EVIDENCE = 2.0  # in nats: the prior odds against it
FREEDOM = 4  # few degrees, since real tasks differ much in their spread
CHUNK = 256  # items whose covariances stay in the processor's cache


@dataclass(frozen=True)
class TaskBlock:
    """A task's labelled items, with R such that RᵀR is the inverse of their own covariance."""

    items: Scaled
    weights: np.ndarray  # of the components, for what is its own
    root: np.ndarray  # R
    features: np.ndarray  # R φ
    coefficients: np.ndarray  # [n, outputs]


class Posterior:
    def __init__(self, kernel: Kernel, given: Hyperparameters, items: Scaled, targets: np.ndarray) -> None:
        self.kernel, self.given = kernel, given
        self._choose_inducing(items)
        features, chunks = np.empty((len(items), len(self._inducing))), range(0, len(items), CHUNK)
        for start in chunks:
            features[start : start + CHUNK] = self._features(items[start : start + CHUNK])
        noise = given.noise + self._unexplained(items, features)
        rows_of = self._block_rows(items.task)
        roots = {task: self._root(items[rows], noise[rows]) for task, rows in rows_of.items()}
        alone = (noise + self._own_variance(items))[:, None] ** -0.5

        def whitened(values: np.ndarray, transposed: bool = False) -> np.ndarray:
            """In place, since the features are by far the largest array."""
            for task, rows in rows_of.items():
                values[rows] = (roots[task].T if transposed else roots[task]) @ values[rows] / alone[rows]
            return np.multiply(values, alone, out=values)

        features, white_targets = whitened(features), whitened(targets.astype(float))
        self._spread = np.ascontiguousarray(_inverse_root(np.eye(features.shape[1]) + features.T @ features))  # of w
        weights = self._spread.T @ (self._spread @ (features.T @ white_targets))
        self._shared_coefficients = self._to_features @ weights
        self.coefficients = whitened(white_targets - features @ weights, transposed=True)  # K⁻¹ y
        self._blocks = {
            task: TaskBlock(items[rows], given.own_of(task), roots[task], features[rows], self.coefficients[rows])
            for task, rows in rows_of.items()
        }

        precision = np.square(alone[:, 0])  # the diagonal of K⁻¹
        for task, rows in rows_of.items():
            precision[rows] = np.square(roots[task]).sum(0)
        whitened(features, transposed=True)
        precision -= np.concatenate([np.square(self._spread_of(features[n : n + CHUNK])).sum(1) for n in chunks])
        self.left_out_variance = 1 / precision.clip(min=1e-12)  # of each label, given all the others
        self.left_out_mean = targets - self.coefficients * self.left_out_variance[:, None]

    def mean(self, items: Scaled) -> np.ndarray:
        """[n, outputs]"""
        mean = self._shared(items, self._inducing) @ self._shared_coefficients
        if not self._blocks:
            return mean
        return mean + by_task(items.task, items, self._blocks, lambda own, b: self._to_block(own, b) @ b.coefficients)

    def variance(self, items: Scaled) -> np.ndarray:
        """[n], of the true values. A label adds the noise."""

        def told(own: Scaled, block: TaskBlock) -> np.ndarray:
            """The variance that the task's own labels explain, and beside it the features that they do."""
            whitened = self._to_block(own, block) @ block.root.T
            return np.hstack([np.square(whitened).sum(1, keepdims=True), whitened @ block.features])

        features = self._features(items)
        variance = self._unexplained(items, features)
        if self._blocks:
            explained = by_task(items.task, items, self._blocks, told)
            variance, features = variance + self._own_variance(items) - explained[:, 0], features - explained[:, 1:]
        return np.maximum(variance + np.square(self._spread_of(features)).sum(1), 0)

    def covariance(self, items: Scaled) -> np.ndarray:
        """[n, n], of the true values."""
        features = self._features(items)
        covariance = self._shared(items, items) - features @ features.T
        for rows in _rows_by_task(items.task).values() if self.given.has_tasks else ():
            covariance[np.ix_(rows, rows)] += self._own(items[rows], items[rows])
        for rows, block in _with_blocks(items.task, self._blocks):
            told = self._to_block(items[rows], block) @ block.root.T
            covariance[np.ix_(rows, rows)] -= told @ told.T
            features[rows] -= told @ block.features
        spread = self._spread_of(features)
        return covariance + spread @ spread.T

    def unusual_tasks(self, outputs: int) -> np.ndarray:
        """Those whose labels, given the other tasks', are far likelier under a rule of their own."""
        if len(self._blocks) < 2:
            return np.zeros(0, np.int64)
        unusual, ends = [], np.cumsum([len(block.items) for block in self._blocks.values()])
        spreads = self._spread_of(np.vstack([block.root.T @ block.features for block in self._blocks.values()]))
        for (task, block), told in zip(self._blocks.items(), np.split(spreads, ends[:-1]), strict=True):
            root = _inverse_root(block.root.T @ block.root - told @ told.T)
            usual = root.T @ root  # the covariance of the task's labels, given the other tasks'
            residuals, wider = usual @ block.coefficients, usual + UNUSUAL * self._shared(block.items, block.items)
            if outputs * (_log_density(residuals, wider) - _log_density(residuals, usual)) > UNUSUAL_EVIDENCE:
                unusual.append(task)
        return np.array(unusual, np.int64)

    def _choose_inducing(self, items: Scaled) -> None:
        """Pivoted Cholesky leaves out the items that others already span."""
        sample = items[np.sort(np.random.default_rng(0).permutation(len(items))[: self.given.inducing])]
        covariance = self._shared(sample, sample)
        lower, order, rank, failure = linalg.lapack.dpstrf(covariance, 1e-7 * covariance.diagonal().max(), lower=True)
        assert failure >= 0  # 1 only says that the rank is not full
        self._inducing = sample[order[:rank] - 1]
        self._to_features = np.asfortranarray(linalg.solve_triangular(lower[:rank, :rank], np.eye(rank), lower=True).T)

    def _block_rows(self, task: np.ndarray) -> dict[int, np.ndarray]:
        if not self.given.has_tasks:
            return {}
        return {code: rows[-MOST_IN_A_BLOCK:] for code, rows in _rows_by_task(task).items()}

    def _to_block(self, items: Scaled, block: TaskBlock) -> np.ndarray:
        return self.kernel(items, block.items, block.weights, self.given.relevance)

    def _root(self, items: Scaled, noise: np.ndarray) -> np.ndarray:
        return _inverse_root(self._own(items, items) + np.diag(noise))

    def _features(self, items: Scaled) -> np.ndarray:
        return times_upper(self._shared(items, self._inducing), self._to_features)

    def _spread_of(self, features: np.ndarray) -> np.ndarray:
        return times_upper(features, self._spread.T)

    def _unexplained(self, items: Scaled, features: np.ndarray) -> np.ndarray:
        """The shared variance that the inducing points miss."""
        whole = self.kernel.diagonal(items, self.given.shared, self.given.relevance)
        return np.maximum(whole - np.einsum("nm,nm->n", features, features), 0)

    def _shared(self, a: Scaled, b: Scaled) -> np.ndarray:
        return self.kernel(a, b, self.given.shared, self.given.relevance)

    def _own(self, a: Scaled, b: Scaled) -> np.ndarray:
        """For items of one task."""
        return self.kernel(a, b, self.given.own_of(a.task[0]), self.given.relevance)

    def _own_variance(self, items: Scaled) -> np.ndarray:
        own, shared = (
            self.kernel.diagonal(items, w, self.given.relevance) for w in (self.given.own, self.given.shared)
        )
        return own + UNUSUAL * shared * np.isin(items.task, self.given.unusual)


@singledispatch
def by_task(
    task: np.ndarray, items: Scaled, blocks: Mapping[int, TaskBlock], of: Callable[[Scaled, TaskBlock], np.ndarray]
) -> np.ndarray:
    """[n, k], what is made `of` each task's items and its block. It is zero for a task that has no labels."""
    parts = [(rows, of(items[rows], block)) for rows, block in _with_blocks(task, blocks)]
    made = np.zeros((len(task), (parts[0][1] if parts else of(items[:1], next(iter(blocks.values())))).shape[1]))
    for rows, part in parts:
        made[rows] = part
    return made


def _with_blocks(task: np.ndarray, blocks: Mapping[int, TaskBlock]) -> list[tuple[np.ndarray, TaskBlock]]:
    return [(rows, blocks[code]) for code, rows in _rows_by_task(task).items() if code in blocks] if blocks else []


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    return linalg.solve_triangular(linalg.cholesky(matrix, lower=True), np.eye(len(matrix)), lower=True)


@singledispatch
def times_upper(rows: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """rows @ upper, in half the time of a full product. An `upper` in Fortran order is not copied."""
    return linalg.blas.dtrmm(1.0, upper, rows.T, trans_a=True).T


def _log_density(residuals: np.ndarray, covariance: np.ndarray) -> float:
    """Of one output, on average, up to a constant."""
    root = _inverse_root(covariance)
    misfit = np.square(root @ residuals).sum() / residuals.shape[1]
    if residuals.shape[1] == 1:  # Student's t for a number, so that a task is not unusual just for being noisier
        misfit = (FREEDOM + len(residuals)) * np.log1p(misfit / FREEDOM)
    return float(np.log(root.diagonal()).sum() - misfit / 2)


def _rows_by_task(task: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(task, kind="stable")
    codes, starts = np.unique(task[order], return_index=True)
    return dict(zip(codes.tolist(), np.split(order, starts[1:]), strict=True))
