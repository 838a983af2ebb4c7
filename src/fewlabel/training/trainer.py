"""`train` and `train_many`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset, Kind
from fewlabel.data.diagnostics import warn_about
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.models.devices import resolve_device
from fewlabel.models.model import Model
from fewlabel.progress import track
from fewlabel.training.outer_loop import OuterLoop
from fewlabel.training.run import Run, fit_encoder
from fewlabel.training.settings import Settings


def train(data: Any, learner: str | None = None, *, seed: int = 0, **options: Any) -> Model:
    """Meta-train on earlier tasks: those of a task column, or else samples of the data's classes.

    `learner` is protonet, maml, fomaml, protomaml or ridge; by default protonet for classes and
    ridge for numbers. The options are the fields of `fewlabel.training.settings.Settings`.
    `print(model.history)` says whether the model beats no training on held-out tasks.

    >>> from fewlabel import linear_tasks
    >>> model = train(linear_tasks(tasks=50, labels=20, mean=0.5))
    >>> model.history.verdict.gain_low > 0
    True
    """
    [model] = train_many(data, learner, seeds=[seed], **options)
    return model


def train_many(data: Any, learner: str | None = None, *, seeds: Sequence[int], **options: Any) -> list[Model]:
    """A model for each seed, as `train` would give. `data` may be a list with a Dataset for each.

    Runs with a linear or MLP backbone are trained side by side, in one tensor program.
    """
    settings = Settings.of(options | {"learner": learner})
    sources = data if isinstance(data, list) and all(isinstance(d, Dataset) for d in data) else [data] * len(seeds)
    if len(sources) != len(seeds) or not len(seeds):
        raise FewlabelError(f"Give one seed for each dataset; there are {len(seeds)} seeds for {len(sources)}.")
    if len(seeds) > 1 and (settings.checkpoint or settings.oracle):
        raise FewlabelError("A checkpoint or an oracle belongs to one run. Use train for each seed.")
    prepared = {key: _prepare(source, settings) for key, source in {id(s): s for s in sources}.items()}
    with torch.random.fork_rng(range(torch.cuda.device_count() if settings.device != "cpu" else 0)):
        runs = [Run(*prepared[id(source)], seed) for source, seed in zip(sources, seeds, strict=True)]
        fit(runs)
    return [run.finish() for run in runs]


def _prepare(source: Any, settings: Settings) -> tuple[Dataset, Kind, Settings, Encoder, Tensor]:
    data = as_dataset(source)
    if settings.oracle is None:
        data = labelled_part(data)
    elif data.kind is None:
        raise FewlabelError("With an oracle and no labels, say what it will answer: kind='classes' or 'number'.")
    assert data.kind is not None
    settings = settings.for_data(data, data.kind)
    warn_about(data)
    encoder = fit_encoder(data, settings)
    return data, data.kind, settings, encoder, encoder(data.inputs, resolve_device(settings.device))


def labelled_part(data: Dataset) -> Dataset:
    if not data.labelled.any():
        raise FewlabelError("The data has no labels. Name the column that holds them with --label.")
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
