"""The outer loop: gradient steps on the meta-loss, for one run or for many side by side."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, vmap

from fewlabel.data.episodes import NO_ROW
from fewlabel.encoders.encoder import network_input
from fewlabel.learners.beliefs import require_finite
from fewlabel.progress import track
from fewlabel.training import checkpoint
from fewlabel.training.augment import AUGMENTATIONS
from fewlabel.training.episode_batch import EpisodeBatch, label_tensor, split
from fewlabel.training.optimizers import OPTIMIZERS
from fewlabel.training.run import Run

# Random episodes don't depend on the model, so those of many steps are drawn at once.
STEPS_DRAWN_AHEAD = 50


class OuterLoop:
    """Several runs share one tensor program: their weights are stacked, and the loss is mapped over them.

    Adam and SGD treat each weight on its own, so the runs stay independent.
    """

    def __init__(self, runs: list[Run]) -> None:
        self.runs, self.settings = runs, runs[0].settings
        self.learner = runs[0].model.learner
        self.stacked = _stack(runs) if len(runs) > 1 else None
        weights = self.learner.parameters() if self.stacked is None else self.stacked.values()
        trainable = [weight for weight in weights if weight.requires_grad]
        chosen = self.settings.optimizer
        self.optimizer = (OPTIMIZERS[chosen] if isinstance(chosen, str) else chosen)(trainable, self.settings.lr or 0)
        sources = {id(run.encoded): run.encoded for run in runs}
        starts = dict(zip(sources, np.cumsum([0, *map(len, sources.values())]), strict=False))
        self.encoded = torch.cat(list(sources.values())) if len(sources) > 1 else runs[0].encoded
        self.starts = np.array([starts[id(run.encoded)] for run in runs])

    def optimize(self) -> None:
        settings, runs = self.settings, self.runs
        start = checkpoint.restore(runs[0], self.optimizer) if settings.checkpoint else None
        if start is None:
            start = 0
            for run in runs:
                run.record(0, None)
        total = torch.zeros(len(runs), device=self.encoded.device)
        batches = self._batches(start)
        for step in track(range(start + 1, settings.steps + 1), "Training"):
            if (step - 1) % settings.validate_every == 0 and all(run.stopped for run in runs):
                break
            total += self._step(*next(batches))
            if step % settings.validate_every == 0 or step == settings.steps:
                for run, loss in zip(runs, total / ((step - 1) % settings.validate_every + 1), strict=True):
                    if not run.stopped:
                        require_finite(loss)
                        run.record(step, float(loss))
                total.zero_()
                if settings.checkpoint:
                    checkpoint.save(runs[0], self.optimizer)

    def _step(self, x: Tensor, y: Tensor, mask: Tensor, at: int, ways: int) -> Tensor:
        """x, y and mask are [runs, tasks, items, ...], with the context before position `at`."""
        if self.stacked is not None:

            def loss_of(weights: dict[str, Tensor], x: Tensor, y: Tensor, mask: Tensor) -> Tensor:
                return functional_call(self.learner, weights, split(x, y, mask, at, ways))

            losses = vmap(loss_of)(self.stacked, x, y, mask)
            self.optimizer.step(losses.sum())
        else:
            x, y, mask = x[0], y[0], mask[0]
            for name in self.settings.augment or ():
                x = AUGMENTATIONS[name](x, y, self.runs[0].rng)
            if not self.learner.is_stack:  # a stack has no modes
                self.learner.train()
            losses, gradients = self.learner.loss_and_gradients(*split(network_input(x), y, mask, at, ways))
            with torch.no_grad():
                self.optimizer.update(gradients)
        if self.learner.training:
            self.learner.eval()
        return losses.detach()

    def _batches(self, step: int) -> Iterator[tuple[Tensor, Tensor, Tensor, int, int]]:
        """The arguments of `_step`, for each step after this one."""
        tasks_per_step, device = self.settings.tasks_per_step, self.encoded.device
        assert tasks_per_step is not None
        while True:
            ahead = self._steps_to_draw(step)
            batches = [run.next_batch(ahead * tasks_per_step) for run in self.runs]
            rows, labels, at = _aligned(batches)
            ways = max(batch.ways for batch in batches)
            positions = torch.as_tensor(rows + self.starts[:, None, None], device=device)
            y, mask = label_tensor(labels, device), torch.as_tensor(rows != NO_ROW, device=device)
            by_step = (tensor.split(tasks_per_step, 1) for tensor in (positions, y, mask))
            for step_positions, step_y, step_mask in zip(*by_step, strict=True):
                yield self.encoded[step_positions], step_y, step_mask, at, ways
            step += ahead

    def _steps_to_draw(self, step: int) -> int:
        """Never past a checkpoint, so that a resumed run draws the same episodes."""
        settings = self.settings
        if settings.counts_labels:
            return 1
        return min(settings.validate_every - step % settings.validate_every, settings.steps - step, STEPS_DRAWN_AHEAD)


def _aligned(batches: list[EpisodeBatch]) -> tuple[np.ndarray, np.ndarray, int]:
    """Rows and labels [runs, episodes, items], padded so that every run's queries start at one position."""
    at = max(part.context_size for part in batches)
    width = at + max(part.rows.shape[1] - part.context_size for part in batches)
    rows = np.full((len(batches), len(batches[0].rows), width), NO_ROW)
    labels = np.zeros(rows.shape, dtype=batches[0].labels.dtype)
    for run, part in enumerate(batches):
        columns = slice(at - part.context_size, at - part.context_size + part.rows.shape[1])
        rows[run, :, columns], labels[run, :, columns] = part.rows, part.labels
    return rows, labels, at


def _stack(runs: list[Run]) -> dict[str, Tensor]:
    """The runs' weights as [runs, ...]. Each run's own become views of them, and so stay current."""
    states = [run.model.learner.state_dict(keep_vars=True) for run in runs]
    stacked = {}
    for name, first in states[0].items():
        stacked[name] = torch.stack([state[name].detach() for state in states])
        for state, view in zip(states, stacked[name], strict=True):
            state[name].data = view
        stacked[name].requires_grad_(first.requires_grad)
    return stacked
