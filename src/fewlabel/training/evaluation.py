"""Replaying the labelling loop on labelled data, to see what each strategy gets for its labels."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import Dataset
from fewlabel.data.diagnostics import warn_about
from fewlabel.data.episodes import NO_ROW, Episodes, EpisodeSampler
from fewlabel.data.kinds import Kind
from fewlabel.data.sources import as_dataset
from fewlabel.errors import DataWarning, listing, require_at_least
from fewlabel.files import StrPath
from fewlabel.learners.examples import Examples, pick
from fewlabel.models.heads.base import Head
from fewlabel.models.loading import as_model
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline, predict
from fewlabel.policy.networks import Policy
from fewlabel.progress import track
from fewlabel.selection.loop import Loop
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.bootstrap import spans_tasks
from fewlabel.training.episode_batch import EpisodeBatch
from fewlabel.training.episode_source import CANDIDATES_PER_CLASS
from fewlabel.training.oracle import Oracle
from fewlabel.training.scores import Curves, Evaluation, summarise
from fewlabel.training.settings import trainable_kind
from fewlabel.training.trainer import labelled_part

TASK_POOL, TASK_QUERIES = 750, 250  # at most; a smaller task is shared out in this proportion
QUERIES_PER_CLASS = 25
RANDOM_REPEATS = 3
MOST_PAIRS = 20_000_000  # of items, in the pools that are labelled side by side


@dataclass(frozen=True)
class Schedule:
    """How a strategy is replayed."""

    strategy: Strategy
    budgets: list[int]  # the numbers of labels to score at
    batch: int
    repeats: int = 1


def evaluate(
    data: Any,
    model: Model | StrPath | None = None,
    *,
    labels: Sequence[int] = (5, 10, 25),
    strategies: Sequence[str | Strategy] = ("random", "entropy", "auto"),
    episodes: int = 100,
    ways: int | None = None,
    balanced: bool = False,
    batch: int = 1,
    known_classes: bool = True,
    head: str | Head = "auto",
    policy: Policy | StrPath | None = None,
    encoder: str | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Evaluation:
    """Hide the labels, let each strategy buy them back `batch` at a time, and score on held-back items.

    An episode is one task. Without a task column it is `ways` classes, or the whole data for numbers.

    Args:
        data: Labelled items: a Dataset, a DataFrame, or the path of a table or a folder of images.
        model: A trained model or its folder. By default the encoder's own vectors are used.
        labels: The numbers of labels to score at.
        strategies: Names, or instances of Strategy, which the scores call by the name of their class.
        episodes: More give narrower intervals.
        ways: Classes in an episode. By default a task's own, or 5.
        balanced: Gives a pool's classes equal numbers of items.
        batch: Items that are asked for at a time.
        known_classes: Tells the strategies how many classes there are.
        head: The name of the head that predicts from the labels, or a Head.
        policy: What `train_policy` gave, or its folder, in place of the shipped policy.
        encoder: The name or folder of the pretrained model that embeds texts or images.
        seed: Decides the episodes and the strategies' random choices.
        device: cpu, cuda, cuda:N or auto.
    """
    require_at_least(1, episodes=episodes, batch=batch, labels=min(labels, default=0))
    require_at_least(2, ways=ways)
    model = as_model(model, encoder)
    data = labelled_part(as_dataset(data, model.encoder.schema if model else None))
    kind, budgets = trainable_kind(data), sorted(set(labels))
    named = _by_name(strategies, kind)
    warn_about(data)
    _warn_of_overlap(data, model)
    pipeline = Pipeline.build(data.inputs, model, head, encoder, device, policy)
    pipeline.head(kind)  # refuses a head or a model for another kind, before any work
    drawn, source = _draw(data, episodes, ways, balanced, budgets[-1], np.random.default_rng(seed))

    pool_size = int(np.median((drawn.context != NO_ROW).sum(1)))
    if budgets[-1] > pool_size:
        message = f"A typical pool has {pool_size} items, so budgets above that label all of it."
        warnings.warn(message, DataWarning, stacklevel=2)
    random_budgets = _random_budgets(budgets, pool_size)
    schedules = {name: Schedule(strategy, budgets, batch) for name, strategy in named.items()}
    schedules["random"] = Schedule(make_strategy("random", kind), random_budgets, random_budgets[-1], RANDOM_REPEATS)
    curves = _replay(pipeline, data, drawn, schedules, known_classes, seed)

    unit = "whole tasks" if spans_tasks(drawn.tasks) else "episodes, so they speak of this data only"
    method = f"{episodes} episodes of {source}, with pools of about {pool_size} items. Intervals resample {unit}."
    return summarise(curves, list(named), budgets, drawn.tasks, kind, method)


def _by_name(strategies: Sequence[str | Strategy], kind: Kind) -> dict[str, Strategy]:
    """A second instance of a class is called "Name 2", and so on."""
    named, seen = {}, Counter[str]()
    for given in strategies:
        name = given if isinstance(given, str) else type(given).__name__
        seen[name] += not isinstance(given, str)
        named[f"{name} {seen[name]}" if seen[name] > 1 else name] = make_strategy(given, kind)
    return named


def _random_budgets(budgets: list[int], pool_size: int) -> list[int]:
    """Random labels go on further, to find how many of them match a strategy."""
    most = max(min(pool_size, 20 * budgets[-1]), budgets[-1])
    return sorted({*np.geomspace(1, most, 16).round().astype(int).tolist(), *budgets})


def _warn_of_overlap(data: Dataset, model: Model | None) -> None:
    units = set(map(str, data.y if data.task is None else data.task))
    if model is not None and (seen := sorted(units.intersection(model.trained_on))):
        message = f"The model was trained on tasks or classes named {listing(seen)}."
        warnings.warn(f"{message} If these are the same, it looks better than on new ones.", DataWarning, stacklevel=3)


def _draw(
    data: Dataset, count: int, ways: int | None, balanced: bool, budget: int, rng: np.random.Generator
) -> tuple[Episodes, str]:
    by_class = trainable_kind(data).has_classes and (data.task is None or ways is not None or balanced)
    sampler = EpisodeSampler(data, rng, by_class=by_class, ways=ways)
    if not by_class:
        source = "the data" if data.task is None else f"{len(sampler.tasks)} tasks"
        return sampler.draw(count, max(TASK_POOL, 2 * budget), TASK_QUERIES, rng), source
    sizes = max(CANDIDATES_PER_CLASS * sampler.ways, 2 * budget), QUERIES_PER_CLASS * sampler.ways
    source = f"{sampler.ways} classes in {'equal' if balanced else 'unequal'} numbers"
    return sampler.draw(count, *sizes, rng, balanced=balanced), source


def _replay(
    pipeline: Pipeline, data: Dataset, drawn: Episodes, schedules: dict[str, Schedule], known_classes: bool, seed: int
) -> dict[str, Curves]:
    oracle = Oracle(data, trainable_kind(data))
    needed = np.unique(np.hstack([drawn.context, drawn.query]))
    features = pipeline.features(data.inputs.take(needed))
    is_vectors = features.ndim == 2 and features.is_floating_point()
    at_once = int(np.clip(MOST_PAIRS // drawn.context.shape[1] ** 2, 1, 25)) if is_vectors else 1
    errors: dict[str, list[np.ndarray]] = {name: [] for name in schedules}
    for start in track(range(0, len(drawn.tasks), at_once), "Evaluating"):
        part = slice(start, start + at_once)
        episodes = EpisodeBatch.of(Episodes(drawn.tasks[part], drawn.context[part], drawn.query[part]), oracle)
        pool, query = episodes.split(features[torch.from_numpy(np.searchsorted(needed, episodes.rows))])
        for name, schedule in schedules.items():
            rng = np.random.default_rng([seed, start])
            loop = Loop(pipeline, pool.x, pool.mask, oracle.kind, schedule.strategy, rng)
            repeats = [_errors(loop, pool, query, schedule, known_classes) for _ in range(schedule.repeats)]
            errors[name].append(np.mean(repeats, 0))
    return {name: Curves(schedules[name].budgets, np.concatenate(parts)) for name, parts in errors.items()}


def _errors(loop: Loop, pool: Examples, query: Examples, schedule: Schedule, known_classes: bool) -> np.ndarray:
    """[episodes, budgets], from labelling the pools afresh."""
    loop.clear(pool.ways, known_classes)
    errors = []
    for spent, budget in pairwise([0, *schedule.budgets]):
        loop.run(lambda rows: pick(pool.y, rows), budget - spent, schedule.batch)
        with torch.no_grad():
            beliefs = predict(loop.head.bind(loop.fit()), query.x)
        errors.append((beliefs.error(query.y) * query.weights()).sum(1))
    return torch.stack(errors, 1).double().cpu().numpy()
