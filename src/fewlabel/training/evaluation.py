"""Replaying the labelling loop on labelled data, to see what each strategy gets for its labels."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import Dataset, Kind
from fewlabel.data.diagnostics import warn_about
from fewlabel.data.episodes import NO_ROW, Episodes, EpisodeSampler
from fewlabel.data.sources import as_dataset
from fewlabel.errors import DataWarning, listing, require_at_least
from fewlabel.files import StrPath
from fewlabel.learners.examples import Examples, pick
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline, predict
from fewlabel.models.policy import Policy
from fewlabel.models.predictor import as_model
from fewlabel.progress import track
from fewlabel.selection.loop import Loop
from fewlabel.selection.strategies import make_strategy
from fewlabel.training.bootstrap import interval, resampled_means, spans_tasks
from fewlabel.training.episode_batch import EpisodeBatch
from fewlabel.training.episode_source import CANDIDATES_PER_CLASS
from fewlabel.training.oracle import Oracle
from fewlabel.training.trainer import labelled_part

TASK_POOL, TASK_QUERIES = 750, 250  # at most; a smaller task is shared out in this proportion
QUERIES_PER_CLASS = 25
RANDOM_REPEATS = 3


@dataclass(frozen=True)
class Score:
    """One strategy at one budget. `value` is accuracy or mean squared error, and intervals are 95%."""

    strategy: str
    labels: int
    value: float
    low: float
    high: float
    gain: float  # value less that of random labels on the same episodes
    gain_low: float
    gain_high: float
    random_labels: float  # how many random labels give the same value
    beyond_random: bool  # not even that many do, and no more were tried


@dataclass(frozen=True)
class Evaluation:
    metric: str
    episodes: int
    method: str
    scores: list[Score]
    random_curve: list[tuple[int, float]]

    def score(self, strategy: str, labels: int) -> Score:
        return {(score.strategy, score.labels): score for score in self.scores}[strategy, labels]


def evaluate(
    data: Any,
    model: Model | StrPath | None = None,
    *,
    labels: Sequence[int] = (5, 10, 25),
    strategies: Sequence[str] = ("random", "entropy", "auto"),
    episodes: int = 100,
    ways: int | None = None,
    balanced: bool = False,
    batch: int = 1,
    known_classes: bool = True,
    head: str = "auto",
    policy: Policy | StrPath | None = None,
    encoder: str | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Evaluation:
    """Hide the labels, let each strategy buy them back `batch` at a time, and score on held-back items.

    An episode is one task. Without a task column it is `ways` classes, or the whole data for numbers.
    """
    require_at_least(1, episodes=episodes, batch=batch, labels=min(labels, default=0))
    require_at_least(2, ways=ways)
    model = as_model(model, encoder)
    data = labelled_part(as_dataset(data, model.encoder.schema if model else None))
    assert data.kind is not None
    budgets = sorted(set(labels))
    for name in strategies:
        make_strategy(name, data.kind)
    warn_about(data)
    _warn_of_overlap(data, model)
    pipeline = Pipeline.build(data.inputs, model, head, encoder, device, policy)
    pipeline.head(data.kind)
    rng = np.random.default_rng(seed)
    drawn, source = _draw(data, episodes, ways, balanced, budgets[-1], rng)

    pool_size = int(np.median((drawn.context != NO_ROW).sum(1)))
    if budgets[-1] > pool_size:
        message = f"A typical pool has {pool_size} items, so budgets above that label all of it."
        warnings.warn(message, DataWarning, stacklevel=2)
    most = max(min(pool_size, 20 * budgets[-1]), budgets[-1])
    random_budgets = sorted({*np.geomspace(1, most, 16).round().astype(int).tolist(), *budgets})
    plans = {"random": random_budgets} | {name: budgets for name in strategies if name != "random"}
    errors = _replay(pipeline, data, drawn, plans, batch, known_classes, seed)

    unit = "whole tasks" if spans_tasks(drawn.tasks) else "episodes, so they speak of this data only"
    method = f"{episodes} episodes of {source}, with pools of about {pool_size} items. Intervals resample {unit}."
    return _summarise(data.kind, errors, plans, list(strategies), budgets, drawn.tasks, method)


def _warn_of_overlap(data: Dataset, model: Model | None) -> None:
    units = set(map(str, data.y if data.task is None else data.task))
    if model is not None and (seen := sorted(units.intersection(model.trained_on))):
        message = f"The model was trained on tasks or classes named {listing(seen)}."
        warnings.warn(f"{message} If these are the same, it looks better than on new ones.", DataWarning, stacklevel=3)


def _draw(
    data: Dataset, count: int, ways: int | None, balanced: bool, budget: int, rng: np.random.Generator
) -> tuple[Episodes, str]:
    by_class = data.kind == "classes" and (data.task is None or ways is not None or balanced)
    sampler = EpisodeSampler(data, rng, by_class=by_class, ways=ways)
    if not by_class:
        source = "the data" if data.task is None else f"{len(sampler.tasks)} tasks"
        return sampler.draw(count, max(TASK_POOL, 2 * budget), TASK_QUERIES, rng), source
    sizes = max(CANDIDATES_PER_CLASS * sampler.ways, 2 * budget), QUERIES_PER_CLASS * sampler.ways
    source = f"{sampler.ways} classes in {'equal' if balanced else 'unequal'} numbers"
    return sampler.draw(count, *sizes, rng, balanced=balanced), source


def _replay(
    pipeline: Pipeline,
    data: Dataset,
    drawn: Episodes,
    plans: dict[str, list[int]],
    batch: int,
    known_classes: bool,
    seed: int,
) -> dict[str, np.ndarray]:
    """For each strategy, the errors [episodes, budgets]."""
    assert data.kind is not None
    oracle = Oracle(data, data.kind)
    needed = np.unique(np.hstack([drawn.context, drawn.query]))
    features = pipeline.features(data.inputs.take(needed))
    is_vectors = features.ndim == 2 and features.is_floating_point()
    together = max(20_000_000 // drawn.context.shape[1] ** 2, 1) if is_vectors else 1
    together = min(together, 25)
    errors: dict[str, list[np.ndarray]] = {name: [] for name in plans}
    for start in track(range(0, len(drawn.tasks), together), "Evaluating"):
        part = slice(start, start + together)
        episodes = EpisodeBatch.of(Episodes(drawn.tasks[part], drawn.context[part], drawn.query[part]), oracle)
        pool, query = episodes.split(features[torch.from_numpy(np.searchsorted(needed, episodes.rows))])
        for name, budgets in plans.items():
            rng = np.random.default_rng([seed, start])
            loop = Loop(pipeline, pool.x, pool.mask, data.kind, make_strategy(name, data.kind), rng)
            repeats, size = (RANDOM_REPEATS, budgets[-1]) if name == "random" else (1, batch)
            errors[name].append(
                np.mean([_curve(loop, pool, query, budgets, size, known_classes) for _ in range(repeats)], 0)
            )
    return {name: np.concatenate(parts) for name, parts in errors.items()}


def _curve(
    loop: Loop, pool: Examples, query: Examples, budgets: list[int], batch: int, known_classes: bool
) -> np.ndarray:
    loop.clear(pool.ways, known_classes)
    errors = []
    for spent, budget in zip([0, *budgets], budgets, strict=False):
        loop.run(lambda rows: pick(pool.y, rows), budget - spent, batch)
        with torch.no_grad():
            beliefs = predict(loop.head.bind(loop.fit()), query.x)
        errors.append((beliefs.error(query.y) * query.weights()).sum(1))
    return torch.stack(errors, 1).double().cpu().numpy()


def _summarise(
    kind: Kind,
    errors: dict[str, np.ndarray],
    plans: dict[str, list[int]],
    strategies: list[str],
    budgets: list[int],
    tasks: np.ndarray,
    method: str,
) -> Evaluation:
    values = {name: 1 - error if kind == "classes" else error for name, error in errors.items()}
    # The least error that this many random labels, or fewer, reach.
    floor = np.minimum.accumulate(errors["random"].mean(0))
    scores = []
    for name in strategies:
        for budget in budgets:
            column = plans[name].index(budget)
            value, error = values[name][:, column], errors[name][:, column].mean()
            gain = value - values["random"][:, plans["random"].index(budget)]
            (low, gain_low), (high, gain_high) = interval(
                resampled_means(np.column_stack([value, gain]), tasks)
            ).tolist()
            match = budget if name == "random" else _labels_to_reach(error, floor, plans["random"])
            beyond = bool(name != "random" and error < floor[-1])
            scores.append(
                Score(
                    name, budget, float(value.mean()), low, high, float(gain.mean()), gain_low, gain_high, match, beyond
                )
            )
    curve = list(zip(plans["random"], values["random"].mean(0).tolist(), strict=True))
    return Evaluation("accuracy" if kind == "classes" else "mean squared error", len(tasks), method, scores, curve)


def _labels_to_reach(error: float, floor: np.ndarray, budgets: list[int]) -> float:
    reached = np.flatnonzero(floor <= error)
    if not len(reached):
        return float(budgets[-1])
    pair = [reached[0], max(reached[0] - 1, 0)]
    return float(np.interp(error, floor[pair], np.array(budgets)[pair]))
