"""The likeliest truth behind several people's answers: Dawid and Skene's model, with a prediction as its prior."""

from dataclasses import dataclass

import numpy as np

from fewlabel.stats.odds import softmax

ROUNDS = 40
# What a person is taken to be like at first, and as how many answers that counts.
USUAL_ACCURACY, USUAL_WEIGHT = 0.9, 10


@dataclass(frozen=True)
class Votes:
    """A row for each answer."""

    item: np.ndarray
    person: np.ndarray
    y: np.ndarray  # as `Kind.targets` gives them


@dataclass(frozen=True)
class Consensus:
    y: np.ndarray  # for each item
    expected: np.ndarray  # [items, outputs], which keeps the doubt
    doubt: np.ndarray  # [items] the probability that `y` is wrong
    right: np.ndarray  # [votes] the probability that each answer is


def true_classes(prior: np.ndarray, votes: Votes, known: np.ndarray, by_class: bool = False) -> np.ndarray:
    """[items, classes] probabilities, by expectation-maximisation.

    `prior` has each item's probabilities without its own answers. It was fitted to answers that hold mistakes, and so
    is too flat for the truth: a power sharpens it. `known` has the class of each item that is settled, and else -1.
    A person has one accuracy, or with `by_class` one for each true class.
    """
    (items, classes), people = prior.shape, votes.person.max() + 1
    logits, said = np.log(prior + 1e-3 / classes), np.eye(classes)[votes.y]
    accuracy, power = np.full((people, classes), USUAL_ACCURACY), 1.0
    for _ in range(ROUNDS):
        own = accuracy[votes.person]
        likelihood = np.log(np.where(said, own, (1 - own) / max(classes - 1, 1)))
        truth = softmax(power * logits + _sums(votes.item, likelihood, items))
        truth[known >= 0] = np.eye(classes)[known[known >= 0]]
        right, cases = (_sums(votes.person, part, people) for part in (truth[votes.item] * said, truth[votes.item]))
        if not by_class:
            right, cases = right.sum(1, keepdims=True), cases.sum(1, keepdims=True)
        before = accuracy.copy()
        accuracy[:] = ((right + USUAL_WEIGHT * USUAL_ACCURACY) / (cases + USUAL_WEIGHT)).clip(1 / classes, 0.9999)
        p = softmax(power * logits)
        centred = logits - (p * logits).sum(1, keepdims=True)
        step = (np.vdot(truth - p, logits) - 4 * (power - 1)) / (np.vdot(p, np.square(centred)) + 4)
        power = float(np.clip(power + step, 0.2, 3))
        if max(np.abs(accuracy - before).max(), abs(step) / 10) < 1e-4:
            break
    return truth


def _sums(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    width = values.shape[1]
    places = group[:, None] * width + np.arange(width)
    return np.bincount(places.ravel(), values.ravel(), groups * width).reshape(groups, width)
