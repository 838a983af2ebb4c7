"""Problems whose classes are not clusters: real tasks, varied, and generated tables and families."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from fewlabel.data.dataset import codes
from fewlabel.features.layout import RowLayout
from fewlabel.training.policy.problems import Problem, draw_problem
from fewlabel.training.policy.sources import Source

CLUSTERED_SHARE, GENERATED_SHARE = 0.4, 0.2
MANY_CLASSES = 15  # a source with so many is taken for clusters
POOLS, HELD_BACK = (150, 300, 600, 1200), 400  # sizes vary, or they would tell these problems from clusters


def draw_any_problem(sources: Sequence[Source], rng: np.random.Generator) -> Problem:
    many = [source.has_classes and source.y.max() >= MANY_CLASSES for source in sources]
    if rng.random() < CLUSTERED_SHARE:
        tasks = [task for source, is_many in zip(sources, many, strict=True) if is_many for task in source.clusters()]
        return draw_problem(tasks, GENERATED_SHARE, rng)
    others = [source for source, is_many in zip(sources, many, strict=True) if not is_many]
    if not others or rng.random() < GENERATED_SHARE:
        return varied_problem(_generated(rng), rng)
    source = others[rng.integers(len(others))]
    return varied_problem(_other_target(source, rng) if source.layout.table and rng.random() < 0.3 else source, rng)


def varied_problem(source: Source, rng: np.random.Generator) -> Problem:
    """Classes may be merged or made rare, and some labels wrong."""
    y = source.y
    if not source.has_classes:
        y = np.searchsorted(np.quantile(y, rng.uniform(0.05, 0.95, rng.choice([1, 1, 2, 3, 5]))), y)
    elif y.max() > 1 and rng.random() < 0.35:
        y = (rng.permutation(y.max() + 1) % rng.integers(2, y.max() + 1))[y]
    y, kept = codes(y.tolist()), np.ones(len(y), bool)
    if rng.random() < 0.25:
        kept = (y != rng.integers(y.max() + 1)) | (rng.random(len(y)) < rng.uniform(0.08, 0.4))
    if rng.random() < 0.15:
        y = np.where(rng.random(len(y)) < rng.uniform(0.05, 0.25), rng.permutation(y), y)
    rows, layout, x = rng.permutation(np.flatnonzero(kept)), source.layout, source.rows
    if source.task.any():  # whole tasks, so that each has some items
        rows = rows[np.argsort(rng.permutation(source.task.max() + 1)[source.task[rows]], kind="stable")]
    size = rng.choice(POOLS, p=[0.1, 0.2, 0.35, 0.35])
    rows = rng.permutation(rows[: size + HELD_BACK])
    pool, held = np.split(rows, [len(rows) * size // (size + HELD_BACK)])
    sides = [torch.from_numpy(values[part])[None] for part in (pool, held) for values in (x, y)]
    budget = min(int(rng.choice([100, 200, 400], p=[0.4, 0.5, 0.1])), len(pool) // 3)
    task = source.task[np.concatenate([pool, held])] if source.task.any() else None
    return Problem(sides[0], sides[1], sides[2], sides[3], int(y.max()) + 1, budget, 10, False, [], layout, False, task)


def _other_target(source: Source, rng: np.random.Generator) -> Source:
    """One of the table's columns as the label, and hidden from the model."""
    view = source.layout.table[rng.integers(len(source.layout.table))]
    rows, values = source.rows.copy(), source.rows[:, view.span]
    y = values[:, 0].astype(float) if view.type == "number" else values.argmax(1) % 6
    rows[:, view.span] = 0
    return replace(source, rows=rows, y=y)


def _generated(rng: np.random.Generator) -> Source:
    """A table of correlated, partly skewed columns, of which a few decide: by slopes, steps, bumps and products."""
    items, width = max(POOLS) + HELD_BACK, int(rng.integers(3, 30))
    x = rng.normal(size=(items, width)) + rng.normal(size=(items, 2)) @ rng.normal(size=(2, width)) * rng.random()
    x /= x.std(0)

    def effect() -> np.ndarray:
        a, b = x[:, rng.integers(width, size=2)].T
        forms = [a, a, 2.0 * (a > rng.normal()), 2 * np.exp(-np.square(a - rng.normal())), a * b]
        return rng.normal() * forms[rng.integers(len(forms))]

    y = np.sum([effect() for _ in range(rng.integers(1, 9))], axis=0)
    y = y / (y.std() + 1e-9) + np.exp(rng.uniform(-3, 0.4)) * rng.normal(size=items)
    task = rng.integers(rng.choice([1, 8, 40], p=[0.8, 0.1, 0.1]), size=items)
    y += (rng.random() * rng.normal(size=task.max() + 1))[task]
    x = np.where(rng.random(width) < 0.25, np.exp(x), x)
    return Source(RowLayout.of_vectors(width, False), ((x - x.mean(0)) / x.std(0)).astype(np.float32), y, task)
