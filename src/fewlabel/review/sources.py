"""How good each source of guesses is, beside the model."""

from dataclasses import dataclass

import numpy as np

from fewlabel.data.kinds.distribution import Distribution
from fewlabel.modelling.draws import Draws
from fewlabel.modelling.family import Family
from fewlabel.review.audit import ErrorEstimate, Share
from fewlabel.review.learning_curve import LearningCurve

FEWEST_AUDITED = 20  # from which the random items judge a source, and not the model
CLEAR_LEAD = 0.01


@dataclass(frozen=True)
class SourceReport:
    """A source's value of the kind's measure, on the items that it has a guess for."""

    name: str
    guesses: int
    value: float
    low: float
    high: float
    audited: bool  # measured on random items; else estimated by the model, which tends to favour itself
    model_ahead: bool


def source_reports(
    family: Family, sample: np.ndarray, made: Distribution, curve: LearningCurve, draws: Draws
) -> list[SourceReport]:
    """`made` is about the rows in `sample`."""
    kind, reports = family.kind, []
    for source, guesses in zip(family.pool.sources, family.pool.features.guesses.T, strict=True):
        if not (has_guess := ~np.isnan(guesses))[sample].any():
            continue
        own, said = made[has_guess[sample]], source.outputs(guesses[sample][has_guess[sample]])
        match = source.match(family.classes)
        if (
            kind.has_classes and not kind.several
        ):  # a name that is no class's is read as the class that it most comes with
            match = np.eye(match.shape[1])[(said.T @ own.expected() + len(own) * match).argmax(1)]

        def as_labels(outputs: np.ndarray, match: np.ndarray = match) -> np.ndarray:
            return (
                outputs[:, 0]
                if not kind.has_classes
                else outputs @ match
                if kind.several
                else (outputs @ match).argmax(1)
            )

        value, ours = own.merit(as_labels(said))[0], own.merit(own.prediction())[0]
        low, high = (value * end / max(curve.value, 1e-300) for end in (curve.low, curve.high))
        # By its own beliefs a model is never behind, so its lead must pass the doubt about them.
        ours *= (curve.high if curve.is_error else curve.low) / max(curve.value, 1e-300)
        judged = has_guess[family.rows[draws.places]]
        places, weights = draws.places[judged], draws.weights[judged]
        if is_audited := len(places) >= FEWEST_AUDITED and not kind.several:
            truth, theirs = family.y[places], as_labels(source.outputs(guesses[family.rows[places]]))
            measured, by_model = (
                ErrorEstimate.of(truth, y, weights) if curve.is_error else Share.of(y == truth, weights)
                for y in (theirs, family.left_out[places].prediction())
            )
            assert measured and by_model
            value, low, high, ours = measured.value, measured.low, measured.high, by_model.value
        lead = 1 - ours / max(value, 1e-300) if curve.is_error else ours - value
        high = high if curve.is_error else min(high, 1)
        reports.append(SourceReport(source.name, int(has_guess.sum()), value, low, high, is_audited, lead > CLEAR_LEAD))
    return reports
