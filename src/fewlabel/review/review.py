"""How far a task's model and labels can be trusted, and whether more labels would pay."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.data.kinds.classes import expected_f1
from fewlabel.data.kinds.distribution import Distribution, Rule
from fewlabel.modelling.draws import Draws
from fewlabel.modelling.family import Family
from fewlabel.modelling.modeller import Modeller
from fewlabel.models.heads.fitted import FittedHead, ViewHead
from fewlabel.review.advice import Advice, Code
from fewlabel.review.audit import ErrorEstimate, Estimates
from fewlabel.review.learning_curve import LearningCurve, as_if_new, learning_curve
from fewlabel.review.promises import Promise, promises
from fewlabel.review.reliance import column_shares, telling_words
from fewlabel.review.sources import SourceReport, source_reports
from fewlabel.review.suspects import Suspect, doubts, suspects

CHECKED_ITEMS, MOST_EARLIER = 1024, 1000
FEWEST_LABELS, FEWEST_PER_CLASS = 15, 3
LEVELLED_OFF = 0.008  # what twice the labels would add to the score
LATE_START = 250  # labels, before which a model with no skill may still take off. A skilful one needs far fewer
GOOD_SKILL, CLEAR_F1 = 0.55, 0.95
SUSPECT, MANY_SUSPECTS = 0.5, 0.03  # a label's doubt, and the share of such labels that is worth a review


@dataclass(frozen=True)
class Confusion:
    label: Any
    predicted: Any
    items: int


@dataclass(frozen=True)
class Review:
    reason: Advice
    curve: LearningCurve | None = None
    audit: Estimates | None = None  # of classes or tags, counted on the items that were drawn by chance
    error: ErrorEstimate | None = None  # the same for numbers
    confusions: list[Confusion] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)  # labels that are more likely wrong than right
    wrong: float = 0.0  # about how many labels are
    promises: list[Promise] = field(default_factory=list)
    columns: dict[str, float] = field(default_factory=dict)  # that the model relies on, with their shares
    words: dict[Any, list[str]] = field(default_factory=dict)  # that speak for each class
    shared: float | None = None  # of what the model explains, the share that its tasks have in common
    sources: list[SourceReport] = field(default_factory=list)  # of guesses

    @property
    def more_in_json(self) -> dict[str, Any]:
        """What a script cannot work out from the reason's code."""
        return {"advice": str(self.reason), "enough": self.reason.enough}


def reviews(modeller: Modeller, tasks: Iterable[Any]) -> dict[Any, Review]:
    tasks = list(tasks)
    reviewers = {id(family): _Reviewer(family) for family in modeller.families(tasks)}
    return {task: reviewers[id(modeller.family(task))].review(task) for task in tasks}


