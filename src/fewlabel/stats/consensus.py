"""The likeliest truth behind several people's answers: Dawid and Skene's model, with a prediction as its prior."""

from dataclasses import dataclass

import numpy as np

from fewlabel.stats.odds import softmax

ROUNDS = 40
SLIPS, TAILS = 0.01, 4  # among numbers: the usual share of slips, and the degrees of freedom of the other errors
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


def true_numbers(centre: np.ndarray, deviation: np.ndarray, votes: Votes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each answer the probability that it is no slip, and its weight in its item's label; and each label's doubt.

    The truth is near one of an item's answers, or all of them are slips. Each case is weighed by the model's `centre`
    and `deviation` for the item, and by how well the other answers agree with it.
    """
    from scipy.stats import t as student

    item, person, errors = votes.item, votes.person, votes.y - centre[votes.item]
    # Slips swell the model's deviation, and the median error is blind to them.
    typical = np.median(np.abs(errors) / (deviation[item] + 1e-12)) / student.ppf(0.75, TAILS) if len(item) >= 20 else 1
    deviation = deviation * np.clip(typical, 0.1, 1) + 1e-12
    usual = np.square(deviation).mean()
    as_expected = student.logpdf(errors, TAILS, scale=deviation[item])
    as_a_slip = student.logpdf(errors, 1, scale=2 * (usual + centre.var()) ** 0.5)
    case, other = _pairs(item)
    squares = np.square(votes.y[case] - votes.y[other])
    common = (np.median(np.append(squares, usual / 2)) + 1e-6 * usual) / 2
    scatter, odds = np.full(person.max() + 1, common), np.log(SLIPS)
    for _ in range(ROUNDS // 4):
        spread = np.sqrt(scatter[person[case]] + scatter[person[other]])
        for_agreeing = student.logpdf(np.sqrt(squares), TAILS, scale=spread) - as_a_slip[other] - odds
        agrees = np.exp(-np.logaddexp(0, -for_agreeing))
        support = as_expected - as_a_slip - odds + np.bincount(case, np.logaddexp(0, for_agreeing), len(item))
        np.logaddexp.at(total := np.zeros(len(centre)), item, support)
        chance = np.exp(support - total[item])
        right = chance + np.bincount(other, chance[case] * agrees, len(item))
        odds = np.log(((1 - right).sum() + 50 * SLIPS) / (right.sum() + 50))
        both = agrees * right[case]
        excess = np.bincount(person[case], both * (squares - scatter[person[other]]), len(scatter)).clip(min=0)
        scatter = (scatter + (excess + 2 * common) / (np.bincount(person[case], both, len(scatter)) + 2)) / 2
    best, order = np.zeros(len(centre), int), np.argsort(support)
    best[item[order]] = order
    counted = np.append(best, other[(agrees > 0.5) & (case == best[item[case]])])
    weights = np.isin(np.arange(len(item)), counted) / scatter[person]
    return right, weights / np.bincount(item, weights)[item], 1 - right[best]


def _pairs(item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every two places that have the same item, both ways round."""
    from scipy.sparse import csr_array

    of_item = csr_array((np.ones(len(item)), (np.arange(len(item)), item)))
    first, second = (of_item @ of_item.T).nonzero()
    return first[first != second], second[first != second]


def _sums(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    width = values.shape[1]
    places = group[:, None] * width + np.arange(width)
    return np.bincount(places.ravel(), values.ravel(), groups * width).reshape(groups, width)
