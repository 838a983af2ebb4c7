"""The kernel's weights that best explain the labels: the marginal likelihood, under log-normal priors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from scipy.special import softmax

from fewlabel.models.process.kernel import Hyperparameters, Kernel
from fewlabel.models.process.scaling import Scaled

PRIOR_NOISE = 0.2
PRIOR_OWN = 0.3  # a task's own weight, against the shared one
DEVIATIONS = {"shared": 1.0, "own": 2.0, "relevance": 1.2, "noise": 1.2}  # of the logarithms
MOST_OUTPUTS = 8  # that count as independent evidence; the classes of one label are far from it
IDLE_EMBEDDING = 2.0  # the prior log odds that a text or image beside a table says nothing
STEPS = 20
# The cost is cubic in the labels, so many are judged in separate blocks, and a few blocks settle a few weights.
BLOCK, MOST_BLOCKS = 400, 4
# In a family, a block has only a few labels of each task. Weights that fill in between a deep task's many labels
# extrapolate wildly from a new task's few, so that more labels of the others would do it harm.
FEWEST_IN_A_FAMILY, FEW_LABELS, FAMILY_BLOCK = 3, 12, 150


@dataclass(frozen=True)
class Block:
    items: Scaled
    targets: np.ndarray  # [n, outputs]
    fixed_parts: list[np.ndarray]
    same_task: np.ndarray


class Evidence:
    """The negative log posterior of the hyperparameters' logarithms, with its gradient."""

    def __init__(self, kernel: Kernel, items: Scaled, targets: np.ndarray, outputs: int, has_tasks: bool) -> None:
        """`outputs` is how many of the targets' columns are free."""
        self.kernel, self.has_tasks = kernel, has_tasks
        self.blocks = [self._block(items[rows], targets[rows]) for rows in blocks(items.task * has_tasks)]
        self.outputs = min(outputs, MOST_OUTPUTS)
        weights = np.array([component.prior_weight for component in kernel.components])
        prior = {
            "shared": weights,
            "own": PRIOR_OWN * weights[: len(weights) * self.has_tasks],
            "relevance": np.ones(len(kernel.layout.table)),
            "noise": np.array([PRIOR_NOISE]),
        }
        self.centre = np.log(np.concatenate(list(prior.values())))
        self.deviation = np.concatenate([np.full(len(part), DEVIATIONS[name]) for name, part in prior.items()])
        self.cuts = np.cumsum([len(part) for part in prior.values()])[:-1]

    def best(self) -> tuple[Hyperparameters, float]:
        """The likeliest hyperparameters, and their log posterior.

        An irrelevant text looks like noise, so its weights would hardly shrink. The fits with and without each input
        are therefore averaged, by their evidence.
        """
        if not self.blocks:
            return self.unpack(np.exp(self.centre)), 0.0
        choices, priors = zip(*_choices_of_inputs(self.kernel), strict=True)
        fits, posteriors = zip(*map(self._best_with, choices), strict=True)
        return self.unpack(softmax(np.add(posteriors, priors)) @ np.array(fits)), max(posteriors)

    def _best_with(self, shares: np.ndarray) -> tuple[np.ndarray, float]:
        """The likeliest values when each component has this share of its usual prior weight."""
        used = np.ones(len(self.centre))
        used[: self.cuts[1]] = np.tile(shares, 1 + self.has_tasks)
        bounds = optimize.Bounds(self.centre - 9, self.centre + 7)
        options = {"maxfun": STEPS, "maxiter": STEPS, "ftol": 1e-4}
        found = optimize.minimize(self, self.centre, (used,), "L-BFGS-B", jac=True, bounds=bounds, options=options)
        return used * np.exp(found.x), -float(found.fun)

    def unpack(self, values: np.ndarray) -> Hyperparameters:
        shared, own, relevance, [noise] = np.split(values, self.cuts)
        return Hyperparameters(shared, own if self.has_tasks else np.zeros_like(shared), relevance, np.array(noise))

    def __call__(self, logarithms: np.ndarray, used: np.ndarray | float = 1) -> tuple[float, np.ndarray]:
        surprise, values = (logarithms - self.centre) / self.deviation, used * np.exp(logarithms)
        cost, gradient = surprise @ surprise / 2, surprise / self.deviation
        for block in self.blocks:
            block_cost, slopes = self._likelihood(block, self.unpack(values))
            cost, gradient = cost + block_cost, gradient + slopes * values
        return cost, gradient

    def _block(self, items: Scaled, targets: np.ndarray) -> Block:
        return Block(items, targets, self.kernel.fixed_parts(items, items), items.task[:, None] == items.task)

    def _likelihood(self, block: Block, given: Hyperparameters) -> tuple[float, np.ndarray]:
        """The cost of a block's labels, and its slopes against the hyperparameters."""
        table_parts, decay = self.kernel.table_parts(block.items, block.items, given.relevance)
        parts = np.array([*block.fixed_parts, *table_parts, np.ones_like(block.same_task)])
        covariance = np.tensordot(given.shared, parts, 1) + given.noise * np.eye(len(block.items))
        if self.has_tasks:
            covariance += np.tensordot(given.own, parts, 1) * block.same_task
        lower = linalg.cholesky(covariance, lower=True, check_finite=False)
        precision = _inverse(lower)
        solved = precision @ block.targets / block.targets.shape[1] ** 0.5
        misfit = np.vdot(solved, block.targets) / block.targets.shape[1] ** 0.5
        cost = self.outputs * (misfit / 2 + np.log(lower.diagonal()).sum())

        slope = self.outputs * (precision - solved @ solved.T) / 2  # of the cost against the covariance
        slopes = [np.tensordot(parts, slope, 2)]
        if self.has_tasks:
            slopes.append(np.tensordot(parts, slope * block.same_task, 2))
        if decay is not None:
            linear, local = (slope * (given.shared[n] + given.own[n] * block.same_task) for n in (-3, -2))
            slopes.append(self._relevance_slopes(block.items.table, linear, local * decay))
        return cost, np.concatenate([*slopes, [slope.trace()]])

    def _relevance_slopes(self, x: np.ndarray, by_product: np.ndarray, by_distance: np.ndarray) -> np.ndarray:
        """From the cost's slopes against the items' products and their squared distances."""
        by_feature = (x * ((by_product - 2 * by_distance) @ x)).sum(0) + 2 * by_distance.sum(1) @ np.square(x)
        return np.bincount(self.kernel.view_of_feature, by_feature) / len(self.kernel.layout.table)


