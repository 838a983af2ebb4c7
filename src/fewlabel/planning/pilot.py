"""Labelled tasks from which allocations can be cut, and others kept back to score them on."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from fewlabel.data.dataset import Dataset, codes, rows_by_code
from fewlabel.data.diagnostics import warn_about
from fewlabel.data.episodes import DEFAULT_WAYS, NO_ROW, EpisodeSampler
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.models.devices import encoding_device
from fewlabel.planning.process import ProcessTrials
from fewlabel.planning.trials import AnyLearner, HeldOutEpisodes, LabelledVectors, Shape, TrainingSet, TrialLearner
from fewlabel.training.hierarchical import family_of, is_hierarchical
from fewlabel.training.plain import real_rows
from fewlabel.training.settings import Settings, trainable_kind
from fewlabel.training.trainer import labelled_part

QUERIES, NAIVE_EPISODES = 50, 200


@dataclass(frozen=True)
class Pilot:
    """A unit is what a budget buys more of: a task, or else a class."""

    learner: TrialLearner
    items: LabelledVectors
    unit_of: np.ndarray  # [N] counting from zero

    @classmethod
    def of(cls, source: Any, learner: AnyLearner, encoder: str | None, options: dict[str, Any]) -> "Pilot":
        """Encoded once for all trials. A user's function gets its numbers as they are."""
        data = labelled_part(as_dataset(source))
        if not trainable_kind(data).has_classes and data.task is None:
            raise FewlabelError("The data needs a column that names each row's task (task=, or --task).")
        if len(set(data.y)) == 1:
            raise FewlabelError(
                f"Every label is {data.y[0]}, so there is nothing to learn. "
                "Check the label column (label=, or --label)."
            )
        trial_learner, x = _learner_and_features(data, learner, encoder, options)
        warn_about(data)
        order = {name: column for name in ("time", "group") if (column := getattr(data, name)) is not None}
        items = LabelledVectors(x.cpu().numpy(), data.y, order)
        return cls(trial_learner, items, codes(data.y) if data.task is None else data.task_codes())

    def part(self, training_set: TrainingSet) -> "Pilot":
        rows, order = np.concatenate(training_set), self.items.order
        items = LabelledVectors(
            self.items.x[rows], self.items.y[rows], {name: column[rows] for name, column in order.items()}
        )
        return Pilot(self.learner, items, codes(self.unit_of[rows].tolist()))

    @property
    def unit(self) -> str:
        return "classes" if self.learner.by_class else "tasks"

    @property
    def metric(self) -> str:
        return "error rate" if self.learner.kind.has_classes else self.learner.kind.metric

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.unit_of)

    @property
    def usable(self) -> np.ndarray:
        """The units with an item to adapt on and another to be scored on."""
        return np.flatnonzero(self.sizes >= 2)

    @property
    def ways(self) -> int:
        """The units that make one new task. A third of the classes at most, so that the rest can be trained on."""
        most = max(len(self.usable) // 3, 2)
        return min(self.learner.options.get("ways") or DEFAULT_WAYS, most) if self.learner.by_class else 1

    def room(self) -> np.ndarray:
        """The most labels that a new task made of each unit can get, with some left to score it on."""
        sizes = self.sizes
        if not self.learner.kind.repeats_differ:  # an episode has one of each set of copies
            sizes = np.array([len({x.tobytes() for x in self.items.x[rows]}) for rows in rows_by_code(self.unit_of)])
        return self.ways * (sizes // 2 if self.items.order else sizes - 1)

    def testable(self, shots: int, fewest: int) -> np.ndarray:
        """The units that can play a new task with this many labels."""
        room = self.room()
        if len(self.usable) < fewest + 2:
            raise FewlabelError(f"Scoring needs at least {fewest + 2} {self.unit}; there are {len(self.usable)}.")
        if (room >= shots).sum() < fewest:
            raise FewlabelError(
                f"To score new tasks with {shots} labels, {fewest} of the {self.unit} need more than they have. "
                f"Label more of each, or give new tasks only {np.sort(room)[-fewest]} "
                "(new_task_labels=, or --new-task-labels)."
            )
        return np.flatnonzero(room >= shots)

    def shuffled(self, held_out: np.ndarray, rng: np.random.Generator) -> TrainingSet:
        """The rows of the other units, with units and rows in random order."""
        units = rows_by_code(self.unit_of)
        return [rng.permutation(units[unit]) for unit in rng.permutation(np.setdiff1d(self.usable, held_out))]

    def tests(self, units: np.ndarray, shots: int, count: int, rng: np.random.Generator) -> HeldOutEpisodes:
        rows, by_class = np.flatnonzero(np.isin(self.unit_of, units)), self.learner.by_class
        task = None if by_class else self.unit_of[rows]
        order = {name: column[rows] for name, column in self.items.order.items()}
        # Equal rows with equal numbers are repeated measurements, and all of them count.
        x = rows[:, None] if self.learner.kind.repeats_differ else self.items.x[rows]
        data = Dataset(x, self.items.y[rows], task, kind=self.learner.kind, **order)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            sampler = EpisodeSampler(data, rng, by_class=by_class, ways=min(self.ways, len(units)))
        if by_class:
            to_spare = self.ways * (int(self.sizes[units].min()) - 1) - shots
            drawn = sampler.draw(count, shots, min(QUERIES, max(to_spare, self.ways)), rng)
            context, query = drawn.context, drawn.query
        elif sampler.separate:
            drawn = sampler.draw(count, shots, QUERIES, rng)
            context, query = drawn.context, drawn.query
        else:  # one draw, so that a small task still gives its context every label that was asked for
            context, query = np.split(sampler.draw(count, shots + QUERIES, 0, rng).context, [shots], 1)
        rows, usable = np.append(rows, NO_ROW), (query != NO_ROW).any(1)
        if not usable.any():
            raise FewlabelError(
                f"Without their copies, the tasks have too few items. Give new tasks fewer than {shots} labels "
                "(new_task_labels=, or --new-task-labels)."
            )
        return HeldOutEpisodes(rows[context[usable]], rows[query[usable]])

    def naive_loss(self, shots: int) -> float:
        """Of always answering the commonest class or the mean: the pilot's, or a new task's if that is better."""
        tests = self.tests(self.testable(shots, self.ways), shots, NAIVE_EPISODES, np.random.default_rng(0))
        has_classes = self.learner.kind.has_classes
        y = codes(self.items.y) if has_classes else self.items.y

        def error(known: np.ndarray, truth: np.ndarray) -> float:
            return float(np.mean(truth != np.bincount(known).argmax() if has_classes else (truth - known.mean()) ** 2))

        episodes = zip(real_rows(tests.context), real_rows(tests.query), strict=True)
        errors = [(error(y, y[query]), error(y[context], y[query])) for context, query in episodes]
        return float(np.mean(errors, 0).min())

    def losses(
        self, held_out: np.ndarray, shapes: list[Shape], shots: list[int], episodes: int, seed: int
    ) -> dict[int, Any]:
        """For each held-out unit, its losses [shapes, shots]. The shapes' samples are nested in one another."""
        rng = np.random.default_rng(seed)
        units, tests = self.shuffled(held_out, rng), self.tests(held_out, max(shots), episodes, rng)
        return self.losses_after([subsample(units, shape) for shape in shapes], tests, shots, seed)

    def losses_after(
        self, training_sets: list[TrainingSet], tests: HeldOutEpisodes, shots: list[int], seed: int
    ) -> dict[int, Any]:
        """For each unit of the tests, its losses [training sets, shots]."""
        errors = self.learner.errors(self.items, training_sets, tests, shots, seed)
        asked = np.where(tests.query == NO_ROW, NO_ROW, self.unit_of[tests.query])
        return {int(unit): errors[..., asked == unit].mean(-1).tolist() for unit in np.setdiff1d(asked, NO_ROW)}


def _learner_and_features(
    data: Dataset, learner: AnyLearner, encoder: str | None, options: dict[str, Any]
) -> tuple[TrialLearner, Tensor]:
    """By default the learner is the one that `train` would take."""
    kind, device = trainable_kind(data), options.get("device", "cpu")
    if learner is None or isinstance(learner, str):
        settings = Settings.of(options | {"learner": learner, "encoder": encoder})
        if is_hierarchical(settings, data, kind):
            family = family_of(data, kind, settings)
            return ProcessTrials.like(family), family.items.features.values
    trials, device = TrialLearner.of(learner, data, options), encoding_device(device)
    encode = Encoder.fit(data.inputs, encoder, standardize=trials.options.get("standardize", False), device=device)
    return trials, encode(data.inputs, device)


def subsample(units: TrainingSet, shape: Shape) -> TrainingSet:
    """The first labels of the first units that have that many, and then of smaller ones."""
    tasks, labels = shape
    return [rows[:labels] for rows in sorted(units, key=lambda rows: len(rows) < labels)[:tasks]]
