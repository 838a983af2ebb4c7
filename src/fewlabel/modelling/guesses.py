"""A pool's sources of unreliable labels: as features, as teachers, and as judged by the real labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.data.kinds import Kind
from fewlabel.data.spelling import name_key
from fewlabel.errors import FewlabelError
from fewlabel.features.layout import RowLayout
from fewlabel.learners.beliefs import Beliefs, ClassBeliefs, NumberBeliefs
from fewlabel.limits import require_within
from fewlabel.models.process.fitting import fit_process
from fewlabel.models.process.regression import Regression
from fewlabel.models.process.scaling import Scaling
from fewlabel.review.audit import Audited, ErrorEstimate, Share
from fewlabel.review.learning_curve import LearningCurve

MOST_TAUGHT = 1500  # guesses that a student learns from
FEWEST_AUDITED = 20  # from which the audit judges a source, and not the model
CLEAR_LEAD = 0.01


@dataclass(frozen=True)
class SourceReport:
    """A source's accuracy, or its root mean squared error, on the items that it has a guess for."""

    name: str
    guesses: int
    value: float
    low: float
    high: float
    audited: bool  # measured on an audit's items; else estimated by the model, which tends to favour itself
    model_ahead: bool


@dataclass(frozen=True)
class GuessSource:
    name: str
    values: list[Any]  # the distinct guesses of classes; empty for numbers
    by_item: Mapping[Any, float]  # each guess's place among the values, or its number
    column: np.ndarray  # those of the items that the model holds; NaN for no guess

    @classmethod
    def of(cls, name: str, guesses: Mapping[Any, Any], ids: np.ndarray, kind: Kind) -> "GuessSource":
        spelled: dict[str, Any] = {}
        if kind.has_classes:
            for guess, _ in Counter(guesses[item] for item in ids if item in guesses).most_common():
                spelled.setdefault(name_key(guess), guess)
            require_within(f"The source of guesses {name}", len(spelled), "classes")
            places = {key: float(n) for n, key in enumerate(spelled)}
            coded = {guess: places.get(name_key(guess), np.nan) for guess in set(guesses.values())}
        else:
            try:
                coded = {guess: kind.check(guess) for guess in set(guesses.values())}
            except FewlabelError as error:
                raise FewlabelError(f"The guesses in {name} must be numbers, as the labels are. {error}") from error
        source = cls(name, list(spelled.values()), {item: coded[guess] for item, guess in guesses.items()}, np.zeros(0))
        return replace(source, column=source.column_for(ids))

    def column_for(self, ids: np.ndarray) -> np.ndarray:
        return np.array([self.by_item.get(item, np.nan) for item in ids])

    def student(self, layout: RowLayout, scaling: Scaling, features: np.ndarray) -> Regression:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(self.column)))[:MOST_TAUGHT]
        targets = np.eye(len(self.values))[self.column[rows].astype(int)] if self.values else self.column[rows, None]
        return fit_process(layout, scaling, features[rows], targets)[0]

    def match(self, classes: Sequence[Any]) -> np.ndarray:
        """[values, classes], true where a guess is a class's name."""
        keys = [name_key(name) for name in classes]
        return np.array([name_key(value) for value in self.values])[:, None] == np.array(keys or [""])

    def further_classes(self, labelled: set[Any]) -> set[Any]:
        """Its other guesses are classes too, as long as the labels use its names."""
        ours, theirs = set(map(name_key, labelled)), {name_key(value): value for value in self.values}
        uses_names = not ours or 2 * len(ours & theirs.keys()) > len(ours)
        return {value for key, value in theirs.items() if key not in ours} if uses_names else set()

    def report(
        self, classes: Sequence[Any], sample: np.ndarray, beliefs: Beliefs, curve: LearningCurve, audit: Audited
    ) -> SourceReport | None:
        """`beliefs` are about the rows in `sample`."""
        has_guess = ~np.isnan(self.column)
        if not has_guess[sample].any():
            return None
        guessed, judged = self.column[sample][has_guess[sample]], has_guess[audit.rows]
        truth, predicted, weights = audit.truth[judged], audit.predicted[judged], audit.weights[judged]
        is_audited, measured = judged.sum() >= FEWEST_AUDITED, self.column[audit.rows][judged]
        if isinstance(beliefs, ClassBeliefs):
            p = beliefs.probabilities()[0].cpu().numpy()[has_guess[sample]]
            # A guess that is no class's name is read as the class that it most often comes with.
            meaning = (np.eye(len(self.values))[guessed.astype(int)].T @ p + len(p) * self.match(classes)).argmax(1)
            value = float(p[np.arange(len(p)), meaning[guessed.astype(int)]].mean())
            doubt = curve.value - curve.low
            # By its own beliefs a model is never behind, so its lead must pass the doubt about them.
            low, high, lead = max(value - doubt, 0), min(value + doubt, 1), p.max(1).mean() - doubt - value
            if is_audited and (share := Share.of(meaning[measured.astype(int)] == truth, weights)):
                value, low, high = share.value, share.low, share.high
                lead = np.average(predicted == truth, weights=weights) - value
        else:
            assert isinstance(beliefs, NumberBeliefs)
            mean, variance = (part[0].cpu().numpy()[has_guess[sample]] for part in (beliefs.mean, beliefs.variance()))
            value = float(np.sqrt((np.square(guessed - mean) + variance).mean()))
            own = np.sqrt(variance.mean()) * curve.high / curve.value
            low, high = value * curve.low / curve.value, value * curve.high / curve.value
            if is_audited:
                error, own = (
                    ErrorEstimate.of(truth, measured, weights),
                    ErrorEstimate.of(truth, predicted, weights).value,
                )
                value, low, high = error.value, error.low, error.high
            lead = 1 - own / max(value, 1e-300)
        return SourceReport(
            self.name, int(has_guess.sum()), value, low, high, bool(is_audited), bool(lead > CLEAR_LEAD)
        )
