"""How far a task's labels can be trusted, and whether more would pay."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from fewlabel.errors import listing
from fewlabel.learners.beliefs import ClassBeliefs, NumberBeliefs
from fewlabel.selection.audit import Estimates
from fewlabel.selection.loop import Loop

FOLDS = 10
CHECKED_ITEMS = 2048
# Labelling can stop once its last third changed less than this share of a typical class's predictions.
SETTLED = 0.03
FEWEST_RECENT, FEWEST_PER_CLASS = 5, 3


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


@dataclass(frozen=True)
class Review:
    advice: str
    enough: bool = False  # more labels no longer pay
    audit: Estimates | None = None
    confusions: list[Confusion] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)


def review_classes(loop: Loop, rows: list[int], audited: dict[int, float], names: list[Any], ids: np.ndarray) -> Review:
    """`rows` are the labelled ones in order, and `audited` the weights of those that an audit drew."""
    truth = loop.y[0, rows].cpu().numpy()
    counts, p = np.bincount(truth, minlength=len(names)), _cross_fitted(loop, rows)
    predicted = p.argmax(1)
    # An only example cannot be predicted without itself.
    wrong = [n for n in np.argsort(-p.max(1), kind="stable") if predicted[n] != truth[n] and counts[truth[n]] > 1]
    pairs = Counter((names[truth[n]], names[predicted[n]]) for n in wrong)
    suspects = [
        Suspect(ids[rows[n]], names[truth[n]], names[predicted[n]], float(p[n].max()))
        for n in wrong
        if p[n].max() > 0.8
        and p[n, truth[n]] < 0.05
        and min(counts[truth[n]], counts[predicted[n]]) >= FEWEST_PER_CLASS
    ]
    audit = None
    if audited:
        labels, guesses = loop.y[0, list(audited)].cpu().numpy(), _cross_fitted(loop, list(audited)).argmax(1)
        audit = Estimates.of(labels, guesses, np.array(list(audited.values())), names)
    confusions = [Confusion(*pair, items) for pair, items in pairs.most_common()]
    return Review(*_class_advice(loop, rows, truth, names), audit, confusions, suspects)


def _cross_fitted(loop: Loop, rows: list[int]) -> np.ndarray:
    """[rows, ways] probabilities, each from a head that did not see that row's label."""
    p = np.zeros((len(rows), loop.ways))
    for fold in range(min(FOLDS, len(rows))):
        held = torch.tensor([rows[fold::FOLDS]], device=loop.mask.device)
        beliefs = loop.believe_without(held, held)
        assert isinstance(beliefs, ClassBeliefs)
        p[fold::FOLDS] = beliefs.probabilities()[0].cpu().numpy()
    return p


def _class_advice(loop: Loop, rows: list[int], truth: np.ndarray, names: list[Any]) -> tuple[str, bool]:
    counts, recent = np.bincount(truth, minlength=len(names)), len(rows) // 3
    if loop.all_named and (unseen := [name for name, count in zip(names, counts, strict=True) if not count]):
        return f"Keep going: no label yet for {listing(unseen, 3)}. Try --find.", False
    if (counts > 0).sum() < 2:
        return "Keep going: only one class is known.", False
    if thin := int(((counts > 0) & (counts < FEWEST_PER_CLASS)).sum()):
        return f"Keep going: {thin} of the classes have fewer than {FEWEST_PER_CLASS} labels.", False
    if recent < FEWEST_RECENT:
        return "Keep going: there are too few labels to judge by.", False
    sample, last = _sample(loop), torch.tensor([rows[-recent:]], device=loop.mask.device)
    before, now = loop.believe_without(last, sample), loop.believe(sample)
    assert isinstance(before, ClassBeliefs) and isinstance(now, ClassBeliefs)
    old, new = (beliefs.logits[0].argmax(1).cpu().numpy() for beliefs in (before, now))
    # By class, so that a rare one still in flux is not drowned out.
    change = np.mean(
        [1 - 2 * np.sum((old == c) & (new == c)) / (np.sum(old == c) + np.sum(new == c)) for c in {*old, *new}]
    )
    evidence = f"the last {recent} labels changed {change:.0%} of a typical class's predictions."
    return (f"You can stop: {evidence}", True) if change < SETTLED else (f"Keep going: {evidence}", False)


def review_numbers(loop: Loop, labels: int) -> Review:
    beliefs = loop.believe(_sample(loop))
    assert isinstance(beliefs, NumberBeliefs) and beliefs.noise is not None
    removable = float(1 - beliefs.noise / beliefs.variance().mean())
    if labels < FEWEST_RECENT:
        return Review("Keep going: there are too few labels to judge by.")
    evidence = f"more labels could remove about {removable:.0%} of the squared error."
    return Review(f"You can stop: {evidence}", True) if removable < 0.1 else Review(f"Keep going: {evidence}")


def _sample(loop: Loop) -> torch.Tensor:
    size = loop.mask.shape[1]
    return torch.arange(0, size, size // CHECKED_ITEMS + 1, device=loop.mask.device)[None]
