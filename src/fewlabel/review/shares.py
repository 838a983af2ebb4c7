"""The share of each class or tag, or the mean of a number, with an interval that holds however bad the model is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds.distribution import Distribution
from fewlabel.errors import FewlabelError
from fewlabel.modelling.family import Family
from fewlabel.modelling.modeller import Modeller
from fewlabel.review.sampled import FEWEST_FRESH, Sample
from fewlabel.stats.thresholds import LEAST_RISK
from fewlabel.stats.totals import margins

PART = 20_000  # items at a time
# Each label taught the others' predictions, so left-out errors move together a little. It is a variance's factor.
CORRELATION = 1.12
NO_DRAWS = (
    "No labelled item was drawn by chance, and other labels say nothing sure of the items that have none. "
    "Label a random sample first: select(0, audit=100), or `fewlabel select -n 0 --audit 100`."
)


@dataclass(frozen=True)
class Sums:
    """[groups, outputs], after a first axis for errors of either sign where there are two."""

    items: np.ndarray
    draws: np.ndarray
    known: np.ndarray  # of the labels
    known_errors: np.ndarray  # of the model on those, each without its own label
    scatter: np.ndarray  # of the squared errors: those that were seen, and those that are expected
    unknown: np.ndarray  # how many items have none
    predicted: np.ndarray  # for those
    correction: np.ndarray  # of that, by the errors
    blind: np.ndarray  # how many of those no answer speaks for: the draw was skipped, or the task has none
    blind_predicted: np.ndarray
    variance: np.ndarray  # [2, ...] of the correction
    cubes: np.ndarray  # [2, ...] the moments of the errors that a draw could have met, whose ratio is a typical one
    squares: np.ndarray

    @classmethod
    def zeros(cls, groups: int, outputs: int) -> "Sums":
        signed = ("variance", "cubes", "squares")
        return cls(*(np.zeros((2,) * (f.name in signed) + (groups, outputs)) for f in fields(cls)))

    def add(self, groups: np.ndarray, outputs: list[int], **terms: Any) -> None:
        """Each term has a row for each item, and a column for each of these outputs or one for all."""
        places: Any = (..., groups[:, None], outputs)
        for name, values in terms.items():
            np.add.at(getattr(self, name), places, values)


@dataclass(frozen=True)
class Shares:
    """Arrays are [groups, outputs]. The outputs are the `classes`, or the one number."""

    classes: list[Any]
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sums: Sums
    growth: np.ndarray  # how much wider the intervals are for items that came after the draws
    notes: list[str] = field(default_factory=list)  # what the intervals assume

    def more_labels(self, width: float) -> np.ndarray:
        """The random labels, over the whole pool, that would make each interval so wide."""
        draws, unknown = self.sums.draws.max(1).sum(), self.sums.unknown.max(1).sum()
        with np.errstate(divide="ignore"):
            narrowing = np.square(width / (self.high - self.low - self.growth))
        in_all = (draws + unknown) / (1 + narrowing * unknown / max(draws, 1))
        # In a pool that grew, fresh draws take the place of the earlier ones.
        more = np.maximum(in_all, FEWEST_FRESH) if self.growth.any() else in_all - draws
        return np.where(self.high - self.low > width, np.ceil(more - 1e-9), 0)


def shares(modeller: Modeller, groups: np.ndarray, level: float) -> Shares:
    """`groups` has a number for each of the pool's items. Only those that the filter keeps count."""
    pool, families = modeller.pool, modeller.families(modeller.pool.tasks)
    classes = list(dict.fromkeys(name for family in families for name in family.classes))
    sums, added, by_task = Sums.zeros(groups.max() + 1, max(len(classes), 1)), 0, pool.data.rows_by_task()
    for family in families:
        rows = np.concatenate([by_task[task] for task in family.tasks if task in pool.sizes])
        data = pool.data.take(rows := rows[pool.wanted[rows]])
        sample = Sample.of(pool, data)
        _add_family(sums, modeller, family, data, sample, groups[rows], [*map(classes.index, family.classes)] or [0])
        added += sample.added
    if sums.unknown.any() and not sums.draws.any():
        is_narrowed = any(event.facts.get("where") for event in pool.snapshot.drawn.values())
        filtered = " Items that were drawn with a filter count only with that filter." if is_narrowed else ""
        raise FewlabelError(NO_DRAWS + filtered)

    least, most = _extremes(modeller)
    total, unit = sums.predicted + sums.correction, sums.cubes / sums.squares.clip(min=1e-300)
    below, above = margins(CORRELATION * sums.variance, unit, level)
    low = total - below + np.minimum(sums.blind * least - sums.blind_predicted, 0)
    high = total + above + np.maximum(sums.blind * most - sums.blind_predicted, 0)
    sizes = np.where(sums.items > 0, sums.items.max(1, keepdims=True), np.nan)
    new = np.minimum(added / sizes, 1)
    value, low, high = (
        (sums.known + t.clip(least * sums.unknown, most * sums.unknown)) / sizes for t in (total, low, high)
    )
    down, up = (np.nan_to_num(new * room) * (sums.unknown > 0) for room in (low - least, most - high))
    return Shares(classes, value, low - down, high + up, sums, down + up, list(_notes(modeller, sums, added)))


