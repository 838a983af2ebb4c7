"""What a filled-in batch says of each item, checked, and which of that the store still lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.data import cells
from fewlabel.data.columns import plain
from fewlabel.errors import FewlabelError
from fewlabel.exchange.batches import Batch
from fewlabel.exchange.exporting import LABELLED_AT
from fewlabel.exchange.label_studio.votes import Disagreement, latest_of_each, majority, person
from fewlabel.store.pool import Pool
from fewlabel.store.validation import SKIP, Validator

FROM_PYTHON = "Python"
OF_A_REVIEW = ("likelier", "doubt")  # the columns by which a batch of suspects is known


@dataclass(frozen=True)
class Answer:
    item: str
    label: Any  # a label, SKIP, or "" for none
    who: str
    key: str = ""  # of an annotation, which later exports repeat
    settles: bool = False
    typed: str = ""  # its cell
    disagreement: Disagreement | None = None  # among the annotations that it sums up


def answers_of(pool: Pool, batch: Batch, who: str) -> list[Answer]:
    """One for each item and person. `who` gave those for which the batch names nobody."""
    labels, table = list(_checked_labels(pool, batch)), batch.table
    if batch.annotations:
        return list(_of_annotations(pool, batch, labels, who))
    column, settles = own_column(pool, batch, "who"), all(map(table.find, OF_A_REVIEW))
    people = cells.texts(table, column) if column else [""] * len(labels)
    spelled = {cells.name_key(name): name for votes in pool.snapshot.votes.values() for name in votes}
    answers: dict[tuple[str, str], Answer] = {}
    for position, (item, name, label) in enumerate(zip(batch.items, people, labels, strict=True)):
        name = spelled.setdefault(cells.name_key(name), name) if name else who
        above = answers[item, name].label if (item, name) in answers else ""
        if label != "" and above not in ("", label):
            cure = "Keep one" if column else "Keep one, or name each answer's person in a column who"
            problem = f"item {item} is {label!r} here but {above!r} above."
            raise table.fault(position, f"{problem} {cure}. Nothing was recorded.")
        if above == "":
            answers[item, name] = Answer(item, label, name, settles=settles, typed=batch.answers[position])
    return list(answers.values())


def own_column(pool: Pool, batch: Batch, name: str) -> str | None:
    """The batch's column of this name, unless it is one of the pool's."""
    columns = (*pool.data.inputs.columns, *pool.data.others, *pool.data.unshown, pool.layout.task or "")
    return None if name in map(str.casefold, columns) else batch.table.find(name)


def _of_annotations(pool: Pool, batch: Batch, labels: list[Any], who: str) -> Iterator[Answer]:
    """Without votes the majority's answer is the label, so it comes after those that differ from it."""
    by_item: dict[str, list[Any]] = {}
    for item, label, annotation in zip(batch.items, labels, batch.annotations, strict=True):
        by_item.setdefault(item, []).append((label, annotation))
    for item, annotations in by_item.items():
        if not (latest := latest_of_each(annotations)):
            yield Answer(item, "", who)
            continue
        each = [Answer(item, label, person(by) or who, by.key, by.is_truth) for label, by in latest]
        if pool.setup.votes:
            yield from each
            continue
        label, disagreement = majority(item, latest)
        agreeing = [answer for answer in each if answer.label == label]
        if label == "":
            yield Answer(item, "", who, each[-1].key, disagreement=disagreement)
            continue
        differing = [answer for answer in each if answer.label != label]
        *others, last = differing + (agreeing or [replace(each[-1], label=label, who="the median")])
        yield from others
        yield replace(last, disagreement=disagreement)


def _checked_labels(pool: Pool, batch: Batch) -> Iterator[Any]:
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


def unrecorded(pool: Pool, batch: Batch, answers: Sequence[Answer], source: str) -> list[Answer]:
    """An old file, or an export that repeats earlier rounds, must not overrule what was corrected since."""
    labels, votes, snapshot, history = pool.labels(), pool.votes(), pool.snapshot, _labels_since_export(pool, batch)
    renewed = {answer.item for answer in answers if answer.key not in snapshot.keys}

    def is_old(answer: Answer) -> bool:
        item, label = answer.item, answer.label
        stands = label == labels.get(item)
        if answer.key:  # a new annotation can change the majority, which is then said again
            return answer.key in snapshot.keys and (bool(pool.setup.votes) or item not in renewed)
        if history is not None:
            return stands or cells.name_key(label) in history[item]
        if answer.settles:
            return pool.is_settled(item) and (stands or label == snapshot.said.get((source, item)))
        if source != FROM_PYTHON and label == snapshot.said.get((source, item, answer.who)):
            return True
        if source != FROM_PYTHON and label == snapshot.said.get((source, item)) and not (stands or is_named):
            return not pool.setup.votes
        return (stands or bool(pool.setup.votes)) and label == votes.get(item, {}).get(answer.who)

    is_named = bool(own_column(pool, batch, "who"))
    return [answer for answer in answers if not is_old(answer)]


def _labels_since_export(pool: Pool, batch: Batch) -> dict[str, set[str]] | None:
    """For a file that `export` wrote, the labels that each item has had since. Any other is a person's correction."""
    if not (column := batch.table.find(LABELLED_AT)):
        return None
    since = dict(zip(batch.items, cells.texts(batch.table, column), strict=True))
    history: dict[str, set[str]] = {item: set() for item in since}
    for event in pool.events():
        is_label = event.label is not None and event.action not in ("guessed", "noted")
        if is_label and event.item in since and "" < since[event.item] <= event.at:
            history[event.item].add(cells.name_key(event.label))
    return history
