"""One task, or several that learn together: from their labels to a calibrated model, in the order of this file."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.data.kinds import Kind
from fewlabel.data.kinds.distribution import Distribution
from fewlabel.modelling.encoded import EncodedPool
from fewlabel.modelling.labels import Labels, forecast_of
from fewlabel.models.fitting import FittedModel
from fewlabel.models.heads.fitted import FittedHead
from fewlabel.models.labelled import FOLDS, Labelled
from fewlabel.stats.calibration import Calibration
from fewlabel.stats.consensus import Consensus, Votes
from fewlabel.store.ledger import Ledger

MOST_EVIDENCE = 3000  # labels that calibrate
TYPICAL_ITEMS = 256


@dataclass
class Family:
    """Each step is worked out when it is first needed. Arrays have a row for each labelled item, in `rows`' order."""

    tasks: tuple[Any, ...]
    pool: EncodedPool
    ledger: Ledger
    labels: Labels

    @property
    def kind(self) -> Kind:
        return self.pool.kind

    @cached_property
    def classes(self) -> list[Any]:
        """The one order of classes: the given list's, or else the kind's."""
        if self.pool.listed or not self.kind.has_classes:
            return list(self.pool.listed)
        said = {
            *self.labels.given.values(),
            *(y for votes in self._answers_that_count.values() for y in votes.values()),
        }
        names = {name for label in said for name in self.kind.names(label)} | self.pool.hints.classes
        for source in self.pool.sources:
            names |= source.further_classes(names)
        return self.kind.ordered(names)

    @property
    def can_predict(self) -> bool:
        pool, is_named = self.pool, self.kind.has_classes
        if self.labels.given or (not is_named and pool.pipeline.model is not None) or pool.hints:
            return True
        return any(not is_named or source.match(self.classes).any() for source in pool.sources)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.sort(np.array([self.pool.row_of[item] for item in self.labels.given], dtype=int))

    @cached_property
    def items(self) -> list[Any]:
        return self.pool.data.ids[self.rows].tolist()

    @cached_property
    def people(self) -> list[str]:
        return sorted({who for item in self.items for who in self._answers_to(item)})

    @cached_property
    def votes(self) -> Votes:
        """Every answer. An item's latest comes last."""
        number = {who: n for n, who in enumerate(self.people)}
        rows = [(place, number[who], y) for place, i in enumerate(self.items) for who, y in self._answers_to(i).items()]
        places, people, labels = zip(*rows, strict=True)
        return Votes(np.array(places), np.array(people), self._targets([self.items[n] for n in places], labels))

    @cached_property
    def consensus(self) -> Consensus:
        """What the answers and the model together make of each item."""
        votes, settled = self.votes, np.full(len(self.rows), -1)
        for place, (item, y) in enumerate(zip(votes.item, self.kind.labels(votes.y, self.classes), strict=True)):
            if self.labels.settled.get(self.items[item]) == y:
                settled[item] = place
        if not self.has_votes:
            return self.left_out.consensus(votes, settled)
        said = Labelled(self.pool.features[:0], votes.y, self.classes).outputs()
        shares = np.zeros((len(self.rows), said.shape[1]))
        np.add.at(shares, votes.item, said / np.bincount(votes.item)[votes.item, None])
        latest = self._as_given()
        first = self._with_hints(
            replace(latest, expected=shares) if self.kind.has_classes else replace(latest, y=shares[:, 0])
        )
        return self._left_out(self.fit(first), first).consensus(votes, settled)

    @property
    def has_votes(self) -> bool:
        return bool(self.ledger.setup.votes and self.labels.votes)

    @cached_property
    def labelled(self) -> Labelled:
        """What the head learns from: the labels, and after them any hints."""
        own = self._as_given()
        if self.has_votes:
            is_unknown = np.isnan(own.y)
            y = np.where(is_unknown, own.y, self.consensus.y).astype(own.y.dtype)
            own = replace(own, y=y, expected=self.consensus.expected)
        return self._with_hints(own)

    @property
    def y(self) -> np.ndarray:
        return self.labelled.y[: len(self.rows)]

    @cached_property
    def given(self) -> dict[Any, Any]:
        """Each item's label, which with votes is their consensus."""
        if not self.has_votes:
            return dict(self.labels.given)
        return dict(self.labels.given) | dict(zip(self.items, self.kind.labels(self.y, self.classes), strict=True))

    def fit(self, labelled: Labelled, earlier: FittedHead | None = None) -> FittedHead:
        return self.pool.pipeline.fit(self.kind, self.pool.statistics, labelled, earlier)

    @cached_property
    def head(self) -> FittedHead:
        return self.fit(self.labelled)

    def uncalibrated(self, rows: np.ndarray, head: FittedHead | None = None) -> Distribution:
        """For rows of the pool."""
        return self.kind.refined((head or self.head).distribution(self.pool.features[rows]), self.classes)

    @cached_property
    def left_out(self) -> Distribution:
        """For each labelled item, without its label."""
        return self._left_out(self.head, self.labelled)

    @cached_property
    def as_newcomers(self) -> Distribution:
        """For each labelled item, without any label of its task."""
        fold_of = np.unique(self.labelled.features.task[: len(self.rows)], return_inverse=True)[1] % FOLDS
        folds = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
        first, *rest = (self.uncalibrated(self.rows[f], self.fit(self.labelled.without(f), self.head)) for f in folds)
        return first.joined(*rest)[np.argsort(np.concatenate(folds))]

    def checked(self, places: np.ndarray, prior: Calibration) -> Calibration:
        """The correction that these labelled items call for, by each prediction that did not see their label."""
        places = places[self.head.learned_from(self.labelled)[places]]  # a slip says nothing of the model
        places = places[:: len(places) // MOST_EVIDENCE + 1]
        forecasts = [forecast_of(self.ledger, self.items[place]) for place in places]
        was_forecast = np.array([forecast is not None for forecast in forecasts], dtype=bool)
        recalled = self.left_out.recalled([f for f in forecasts if f is not None], self.classes)
        y, evidence, share = self.y[places], self.left_out[places].joined(recalled), self.left_out.forecast_weight
        weights = np.append(1 - share * was_forecast, np.full(was_forecast.sum(), share))
        return evidence.calibration(np.concatenate([y, y[was_forecast]]), weights, prior)

    @cached_property
    def prior(self) -> Calibration:
        rows = np.random.default_rng(0).permutation(len(self.pool.data))[:TYPICAL_ITEMS]
        return self.uncalibrated(rows).prior(self.pool.data.inputs.is_table)

    @cached_property
    def calibration(self) -> Calibration | None:
        """None until two labels can test each other."""
        return self.checked(np.arange(len(self.rows)), self.prior) if len(self.rows) > 1 else None

    @cached_property
    def model(self) -> FittedModel:
        """Before any target."""
        pool, calibration = self.pool, self.calibration and self.calibration.mode
        pipeline = pool.pipeline.without_unlabelled_levels(self.labelled.features)
        return FittedModel.of(
            pipeline, self.kind, self.head, self.labelled, calibration=calibration, tasks=pool.task_numbers
        )

    def counts(self) -> Counter[Any]:
        """The labels of each class."""
        return Counter(name for label in self.given.values() for name in self.kind.names(label))

    @property
    def _answers_that_count(self) -> Any:
        return self.labels.votes if self.ledger.setup.votes else {}

    def _answers_to(self, item: Any) -> dict[str, Any]:
        """Without votes, only the one that stands."""
        latest = self.ledger.snapshot.labels[item].who
        answers = dict(self._answers_that_count.get(item, {latest: self.labels.given[item]}))
        if item in self.labels.settled and self.labels.settled[item] not in answers.values():
            answers[self.ledger.snapshot.settled[item].event.who] = self.labels.settled[item]
        return answers

    def _as_given(self) -> Labelled:
        y = self._targets(self.items, [self.labels.given[item] for item in self.items])
        return Labelled(self.pool.features[self.rows], y, self.classes)

    def _targets(self, items: list[Any], labels: Any) -> np.ndarray:
        targets = self.kind.targets(labels, self.classes)
        for row, item in enumerate(items if self.labels.unknown else ()):
            targets[row, [n for n, name in enumerate(self.classes) if name in self.labels.unknown.get(item, ())]] = (
                np.nan
            )
        return targets

    def _with_hints(self, own: Labelled) -> Labelled:
        by_row = dict(zip(self.rows.tolist(), map(self.labels.given.get, self.items), strict=True))
        return self.pool.hints.after(own, self.pool.picker.vectors[0], by_row)

    def _left_out(self, head: FittedHead, labelled: Labelled) -> Distribution:
        return self.kind.refined(head.left_out(self.pool.statistics, labelled)[: len(self.rows)], self.classes)