def carried_over(pool: Shares, modeller: Modeller, parts: Iterable[tuple[Dataset, np.ndarray]], level: float) -> Shares:
    """For new items with their groups, on which the model is taken to err as on the pool's."""
    sums, predictor = Sums.zeros(*pool.value.shape), modeller.predictor()
    for data, groups in (part for part in parts if len(part[0])):
        routes, unknown = predictor.routes(data, closed=modeller.pool.all_tasks)
        if unknown:
            raise FewlabelError(f"The task {unknown[0]} has no labels, so nothing carries over to its new items.")
        for model, rows, own in routes:
            made, outputs = model.distribution(model.features(own)), [*map(pool.classes.index, model.classes)] or [0]
            sums.add(groups[rows], outputs, items=1, predicted=made.expected(), variance=made.variance() / 2)
    old, sizes = pool.sums, np.where(sums.items > 0, sums.items.max(1, keepdims=True), np.nan)
    # New items are like all of the pool's, whose labelled ones may be far from typical.
    size = old.items.max(1, keepdims=True).clip(min=1)
    value = sums.predicted / sizes + (old.known_errors + old.correction) / size
    # Both files are samples of whatever they come from.
    variance = sums.variance / sizes**2 + old.scatter / 2 / size**2
    luck = margins(variance, 0 * variance, level)
    below, above = np.hypot(np.stack([pool.value - pool.low, pool.high - pool.value]), luck)
    value, low, high = (end.clip(*_extremes(modeller)) for end in (value, value - below, value + above))
    note = (
        "The model and its measured errors carry over from the pool. That holds if the new items come about as the "
        "pool's did. If the mix of labels may have changed, make them a pool of their own, and label an audit of it."
    )
    return replace(pool, value=value, low=low, high=high, notes=[*pool.notes, note])


def _add_family(
    sums: Sums,
    modeller: Modeller,
    family: Family,
    data: Dataset,
    sample: Sample,
    groups: np.ndarray,
    outputs: list[int],
) -> None:
    place_of = {item: place for place, item in enumerate(family.items)}
    places = np.array([*(place_of.get(item, -1) for item in data.ids), -1])[sample.answered_by]
    everything = outputs if family.classes or not family.kind.has_classes else list(range(sums.items.shape[-1]))
    sums.add(groups, everything, items=1, draws=sample.drawn[:, None])
    if family.calibration is None:  # no model has been tested, so only the labels themselves speak
        y = family.labelled.outputs()[places[places >= 0]]
        sums.add(groups[places >= 0], outputs, known=np.nan_to_num(y), unknown=np.isnan(y), blind=np.isnan(y))
        return sums.add(groups[places < 0], everything, unknown=1, blind=1)

    def add(rows: np.ndarray, made: Distribution, y: np.ndarray) -> None:
        p, is_unknown, answered = made.expected(), np.isnan(y), sample.answered_by[rows, None] >= 0
        errors, stands_for = np.nan_to_num(y - p), sample.stands_for[rows, None]
        blind = is_unknown * np.where(stands_for == 0, 1, answered * (1 + sample.weights[rows, None]))
        sizes, chances = _possible_errors(made, family.kind.has_classes)
        sums.add(
            groups[rows],
            outputs,
            known=np.nan_to_num(y),
            known_errors=errors,
            scatter=np.where(is_unknown, made.variance(), np.square(errors)),
            unknown=is_unknown,
            predicted=p * is_unknown,
            correction=sample.weights[rows, None] * errors,
            blind=blind,
            blind_predicted=blind * p,
            variance=np.square(sample.random[rows, None] * np.stack([errors.clip(max=0), errors.clip(min=0)])),
            cubes=is_unknown * chances * sizes**3 * stands_for,
            squares=is_unknown * chances * sizes**2,
        )

    labelled, others = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
    left_out = family.left_out[places[labelled]].calibrated(family.calibration.mode)
    add(labelled, left_out, left_out.observed(family.y[places[labelled]]))
    for start in range(0, len(others), PART):
        rows = others[start : start + PART]
        made = family.model.distribution(modeller.features(family, data.ids[rows].tolist()))
        add(rows, made, np.full((len(rows), len(outputs)), np.nan))


def _possible_errors(made: Distribution, has_classes: bool) -> tuple[np.ndarray, np.ndarray | float]:
    """[2, n, outputs], how far the truth could be below and above each prediction, and the chance of either."""
    if not has_classes:
        return np.stack([2 * np.sqrt(made.variance())] * 2), 0.5
    sizes = np.stack([made.expected(), 1 - made.expected()])
    return sizes, sizes[::-1] + LEAST_RISK


def _extremes(modeller: Modeller) -> tuple[float, float]:
    """That a group's mean can reach. For numbers they are the labels' own, and further out the fewer those are."""
    if modeller.kind.has_classes:
        return 0.0, 1.0
    y = np.array(list(modeller.labels.given.values()), dtype=float)
    room = 2 * np.ptp(y) / len(y)
    return float(max(y.min() - room, 0) if y.min() >= 0 else y.min() - room), float(y.max() + room)


def _notes(modeller: Modeller, sums: Sums, added: int) -> Iterator[str]:
    pool, size = modeller.pool, sums.items.max(1).sum()
    yield (
        f"From {sums.draws.max(1).sum():,.0f} random items, and the model's view of all {size:,.0f}. The intervals "
        "hold however good the model is, if the labels are right."
    )
    if waiting := sum(map(pool.is_wanted, pool.snapshot.audited.keys() - pool.snapshot.answers.keys())):
        yield f"Random items that are unanswered, {waiting:,} in all, are taken to be like those that were answered."
    if (blind := sums.blind.max(1).sum() / size) > 0.001:
        any_label = "any label" if modeller.kind.has_classes else "any number in the range of the labels"
        yield (
            f"No answer speaks for about {blind:.0%} of the items, since random items like them were skipped or none "
            f"was drawn in their task. The intervals allow them {any_label}."
        )
    if added:
        yield f"{added:,} items came after the random ones were drawn, and widen the intervals. A new audit ends that."
