"""Problems made of clusters to practise on: many shapes of task, cut from real vectors or generated."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewlabel.features.layout import RowLayout

HELD_BACK = 20  # of each cluster, however rare it is in the pool

Clusters = list[np.ndarray]  # the vectors of each of a source's classes


@dataclass(frozen=True)
class Problem:
    pool: Tensor  # [1, M, D]
    truth: Tensor  # [1, M]
    held: Tensor  # [1, Q, D]
    held_truth: Tensor  # [1, Q]
    ways: int
    budget: int
    batch: int
    all_named: bool
    known: list[int]  # rows that are labelled from the start
    layout: RowLayout | None = None  # of the rows, unless they are plain vectors
    classes_count_alike: bool = True  # it is scored by balanced accuracy, and not by macro F1
    task: np.ndarray | None = None  # [M + Q], where the items are of several


def draw_problem(sources: list[Clusters], generated_share: float, rng: np.random.Generator) -> Problem:
    """Mostly a class for each cluster. Else many tiny ones, classes of several, a rare one, or a cut across them."""
    shape = rng.choice(["plain", "tiny", "merged", "rare", "across"], p=[0.64, 0.05, 0.14, 0.13, 0.04])
    if shape == "plain":
        count = int(
            rng.choice([2, 3, 4, 5, 6, 8, 10, 14, 20, 30, 50], p=np.array([5, 7, 12, 28, 12, 10, 8, 6, 6, 4, 2]) / 100)
        )
    else:
        count = int(rng.integers(*{"tiny": (20, 100), "merged": (6, 40), "rare": (10, 40), "across": (1, 8)}[shape]))
    if not sources or rng.random() < generated_share:
        clusters = _generated(count, rng)
    else:
        source = sources[rng.integers(len(sources))]
        clusters = [rng.permutation(source[n])[: HELD_BACK + 100] for n in rng.permutation(len(source))[:count]]
    count = len(clusters)
    # About the most in all, since the cost is quadratic.
    items = 1000 if rng.random() < (0.7 if shape == "rare" else 0.2) else 400
    most = min(8 if shape == "tiny" else rng.choice([100, 30, 8], p=[0.87, 0.1, 0.03]), 2 * items // count)
    sizes = rng.integers(1, most + 1, count) if rng.random() < 0.75 else np.full(count, most // 2 + 1)
    ways = {"plain": count, "tiny": count, "merged": int(rng.integers(2, max(min(count // 2, 10), 2) + 1))}.get(
        shape, 2
    )
    label = (np.arange(count) > 0).astype(int) if shape == "rare" else np.arange(count) % ways
    if shape == "rare":
        sizes[0] = rng.integers(4, 16)

    held = [vectors[: min(HELD_BACK, len(vectors) // 2)] for vectors in clusters]
    pool = [vectors[len(kept) :][:size] for vectors, kept, size in zip(clusters, held, sizes, strict=True)]
    x = np.concatenate(pool + held)
    y = np.repeat(np.tile(label, 2), [len(part) for part in pool + held])
    if shape == "across":  # as when the encoder clusters by topic and the user wants sentiment
        within = np.concatenate([part - whole.mean(0) for part, whole in zip(pool + held, 2 * clusters, strict=True)])
        along = x @ (rng.normal(size=len(x)) @ within)
        y = (along > np.quantile(along, rng.uniform(0.3, 0.7))).astype(int)
    size = sum(map(len, pool))
    if rng.random() < 0.1:
        y[:size] = np.where(rng.random(size) < 0.04, rng.integers(ways, size=size), y[:size])

    per_class = rng.choice([2, 3, 5, 10], p=[0.3, 0.3, 0.3, 0.1])
    budget = min({"plain": ways * per_class, "tiny": ways * 3 // 2}.get(shape, rng.integers(20, 110)), 200, size)
    batch = max(int(rng.choice([1, 2, 5, 10], p=[0.6, 0.1, 0.2, 0.1])), -(-budget // (15 if shape == "plain" else 10)))
    vectors, truth = torch.from_numpy(x).float()[None], torch.from_numpy(y)[None]
    sides = (vectors[:, :size], truth[:, :size], vectors[:, size:], truth[:, size:])
    all_named, known = bool(rng.random() < 0.6), [0] if shape == "rare" else []
    return Problem(*sides, ways, int(budget), int(batch), all_named, known, None, shape in ("plain", "tiny"))


def _generated(count: int, rng: np.random.Generator) -> Clusters:
    """Stretched clouds in a few latent dimensions, bent into more, with noise on top."""
    latent, width = int(rng.choice([2, 4, 8, 16, 32])), int(rng.choice([0, 24, 64, 128]))
    items, curve = HELD_BACK + 100, int(rng.integers(1, 7))
    gap = count ** (1 / latent) / latent**0.5 * np.exp(rng.uniform(0.3, 1.6))
    centres = gap * rng.normal(size=(count, 1, latent))
    axes = rng.normal(size=(count, curve, latent)) * (rng.uniform(0.5, 3) / (curve * latent) ** 0.5)
    blur = rng.uniform(0.15, 0.8) * np.exp(0.3 * rng.normal(size=(count, items, 1)))
    x = centres + rng.normal(size=(count, items, curve)) @ axes + blur * rng.normal(size=(count, items, latent))
    x = (x - x.mean((0, 1))) / x.std()
    if width:
        x = np.tanh(x @ rng.normal(size=(latent, width)) * rng.uniform(0.5, 2) / latent**0.5 + rng.normal(size=width))
        x = x - x.mean((0, 1)) * (1 if width < 64 else rng.random())
        x = x / x.std() + rng.uniform(0.05, 0.7) * rng.normal(size=x.shape)
    return list((x / x.std()).astype(np.float32))
