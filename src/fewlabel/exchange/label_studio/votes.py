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
        return f"{self.id}: {votes}; " + ("a tie, not recorded" if self.label is None else f"took {_shown(self.label)}")


def _shown(label: Any) -> Any:
    return TAGS.cell(label) if isinstance(label, tuple) else label


@dataclass(frozen=True)
class Consensus:
    answer: Any  # a label, SKIP, or "" for none
    who: str = ""
    key: str = ""  # of the newest annotation
    disagreement: Disagreement | None = None


def settle(item: str, annotations: Sequence[tuple[Any, Annotation]]) -> Consensus:
    """Each annotator's latest answer counts. A label beats a skip, and ground truth beats the rest.

    Of classes, or sets of tags, the commonest wins, and a tie is left open. Of numbers the median does.
    """
    given = sorted(((answer, by) for answer, by in annotations if answer != ""), key=lambda pair: pair[1].at)
    labels = [(answer, by) for answer, by in given if answer != SKIP]
    latest = list(
        {(by.who or place, by.is_truth): (answer, by) for place, (answer, by) in enumerate(labels or given)}.values()
    )
    if not latest:
        return Consensus("")
    deciding = [pair for pair in latest if pair[1].is_truth] or latest
    answers, votes = [answer for answer, _ in deciding], Counter(answer for answer, _ in latest)
    if isinstance(answers[0], float):
        answer: Any = statistics.median(answers)
    else:
        answer = modes[0] if len(modes := statistics.multimode(answers)) == 1 else ""
    names = sorted({by.who for vote, by in deciding if by.who and (vote == answer or isinstance(vote, float))})
    who = ", ".join(f"Label Studio user {name}" if name.isdigit() else name for name in names)
    newest = max((by for _, by in latest), key=lambda by: by.at)
    disagreement = Disagreement(item, dict(votes.most_common()), None if answer == "" else answer)
    return Consensus(answer, who, newest.key, disagreement if len(votes) > 1 else None)
