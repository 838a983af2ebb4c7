"""`train` and `train_many`."""

from collections.abc import Callable, Sequence
from typing import Any, Never

import torch
from torch import Tensor, nn

from fewlabel.data.dataset import Dataset
from fewlabel.data.diagnostics import warn_about
from fewlabel.data.kinds import Kind
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath
from fewlabel.learners.base import Learner
from fewlabel.models.devices import encoding_device
from fewlabel.models.model import Model
from fewlabel.progress import track
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.checkpoint import encoder_version
from fewlabel.training.hierarchical import is_hierarchical, train_hierarchical
from fewlabel.training.outer_loop import OuterLoop
from fewlabel.training.run import Run, fit_encoder
from fewlabel.training.settings import OPTION_NAMES, Settings, trainable_kind


def train(
    data: Any,
    learner: str | type[Learner] | None = None,
    *,
    seed: int = 0,
    encoder: str | None = None,
    backbone: str | nn.Module = "linear",
    unfreeze: int = 0,
    image_size: int | None = None,
    standardize: bool = True,
    augment: Sequence[str] | None = None,
    ways: int | None = None,
    context_size: int | None = None,
    query_size: int | None = None,
    context_strategy: str | Strategy = "random",
    query_strategy: str | Strategy = "random",
    query_sample: int | None = None,
    candidates: int | None = None,
    balanced: bool = True,
    disjoint: bool = False,
    fixed_split: bool = False,
    oracle: Callable[[list[Any]], Sequence[Any]] | None = None,
    inner_steps: int | None = None,
    inner_lr: float | None = None,
    distance: str = "squared",
    steps: int = 2000,
    tasks_per_step: int | None = None,
    lr: float | None = None,
    optimizer: str = "adam",
    validation: float = 0.2,
    validate_every: int = 100,
    patience: int = 10,
    start: Model | None = None,
    watch: Callable[[int, Model], object] | None = None,
    checkpoint: StrPath | None = None,
    device: str = "cpu",
    **misspelt: Never,
) -> Model:
    """Meta-train on earlier tasks: those of a task column, or else samples of the data's classes.

    `print(model.history)` says whether the model beats no training on held-out tasks.

    Args:
        data: Labelled items: a Dataset, a DataFrame, or the path of a table or a folder of images.
        learner: hierarchical, protonet, maml, fomaml, protomaml, ridge, or a subclass of Learner. By default
            hierarchical where the tasks share their classes or quantity and no option of a network is given,
            and else protonet for classes and ridge for numbers.
        seed: Decides the starting weights, the episodes and what is held out.
        encoder: The name or folder of the pretrained model that embeds texts or images.
        backbone: linear or mlp on the encoder's vectors, conv4 on pixels, or any torch module, which is copied.
        unfreeze: Makes the pretrained encoder the backbone, and trains this many of its last layers.
        image_size: The side that images are resized to. For conv4, by default their own, up to 84.
        standardize: Scales the inputs and numeric labels.
        augment: For pixels, any of shift, flip and turn. By default shift for conv4.
        ways: Classes in an episode. By default a task's own, or 5.
        context_size: Labels that an episode adapts on. By default 5 a class, or up to 10 numbers.
        query_size: Labels that an episode is scored on, with the same default.
        context_strategy: The name of a strategy, or a Strategy, that picks the context a label at a time.
        query_strategy: Likewise for the queries, which are the top of one ranking.
        query_sample: Picks each query as the best of this many random candidates.
        candidates: Items that a strategy chooses from. By default 50 a class.
        balanced: Gives an episode's classes equal numbers of items.
        disjoint: Reuses no labelled item until the others run out.
        fixed_split: Makes a task's first rows its context, always.
        oracle: A function from a list of ids to their labels, for data that has none. It is asked once for each.
        inner_steps: MAML's steps on each context. By default 1, or 5 with an mlp on classes.
        inner_lr: Their rate. By default the best of a grid, chosen before training.
        distance: ProtoNet's: squared or euclidean.
        steps: Optimiser steps, at most.
        tasks_per_step: Episodes in a step. By default 25 for numbers, 4 for classes, and 2 on pixels or tokens.
        lr: The optimiser's rate. By default 0.001, 0.0001 from a pretrained geometry, and 0.05 for sgd.
        optimizer: adam or sgd.
        validation: The share of tasks or classes held out, to stop early and to judge the model.
        validate_every: Steps between validations, and between checkpoints.
        patience: Training stops after this many validations without gain.
        start: A model whose weights and encoder to start from.
        watch: A function that gets the step and the model, at the start and at each validation.
        checkpoint: A folder that keeps the run and the oracle's answers. The same call then resumes.
        device: cpu, cuda, cuda:N or auto.
        **misspelt: Any other keyword is refused, with the name that is nearest.

    >>> from fewlabel import linear_tasks
    >>> model = train(linear_tasks(tasks=30, labels=10, mean=0.5))
    >>> model.history.verdict.gain_low > 0
    True
    """
    options = {name: value for name, value in locals().items() if name in OPTION_NAMES}
    [model] = train_many(data, seeds=[seed], **options, **misspelt)
    return model


