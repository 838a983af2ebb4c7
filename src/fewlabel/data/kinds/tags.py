"""Any number of tags an item."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fewlabel.data.kinds.base import Kind
from fewlabel.data.kinds.classes import FEWEST_TO_DOUBT
from fewlabel.data.kinds.distribution import Distribution, Rule, likely_classes, recalled_probabilities
from fewlabel.data.spelling import NO_TAG, TAG_SEPARATOR
from fewlabel.errors import FewlabelError
from fewlabel.stats.calibration import Calibration, correction
from fewlabel.stats.consensus import Consensus, Votes, true_classes
from fewlabel.stats.odds import ABSENT, sigmoid

if TYPE_CHECKING:
    from fewlabel.data.tables import Table


class Tags(Kind):
    """A label is a sorted tuple of names. The empty one says that no tag applies, which is not the same as no label."""

    has_classes = several = True
    metric = measure = "micro F1"
    baseline = "the commonest tags"
    head = "tags"

    def parse(self, table: "Table", column: str) -> np.ndarray:
        from fewlabel.data.tags import read_tags  # pandas, which training need not load

        return read_tags(self, table, column)

    def check(self, label: Any) -> tuple[str, ...]:
        """From a list of names, or from one text that joins them."""
        parts = label.split(TAG_SEPARATOR) if isinstance(label, str) else label
        if not is_collection(parts) or not all(isinstance(part, str | int | np.integer) for part in parts):
            raise FewlabelError(f"{label!r} is no label: tags are a list of names, and [] is no tag.")
        names = {name for part in parts if (name := str(part).strip())}
        if joined := [name for name in names if TAG_SEPARATOR in name]:
            raise FewlabelError(f"The tag {joined[0]!r} has a {TAG_SEPARATOR!r} in it, which separates tags in a file.")
        tags = tuple(sorted(name for name in names if name.casefold() != NO_TAG))
        if 0 < len(tags) < len(names):
            raise FewlabelError(f"There are tags beside {NO_TAG!r}, which means no tag. Keep one or the other.")
        return tags

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        return np.array([label is not None for label in labels], dtype=bool)

    def names(self, label: Any) -> tuple[str, ...]:
        return tuple(label)

    def renamed(self, label: Any, rename: Callable[[Any], Any]) -> tuple[str, ...]:
        return tuple(sorted(set(map(rename, label))))

    def of_name(self, name: Any) -> tuple[str, ...]:
        return (name,)

    def targets(self, labels: Iterable[Any], classes: Sequence[Any]) -> np.ndarray:
        """Before any tag is known there is one empty column, since a head needs an output."""
        rows = [[name in label for name in classes] or [False] for label in labels]
        return np.array(rows, dtype=np.float32).reshape(len(rows), max(len(classes), 1))

    def labels(self, targets: np.ndarray, classes: Sequence[Any]) -> list[Any]:
        return [tuple(sorted(compress(classes, row == 1))) for row in targets]

    def error(self, predicted: np.ndarray, y: np.ndarray) -> float:
        named, present = predicted > 0.5, y > 0.5
        return float((named != present).sum() / max(named.sum() + present.sum(), 1))

    def distances(self, labels: Sequence[Any], classes: Sequence[Any]) -> np.ndarray:
        """Jaccard's."""
        tags = self.targets(labels, classes)
        either = tags.sum(1) + tags.sum(1, keepdims=True) - tags @ tags.T
        return (either - tags @ tags.T) / either.clip(min=1)

    def cell(self, label: Any) -> str:
        return f"{TAG_SEPARATOR} ".join(label) or NO_TAG


