"""Extremely randomised trees, fitted by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np

TREES = 48
MOST_LEAVES = 512  # of a tree, which bounds a predictor's size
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
        trees = [
            ExtraTreeRegressor(random_state=seeds, **settings)
            .fit(inputs[n % 2 or not mixed], targets, check_input=False)
            .tree_
            for n in range(TREES)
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

    def __call__(self, x: np.ndarray, extra: np.ndarray) -> np.ndarray:
        """[n, outputs], the mean of the trees."""
        x, nodes = np.hstack([x, extra], dtype=np.float32), np.tile(self.roots, len(x))
        items, moving = np.repeat(np.arange(len(x)), len(self.roots)), np.arange(len(nodes))
        while len(moving):
            at = nodes[moving]
            goes_right = x[items[moving], self.feature[at]] > self.threshold[at]
            nodes[moving] = self.children[at, goes_right.astype(int)]
            moving = moving[nodes[moving] != at]
        return self.value[nodes.reshape(len(x), -1)].mean(1, dtype=float)
