"""One training run: its data, model and record. The optimiser that drives it is in outer_loop.py."""

from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset, rows_by_code
from fewlabel.data.episodes import NO_ROW
from fewlabel.data.kinds import Kind
from fewlabel.encoders.encoder import Encoder, Output, network_input
from fewlabel.errors import FewlabelError
from fewlabel.learners import learner_class
from fewlabel.learners.maml import MAML
from fewlabel.models.devices import encoding_device, resolve_device
from fewlabel.models.model import Blueprint, Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.selection.strategies.base import Strategy
from fewlabel.training.episode_batch import EpisodeBatch
from fewlabel.training.episode_source import EpisodeSource
from fewlabel.training.oracle import Oracle
from fewlabel.training.settings import Settings
from fewlabel.training.validation import Validation, errors, held_out_rows

INNER_RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0)
OUTSIDE_IDENTITY = ("checkpoint", "oracle", "watch")  # options that may change when a run resumes


def fit_encoder(data: Dataset, settings: Settings, version: int) -> Encoder:
    if settings.start is not None:  # its weights make sense only on its own features
        return settings.start.encoder
    output: Output = "pixels" if settings.takes_pixels(data) else "tokens" if settings.unfreeze else "vectors"
    return Encoder.fit(
        data.inputs,
        settings.encoder,
        output=output,
        pretrained=output != "pixels" or settings.unfreeze > 0,
        image_size=settings.image_size,
        standardize=settings.standardize,
        device=encoding_device(settings.device),
        version=version,
    )


