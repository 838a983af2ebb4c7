"""Why an item got its prediction: the labels that weighed most, and the words or columns that decided it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.data.columns import objects
from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds.distribution import Distribution, Rule
from fewlabel.errors import FewlabelError
from fewlabel.features.items import Features
from fewlabel.modelling.family import Family
from fewlabel.modelling.modeller import Modeller
from fewlabel.models.heads.fitted import FittedHead, ViewHead
from fewlabel.models.labelled import Labelled
from fewlabel.review.suspects import start_of_text

SHOWN = 5
NEAREST, REFITTED = 1000, 20  # labels whose influence is worked out by formula, and by fitting without each
MOST_PIECES, STAND_INS, MOST_COLUMNS = 40, 16, 200
WORD = re.compile(r"[\u3400-\u9fff]|[^\s\u3400-\u9fff]+")  # an ideograph is a word


@dataclass(frozen=True)
class Example:
    id: Any
    label: Any
    weight: float  # its share of how far all the labels pull this prediction. Below zero it pulls a number down
    text: str = ""


@dataclass(frozen=True)
class Reason:
    column: str
    words: str  # of a text; empty if it is the whole column
    effect: float  # what it adds to the label's probability, or to the number


@dataclass(frozen=True)
class Explanation:
    id: Any
    label: Any  # the prediction. For a labelled item it is made without that item's label
    confidence: float | None
    examples: list[Example]
    reasons: list[Reason]
    text: str = ""


def explanations(modeller: Modeller, data: Dataset, are_the_pools: bool) -> list[Explanation]:
    predictor, found = modeller.predictor(), {}
    families = [family for family in modeller.families() if family.can_predict]
    routes, unknown = predictor.routes(data, closed=modeller.pool.all_tasks)
    if unknown:
        raise FewlabelError(f"The task {unknown[0]} has no labels yet, so there is no prediction to explain.")
    for model, rows, own in routes:
        family = next(family for family, known in zip(families, predictor.models, strict=True) if known is model)
        features = modeller.features(family, own.ids.tolist()) if are_the_pools else model.features(own)
        for n, row in enumerate(rows):
            is_labelled = [are_the_pools and item == own.ids[n] for item in family.items]
            found[row] = _explained(family, own.take([n]), features[[n]], np.flatnonzero(is_labelled), model.rule)
    return [found[row] for row in range(len(data))]


def _explained(family: Family, item: Dataset, features: Features, own: np.ndarray, rule: Rule) -> Explanation:
    labelled, places = family.labelled.without(own), np.setdiff1d(np.arange(len(family.rows)), own)
    model = replace(family.model, head=family.fit(labelled, family.head)) if len(own) else family.model
    made = model.predictions(features, item.ids, replace(rule, least_confidence=0.0))
    direction = _direction(model.distribution(features), rule)

    def score(features: Features, head: FittedHead = model.head) -> np.ndarray:
        return model.corrected(head.distribution(features)).expected() @ direction

    vectors = (family.pool.pipeline.vectors(part.values[None])[0] for part in (features, labelled.features))
    near = (next(vectors) - next(vectors)[: len(places)]).square().sum(1).argsort().cpu().numpy()
    if isinstance(model.head, ViewHead):
        pulls = _pulls(model.head, labelled, features, near := near[:NEAREST]) @ direction
    else:
        near = near[: REFITTED * (len(places) > 2)]
        pulls = np.array([score(features) - score(features, family.fit(labelled.without(n))) for n in near]).ravel()
    pulls, data, signed = pulls / max(np.abs(pulls).sum(), 1e-300), family.pool.data, not family.kind.has_classes
    examples = [
        Example(i := family.items[place], family.given[i], float(pulls[n]), start_of_text(data, family.rows[place]))
        for n in _strongest(pulls, signed)
        for place in [places[near[n]]]
    ]

    reasons = []
    for column, words, altered in _without_each_part(item.inputs, data.inputs):
        values = model.pipeline.features(model.pipeline.conformed(altered))
        without = score(replace(features[[0] * len(values)], values=values))
        effects = score(features)[0] - (without if words else without.mean(keepdims=True))
        reasons += [Reason(column, *pair) for pair in zip(words or [""], effects.tolist(), strict=True)]
    reasons = [reasons[n] for n in _strongest(np.array([reason.effect for reason in reasons]), signed)]
    label, confidence = family.kind.check(made.label[0]), None if made.confidence is None else float(made.confidence[0])
    label = label.item() if isinstance(label, np.generic) else label
    return Explanation(item.ids[0], label, confidence, examples, reasons, start_of_text(item, 0))


def _direction(made: Distribution, rule: Rule) -> np.ndarray:
    """[outputs], the weights of what is explained: the labels that were given, or else the lack of the likeliest."""
    if (chosen := made.decided(rule).get("chosen")) is None:
        return np.ones(1)
    return chosen[0] / chosen.sum() if chosen.any() else -np.eye(chosen.shape[1])[made.expected().argmax()]


def _pulls(head: ViewHead, labelled: Labelled, item: Features, near: np.ndarray) -> np.ndarray:
    """[near, outputs], what the process's prediction would lose without each label. It is exact, and needs no fit."""
    regression = head.regression
    if not len(near):
        return np.zeros((0, regression.targets.shape[1]))
    weights = regression.covariance(item.joined(labelled.features[near]))[0, 1:] / regression.noise
    surprises = np.zeros((len(labelled), regression.targets.shape[1]))
    surprises[head.learned_from(labelled)] = regression.labels() - regression.left_out_mean()
    return weights[:, None] * surprises[near]


def _strongest(effects: np.ndarray, signed: bool) -> list[int]:
    strength = np.abs(effects) if signed else effects
    return [n for n in np.argsort(-strength, kind="stable")[:SHOWN].tolist() if strength[n] > 0]


def _without_each_part(item: Inputs, pool: Inputs) -> Iterator[tuple[str, list[str], Inputs]]:
    """For a text, its words and the item without each. For another column, the item with others' cells in it."""
    stand_ins = np.random.default_rng(0).permutation(len(pool))[:STAND_INS]
    for name, column in list(item.columns.items())[:MOST_COLUMNS]:
        if column.type == "text" and (pieces := _pieces(column.values[0])):
            words, altered = list(pieces), replace(column, values=objects(pieces.values()))
        elif column.type != "text" and len(item.columns) > 1:
            words, altered = [], pool.columns[name].take(stand_ins)
        else:
            continue
        yield name, words, Inputs(item.take(np.zeros(len(altered.values), int)).columns | {name: altered})


def _pieces(text: str) -> dict[str, str]:
    """Each word, or in a long text each passage, and the text without it.

    >>> _pieces("not not good")
    {'not': 'good', 'good': 'not not'}
    """
    words = list(WORD.finditer(text))
    size = -(-len(words) // MOST_PIECES) or 1
    spans = [(words[n].start(), words[n : n + size][-1].end()) for n in range(0, len(words), size)]
    found = {}
    for piece in dict.fromkeys(text[start:stop] for start, stop in spans):
        cuts = [0, *(end for span in spans if text[slice(*span)] == piece for end in span), len(text)]
        found[piece] = " ".join("".join(text[a:b] for a, b in zip(cuts[::2], cuts[1::2], strict=True)).split())
    return found
