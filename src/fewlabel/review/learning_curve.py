"""How good the model is on the pool and on new items like it, and what more labels would add.

Chosen items are harder than the pool's, so their error says little by itself. But with the random ones they show
how far the model's probabilities can be trusted, and the corrected probabilities say how often it is right.
"""

from dataclasses import dataclass

import numpy as np

from fewlabel.data.kinds import Kind
from fewlabel.data.kinds.distribution import Distribution
from fewlabel.modelling.draws import Draws
from fewlabel.modelling.family import Family
from fewlabel.models.heads.fitted import FittedHead
from fewlabel.review.audit import Z
from fewlabel.stats.calibration import Calibration

FEWEST_FAIR = 20  # labels that were not chosen for being hard, below which the range says why it is wide
# As on the development sets:
SHRINKAGE = 0.6  # of the gain, from one doubling of the labels to the next
MISFIT, RARE_ERRORS = 0.015, 0.12  # of the correction: in a share, and in the logarithm of an error
OWN_DOUBT = 0.25  # of the prior's variance, by which one task's correction may differ from its family's


@dataclass(frozen=True)
class Point:
    labels: int
    value: float  # accuracy, micro F1 for tags, or root mean squared error
    score: float  # macro F1, or R²; what "points" are hundredths of


@dataclass(frozen=True)
class LearningCurve:
    kind: Kind
    metric: str
    points: list[Point]  # the last is now
    low: float  # a 90% range for the last value
    high: float
    baseline: float  # the value of one constant label
    gain: float  # in the score, from twice the labels
    skill: float  # from 0 for that constant to 1 for a perfect model
    caveat: str = ""  # why the range is wide

    @property
    def value(self) -> float:
        return self.points[-1].value

    @property
    def is_error(self) -> bool:
        return not self.kind.has_classes

    def __str__(self) -> str:
        return "{} ({} to {})".format(*map(self.kind.shown, (self.value, self.low, self.high)))

    def in_words(self) -> str:
        shown, baseline = self.kind.shown, f"Always guessing {self.kind.baseline}"
        value, low, high, constant = map(shown, (self.value, self.low, self.high, self.baseline))
        if self.is_error:
            return (
                f"Predictions are typically off by {value} (probably {low} to {high}). {baseline} is off by {constant}."
            )
        what = "tags" if self.kind.several else "predictions"
        return f"About {value} of the {what} are right (probably {low} to {high}). {baseline} gets {constant}."


def learning_curve(
    family: Family, sample: np.ndarray, places: np.ndarray, draws: Draws, earlier: dict[int, FittedHead]
) -> LearningCurve:
    """For a task with this `sample` of its rows and these labelled `places`. `earlier` heads are by their labels."""
    kind, calibration = family.kind, task_calibration(family, places)
    made = as_if_new(family, sample)
    predicted, now = made.prediction(), made.calibrated(calibration.mode)
    values = np.array([made.calibrated(parameters).merit(predicted)[0] for parameters in calibration.draws()])
    (value, score), (baseline, least) = now.merit(predicted), now.merit(now.constant())
    luck, fair = now.luck(len(sample)), _fair_places(family, places, draws)
    untried = 1 / (len(family.rows) + 1)  # the prior is that of models with dozens of labels
    if kind.has_classes:
        unseen, value = _unseen_share(family, fair), float(values.mean())
        # Mistakes that no probability foresees show only among fair labels, and may have escaped a few.
        deviation = np.linalg.norm([values.std(), luck, MISFIT, 1 / (len(fair) + FEWEST_FAIR), untried])
        value, low, high = (np.clip(value + side * Z * deviation, 0, 1) * (1 - unseen) for side in (0, -1, 1))
        low, high = low * (1 - draws.skipped), high + draws.skipped * (1 - high)
    else:
        doubt = np.linalg.norm([np.log(values + 1e-300).std(), luck / max(value, 1e-300), RARE_ERRORS / 2, untried])
        low = value * np.exp(-Z * doubt) * (1 - draws.skipped) ** 0.5
        high = value * np.exp(Z * np.hypot(doubt, RARE_ERRORS))  # the largest errors may not have been met yet
        high = np.sqrt((1 - draws.skipped) * high**2 + draws.skipped * (2 * max(baseline, value)) ** 2)
    points = _points(family, sample, calibration, earlier, Point(len(family.rows), float(value), score))
    skill, caveat = (score - least) / max(1 - least, 1e-9), _caveat(len(fair), draws)
    return LearningCurve(kind, kind.measure, points, float(low), float(high), baseline, _gain(points), skill, caveat)


def task_calibration(family: Family, places: np.ndarray) -> Calibration:
    shared = family.calibration
    assert shared is not None
    if len(places) == len(family.rows):
        return shared
    return family.checked(places, Calibration(shared.mode, shared.covariance + OWN_DOUBT * family.prior.covariance))


def as_if_new(family: Family, rows: np.ndarray) -> Distribution:
    """Uncalibrated, for rows of the pool. One that has a label is predicted without it."""
    is_labelled = np.isin(rows, family.rows)
    left_out = family.left_out[np.searchsorted(family.rows, rows[is_labelled])]
    made = left_out if is_labelled.all() else family.uncalibrated(rows[~is_labelled]).joined(left_out)
    return made[np.argsort(np.argsort(is_labelled, kind="stable"))]


def _fair_places(family: Family, places: np.ndarray, draws: Draws) -> np.ndarray:
    """Those that were drawn by chance, or that came without being asked for."""
    unasked = [place for place in places.tolist() if family.items[place] not in family.ledger.snapshot.drawn]
    return np.array([*draws.places, *unasked], dtype=int)


def _unseen_share(family: Family, fair: np.ndarray) -> float:
    """The share of items whose class has no label yet: that of labels that are alone in theirs (Good and Turing)."""
    if family.kind.several or not family.kind.has_classes:
        return 0.0
    return float((np.bincount(family.labelled.y)[family.y[fair]] == 1).sum() / (len(fair) + 2))


def _points(
    family: Family, sample: np.ndarray, calibration: Calibration, earlier: dict[int, FittedHead], now: Point
) -> list[Point]:
    """How much worse the earlier heads' predictions are, by today's corrected probabilities."""
    unlabelled = np.setdiff1d(sample, family.rows)
    rows = unlabelled if len(unlabelled) >= FEWEST_FAIR else sample
    truth = family.uncalibrated(rows).calibrated(calibration.mode)
    value, score = truth.merit(truth.prediction())
    merits = {count: truth.merit(family.uncalibrated(rows, head).prediction()) for count, head in earlier.items()}
    return [*(Point(n, now.value * v / max(value, 1e-300), now.score + s - score) for n, (v, s) in merits.items()), now]


def _gain(points: list[Point]) -> float:
    """From the gain since the last head with fewer labels, which lies one or more doublings back."""
    if len(points) < 3:
        return 1 - points[-1].score
    *_, before, now = points
    left = SHRINKAGE ** np.log2(now.labels / before.labels)
    return float(np.clip((now.score - before.score) * (1 - SHRINKAGE) * left / (1 - left), 0, 1 - now.score))


def _caveat(fair: int, draws: Draws) -> str:
    if draws.skipped > 0.03:
        return f"{draws.skipped:.0%} of the random items were skipped, and the range allows for either answer to them."
    if fair < FEWEST_FAIR:
        return f"The range is wide because only {fair} of the labels are of random items. Later batches bring more."
    return ""
