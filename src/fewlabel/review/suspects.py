"""Which labels are most likely to be wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.modelling.family import Family
from fewlabel.modelling.modeller import Modeller

LONGEST_TEXT = 200
WORTH_A_LOOK = 0.2  # the doubt from which a label is up for review
DISPUTED = 0.51  # of two people who differ, one is wrong


@dataclass(frozen=True)
class Suspect:
    id: Any
    label: Any
    likelier: Any  # what the other labels make of the item. It is the label itself where they agree
    doubt: float  # the probability that the label is wrong
    text: str = ""  # the start of the item's text, if it has one


def doubts(family: Family) -> np.ndarray:
    """For each labelled item. One that a review has settled has none."""
    if len(family.rows) < 2:
        return np.zeros(len(family.rows))
    doubt = family.consensus.doubt if family.has_votes else 1 - family.consensus.right
    if family.has_votes and family.kind.has_classes:  # a label that nobody gave is the model's word against a person's
        said, given = family.labels, family.given
        is_overruled = [item not in said.votes and said.given[item] != given[item] for item in family.items]
        doubt = np.maximum(doubt, WORTH_A_LOOK * np.array(is_overruled))
    if family.labels.votes and not family.ledger.setup.votes:
        disputed = family.ledger.disputed()
        doubt = np.maximum(doubt, [DISPUTED * (item in disputed) for item in family.items])
    return np.where([item in family.labels.settled for item in family.items], 0, doubt.clip(1e-12, 1))


def all_suspects(modeller: Modeller) -> list[Suspect]:
    """Every label of the items that the filter keeps, the most doubtful first."""
    pool, families = modeller.pool, [f for f in modeller.families(modeller.pool.tasks) if len(f.rows)]
    found = (s for f in families for s in suspects(f, np.arange(len(f.rows)), doubts(f)) if pool.is_wanted(s.id))
    return sorted(found, key=lambda suspect: -suspect.doubt)


def suspects(family: Family, places: np.ndarray, doubt: np.ndarray) -> list[Suspect]:
    """These labelled items, the most doubtful first. `doubt` is the whole family's."""
    places, data, given = places[np.argsort(-doubt[places], kind="stable")], family.pool.data, family.given
    likelier = [given[family.items[place]] for place in places]
    if len(family.rows) > 1 and len(places):
        likelier = family.kind.labels(family.left_out[places].likeliest(), family.classes)
    return [
        Suspect(
            item := family.items[place], given[item], y, float(doubt[place]), start_of_text(data, family.rows[place])
        )
        for place, y in zip(places, likelier, strict=True)
    ]


def start_of_text(data: Dataset, row: int) -> str:
    text = " ".join(column.values[row] for column in data.inputs.columns.values() if column.type == "text")
    return " ".join(text[: 2 * LONGEST_TEXT].split())[:LONGEST_TEXT]