class Run:
    def __init__(
        self, data: Dataset, kind: Kind, settings: Settings, encoder: Encoder, encoded: Tensor, seed: int
    ) -> None:
        self.data, self.kind, self.settings, self.seed = data, kind, settings, seed
        self.device = resolve_device(settings.device)
        self.encoded = encoded.to(self.device)
        self.rng, validation_rng = np.random.default_rng(seed).spawn(2)
        journal = Path(settings.checkpoint) / "labels.jsonl" if settings.checkpoint else None
        self.oracle = Oracle(data, kind, settings.oracle, journal)
        self.held_out = held_out_rows(data, settings, validation_rng)
        self.episode_source = EpisodeSource(data, np.flatnonzero(~self.held_out), kind, settings, self.rng)

        self.model = self._new_model(encoder)
        self.pipeline = Pipeline(encoder, self.model, "auto", self.device)
        self._set_start()
        self.validation = self._new_validation(validation_rng) if self.held_out.any() else None
        self.best: dict[str, Tensor] = {}

    def _new_model(self, encoder: Encoder) -> Model:
        settings, data = self.settings, self.data
        assert settings.learner is not None
        torch.manual_seed(self.seed)
        blueprint = Blueprint.of(settings.learner, settings.backbone, self.encoded, settings.unfreeze)
        custom = settings.backbone if isinstance(settings.backbone, torch.nn.Module) else None
        options = {"inner_steps": settings.inner_steps, "distance": settings.distance}
        learner = blueprint.build(encoder, self.kind, custom, learner_class(settings.learner), **options)
        trained_on = sorted(map(str, set(data.y if data.task is None else data.task)))
        return Model(encoder, blueprint, learner.to(self.device), trained_on=trained_on)

    def _set_start(self) -> None:
        """The labels' scale, the weights and the inner rate that training starts from."""
        settings, learner = self.settings, self.model.learner
        if not self.kind.has_classes:
            self._scale_target()
        if settings.start is not None:
            self.model.load_tensors(settings.start.tensors())
        if isinstance(learner, MAML) and (settings.start is None or settings.inner_lr is not None):
            learner.inner_lr.fill_(self._best_inner_rate(learner) if settings.inner_lr is None else settings.inner_lr)

    def _new_validation(self, rng: np.random.Generator) -> Validation:
        validation = Validation(self.data, np.flatnonzero(self.held_out), self.kind, self.settings, rng)
        # Stopping early favours the first set, so the verdict has a second.
        self.stopping_set = validation.draw(self.oracle, self.pipeline)
        self.verdict_set = validation.draw(self.oracle, self.pipeline)
        encoder = self.model.encoder
        untrained = Pipeline(encoder, None, "auto", self.device) if encoder.output == "vectors" else self.pipeline
        self.untrained_errors = errors(untrained, self.kind, self.encoded, self.verdict_set)
        return validation

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the run's course."""
        # Without the defaults, so that a later release's new options leave it the same.
        given = {name: value for name, value in vars(self.settings).items() if value != getattr(Settings, name)}
        options = {name: _lasting(value) for name, value in given.items() if name not in OUTSIDE_IDENTITY}
        data = self.data
        columns = [column.tolist() for column in (data.y, data.task, data.time, data.group) if column is not None]
        described = repr([options, self.seed, self.model.encoder.sources, columns]).encode()
        return sha256(described + b"".join(data.inputs.digests())).hexdigest()

    def next_batch(self, count: int) -> EpisodeBatch:
        own = replace(self.pipeline, chosen_head="model")
        batch = self.episode_source.training_batch(count, self.oracle, own, self.encoded)
        return self._scaled(batch)

    def solve(self) -> None:
        """Fit a learner that needs no gradient steps. Once it is scored, the held-out tasks join in."""
        settings = self.settings
        rows = np.flatnonzero(~self.held_out)
        if settings.counts_labels:
            assert settings.tasks_per_step is not None
            for step in range(0, settings.steps, settings.validate_every):
                self.next_batch(settings.tasks_per_step * min(settings.validate_every, settings.steps - step))
                self._solve(rows[self.oracle.used[rows]])
        else:
            self._solve(rows)
        if self.validation:
            self._judge()
            self._solve(np.flatnonzero(self.oracle.used[:-1] if settings.counts_labels else self.data.labelled))

    def _solve(self, rows: np.ndarray) -> None:
        y = torch.as_tensor((self.oracle(rows) - self.model.target_shift) / self.model.target_scale).to(self.device)
        x = self.encoded[rows]
        tasks = (task for task in rows_by_code(self.data.task_codes()[rows]) if len(task))
        self.model.learner.solve([(x[task], y[task].float()) for task in tasks])

    def record(self, step: int, loss: float | None) -> None:
        """Note the loss, validate, and keep the weights if they are the best so far."""
        history = self.model.history
        error = None
        if self.validation:
            error = float(errors(self.pipeline, self.kind, self.encoded, self.stopping_set).mean())
        if error is None or all(error < earlier for earlier in history.validation_error if earlier is not None):
            history.best_step = step
            self.best = {name: tensor.clone() for name, tensor in self.model.tensors().items()}
        history.steps.append(step)
        history.training_loss.append(loss)
        history.validation_error.append(error)
        self._count_labels()
        if self.settings.watch:
            self.settings.watch(step, self.model)

    @property
    def stopped(self) -> bool:
        history = self.model.history
        return sum(step > history.best_step for step in history.steps) >= self.settings.patience

    def finish(self) -> Model:
        if self.best:
            self.model.load_tensors(self.best)
            if self.validation:
                self._judge()
        else:
            self._count_labels()
        self.model.learner.cpu()
        return self.model

    def _judge(self) -> None:
        assert self.validation is not None
        trained = errors(self.pipeline, self.kind, self.encoded, self.verdict_set)
        self.model.history.verdict = self.validation.verdict(self.verdict_set, trained, self.untrained_errors)

    def _count_labels(self) -> None:
        history, slots = self.model.history, self.episode_source.slots
        history.labels_used = self.oracle.labels_used
        history.validation_labels = int(self.oracle.used[:-1][self.held_out].sum())
        history.reused_share = max(1 - (history.labels_used - history.validation_labels) / slots, 0) if slots else 0

    def _scaled(self, batch: EpisodeBatch) -> EpisodeBatch:
        if self.kind.has_classes:
            return batch
        return replace(batch, labels=(batch.labels - self.model.target_shift) / self.model.target_scale)

    def _scale_target(self) -> None:
        if self.settings.oracle:
            batch = self.episode_source.random(10, self.oracle)
            labels = batch.labels[batch.rows != NO_ROW]
        else:
            labels = self.data.y[~self.held_out]
        if labels.std() == 0 and self.settings.standardize:
            raise FewlabelError(
                f"Every label is {labels[0]:g}, so there is nothing to learn. "
                "Check the label column (label=, or --label)."
            )
        self.model.label_variance = float(labels.var())
        if (start := self.settings.start) and self.settings.standardize:
            self.model.target_shift, self.model.target_scale = start.target_shift, start.target_scale
        elif self.settings.standardize:
            self.model.target_shift, self.model.target_scale = float(labels.mean()), float(labels.std())

    @torch.no_grad()
    def _best_inner_rate(self, learner: MAML) -> float:
        """The rate at which the untrained network adapts best. It depends on the scale of its inputs."""
        batch = self._scaled(self.episode_source.random(32 if learner.is_stack else 4, self.oracle))
        context, query = batch.split(network_input(self.encoded[torch.from_numpy(batch.rows)]))
        losses = []
        for rate in INNER_RATES:
            learner.inner_lr.fill_(rate)
            losses.append(float(learner(context, query).nan_to_num(torch.inf)))
        # A network grows sharper as it learns. The best rate at the start would then overshoot a number, or diverge.
        margin = 1 if not self.kind.has_classes or learner.options.inner_steps > 1 else 0
        return INNER_RATES[max(int(np.argmin(losses)) - margin, 0)]


def _lasting(option: object) -> object:
    """An option whose repr is the same in the next process. A plain object's has its address."""
    if isinstance(option, Strategy) and type(option).__repr__ is object.__repr__:
        return type(option).__name__, vars(option)
    return option
