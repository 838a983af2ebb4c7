"""Taking a filled-in batch into the store."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import ndiff
from pathlib import Path
from typing import Any

from fewlabel.data import cells
from fewlabel.data.dataset import plain
from fewlabel.data.kinds import TAGS, Kind
from fewlabel.data.labels import has_several, kind_of_labels
from fewlabel.errors import DataWarning, FewlabelError, listing
from fewlabel.exchange.batches import Annotation, Batch, as_table, table_batch
from fewlabel.exchange.exporting import LABELLED_AT
from fewlabel.exchange.label_studio import exports
from fewlabel.exchange.label_studio.tasks import is_tasks_file
from fewlabel.exchange.label_studio.votes import Consensus, Disagreement, settle
from fewlabel.planning import campaign
from fewlabel.store.class_lists import Spellings
from fewlabel.store.database import Event
from fewlabel.store.pool import Pool
from fewlabel.store.typed import typed_facts
from fewlabel.store.validation import SKIP, Validator

FROM_PYTHON = "Python"


@dataclass(frozen=True, repr=False)
class Recorded:
    labelled: int
    corrected: int
    unchanged: int
    skipped: int
    released: int  # left empty, and back in the pool
    new_classes: list[str]
    total: int
    disagreements: list[Disagreement]
    missing: int  # pending items that a Label Studio export says nothing of

    def __repr__(self) -> str:
        counts = {
            "corrected": self.corrected,
            "already recorded": self.unchanged,
            "skipped": self.skipped,
            "left empty and back in the pool": self.released,
        }
        others = "".join(f", {count} {what}" for what, count in counts.items() if count)
        lines = [f"Recorded {self.labelled} new labels{others}. There are {self.total:,} in all."]
        if self.new_classes:
            lines.append(
                f"New classes: {listing((repr(name) if ',' in name else name for name in self.new_classes), 20)}."
            )
        if self.disagreements:
            lines.append(f"Annotators disagree on {len(self.disagreements)} of the items:")
            lines += [f"  {disagreement}" for disagreement in self.disagreements]
        if self.missing:
            lines.append(f"Not in this export, and still pending: {self.missing}. Only the JSON export tells of skips.")
        return "\n".join(lines)


def record(pool: Pool, source: Any, who: str) -> Recorded:
    """Take in every answer of a file, DataFrame or mapping, or none if any is wrong."""
    name = Path(source).name if isinstance(source, str | os.PathLike) else FROM_PYTHON
    batch = read_batch(pool, source)
    history = earlier_labels(pool, batch)
    with pool.transaction() as events:
        pool.kind = pool.kind or inferred_kind(pool, batch)
        before, known, answers = pool.snapshot, pool.spellings(), answers_of(pool, batch)
        labels, in_batches = pool.labels(), before.in_batches
        news = unrecorded(pool, answers, name, history)
        typed = (
            {} if batch.annotations else {i: text for i, text in zip(batch.items, batch.answers, strict=True) if text}
        )
        for item, consensus in news.items():
            facts = typed_facts(consensus.answer, typed.get(item))
            event = Event(
                item, "labelled", consensus.answer, consensus.who or who, name, key=consensus.key, facts=facts
            )
            if consensus.answer == SKIP:
                events += [] if item in before.answers else [replace(event, action="skipped", label=None)]
            elif consensus.answer != "":
                events.append(event)
            elif item in in_batches:
                events.append(Event(item, "released", who=who))
    told = [event for event in events if event.action == "labelled"]
    new_classes = _new_classes(pool, told, known)
    _warn_of_typos(pool, new_classes)
    if stale := [i for i, c in answers.items() if i not in news and not c.key and c.answer != labels.get(i)]:
        message = (
            f"Changed since {name} was {'recorded' if history is None else 'written'}, and left so: {listing(stale)}."
        )
        warnings.warn(f"{message} To go back, record their ids and labels anew.", DataWarning, stacklevel=3)
    if departed := [event.item for event in told if event.item not in pool.row_of]:
        warnings.warn(
            f"Edited or removed in {pool.name} since they were given out: {listing(departed)}. Their labels stay with "
            "what was seen. To carry them over to the edited items, use carry_over(), or `fewlabel carry-over`.",
            DataWarning,
            stacklevel=3,
        )
    corrected = sum(event.item in labels for event in told)
    if pool.setup.campaign and len(told) > corrected:
        _warn_of_overrun(campaign.standing(pool))
    return Recorded(
        labelled=len(told) - corrected,
        corrected=corrected,
        unchanged=len(answers) - len(news),
        skipped=sum(event.action == "skipped" for event in events),
        released=sum(event.action == "released" for event in events),
        new_classes=sorted({label for _, label in new_classes}),
        total=len(pool.snapshot.labels),
        disagreements=[consensus.disagreement for consensus in news.values() if consensus.disagreement],
        missing=len(pool.snapshot.in_batches) if batch.annotations else 0,
    )


def _warn_of_overrun(money: campaign.Standing) -> None:
    if (over := round(money.spent - money.budget, 9)) > 0:
        message = f"The labels cost {over:,.10g} more than the campaign's budget of {money.budget:,.10g}. All are kept."
        warnings.warn(message, DataWarning, stacklevel=4)


def read_batch(pool: Pool, source: Any) -> Batch:
    if isinstance(source, str | os.PathLike) and is_tasks_file(path := Path(source)) and path.is_file():
        return exports.as_batch(pool, exports.read_json(path))
    table = as_table(pool, source)
    return exports.as_batch(pool, table) if exports.is_export(table) else table_batch(pool, table)


def inferred_kind(pool: Pool, batch: Batch) -> Kind | None:
    filled = batch.filled
    if filled.frame.empty:
        return None
    if has_several(filled, batch.column):
        return TAGS
    return kind_of_labels(filled, batch.column, has_tasks=pool.data.task is not None)


def answers_of(pool: Pool, batch: Batch) -> dict[str, Consensus]:
    """One answer for each item: a label, SKIP, or "" if it was left empty."""
    rows = list(zip(batch.items, _checked_answers(pool, batch), strict=True))
    if batch.annotations:
        annotations: dict[str, list[tuple[Any, Annotation]]] = {}
        for (item, answer), annotation in zip(rows, batch.annotations, strict=True):
            annotations.setdefault(item, []).append((answer, annotation))
        return {item: settle(item, of_item) for item, of_item in annotations.items()}
    answers: dict[str, Any] = {}
    for position, (item, answer) in enumerate(rows):
        if answer != "" and answers.get(item, "") not in ("", answer):
            problem = f"item {item} is {answer!r} here but {answers[item]!r} above. Keep one. Nothing was recorded."
            raise batch.table.fault(position, problem)
        answers[item] = answer if answer != "" else answers.get(item, "")
    return {item: Consensus(answer) for item, answer in answers.items()}


def _checked_answers(pool: Pool, batch: Batch) -> Iterator[Any]:
    validate, parsed = Validator(pool), iter(pool.kind.parse(batch.filled, batch.column) if pool.kind else ())
    for position, (item, text) in enumerate(zip(batch.items, batch.answers, strict=True)):
        if text in ("", SKIP):
            yield text
        elif (label := plain(next(parsed))) is None:  # such as n/a among numbers
            yield SKIP
        else:
            try:
                yield validate(item, label)
            except FewlabelError as error:
                if not (batch.annotations and batch.annotations[position].key in pool.snapshot.keys):
                    raise batch.table.fault(position, f"{error} Nothing was recorded.") from error
                yield label  # recorded before its class was renamed


def earlier_labels(pool: Pool, batch: Batch) -> dict[str, set[str]] | None:
    """For a file that `export` wrote, the labels that each item has had since. Any other is a person's correction."""
    if not (column := batch.table.find(LABELLED_AT)):
        return None
    since = dict(zip(batch.items, cells.texts(batch.table, column), strict=True))
    history: dict[str, set[str]] = {item: set() for item in since}
    for event in pool.events():
        is_label = event.label is not None and event.action != "guessed"
        if is_label and event.item in since and "" < since[event.item] <= event.at:
            history[event.item].add(cells.name_key(event.label))
    return history