def train_many(
    data: Any, learner: str | type[Learner] | None = None, *, seeds: Sequence[int], **options: Any
) -> list[Model]:
    """A model for each seed, as `train` would give.

    Runs with a linear or MLP backbone are trained side by side, in one tensor program.

    >>> from fewlabel import sinusoid_tasks
    >>> len(train_many(sinusoid_tasks(10, 10), "maml", seeds=[0, 1], steps=5, inner_lr=0.01))
    2

    Args:
        data: As for `train`, or a list with a Dataset for each seed.
        learner: As for `train`.
        seeds: One for each model.
        **options: Any other keyword of `train`. A checkpoint or an oracle needs a single seed.
    """
    settings = Settings.of(options | {"learner": learner})
    is_several = isinstance(data, list) and all(isinstance(part, Dataset) for part in data)
    sources = data if is_several else [data] * len(seeds)
    if len(sources) != len(seeds) or not len(seeds):
        raise FewlabelError(f"Give one seed for each dataset; there are {len(seeds)} seeds for {len(sources)}.")
    if len(seeds) > 1 and (settings.checkpoint or settings.oracle):
        raise FewlabelError("A checkpoint or an oracle belongs to one run. Use train for each seed.")
    distinct = {id(source): source for source in sources}
    datasets = {key: _training_data(source, settings) for key, source in distinct.items()}
    if all(is_hierarchical(settings, *pair) for pair in datasets.values()):
        for dataset, _ in datasets.values():
            warn_about(dataset)
        return [train_hierarchical(*datasets[id(s)], settings, seed) for s, seed in zip(sources, seeds, strict=True)]
    prepared = {key: _prepare(*pair, settings) for key, pair in datasets.items()}
    with torch.random.fork_rng(range(torch.cuda.device_count() if settings.device != "cpu" else 0)):
        runs = [Run(*prepared[id(source)], seed) for source, seed in zip(sources, seeds, strict=True)]
        fit(runs)
    return [run.finish() for run in runs]


def _training_data(source: Any, settings: Settings) -> tuple[Dataset, Kind]:
    data = as_dataset(source) if settings.oracle else labelled_part(as_dataset(source))
    return data, trainable_kind(data)


def _prepare(data: Dataset, kind: Kind, settings: Settings) -> tuple[Dataset, Kind, Settings, Encoder, Tensor]:
    settings = settings.for_data(data, kind)
    warn_about(data)
    encoder = fit_encoder(data, settings, encoder_version(settings.checkpoint))
    return data, kind, settings, encoder, encoder(data.inputs, encoding_device(settings.device))


def labelled_part(data: Dataset) -> Dataset:
    if not data.labelled.any():
        raise FewlabelError("The data has no labels. Name the column that holds them (label=, or --label).")
    return data if data.labelled.all() else data.take(data.labelled)


def fit(runs: list[Run]) -> None:
    learner = runs[0].model.learner
    shapes = [{name: t.shape for name, t in run.model.tensors().items()} for run in runs]
    if learner.has_solver:
        for run in runs:
            run.solve()
    elif not any(weight.requires_grad for weight in learner.parameters()):
        for run in runs:
            run.record(0, None)
    elif learner.is_stack and all(shape == shapes[0] for shape in shapes):
        OuterLoop(runs).optimize()
    else:
        for run in track(runs, "Training") if len(runs) > 1 else runs:
            torch.manual_seed(run.seed)
            OuterLoop([run]).optimize()
