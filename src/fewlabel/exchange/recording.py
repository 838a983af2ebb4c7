"""Taking a filled-in batch into the store."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import ndiff
from pathlib import Path
from typing import Any

from fewlabel.data import cells
from fewlabel.data.kinds import TAGS, Kind
from fewlabel.data.labels import has_several, kind_of_labels
from fewlabel.errors import DataWarning, listing
from fewlabel.exchange import mechanical_turk
from fewlabel.exchange.answers import FROM_PYTHON, answers_of, own_column, unrecorded
from fewlabel.exchange.batches import Batch, as_table, table_batch
from fewlabel.exchange.label_studio import exports
from fewlabel.exchange.label_studio.tasks import is_tasks_file
from fewlabel.exchange.label_studio.votes import Disagreement
from fewlabel.planning import campaign
from fewlabel.store.class_lists import Spellings
from fewlabel.store.database import Event
from fewlabel.store.pool import Pool
from fewlabel.store.typed import typed_facts
from fewlabel.store.validation import SKIP


@dataclass(frozen=True, repr=False)
class Recorded:
    labelled: int
    corrected: int
    further: int  # answers to items that had a label, and that did not replace it
    unchanged: int
    skipped: int
    released: int  # left empty, and back in the pool
    new_classes: list[str]
    total: int
    disagreements: list[Disagreement]
    disputed: int  # of the batch's items, those on which people now differ
    missing: int  # pending items that a Label Studio export says nothing of

    def __repr__(self) -> str:
        counts = {
            "corrected": self.corrected,
            "further answers": self.further,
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
        if self.disputed:
            lines.append(f"People differ on {self.disputed} of the items. `fewlabel review` settles them.")
        if self.missing:
            lines.append(f"Not in this export, and still pending: {self.missing}. Only the JSON export tells of skips.")
        return "\n".join(lines)


def record(pool: Pool, source: Any, who: str) -> Recorded:
    """Take in every answer of a file, DataFrame or mapping, or none if any is wrong."""
    name = Path(source).name if isinstance(source, str | os.PathLike) else FROM_PYTHON
    batch = read_batch(pool, source)
    with pool.transaction() as events:
        pool.kind = pool.kind or inferred_kind(pool, batch)
        before, known, answers = pool.snapshot, pool.spellings(), answers_of(pool, batch, who)
        labels, in_batches, news = pool.labels(), before.in_batches, unrecorded(pool, batch, answers, name)
        votes = pool.votes({answer.item for answer in news} & before.votes.keys())
        filled = {answer.item for answer in answers if answer.label != ""}
        for answer in news:
            facts = typed_facts(answer.label, answer.typed) | ({"settles": True} if answer.settles else {})
            event = Event(answer.item, "labelled", answer.label, answer.who, name, key=answer.key, facts=facts)
            if answer.label == SKIP:
                events += (
                    [] if answer.item in before.answers else [replace(event, action="skipped", label=None, facts={})]
                )
            elif answer.label != "":
                events.append(event)
            elif answer.item in in_batches and answer.item not in filled:
                events.append(Event(answer.item, "released", who=who))
        events += _notes(pool, batch, who)
    told = [event for event in events if event.action == "labelled"]
    new_classes = _new_classes(pool, told, known)
    _warn_of_typos(pool, new_classes)
    now, fresh = pool.labels(), {answer.item for answer in news}
    standing = {answer.item for answer in answers if answer.key or answer.label == now.get(answer.item)}
    if (stale := sorted(filled - fresh - standing)) and not pool.setup.votes:
        message = f"Changed since {name} was recorded or written, and left so: {listing(stale)}."
        warnings.warn(f"{message} To go back, record their ids and labels anew.", DataWarning, stacklevel=3)
    if departed := [event.item for event in told if event.item not in pool.row_of]:
        warnings.warn(
            f"Edited or removed in {pool.name} since they were given out: {listing(departed)}. Their labels stay with "
            "what was seen. To carry them over to the edited items, use carry_over(), or `fewlabel carry-over`.",
            DataWarning,
            stacklevel=3,
        )
    items = {event.item for event in told}
    labelled, corrected = len(items - labels.keys()), sum(labels.get(item, now[item]) != now[item] for item in items)
    if pool.setup.votes:  # only a person's own answer can be corrected
        corrected = sum(votes.get(event.item, {}).get(event.who, event.label) != event.label for event in told)
        _warn_if_overruled(pool, told)
    if pool.setup.campaign and labelled:
        _warn_of_overrun(campaign.standing(pool))
    return Recorded(
        labelled=labelled,
        corrected=corrected,
        further=len(told) - labelled - corrected,
        unchanged=len({answer.item for answer in answers} - fresh),
        skipped=sum(event.action == "skipped" for event in events),
        released=sum(event.action == "released" for event in events),
        new_classes=sorted({label for _, label in new_classes}),
        total=len(pool.snapshot.labels),
        disagreements=[answer.disagreement for answer in news if answer.disagreement],
        disputed=len(items & pool.disputed().keys()),
        missing=len(pool.snapshot.in_batches) if batch.annotations else 0,
    )


def _notes(pool: Pool, batch: Batch, who: str) -> list[Event]:
    """Those in a column `note` that the store lacks."""
    if not (column := own_column(pool, batch, "note")):
        return []
    people = cells.texts(batch.table, named) if (named := own_column(pool, batch, "who")) else [""] * len(batch.items)
    notes = dict(zip(zip(batch.items, cells.texts(batch.table, column), strict=True), people, strict=True))
    known = {(item, note.label) for item, of_item in pool.snapshot.notes.items() for note in of_item}
    return [Event(i, "noted", text, by or who) for (i, text), by in notes.items() if text and (i, text) not in known]


def _warn_if_overruled(pool: Pool, told: list[Event]) -> None:
    if items := [e.item for e in told if pool.is_settled(e.item) and pool.settled_label(e.item) != e.label]:
        message = f"A review has settled {listing(items)}, so those answers are kept but change no label."
        warnings.warn(f"{message} Whoever settled them can.", DataWarning, stacklevel=4)


def _warn_of_overrun(money: campaign.Standing) -> None:
    if (over := round(money.spent - money.budget, 9)) > 0:
        message = f"The labels cost {over:,.10g} more than the campaign's budget of {money.budget:,.10g}. All are kept."
        warnings.warn(message, DataWarning, stacklevel=4)


def read_batch(pool: Pool, source: Any) -> Batch:
    if isinstance(source, str | os.PathLike) and is_tasks_file(path := Path(source)) and path.is_file():
        return exports.as_batch(pool, exports.read_json(path))
    table = as_table(pool, source)
    return (
        exports.as_batch(pool, table)
        if exports.is_export(table)
        else table_batch(pool, mechanical_turk.as_plain(table))
    )


def inferred_kind(pool: Pool, batch: Batch) -> Kind | None:
    filled = batch.filled
    if filled.frame.empty:
        return None
    if has_several(filled, batch.column):
        return TAGS
    return kind_of_labels(filled, batch.column, has_tasks=pool.data.task is not None)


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
