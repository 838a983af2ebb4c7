"""One answer for an item from its several annotations."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fewlabel.data.kinds import TAGS
from fewlabel.exchange.batches import Annotation
from fewlabel.store.validation import SKIP


@dataclass(frozen=True)
class Disagreement:
    id: str
    votes: dict[Any, int]
    label: Any  # None after a tie

    def __str__(self) -> str:
        votes = ", ".join(f"{count} for {_shown(label)}" for label, count in self.votes.items())
        return f"{self.id}: {votes}; " + (
            "a tie, which only --votes records" if self.label is None else f"took {_shown(self.label)}"
        )


def _shown(label: Any) -> Any:
    return TAGS.cell(label) if isinstance(label, tuple) else label


def latest_of_each(annotations: Sequence[tuple[Any, Annotation]]) -> list[tuple[Any, Annotation]]:
    """Each annotator's latest answer counts, and a label beats a skip."""
    given = sorted(((answer, by) for answer, by in annotations if answer != ""), key=lambda pair: pair[1].at)
    labels = [(answer, by) for answer, by in given if answer != SKIP]
    latest = {(by.who or place, by.is_truth): (answer, by) for place, (answer, by) in enumerate(labels or given)}
    return sorted(latest.values(), key=lambda pair: (pair[1].is_truth, pair[1].at))


def majority(item: str, latest: Sequence[tuple[Any, Annotation]]) -> tuple[Any, Disagreement | None]:
    """Ground truth beats the rest. Else the median of numbers wins, or the commonest answer; a tie gives ""."""
    answers = [answer for answer, by in latest if by.is_truth] or [answer for answer, _ in latest]
    if isinstance(answers[0], float):
        label: Any = statistics.median(answers)
    else:
        label = modes[0] if len(modes := statistics.multimode(answers)) == 1 else ""
    votes = dict(Counter(answer for answer, _ in latest).most_common())
    return label, Disagreement(item, votes, None if label == "" else label) if len(votes) > 1 else None


def person(annotation: Annotation) -> str:
    return f"Label Studio user {annotation.who}" if annotation.who.isdigit() else annotation.who