@dataclass
class _Reviewer:
    """What the tasks of a family have in common is worked out once."""

    family: Family

    def review(self, task: Any) -> Review:
        family = self.family
        if len(family.rows) < 2 or self._has_one_class:
            return Review(
                Advice("no labels") if not len(family.rows) else self._early_advice(None) or Advice("too few")
            )
        rows = family.pool.rows_by_task[task]
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:CHECKED_ITEMS])
        places = np.flatnonzero(np.isin(family.rows, rows))
        draws = Draws.of(family, places, task)
        curve = learning_curve(family, sample, places, draws, self._earlier)
        assert family.calibration is not None
        made, doubt = as_if_new(family, sample).calibrated(family.calibration.mode), self._doubts
        review = Review(
            self._early_advice(made) or self._advice(curve),
            curve,
            suspects=suspects(family, places[doubt[places] > SUSPECT], doubt),
            wrong=float(doubt[places].sum()),
            promises=self._promises,
            sources=source_reports(family, sample, made, curve, draws),
            **self._reliance,
        )
        return replace(review, confusions=self._confusions(places), **self._counted(draws))

    def _counted(self, draws: Draws) -> dict[str, Any]:
        made, y = self.family.left_out[draws.places], self.family.y[draws.places]
        if not self.family.kind.has_classes:
            return {"error": ErrorEstimate.of(y, made.prediction(), draws.weights)} if len(draws) > 1 else {}
        if not len(draws):
            return {}
        chosen = made.decided(Rule())["chosen"]
        return {"audit": Estimates.of(made.observed(y), chosen, draws.weights, self.family.classes, draws.skipped)}

    def _confusions(self, places: np.ndarray) -> list[Confusion]:
        """An only example cannot be predicted without itself."""
        family = self.family
        if not family.kind.has_classes or family.kind.several:
            return []
        given, predicted = (
            family.kind.labels(y, family.classes) for y in (family.y[places], family.left_out[places].likeliest())
        )
        pairs = Counter((y, p) for y, p in zip(given, predicted, strict=True) if y != p and self._counts[y] > 1)
        return [Confusion(*pair, items) for pair, items in pairs.most_common()]

    def _early_advice(self, made: Distribution | None) -> Advice | None:
        """While some class, or the whole, has too few labels to judge by."""
        family, counts = self.family, self._counts
        if family.pool.listed and (unseen := [name for name in family.classes if not counts[name]]):
            return Advice("unseen classes", {"classes": unseen})
        if self._has_one_class:
            return Advice("one class")
        if not family.kind.has_classes and len(family.y) > 1 and not np.ptp(family.y):
            return Advice("one number")
        is_clear = np.zeros(len(family.classes), dtype=bool)
        if (
            made is not None
            and len(family.rows) >= FEWEST_LABELS
            and family.kind.has_classes
            and not family.kind.several
        ):
            # Selection rightly passes over a class that stands clear of the others, so that one needs no more labels.
            is_clear = expected_f1(made.expected(), made.prediction()) > CLEAR_F1
        if thin := [
            name
            for name, clear in zip(family.classes, is_clear, strict=True)
            if 0 < counts[name] < FEWEST_PER_CLASS and not clear
        ]:
            return Advice("thin classes", {"classes": thin, "fewest": FEWEST_PER_CLASS})
        return Advice("too few") if len(family.rows) < FEWEST_LABELS else None

    def _advice(self, curve: LearningCurve) -> Advice:
        if (self._doubts > SUSPECT).sum() > max(MANY_SUSPECTS * len(self._doubts), 2):
            return Advice("suspects", {"wrong": float(self._doubts.sum())})
        if unmet := [promise for promise in self._promises if promise.threshold is None]:
            return Advice("target", {"labels": max(promise.more_labels or len(self.family.rows) for promise in unmet)})
        values = {
            "points": 100 * curve.gain,
            "inputs": "table" if self.family.pool.data.inputs.is_table else "embedding",
        }
        if self._promises:
            saving = max(abs((promise.share_with_twice or promise.share) - promise.share) for promise in self._promises)
            gain = max(saving, curve.gain)
            return Advice("rising" if gain > 3 * LEVELLED_OFF else "target met", values | {"points": 100 * gain})
        if curve.gain <= LEVELLED_OFF and len(self.family.rows) < LATE_START * (1 - np.clip(curve.skill, 0, 1)) ** 2:
            return Advice("too few")
        code: Code = "rising" if curve.gain > LEVELLED_OFF else "good" if curve.skill >= GOOD_SKILL else "poor"
        return Advice(code, values)

    @property
    def _has_one_class(self) -> bool:
        return self.family.kind.has_classes and not self.family.kind.several and len(self._counts) < 2

    @cached_property
    def _counts(self) -> Counter[Any]:
        return self.family.counts()

    @cached_property
    def _doubts(self) -> np.ndarray:
        return doubts(self.family)

    @cached_property
    def _promises(self) -> list[Promise]:
        return promises(self.family)

    @cached_property
    def _earlier(self) -> dict[int, FittedHead]:
        """Heads from a half and a quarter of the labels, or fewer: at random, since a file may be sorted."""
        family, order = self.family, np.random.default_rng(0).permutation(len(self.family.rows))
        half = min(len(order) // 2, MOST_EARLIER)
        counts = [count for count in (half // 2, half) if count >= 2]
        return {count: family.fit(family.labelled.without(order[count:]), family.head) for count in counts}

    @cached_property
    def _reliance(self) -> dict[str, Any]:
        family = self.family
        if not isinstance(family.head, ViewHead) or len(family.rows) < FEWEST_LABELS:
            return {}
        regression, names = family.head.regression, family.classes or ["higher"]
        columns = column_shares(regression, family.pool.statistics.sample)
        reads_text = not columns or any(view.column in columns for view in regression.layout.of_type("words"))
        return {
            "columns": columns,
            "words": telling_words(regression, family.pool.data.take(family.rows), names) if reads_text else {},
            "shared": 1 - regression.variance_shares()["task"] if family.pool.has_tasks else None,
        }
