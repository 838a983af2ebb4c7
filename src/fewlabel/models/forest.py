"""Extremely randomised trees, fitted by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

TREES, FOLDS = 50, 5  # each tree goes without one fold of the labels, so that every label has trees that did not see it
MOST_LEAVES = 512  # of a tree, which bounds a predictor's size
MOST_ROWS = 5000  # that one tree is grown from
LEAF = -1


@dataclass(frozen=True)
class Forest:
    """All the trees' nodes in one list."""

    roots: np.ndarray  # [trees]
    feature: np.ndarray  # [nodes]
    threshold: np.ndarray  # [nodes]
    children: np.ndarray  # [nodes, 2]; a leaf is its own child
    value: np.ndarray  # [nodes, outputs]

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        extra: np.ndarray,
        targets: np.ndarray,
        smallest_leaf: int,
        share_of_features: float,
        mixed: bool,
    ) -> "Forest":
        """The `extra` features follow those of x. If the trees are `mixed`, every other one goes without them."""
        from sklearn.tree import ExtraTreeRegressor

        inputs = [np.ascontiguousarray(part, np.float32) for part in (x, np.hstack([x, extra]))]
        targets = np.ascontiguousarray(targets, float)
        settings = {"min_samples_leaf": smallest_leaf, "max_features": share_of_features, "max_leaf_nodes": MOST_LEAVES}
        seeds = np.random.RandomState(0)
        # Tree by tree, since the ensemble's own checks cost more than growing trees on so few rows.
        others = [np.flatnonzero(_folds(len(x)) != fold) for fold in range(FOLDS)] * TREES
        kept = [rows if len(rows) <= MOST_ROWS else seeds.choice(rows, MOST_ROWS, False) for rows in others[:TREES]]
        trees = [
            ExtraTreeRegressor(random_state=seeds, **settings)
            .fit(inputs[n % 2 or not mixed][rows], targets[rows], check_input=False)
            .tree_
            for n, rows in enumerate(kept)
        ]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        own = np.arange(len(children))[:, None]
        return cls(
            roots=roots,
            feature=np.concatenate([tree.feature for tree in trees]).clip(min=0),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            children=np.where(children == LEAF, own, children + np.repeat(roots, sizes)[:, None]),
            value=np.vstack([tree.value[..., 0] for tree in trees]).astype(np.float32),
        )

    def left_out(self, x: np.ndarray) -> np.ndarray:
        """[n, outputs] for the rows that it was fitted to, each by the trees that went without it."""
        roots = self.roots.reshape(-1, FOLDS).T[_folds(len(x))]
        return self.value[self.leaves(x, roots)].mean(1, dtype=float)

    def leaves(self, x: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Where each row of x ends up from its roots [n, trees]."""
        x, nodes = x.astype(np.float32), roots.flatten()
        items, moving = np.repeat(np.arange(len(x)), roots.shape[1]), np.arange(len(nodes))
        while len(moving):
            at = nodes[moving]
            goes_right = x[items[moving], self.feature[at]] > self.threshold[at]
            nodes[moving] = self.children[at, goes_right.astype(int)]
            moving = moving[nodes[moving] != at]
        return nodes.reshape(roots.shape)


@singledispatch
def forest_mean(x: np.ndarray, forest: Forest) -> np.ndarray:
    """[n, outputs], for the features followed by the extra ones."""
    return forest.value[forest.leaves(x, np.tile(forest.roots, (len(x), 1)))].mean(1, dtype=float)


def _folds(size: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(size) % FOLDS
