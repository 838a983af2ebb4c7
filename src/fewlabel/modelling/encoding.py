"""From a pool's settings to its encoded items. They are kept for as long as the settings stay the same."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds import CLASSES, Kind
from fewlabel.encoders.effort import effort
from fewlabel.errors import FewlabelError
from fewlabel.modelling.encoded import EncodedPool
from fewlabel.modelling.family import Family
from fewlabel.modelling.labels import Labels
from fewlabel.modelling.working_set import first_items, working_rows
from fewlabel.models.guesses import GuessSource
from fewlabel.models.heads import check_head
from fewlabel.models.loading import as_earlier, as_model
from fewlabel.models.pipeline import Pipeline, reads_views
from fewlabel.policy.networks import Policy
from fewlabel.progress import log
from fewlabel.store.class_lists import classes_of
from fewlabel.store.guessing import guesses_of
from fewlabel.store.ledger import Ledger
from fewlabel.store.settings import encoder_names

Tasks: TypeAlias = tuple[Any, ...]
MEASURED_ITEMS = 500
SHARED = "Tasks are shared: those with the same classes or quantity learn from each other. --separate stops that."
NOT_SHARED = "Each task learns from its own labels alone. Only the default head, with no network, lets them share."


class Encoding:
    def __init__(self, pool: Ledger, device: str, seed: int) -> None:
        setup, self.data = pool.setup, pool.with_departed()
        self.departed, self._made_for = frozenset(self.data.ids[len(pool.data) :]), _settings(pool)
        self.device, self.seed, self.rng = device, seed, np.random.default_rng(seed + len(pool.snapshot.asked))
        named = {"model": setup.model or None, "priors": [*filter(None, setup.priors)], "policy": setup.policy or None}
        parts: dict[str, Any] = named | {"head": setup.head or "auto"} | dict(pool.instances)
        brings_an_encoder = parts["model"] or parts["priors"]
        moved = setup.encoder or None  # where the encoder of a model or a prior is now
        self._encoder = moved if brings_an_encoder else encoder_names(setup, self.data.inputs.schema)
        self._model = as_model(parts["model"], moved)
        self._priors = [as_earlier(prior, moved) for prior in parts["priors"]]
        self._head, policy, self._setup = parts["head"], parts["policy"], setup
        if self._model is not None and self._model.prior is not None:  # its tasks join the pool's
            self._priors, self._model = [as_earlier(self._model), *self._priors], None
            self._head = "auto" if self._head == "model" else self._head
        self._policy = policy if policy is None or isinstance(policy, Policy) else Policy.load(policy)
        self.kind: Kind = pool.kind or next((part.kind for part in (self._model, *self._priors) if part), CLASSES)
        check_head(self._head, pool.kind)

        lends_views = not self._priors or self._priors[0].pipeline.views is not None
        self._can_share = self._model is None and reads_views(self._head) and lends_views
        self.separate = bool(setup.separate) or not self._can_share
        self.rows_by_task = self.data.rows_by_task()
        if len(self.rows_by_task) > 1 and setup.separate is None and not pool.snapshot.asked:
            log.info(SHARED if self._can_share else NOT_SHARED)
        self._guesses = {name: given for name, given in guesses_of(pool).items() if given}
        if self._guesses:
            self.require_use_of_guesses()

        self._wanted: Counter[Any] = Counter()  # the most items that each task was asked for at once
        self._pools: dict[Tasks, EncodedPool] = {}
        self.revision = 0  # grows when the sample does
        self.last: dict[Tasks, Family] = {}  # whose fits hold while their labels do

    def require_use_of_guesses(self) -> None:
        if not self._can_share:
            raise FewlabelError("Guesses need the default head and no trained model.")

    def suits(self, pool: Ledger) -> bool:
        return self._made_for == _settings(pool)

    def listed(self, task: Any) -> Mapping[Any, list[Any]]:
        return classes_of(self._setup.classes, task)

    @cached_property
    def row_of(self) -> dict[Any, int]:
        return {item: row for row, item in enumerate(self.data.ids)}

    @cached_property
    def first_items(self) -> int:
        """How many are encoded before the first batch."""
        if not {"text", "image"} & {*self.data.inputs.schema.values()}:
            return len(self.data)
        sample = self.data.inputs.take(np.random.default_rng(0).permutation(len(self.data))[:MEASURED_ITEMS])
        pipeline = self._pipeline(sample)
        return first_items(effort(pipeline.encoder, sample, str(pipeline.encoding_device)))

    @cached_property
    def _is_sampled(self) -> bool:
        return self.first_items < len(self.data)

    def take_all(self) -> None:
        self.revision, self._is_sampled = self.revision + self._is_sampled, False

    def make_room(self, wanted: Mapping[Any, int]) -> None:
        """For so many more items of each task."""
        if self._is_sampled and Counter(wanted) - self._wanted:
            self._wanted, self.revision = self._wanted | Counter(wanted), self.revision + 1

    def pools(self, groups: Sequence[Tasks], labels: Labels) -> list[EncodedPool]:
        working = self._working_set(labels)
        self._pools = {tasks: self._pool(tasks, working) for tasks in groups}
        return list(self._pools.values())

    def _working_set(self, labels: Labels) -> np.ndarray:
        """[N], true for the items that the models hold."""
        if not self._is_sampled:
            return np.ones(len(self.data), dtype=bool)
        closed = {*labels.given, *labels.pending}, labels.skipped
        taken, skipped = (np.array([item in items for item in self.data.ids]) for items in closed)
        rows = working_rows(self.rows_by_task, taken, skipped, self._wanted, self.first_items)
        return np.isin(np.arange(len(self.data)), rows)

    def _pool(self, tasks: Tasks, working: np.ndarray) -> EncodedPool:
        rows = np.sort(np.concatenate([self.rows_by_task[task] for task in tasks]))
        held, known = rows[working[rows]], self._pools.get(tasks)
        if (
            known is not None
            and len(known.data) == len(held)
            and (working.all() or (known.data.ids == self.data.ids[held]).all())
        ):
            return known
        data = self.data if len(held) == len(self.data) else self.data.take(held)
        own = ({item: given[item] for item in self.data.ids[rows] if item in given} for given in self._guesses.values())
        sources = [
            GuessSource.of(name, given, self.kind) for name, given in zip(self._guesses, own, strict=True) if given
        ]
        sources = [source for source in sources if not np.isnan(source.column(data.ids)).all()]
        is_open = (
            not self.separate and len(self.rows_by_task) == 1 and data.task is not None
        )  # to tasks that come later
        has_tasks = self._can_share and bool(len(tasks) > 1 or self._priors or is_open)
        whole = self.data.inputs if len(rows) == len(self.data) else self.data.inputs.part(rows)
        pipeline = known.pipeline if known else self._pipeline(whole)
        return EncodedPool(data, self.kind, pipeline, has_tasks, self.listed(tasks[0]), self._priors, sources)

    def _pipeline(self, inputs: Inputs) -> Pipeline:
        """Tasks that are apart share nothing, not even how their columns are scaled."""
        if not self._priors or self._model is not None:
            settings = self._model, self._head, self._encoder, self.device, self._policy, self._setup.image_size
            return Pipeline.build(inputs, *settings)
        earlier = self._priors[0].pipeline  # its way of seeing items is the only one that it can lend
        if earlier.views is not None and not reads_views(self._head):
            raise FewlabelError(
                "An earlier predictor, or a hierarchical model, lends its labels to its own head. Leave out the head."
            )
        return replace(earlier, chosen_head=self._head).on(self.device, self._policy)


def _settings(pool: Ledger) -> Any:
    """All that the encoded items depend on."""
    snapshot, setup = pool.snapshot, replace(pool.setup, campaign={}, target={}, guidelines=None)
    guesses = (len(snapshot.guesses), len(snapshot.renames)) if snapshot.guesses else None
    return pool.kind, setup, [item for item in snapshot.labels if item not in pool.row_of], guesses
