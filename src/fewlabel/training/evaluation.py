"""Replaying the labelling loop on labelled data, to see what each strategy gets for its labels."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.diagnostics import warn_about
from fewlabel.data.episodes import NO_ROW, Episodes, EpisodeSampler
from fewlabel.data.kinds import CLASSES, Kind
from fewlabel.data.sources import as_dataset
from fewlabel.errors import DataWarning, FewlabelError, listing, require_at_least
from fewlabel.files import StrPath
from fewlabel.models.heads.base import Head
from fewlabel.models.loading import as_model
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.policy.networks import Policy
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.bootstrap import spans_tasks
from fewlabel.training.episode_source import CANDIDATES_PER_CLASS
from fewlabel.training.replay import MOST_KNOWN, Schedule, replay_alone, replay_sharing
from fewlabel.training.scores import Evaluation, summarise
from fewlabel.training.sharing import tasks_share
from fewlabel.training.trainer import labelled_part

TASK_POOL, TASK_QUERIES = 750, 250  # at most; a smaller task is shared out in this proportion
QUERIES_PER_CLASS = 25


@dataclass(frozen=True)
class Effort:
    episodes: int
    random_budgets: int
    random_repeats: int


# The default head is fitted to one pool at a time, and the others to many at once.
THOROUGH, FRUGAL = Effort(100, 16, 3), Effort(30, 6, 1)
ROUNDS, DRAWS_OF_A_TASK = 5, 5  # of a frugal replay


def evaluate(
    data: Any,
    model: Model | StrPath | None = None,
    *,
    labels: Sequence[int] = (5, 10, 25),
    strategies: Sequence[str | Strategy] = ("random", "entropy", "auto"),
    episodes: int | None = None,
    ways: int | None = None,
    balanced: bool = False,
    batch: int | None = None,
    known_classes: bool = True,
    head: str | Head = "auto",
    policy: Policy | StrPath | None = None,
    encoder: str | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Evaluation:
    """Hide the labels, let each strategy buy them back `batch` at a time, and score on held-back items.

    An episode is one task. Without a task column it is `ways` classes, or the whole data for numbers.
    Tasks that share their classes or quantity are replayed with the other tasks' labels known, or a hierarchical
    model's. Random labels with a plain scikit-learn model are scored too, as `baselines`.

    >>> from fewlabel import linear_tasks
    >>> result = evaluate(linear_tasks(1, 80), labels=[2, 20], strategies=["random"], head="linear", episodes=3)
    >>> result.score("random", 20).value < result.score("random", 2).value  # the squared error falls
    True

    Args:
        data: Labelled items: a Dataset, a DataFrame, or the path of a table or a folder of images.
        model: A trained model or its folder. By default the encoder's own vectors are used.
        labels: The numbers of labels to score at.
        strategies: Names, or instances of Strategy, which the scores call by the name of their class.
        episodes: More give narrower intervals. By default up to 30, or 100 with a network or another head.
        ways: Classes in an episode. By default a task's own, or 5.
        balanced: Gives a pool's classes equal numbers of items.
        batch: Items that are asked for at a time. By default a fifth of the most labels, or 1 with a network or
            another head.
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
    kind, budgets = data.kind, sorted(set(labels))
    assert kind is not None
    named = _by_name(strategies, kind)
    warn_about(data)
    _warn_of_overlap(data, model)
    prior = model.prior.models[0] if model and model.prior else None
    pipeline = _pipeline(data, kind, model, head, encoder, device, policy)
    effort = THOROUGH if pipeline.views is None else FRUGAL
    whole_tasks = ways is None and not balanced
    shares = prior is not None or (pipeline.views is not None and whole_tasks and tasks_share(data, kind))
    if episodes is None:
        episodes = min(effort.episodes, DRAWS_OF_A_TASK * len(data.rows_by_task())) if shares else effort.episodes
    batch = batch or (-(-budgets[-1] // ROUNDS) if effort is FRUGAL else 1)
    # Classes are drawn only where an item has exactly one, and where their names mean nothing to other tasks.
    by_class = kind == CLASSES and (not whole_tasks or (data.task is None and not shares))
    drawn, source = _draw(data, episodes, by_class, ways, balanced, budgets[-1], np.random.default_rng(seed))

    pool_size = int(np.median((drawn.context != NO_ROW).sum(1)))
    if budgets[-1] > pool_size:
        message = f"A typical pool has {pool_size} items, so budgets above that label all of it."
        warnings.warn(message, DataWarning, stacklevel=2)
    further = _random_budgets(budgets, pool_size, effort.random_budgets, 4 if shares else 20)
    schedules = {name: Schedule(strategy, budgets, batch) for name, strategy in named.items()}
    schedules["random"] = Schedule(make_strategy("random", kind), further, further[-1], effort.random_repeats)
    if shares:
        curves = replay_sharing(pipeline, prior, data, kind, drawn, schedules, budgets, known_classes, seed)
    else:
        curves = replay_alone(pipeline, data, kind, drawn, schedules, budgets, known_classes, seed)

    unit = "whole tasks" if spans_tasks(drawn.tasks) else "episodes, so they speak of this data only"
    method = f"{episodes} episodes of {source}, with pools of about {pool_size} items, labelled {batch} at a time."
    if shares:
        known = "the model's labels" if prior else f"up to {MOST_KNOWN} labels of the others"
        method += f" A few tasks are labelled side by side, and share with {known}."
        method += " Pooling fits one model to all those labels."
    method += f" Intervals resample {unit}."
    return summarise(curves, list(named), budgets, drawn.tasks, kind, method)


def _pipeline(
    data: Dataset,
    kind: Kind,
    model: Model | None,
    head: str | Head,
    encoder: str | None,
    device: str,
    policy: Policy | StrPath | None,
) -> Pipeline:
    """It refuses a head or a model for another kind, before any work."""
    if model is None or model.prior is None:
        pipeline = Pipeline.build(data.inputs, model, head, encoder, device, policy)
        pipeline.head(kind)
        return pipeline
    if model.kind != kind:
        raise FewlabelError(f"The model was trained for {model.kind}, but these labels are {kind}.")
    if head not in ("auto", "model"):
        raise FewlabelError("A hierarchical model has its own head. Leave out the head (head=, or --head).")
    return model.prior.models[0].pipeline.on(device, policy)


def _by_name(strategies: Sequence[str | Strategy], kind: Kind) -> dict[str, Strategy]:
    """A second instance of a class is called "Name 2", and so on."""
    named, seen = {}, Counter[str]()
    for given in strategies:
        name = given if isinstance(given, str) else type(given).__name__
        seen[name] += not isinstance(given, str)
        named[f"{name} {seen[name]}" if seen[name] > 1 else name] = make_strategy(given, kind)
    return named


def _random_budgets(budgets: list[int], pool_size: int, count: int, reach: int) -> list[int]:
    """Random labels go on `reach` times further, to find how many of them match a strategy."""
    most = max(min(pool_size, reach * budgets[-1]), budgets[-1])
    return sorted({*np.geomspace(1, most, count).round().astype(int).tolist(), *budgets})


def _warn_of_overlap(data: Dataset, model: Model | None) -> None:
    units = set(map(str, data.y if data.task is None else data.task))
    if model is not None and (seen := sorted(units.intersection(model.trained_on))):
        message = f"The model was trained on tasks or classes named {listing(seen)}."
        warnings.warn(f"{message} If these are the same, it looks better than on new ones.", DataWarning, stacklevel=3)


def _draw(
    data: Dataset, count: int, by_class: bool, ways: int | None, balanced: bool, budget: int, rng: np.random.Generator
) -> tuple[Episodes, str]:
    sampler = EpisodeSampler(data, rng, by_class=by_class, ways=ways)
    if not by_class:
        source = "the data" if data.task is None else f"{len(sampler.tasks)} tasks"
        return sampler.draw(count, max(TASK_POOL, 2 * budget), TASK_QUERIES, rng), source
    sizes = max(CANDIDATES_PER_CLASS * sampler.ways, 2 * budget), QUERIES_PER_CLASS * sampler.ways
    source = f"{sampler.ways} classes in {'equal' if balanced else 'unequal'} numbers"
    return sampler.draw(count, *sizes, rng, balanced=balanced), source