def _choices_of_inputs(kernel: Kernel) -> list[tuple[np.ndarray, float]]:
    """All inputs, and all but each one: the components' shares of their prior weights, and the choice's log prior.

    The inputs in use divide one prior variance among them, or fewer would always fit better.
    """
    inputs = kernel.input_of_component
    count, table = max(inputs.max() + 1, 1), inputs.max() if kernel.layout.table else None
    choices = [(np.full(len(inputs), 1 / count), 0.0)]
    for left_out in range(count) if count > 1 else ():
        choices.append(((inputs != left_out) / (count - 1), IDLE_EMBEDDING * (table not in (None, left_out))))
    return [(np.where(inputs < 0, 1, shares), prior) for shares, prior in choices]


def blocks(task: np.ndarray) -> list[np.ndarray]:
    """Random rows for each block. A task's labels stay together, in runs that leave room for other tasks."""
    rng, tasks = np.random.default_rng(0), len(np.unique(task))
    if tasks < FEWEST_IN_A_FAMILY and len(task) <= BLOCK:
        return [np.arange(len(task))] if len(task) else []
    rows = rng.permutation(len(task))
    rows = rows[np.argsort(task[rows], kind="stable")]
    place_in_task = np.arange(len(rows)) - np.searchsorted(task[rows], task[rows])
    run = place_in_task // (BLOCK // 10 if tasks < FEWEST_IN_A_FAMILY else max(FEW_LABELS, FAMILY_BLOCK // tasks))
    runs = np.unique([task[rows], run], axis=1, return_inverse=True)[1]
    layer = run * (tasks >= FEWEST_IN_A_FAMILY)  # no block has two runs of a family's task
    order = np.lexsort([rng.permutation(runs.max() + 1)[runs], layer])[: BLOCK * MOST_BLOCKS]
    layers = np.split(rows[order], np.flatnonzero(np.diff(layer[order])) + 1)
    return [block for rows in layers for block in np.array_split(rows, -(-len(rows) // BLOCK))]


def _inverse(lower: np.ndarray) -> np.ndarray:
    triangle, failure = linalg.lapack.dpotri(lower, lower=True)
    assert not failure  # the factor's diagonal is positive
    return triangle + np.tril(triangle, -1).T