def unrecorded(
    pool: Pool, answers: Mapping[str, Consensus], source: str, history: dict[str, set[str]] | None
) -> dict[str, Consensus]:
    """An old file, or an export that repeats earlier rounds, must not overrule what was corrected since."""
    labels, snapshot = pool.labels(), pool.snapshot

    def is_old(item: str, consensus: Consensus) -> bool:
        if consensus.key:
            return consensus.key in snapshot.keys
        if history is not None:
            return cells.name_key(consensus.answer) in history[item]
        return source != FROM_PYTHON and consensus.answer == snapshot.said.get((source, item))

    return {item: c for item, c in answers.items() if c.answer != labels.get(item) and not is_old(item, c)}


def _new_classes(pool: Pool, told: list[Event], known: Mapping[Any, Spellings]) -> list[tuple[Any, str]]:
    """Each with its task."""
    if pool.kind is None or not pool.kind.has_classes:
        return []
    given = dict.fromkeys((pool.task_of(event.item), name) for event in told for name in pool.kind.names(event.label))
    return [(task, name) for task, name in given if task not in known or not known[task].knows(name)]


def _warn_of_typos(pool: Pool, new_classes: list[tuple[Any, str]]) -> None:
    classes = {task: pool.class_counts(task) for task in {task for task, _ in new_classes}}
    for task, label in new_classes:
        others = classes[task].keys() - {label}
        if close := sorted(name for name in others if _one_slip_apart(label.casefold(), name.casefold())):
            message = f"The new class {label!r} is close to {close[0]!r}. If it is a typo, mend it and record again."
            warnings.warn(message, DataWarning, stacklevel=4)


def _one_slip_apart(a: str, b: str) -> bool:
    if min(len(a), len(b)) < 4 or max(len(a), len(b)) > 100 or abs(len(a) - len(b)) > 1 or len({*a} ^ {*b}) > 2:
        return False
    changed = [line[2:] for line in ndiff(a, b) if line[0] in "+-"]
    return len(changed) <= 2 and not any(map(str.isdigit, changed))
