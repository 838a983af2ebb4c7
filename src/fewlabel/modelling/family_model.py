"""The model of one task, or of several that learn together. It holds the encoded items, and no labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.episodes import NO_ROW
from fewlabel.data.kinds import Kind
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.modelling.guesses import GuessSource
from fewlabel.modelling.hints import Hints, described
from fewlabel.modelling.labels import Labels, Query
from fewlabel.models.heads.guessed import GuessedHead
from fewlabel.models.pipeline import NEW_TASK, Pipeline
from fewlabel.models.predictor import Predictor
from fewlabel.models.process.regression import Regression
from fewlabel.review.audit import draw_audit
from fewlabel.review.review import Review, Reviewer
from fewlabel.selection.finding import likely_members
from fewlabel.selection.loop import Loop
from fewlabel.selection.picking import best, drawn, marked, rows_of
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy

AUDIT_FRAME = 20_000


@dataclass
class EncodedPool:
    """Items with the pipeline that reads them. They are encoded when first needed, whatever the kind of label."""

    data: Dataset
    pipeline: Pipeline
    sources: list[GuessSource]

    @cached_property
    def features(self) -> Tensor:
        return self.encoded(self.data)[None]

    def encoded(self, data: Dataset) -> Tensor:
        """Any of the pool's items, with their guesses and their tasks' numbers."""
        features, added = self.pipeline.features(data.inputs), [source.column_for(data.ids) for source in self.sources]
        if self.pipeline.task is not None:
            added.append(
                np.zeros(len(data)) if data.task is None else np.array([*map(self.task_numbers.get, data.task)])
            )
        if added:
            features[:, -len(added) :] = torch.from_numpy(np.column_stack(added))
        return features

    @cached_property
    def row_of(self) -> dict[Any, int]:
        return {item: row for row, item in enumerate(self.data.ids)}

    @cached_property
    def rows_by_task(self) -> dict[Any, np.ndarray]:
        return self.data.rows_by_task()

    @cached_property
    def task_numbers(self) -> dict[Any, int]:
        return {task: number for number, task in enumerate(self.rows_by_task)}


class FamilyModel:
    """Each method is given the labels of its own items. The last fit is kept for as long as they stay the same."""

    def __init__(
        self,
        pool: EncodedPool,
        kind: Kind,
        listed: Mapping[Any, list[Any]],
        priors: Sequence[Predictor],
        rng: np.random.Generator,
    ) -> None:
        self.pool, self.pipeline, self.kind = pool, pool.pipeline, kind
        self._listed, self._priors, self._rng = listed, priors, rng
        self._fitted_on: Labels | None = None
        self._audited: Mapping[Any, float] = {}
        self._reviewer: Reviewer | None = None
        self._predictor: Predictor | None = None

    def classes(self, labels: Labels) -> list[Any]:
        """The one order of classes: the given list's, or else sorted."""
        if self._listed or not self.kind.has_classes:
            return list(self._listed)
        names = {name for label in labels.given.values() for name in self.kind.names(label)} | {*self._hints.classes}
        for source in self.pool.sources:
            names |= source.further_classes(names)
        return sorted(names, key=lambda name: (isinstance(name, str), name))

    def can_predict(self, labels: Labels) -> bool:
        has_prior = not self.kind.has_classes and self.pipeline.model is not None
        return bool(labels.given or has_prior or self._hints or self._guesses_name_a_label(labels))

    def ask(self, labels: Labels, quotas: Mapping[Any, int], strategy: str | Strategy) -> list[Query]:
        """So many items of each task."""
        loop, queries = self._told(labels, strategy), []
        for task, n in quotas.items():
            rows = self.pool.rows_by_task[task]
            part = loop if len(rows) == len(self.pool.data) else loop.part(self._tensor(rows)[0])
            if n := min(n, len(rows)):
                places = part.ask(n)[0].cpu().numpy()
                queries += self._queries(rows[places[places != NO_ROW]], part.reason)
        return queries

    def ask_across(self, labels: Labels, n: int, strategy: str | Strategy) -> list[Query]:
        """The items, of whichever tasks, that teach the family most."""
        loop = self._told(labels, strategy)
        return self._queries(loop.ask(min(n, len(self.pool.data)))[0].tolist(), loop.reason)

    def find(self, labels: Labels, task: Any, name: Any, n: int, examples: Sequence[Any]) -> list[Query]:
        if not self.kind.has_classes or (self._listed and name not in self._listed):
            raise FewlabelError(f"There is no class {name!r} to find. {suggestion(name, self.classes(labels))}")
        loop = self._told(labels)
        rows = self._rows(item for item, label in labels.given.items() if name in self.kind.names(label))
        parts = [loop.features[0, rows], self._hints.trusted(loop, self._by_row(labels)).get(name)]
        parts += [x[[name in self.kind.names(label) for label in given]] for x, given in self._hints.earlier]
        parts += [described(self.pipeline, name, examples)] if len(examples) or not rows else []
        if not len(known := torch.cat([part for part in parts if part is not None])):
            raise FewlabelError(
                f"To find {name!r}, label one such item first, or give an example (examples=, or --example)."
            )
        eligible = self._eligible(loop, task)
        scores = likely_members(loop, known, self.classes(labels).index(name) if rows else None, eligible)
        return self._queries(best(scores, eligible, n, self._rng)[0].tolist(), f"it looks like {name}")

    def audit(self, labels: Labels, task: Any, n: int) -> list[Query]:
        eligible = self._eligible(loop := self._told(labels), task)
        if not (rows := rows_of(eligible)).numel():
            return []
        if rows.shape[1] > max(AUDIT_FRAME, n):  # a random frame keeps a huge pool quick
            rows = drawn(eligible, max(AUDIT_FRAME, n), self._rng)
        strata, order = (part[0].cpu().numpy() for part in loop.believe(rows).strata())
        weights = draw_audit(strata, order, n, self._rng)
        ids, reason = self.pool.data.ids[rows[0].cpu().numpy()], "drawn at random to estimate accuracy"
        return [Query(ids[place], reason, weight) for place, weight in weights.items()]

    def predictor(self, labels: Labels, task: Any) -> Predictor:
        """For any task: one that the family lacks is predicted from what the others have in common."""
        if self._predictor is None or not self._has_fitted(labels):
            loop = self._told(labels)
            self._predictor = Predictor.of(self.pipeline, self.kind, self.classes(labels), loop.fit(), loop.examples())
        if self.pipeline.task is None:
            return self._predictor
        return self._predictor._for_task(self.pool.task_numbers.get(task, NEW_TASK))

    def review(self, labels: Labels, task: Any) -> Review:
        if self._reviewer is None or not self._has_fitted(labels) or self._audited != labels.audited:
            loop, self._audited = self._told(labels), labels.audited
            audited = {
                self.pool.row_of[item]: weight for item, weight in labels.audited.items() if item in labels.given
            }
            self._reviewer = Reviewer(loop, self.pool.data, self.classes(labels), audited, self.pool.sources)
        return self._reviewer.review(self.pool.rows_by_task[task])

    def _told(self, labels: Labels, strategy: str | Strategy | None = None) -> Loop:
        loop = self._loop
        if not self._has_fitted(labels):
            self._fitted_on = self._reviewer = self._predictor = None
            classes = self.classes(labels)
            loop.clear(len(classes), bool(self._listed), self._hints.examples(loop, self._by_row(labels), classes))
            loop.tell(self._tensor(self._rows(labels.given)), self._targets(labels, classes))
            if isinstance(loop.head, GuessedHead):
                loop.head = GuessedHead(loop.head.base, self._students, [s.match(classes) for s in self.pool.sources])
            self._fitted_on = labels
        loop.hold(
            self._tensor(self._rows(labels.pending)), self._tensor(self._rows(labels.skipped & self.pool.row_of.keys()))
        )
        chosen = loop.strategy if strategy is None else make_strategy(strategy, self.kind)
        if chosen is not loop.strategy and (chosen is strategy or type(chosen) is not type(loop.strategy)):
            loop.use(chosen)
        return loop

    def _has_fitted(self, labels: Labels) -> bool:
        last = self._fitted_on
        return last is labels or (last is not None and (last.given, last.unknown) == (labels.given, labels.unknown))

    def _targets(self, labels: Labels, classes: list[Any]) -> Tensor:
        targets = self.kind.targets(labels.given.values(), classes)
        for row, item in enumerate(labels.given if labels.unknown else ()):
            targets[row, [n for n, name in enumerate(classes) if name in labels.unknown.get(item, ())]] = np.nan
        return torch.from_numpy(targets)[None].to(self.pipeline.device)

    def _guesses_name_a_label(self, labels: Labels) -> bool:
        classes = self.classes(labels)
        return any(not self.kind.has_classes or source.match(classes).any() for source in self.pool.sources)

    @cached_property
    def _students(self) -> list[Regression]:
        head, features = self._loop.head, self.pool.features
        assert isinstance(head, GuessedHead)
        [sample] = head.samples(features, self._loop.originals)
        return [source.student(head.layout, sample.scaling, features[0].cpu().numpy()) for source in self.pool.sources]

    @cached_property
    def _loop(self) -> Loop:
        copies = torch.from_numpy(self.pool.data.copies(self.kind))[None].to(self.pipeline.device)
        mask, strategy = torch.ones_like(copies, dtype=torch.bool), make_strategy("auto", self.kind)
        return Loop(self.pipeline, self.pool.features, mask, self.kind, strategy, self._rng, copies=copies)

    @cached_property
    def _hints(self) -> Hints:
        return Hints.gather(self.pipeline, self.kind, self._listed, self._priors)

    def _eligible(self, loop: Loop, task: Any) -> Tensor:
        return loop.eligible() & marked(self._tensor(self.pool.rows_by_task[task]), len(self.pool.data))

    def _by_row(self, labels: Labels) -> dict[int, Any]:
        return {self.pool.row_of[item]: label for item, label in labels.given.items()}

    def _rows(self, items: Iterable[Any]) -> list[int]:
        return [self.pool.row_of[item] for item in items]

    def _tensor(self, rows: Any) -> Tensor:
        return torch.as_tensor(rows, dtype=torch.long, device=self.pipeline.device)[None]

    def _queries(self, rows: Iterable[int], reason: str) -> list[Query]:
        return [Query(self.pool.data.ids[row], reason) for row in rows if row != NO_ROW]
