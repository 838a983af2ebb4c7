"""The learner "hierarchical": the model of a pool's tasks, fitted to earlier ones and kept for the next."""

from dataclasses import replace

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.episodes import EpisodeSampler
from fewlabel.data.kinds import Kind
from fewlabel.errors import FewlabelError
from fewlabel.learners import HIERARCHICAL
from fewlabel.models.fitting import FittedModel
from fewlabel.models.history import History, TrainingVerdict
from fewlabel.models.model import HierarchicalModel, Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.models.predictor import Predictor
from fewlabel.training.bootstrap import interval, resampled_means
from fewlabel.training.plain import real_rows
from fewlabel.training.settings import Settings
from fewlabel.training.sharing import Family, tasks_share
from fewlabel.training.validation import held_out_name, held_out_rows

OPTIONS = {"learner", "encoder", "image_size", "context_size", "query_size", "validation", "device"}
MOST_LABELS = 20_000  # that a model keeps
LABELS, QUERIES = 10, 50  # of a held-out task, at most
MOST_JUDGED, FEWEST_EPISODES = 40, 6  # tasks, and the episodes that fewer tasks are drawn again to reach


def is_hierarchical(settings: Settings, data: Dataset, kind: Kind) -> bool:
    """Whether to train this learner. An option of the networks asks for one, or is refused if this was named."""
    if settings.learner is None:
        return not _foreign_options(settings) and tasks_share(data, kind)
    if settings.learner != HIERARCHICAL:
        return False
    if foreign := _foreign_options(settings):
        raise FewlabelError(f"The hierarchical learner takes no {foreign[0]}. Leave it out, or name another learner.")
    if not tasks_share(data, kind):
        raise FewlabelError(
            "The hierarchical learner needs several tasks (task=, or --task) that share their classes or quantity."
        )
    return True


def _foreign_options(settings: Settings) -> list[str]:
    return [name for name, value in vars(settings).items() if name not in OPTIONS and value != getattr(Settings, name)]


def family_of(data: Dataset, kind: Kind, settings: Settings) -> Family:
    pipeline = Pipeline.build(data.inputs, None, "auto", settings.encoder, settings.device, None, settings.image_size)
    return Family.of(pipeline, data, kind)


def train_hierarchical(data: Dataset, kind: Kind, settings: Settings, seed: int) -> Model:
    """Held-out tasks only judge it. The model is fitted to all."""
    if len(set(data.y)) == 1:
        raise FewlabelError(
            f"Every label is {data.y[0]}, so there is nothing to learn. Check the label column (label=, or --label)."
        )
    family, rng = family_of(data, kind, settings), np.random.default_rng(seed)
    held_out, rows = held_out_rows(data, settings, rng), np.arange(len(data))
    verdict = _verdict(family, data, held_out, settings, rng) if held_out.any() else None
    labelled = family.items.thinned(MOST_LABELS)  # all are kept, where other predictors keep a sample
    prior = Predictor([FittedModel(family.pipeline, kind, family.fit(rows, labelled), labelled, takes_new_tasks=True)])
    history = History(labels_used=len(labelled), validation_labels=int(held_out.sum()), verdict=verdict)
    return HierarchicalModel(prior, sorted(map(str, data.rows_by_task())), history)


def _verdict(
    family: Family, data: Dataset, held_out: np.ndarray, settings: Settings, rng: np.random.Generator
) -> TrainingVerdict:
    """The held-out tasks join the others with a few labels each, as they would in one pool."""
    known, rows = family.items[~held_out].thinned(MOST_LABELS), np.flatnonzero(held_out)
    sampler = EpisodeSampler(data.take(rows), rng, by_class=False)
    count, depth = min(len(sampler.tasks), MOST_JUDGED), int(np.median(np.bincount(data.task_codes())))
    size = settings.context_size or max(min(LABELS, depth // 2), 1)
    queries, tasks, scores = settings.query_size or QUERIES, list[int](), list[tuple[float, ...]]()
    for _ in range(-(-FEWEST_EPISODES // count)):
        if sampler.separate:  # by time or group
            drawn = sampler.draw(count, size, queries, rng)
            sides = real_rows(drawn.context), real_rows(drawn.query)
        else:  # a small task gives its context all that it can spare
            drawn = sampler.draw(count, size + queries, 0, rng)
            cuts = [np.split(own, [min(size, len(own) - 1)]) for own in real_rows(drawn.context)]
            sides = [context for context, _ in cuts], [query for _, query in cuts]
        contexts, asked = ([rows[own] for own in side] for side in sides)
        labelled = family.items[np.concatenate(contexts)].joined(known)
        trained = family.errors(family.fit(np.arange(len(data)), labelled), asked)
        alone = [_alone(family, context, query) for context, query in zip(contexts, asked, strict=True)]
        scores += zip(trained, alone, family.pooled_errors(labelled, asked), strict=True)
        tasks += drawn.tasks.tolist()
    errors = np.array(scores)
    (low, pooled_low), (high, pooled_high) = interval(resampled_means(errors[:, 1:] - errors[:, :1], np.array(tasks)))
    means, name = errors.mean(0).tolist(), held_out_name(data, count)
    verdict = TrainingVerdict(family.kind, name, size, means[0], means[1], float(low), float(high))
    return replace(verdict, pooled=means[2], pooled_gain_low=float(pooled_low), pooled_gain_high=float(pooled_high))


def _alone(family: Family, context: np.ndarray, query: np.ndarray) -> float:
    return family.errors(family.fit(np.concatenate([context, query]), family.items[context]), [query])[0]
