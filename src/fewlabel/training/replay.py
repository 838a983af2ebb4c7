"""Each strategy's errors on the same episodes, and those of the plain baselines."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from fewlabel.data.dataset import Dataset
from fewlabel.data.episodes import NO_ROW, Episodes
from fewlabel.data.kinds import CLASSES, Kind
from fewlabel.learners.examples import Examples, pick
from fewlabel.modelling.hints import as_other_tasks
from fewlabel.models.fitting import FittedModel, class_names
from fewlabel.models.labelled import Labelled
from fewlabel.models.pipeline import Pipeline
from fewlabel.progress import track
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.episode_batch import label_tensor, split
from fewlabel.training.loop import Loop
from fewlabel.training.oracle import Oracle, renumber
from fewlabel.training.plain import plain_errors, plain_name
from fewlabel.training.scores import Curves
from fewlabel.training.sharing import Family, Newcomers, side_by_side

MOST_KNOWN = 400  # labels of the other tasks
SIDE_BY_SIDE = 8  # new tasks at most, which share each fit
MOST_PAIRS = 20_000_000  # of items, in the pools that are labelled side by side


@dataclass(frozen=True)
class Schedule:
    """How a strategy is replayed."""

    strategy: Strategy
    budgets: list[int]  # the numbers of labels to score at
    batch: int
    repeats: int = 1


def replay_alone(
    pipeline: Pipeline,
    data: Dataset,
    kind: Kind,
    drawn: Episodes,
    schedules: dict[str, Schedule],
    budgets: list[int],
    known_classes: bool,
    seed: int,
) -> dict[str, Curves]:
    """Each episode by itself."""
    needed, places = np.unique(rows := np.hstack([drawn.context, drawn.query]), return_inverse=True)
    places, size, inputs = places.reshape(rows.shape), drawn.context.shape[1], data.inputs.take(needed)
    features, has_codes = pipeline.features(inputs), kind == CLASSES
    y = Oracle(data, kind)(needed) if has_codes else kind.targets(data.y[needed], class_names(kind, data.y))
    is_vectors = features.ndim == 2 and features.is_floating_point()
    at_once = int(np.clip(MOST_PAIRS // size**2, 1, 25)) if is_vectors else 1
    errors: dict[str, list[np.ndarray]] = {name: [] for name in schedules}
    for start in track(range(0, len(rows), at_once), "Evaluating"):
        part, real = places[start : start + at_once], rows[start : start + at_once] != NO_ROW
        labels = renumber(y[part], real) if has_codes else y[part]
        ways = int(labels.max()) + 1 if has_codes else y.shape[1] if y.ndim == 2 else 0
        x, mask = features[torch.from_numpy(part)], torch.as_tensor(real, device=features.device)
        pool, query = split(x, label_tensor(labels, x.device), mask, size, ways)
        for name, schedule in schedules.items():
            loop = Loop(pipeline, pool.x, pool.mask, kind, schedule.strategy, np.random.default_rng([seed, start]))
            repeats = [_errors(loop, pool, query, schedule, known_classes) for _ in range(schedule.repeats)]
            errors[name].append(np.mean(repeats, 0))
    curves = {name: Curves(schedules[name].budgets, np.concatenate(parts)) for name, parts in errors.items()}

    has_vectors = pipeline.model is not None and pipeline.encoder.output == "vectors"
    vectors = pipeline.encoder(inputs, pipeline.device) if has_vectors else pipeline.vectors(features[None])[0]
    among_needed = Episodes(drawn.tasks, *np.split(np.where(rows == NO_ROW, NO_ROW, places), [size], 1))
    plain = plain_errors(kind, vectors.cpu().numpy(), y, among_needed, budgets, np.random.default_rng(seed))
    return curves | {f"random, {plain_name(kind)}": Curves(budgets, plain)}


def _errors(loop: Loop, pool: Examples, query: Examples, schedule: Schedule, known_classes: bool) -> np.ndarray:
    """[episodes, budgets], from labelling the pools afresh."""
    loop.clear(pool.ways, known_classes)
    errors, truths, masks = [], query.y.cpu().numpy(), query.mask.cpu().numpy()
    for spent, budget in pairwise([0, *schedule.budgets]):
        loop.run(lambda rows: pick(pool.y, rows), budget - spent, schedule.batch)
        predictions = loop.predictions(query.x)
        episodes = zip(predictions, truths, masks, strict=True)
        errors.append([loop.kind.error(predicted[real], truth[real]) for predicted, truth, real in episodes])
    return np.array(errors).T


def replay_sharing(
    pipeline: Pipeline,
    prior: FittedModel | None,
    data: Dataset,
    kind: Kind,
    drawn: Episodes,
    schedules: dict[str, Schedule],
    budgets: list[int],
    known_classes: bool,
    seed: int,
) -> dict[str, Curves]:
    """Each episode with a prior's labels known, or else those of the data's other tasks."""
    family, task = Family.of(pipeline, data, kind, prior.classes if prior else ()), data.task_codes()
    errors: dict[str, list[np.ndarray]] = {name: [] for name in schedules}
    # Without a prior, most tasks must be left to learn from.
    most, pooled = SIDE_BY_SIDE if prior else int(np.clip((task.max() + 1) // 4, 1, SIDE_BY_SIDE)), []
    for number, group in enumerate(track(list(side_by_side(drawn, most)), "Evaluating")):
        rng = np.random.default_rng([seed, number])
        if prior:
            features, labels = as_other_tasks(prior, 0, pipeline, {}, 0)
            known = Labelled(features, kind.targets(labels, family.items.classes), family.items.classes)
        else:
            known = family.items[rng.permutation(np.flatnonzero(~np.isin(task, group.tasks)))[:MOST_KNOWN]]
        newcomers = Newcomers(family, group, known)
        pooled.append(newcomers.pooled(budgets, rng))
        for name, s in schedules.items():
            rng = np.random.default_rng([seed, number])
            errors[name].append(newcomers.replay(s.strategy, s.budgets, s.batch, known_classes, rng))
    alone = plain_errors(kind, family.vectors, family.items.y, drawn, budgets, np.random.default_rng(seed))
    return {name: Curves(schedules[name].budgets, np.concatenate(parts)) for name, parts in errors.items()} | {
        f"random, {plain_name(kind)}": Curves(budgets, alone),
        f"random, pooled {plain_name(kind)}": Curves(budgets, np.concatenate(pooled)),
    }