@dataclass(frozen=True)
class TagDistribution(Distribution):
    """Most tags have few examples, so all share one calibration, in which each is a choice of two classes."""

    logits: np.ndarray  # [n, tags] each tag's own log-odds
    preference: np.ndarray  # [n, tags] positive for the tags to give

    per_item = ("logits", "preference")

    def decided(self, rule: Rule) -> dict[str, np.ndarray]:
        """The confidence is the probability that all of an item's tags are right."""
        p = self.expected()
        chosen = (self.preference if rule.favours_rare else self.logits) > 0
        if rule.thresholds is not None:
            margin = np.where(
                np.isnan(rule.thresholds), np.where(chosen, 1.0, -1.0), p - np.nan_to_num(rule.thresholds)
            )
            chosen = margin >= 0
        confidence = np.exp(np.log(np.maximum(np.where(chosen, p, 1 - p), 1e-300)).sum(1))
        answered = confidence >= rule.least_confidence
        return {"chosen": chosen, "probabilities": p, "confidence": confidence, "answered": answered}

    def prediction(self) -> np.ndarray:
        return self.decided(Rule())["chosen"].astype(float)

    def expected(self) -> np.ndarray:
        return sigmoid(self.logits)

    def observed(self, y: np.ndarray) -> np.ndarray:
        return y.astype(float)

    def stakes(self) -> np.ndarray:
        from scipy.special import entr

        return (entr(self.expected()) + entr(1 - self.expected())).sum(1) + 1e-6

    def merit(self, predicted: np.ndarray) -> tuple[float, float]:
        p = self.expected()
        micro_f1 = float(2 * np.vdot(p, predicted) / max(p.sum() + predicted.sum(), 1e-9))
        return micro_f1, micro_f1

    def constant(self) -> np.ndarray:
        shares = self.expected().mean(0)
        return np.tile(shares >= min(best_threshold(shares), shares.max()), (len(self), 1)).astype(float)

    def prior(self, of_a_table: bool) -> Calibration:
        """A factor and an offset for the log-odds."""
        return Calibration.independent([1.0, 0.0, 0.0, 0.0], [0.2, 1e-3, 1e-3, 0.5])

    def calibration(self, y: np.ndarray, weights: np.ndarray, prior: Calibration) -> Calibration:
        counts = ~np.isnan(y) & (self.logits > ABSENT)
        weights = np.broadcast_to(weights[:, None], y.shape)[counts]
        return correction(np.outer(self.logits[counts], [0, 1]), y[counts].astype(int), weights, prior)

    def calibrated(self, parameters: np.ndarray) -> Self:
        return replace(self, logits=np.where(self.logits > ABSENT, parameters[0] * self.logits + parameters[3], ABSENT))

    def forecasts(self, classes: Sequence[Any]) -> list[Any]:
        return likely_classes(np.where(self.logits > ABSENT, self.expected(), 0), classes)

    def recalled(self, forecasts: Sequence[Any], classes: Sequence[Any]) -> Self:
        p = recalled_probabilities(forecasts, classes, self.logits.shape[1]).clip(max=1 - 1e-5)
        logits = np.where(p > 0, np.log(p.clip(min=1e-300) / (1 - p)), ABSENT)
        return replace(self, logits=logits, preference=logits)

    def consensus(self, votes: Votes, settled: np.ndarray) -> Consensus:
        """Tag by tag. A person has one rate of missing a tag, and another of giving one too many."""
        tags, said = self.logits.shape[1], np.nan_to_num(votes.y).astype(int)
        vote, tag = np.nonzero(~np.isnan(votes.y))
        each = Votes(votes.item[vote] * tags + tag, votes.person[vote], said[vote, tag])
        ticked = np.zeros(self.logits.shape, dtype=bool)
        np.logical_or.at(ticked, votes.item, said == 1)
        # A tag with few examples was hardly there to be predicted, so the model has no say against it.
        p = np.where(
            ticked & (ticked.sum(0) <= FEWEST_TO_DOUBT), self.expected().clip(min=0.5), self.expected()
        ).ravel()
        known = np.where(settled[:, None] >= 0, said[settled], -1).ravel()
        has = true_classes(np.column_stack([1 - p, p]), each, known, by_class=True)[:, 1].reshape(-1, tags)
        right = np.where(np.isnan(votes.y), 1, np.where(said, has[votes.item], 1 - has[votes.item])).prod(1)
        return Consensus((has > 0.5).astype(np.float32), has, 1 - np.maximum(has, 1 - has).prod(1), right)


def best_threshold(probabilities: np.ndarray) -> float:
    """The probability from which giving tags has the highest micro F1, if these probabilities are true."""
    ranked = np.sort(probabilities.ravel())[::-1]
    return float((ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())).max(initial=0))


def is_collection(label: Any) -> bool:
    return isinstance(label, list | tuple | Set) or (isinstance(label, np.ndarray) and label.ndim == 1)
