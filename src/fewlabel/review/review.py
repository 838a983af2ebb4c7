"""How far a task's model and labels can be trusted, and whether more labels would pay."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import CLASSES
from fewlabel.learners.beliefs import Adapted, Beliefs, ClassBeliefs, TagBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.modelling.guesses import GuessSource, SourceReport
from fewlabel.models.heads.ensemble import Ensemble
from fewlabel.models.heads.guessed import Guessed
from fewlabel.models.heads.views import ViewPosterior
from fewlabel.models.pipeline import predict
from fewlabel.models.process.regression import Regression
from fewlabel.review.advice import Advice, Code
from fewlabel.review.audit import Audited, ErrorEstimate, Estimates
from fewlabel.review.learning_curve import LearningCurve, expected_f1
from fewlabel.review.reliance import column_shares, telling_words
from fewlabel.selection.loop import Loop

FOLDS = 10  # at most; no fold hides over a tenth of the labels
CHECKED_ITEMS = 1024
FEWEST_LABELS, FEWEST_PER_CLASS = 15, 3
LEVELLED_OFF = 0.01  # what twice the labels would add to the score
GOOD_SKILL, CLEAR_F1 = 0.55, 0.95
# A label is suspect when the others make it so unlikely that a slip is the better explanation.
SLIP_RATE, SURE = 0.03, 0.9
LONGEST_TEXT = 200


@dataclass(frozen=True)
class Confusion:
    label: Any
    predicted: Any
    items: int


@dataclass(frozen=True)
class Suspect:
    """A label that the other labels speak strongly against."""

    id: Any
    label: Any
    predicted: Any
    confidence: float
    text: str = ""  # the start of the item's text, if it has one


@dataclass(frozen=True)
class Review:
    advice: str
    enough: bool = False  # more labels no longer pay
    audit: Estimates | None = None  # of classes or tags
    confusions: list[Confusion] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    reason: Advice | None = None  # the advice as a code with its values
    error: ErrorEstimate | None = None  # the audit of numbers
    curve: LearningCurve | None = None
    columns: dict[str, float] = field(default_factory=dict)  # that the model relies on, with their shares
    words: dict[Any, list[str]] = field(default_factory=dict)  # that speak for each class
    shared: float | None = None  # of what the model explains, the share that its tasks have in common
    sources: list[SourceReport] = field(default_factory=list)  # of guesses

    @classmethod
    def of(cls, code: Code) -> "Review":
        return cls(str(advice := Advice(code)), reason=advice)


class Reviewer:
    """For one set of labels. What the tasks of a family have in common is worked out once."""

    def __init__(
        self, loop: Loop, data: Dataset, classes: list[Any], audited: dict[int, float], sources: list[GuessSource]
    ) -> None:
        """`audited` has the weights of the labelled rows that an audit drew."""
        self.loop, self.data, self.classes, self.audited, self.sources = loop, data, classes, audited, sources
        self.labelled = loop.labelled[0].nonzero()[:, 0].cpu().numpy()
        self.y = loop.y[0].cpu().numpy()

    def review(self, rows: np.ndarray) -> Review:
        """Of the task with these rows."""
        sample = rows[:: len(rows) // CHECKED_ITEMS + 1]
        beliefs, audit = self.loop.believe(self._tensor(sample)), self._audit(rows)
        earlier = {count: predict(head, self.loop.features[:, sample]) for count, head in self._earlier.items()}
        curve = LearningCurve.of(earlier | {len(self.labelled): beliefs})
        advice = self._advice(curve, beliefs)
        review = Review(str(advice), advice.enough, reason=advice, **self._reliance)
        if advice.code != "one class" and len(self.labelled) > 1:
            reports = (source.report(self.classes, sample, beliefs, curve, audit) for source in self.sources)
            review = replace(review, curve=curve, sources=list(filter(None, reports)))
        measured = audit.truth, audit.predicted, audit.weights
        match beliefs:
            case ClassBeliefs():
                review = replace(review, audit=Estimates.of(*measured, self.classes) if len(audit.rows) else None)
                return replace(review, **self._mistakes(rows))
            case TagBeliefs():
                return replace(review, audit=Estimates.of_tags(*measured, self.classes) if len(audit.rows) else None)
            case _:
                return replace(review, error=ErrorEstimate.of(*measured) if len(audit.rows) > 1 else None)

    def _audit(self, rows: np.ndarray) -> Audited:
        drawn = [row for row in rows.tolist() if row in self.audited]
        predicted, weights = (np.array([of[row] for row in drawn]) for of in (self._audit_predictions, self.audited))
        return Audited(np.array(drawn, dtype=int), self.y[drawn], predicted, weights)

    def _mistakes(self, rows: np.ndarray) -> dict[str, Any]:
        wrong = self._wrong(rows)
        pairs = Counter((self.classes[self.y[row]], self.classes[p.argmax()]) for row, p in wrong)
        return {
            "confusions": [Confusion(*pair, items) for pair, items in pairs.most_common()],
            "suspects": [self._suspect(row, p) for row, p in wrong if self._is_suspect(row, p)],
        }

    def _advice(self, curve: LearningCurve, beliefs: Beliefs) -> Advice:
        counts = dict(zip(self.classes, self._counts.tolist(), strict=False))
        if self.loop.all_named and (unseen := [name for name, count in counts.items() if not count]):
            return Advice("unseen classes", {"classes": unseen})
        if self.loop.kind == CLASSES and np.count_nonzero(self._counts) < 2:
            return Advice("one class")
        if thin := self._thin_classes(beliefs):
            return Advice("thin classes", {"classes": thin, "fewest": FEWEST_PER_CLASS})
        if len(self.labelled) < FEWEST_LABELS:
            return Advice("too few")
        code: Code = "rising" if curve.gain > LEVELLED_OFF else "good" if curve.skill >= GOOD_SKILL else "poor"
        return Advice(
            code, {"points": 100 * curve.gain, "inputs": "table" if self.data.inputs.is_table else "embedding"}
        )

    def _thin_classes(self, beliefs: Beliefs) -> list[Any]:
        """Selection rightly passes over a class that stands clear of the others, so that one needs no more labels."""
        thin = (self._counts > 0) & (self._counts < FEWEST_PER_CLASS)
        if isinstance(beliefs, ClassBeliefs) and len(self.labelled) >= FEWEST_LABELS:
            thin &= ~(expected_f1(beliefs, beliefs)[: len(thin)] > CLEAR_F1)
        return [name for name, is_thin in zip(self.classes, thin, strict=False) if is_thin]

    @cached_property
    def _earlier(self) -> dict[int, Adapted]:
        """Heads from a half and a quarter of the labels: at random, since a file's labels may come sorted."""
        order = np.random.default_rng(0).permutation(self.labelled)
        counts = [count for count in (len(order) // 4, len(order) // 2) if count >= 2]
        return {count: self.loop.adapted_without(self._tensor(order[count:])) for count in counts}

    @cached_property
    def _audit_predictions(self) -> dict[int, Any]:
        """Audited labels teach too, so each is predicted by a head that did not see it."""
        return {
            row: beliefs.prediction()[0, place].cpu().numpy()
            for row, beliefs, place in self._cross_fitted([*self.audited])
        }

    def _cross_fitted(self, rows: list[int]) -> list[tuple[int, Any, int]]:
        folds, found = min(-(-len(rows) * FOLDS // len(self.labelled)), len(rows)), []
        for held in (rows[fold::folds] for fold in range(folds)):
            beliefs = predict(self.loop.adapted_without(self._tensor(held)), self.loop.features[:, held])
            found += [(row, beliefs, place) for place, row in enumerate(held)]
        return found

    @cached_property
    def _left_out(self) -> dict[int, np.ndarray]:
        """Each labelled row's probabilities without its own label. The process has them in closed form."""
        adapted = self.loop.adapted()
        if isinstance(base := adapted.base if isinstance(adapted, Guessed) else adapted, Ensemble):
            return dict(zip(self.labelled.tolist(), base.left_out(), strict=False))  # hints follow the labels
        fitted = self._cross_fitted(self.labelled.tolist())
        return {row: beliefs.logits[0, place].softmax(0).cpu().numpy() for row, beliefs, place in fitted}

    def _wrong(self, rows: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Surest first. An only example cannot be predicted without itself."""
        known = ((row, self._left_out[row]) for row in rows.tolist() if row in self._left_out)
        wrong = [(row, p) for row, p in known if p.argmax() != self.y[row] and self._counts[self.y[row]] > 1]
        return sorted(wrong, key=lambda pair: -pair[1].max())

    def _is_suspect(self, row: int, p: np.ndarray) -> bool:
        has_examples = min(self._counts[self.y[row]], self._counts[p.argmax()]) >= FEWEST_PER_CLASS
        return (
            has_examples
            and p.max() > SURE
            and p[self.y[row]] < SLIP_RATE / max(int(np.count_nonzero(self._counts)) - 1, 1)
        )

    def _suspect(self, row: int, p: np.ndarray) -> Suspect:
        text = " ".join(column.values[row] for column in self.data.inputs.columns.values() if column.type == "text")
        names = self.classes[self.y[row]], self.classes[p.argmax()]
        return Suspect(self.data.ids[row], *names, float(p.max()), " ".join(text.split())[:LONGEST_TEXT])

    @cached_property
    def _reliance(self) -> dict[str, Any]:
        if (regression := self._regression) is None or len(self.labelled) < FEWEST_LABELS:
            return {}
        rows = self.loop.features[0, :: len(self.data) // CHECKED_ITEMS + 1].cpu().numpy()
        columns, names = column_shares(regression, rows), self.classes or ["higher"]
        reads_text = not columns or any(view.column in columns for view in regression.layout.of_type("words"))
        return {
            "columns": columns,
            "words": telling_words(regression, self.data.take(self.labelled), names) if reads_text else {},
            "shared": 1 - regression.variance_shares()["task"] if regression.layout.task else None,
        }

    @cached_property
    def _regression(self) -> Regression | None:
        return adapted.regressions[0] if isinstance(adapted := self.loop.adapted(), ViewPosterior) else None

    @cached_property
    def _counts(self) -> np.ndarray:
        return Examples(self.loop.y, self.loop.y, self.loop.labelled, len(self.classes)).counts()[0].cpu().numpy()

    def _tensor(self, rows: Any) -> torch.Tensor:
        return torch.as_tensor(rows, dtype=torch.long, device=self.loop.mask.device)[None]
