"""Choosing the next batch, and writing it out."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fewlabel.data.writing import table_bytes, write_table
from fewlabel.errors import FewlabelError, require_at_least, suggestion
from fewlabel.exchange.item_tables import item_table
from fewlabel.exchange.label_studio.tasks import config_path, is_tasks_file, write_tasks
from fewlabel.exchange.overwriting import require_free_to_write, restored_on_failure
from fewlabel.modelling.labels import Query
from fewlabel.modelling.modeller import Modeller, Suggestion
from fewlabel.planning import campaign
from fewlabel.store.database import Event
from fewlabel.store.pool import Pool


@dataclass(frozen=True)
class Request:
    """See `Project.select`."""

    n: int
    who: str
    total: int | None = None
    strategy: Any = "auto"
    audit: int = 0
    find: str | None = None
    examples: Sequence[Any] = ()
    release: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_at_least(0, n=self.n, total=self.total, audit=self.audit)
        if self.examples and self.find is None:
            raise FewlabelError("Examples show what to look for, so name its class too (find=, or --find).")
        if self.total is not None and self.find is not None:
            raise FewlabelError("A class is looked for in each task, so give n and no total (-n, and no --total).")


def select(modeller: Modeller, request: Request, out: Path | None) -> list[str]:
    """The items are pending, and in `out`, when it returns. If it fails, they are neither."""
    pool, written = modeller.pool, [] if out is None else [out, config_path(out)]
    if out is not None:
        if not is_tasks_file(out):
            table_bytes(out.suffix, [], [])  # refuses a bad name before the slow part
        require_free_to_write(pool, out)
    quotas = _quotas(pool, request, modeller.device)
    modeller.model.encode(modeller.labels())  # before the store is locked
    with restored_on_failure(*written), pool.transaction() as events:
        pending = sorted(filter(pool.is_wanted, pool.snapshot.pending))
        events += [Event(item, "released", who=request.who) for item in pending if request.release]
        if pool.setup.campaign:
            quotas = campaign.affordable(pool, quotas, request.release)
        asked = _ask(modeller.on(pool.supposing(events)), quotas, request)
        if not asked:
            cure = " Answer those in the open batch or page, or release them (release=True, or --release)."
            cause = "every item is labelled, skipped or pending" if quotas else "the campaign can buy no more"
            raise FewlabelError(f"Nothing is left to select: {cause}.{cure if pending else ''}")
        events += asked
        if out is not None:
            _write(modeller, asked, out)
    return [event.item for event in asked]


def _quotas(pool: Pool, request: Request, device: str) -> dict[Any, int]:
    """How many items to ask of each task."""
    if pool.setup.campaign:
        if request.audit or request.total is not None:
            raise FewlabelError("A campaign decides how each label is spent, so it takes no audit and no total.")
        return campaign.next_quotas(pool, device, request.release)
    if not request.audit and not (request.n if request.total is None else request.total):
        raise FewlabelError("Ask for at least one item.")
    return dict.fromkeys(pool.tasks, request.n)


def _ask(modeller: Modeller, quotas: dict[Any, int], request: Request) -> list[Event]:
    pool, model, labels = modeller.pool, modeller.model, modeller.labels_for_asking()
    # The audit draws first, so that it is a fair sample of all that is unlabelled.
    audited = [query for task in quotas if request.audit for query in model.audit(labels, task, request.audit)]
    labels = replace(labels, pending=frozenset({*labels.pending, *(query.item for query in audited)}))
    how = request.strategy if isinstance(request.strategy, str) else type(request.strategy).__name__
    if request.find is not None:
        how, names = "find", _spelled_by_task(pool, request.find, list(quotas))
        chosen = [
            q for task, name in names.items() for q in model.find(labels, task, name, quotas[task], request.examples)
        ]
    elif request.total is not None:
        chosen = model.ask_across(labels, request.total, request.strategy)
    else:
        chosen = model.ask(labels, quotas, request.strategy)

    def asked(queries: list[Query], how: str) -> list[Event]:
        return [
            Event(q.item, "asked", who=request.who, detail=f"{how}: {q.reason}", weight=q.weight)
            for q in modeller.offered(queries)
        ]

    events, places = asked(audited, "audit") + asked(chosen, how), {task: n for n, task in enumerate(quotas)}
    if audited:  # so that nobody can tell which items are the test
        random.Random(request.seed).shuffle(events)
    return sorted(events, key=lambda event: places[pool.task_of(event.item)])


def _spelled_by_task(pool: Pool, name: str, tasks: list[Any]) -> dict[Any, str]:
    """The class's name in each task that can have it."""
    spellings = {task: pool.spellings_of(task) for task in tasks}
    if found := {task: match for task, names in spellings.items() if (match := names.match(name))}:
        return found
    listed = sorted({listed for names in spellings.values() for listed in names.listed})
    raise FewlabelError(f"{name!r} is not in the class list. {suggestion(name, listed)}")


def _write(modeller: Modeller, asked: list[Event], out: Path) -> None:
    pool, items = modeller.pool, [event.item for event in asked]
    if is_tasks_file(out):
        return write_tasks(pool, items, _suggestions(modeller, asked), out)
    header, shown = item_table(pool.data, [pool.row_of[item] for item in items], pool.layout.task, out.parent)
    write_table(out, [*header, "label"], [[*row, None] for row in shown], ["label"] if pool.has_classes else [])


def _suggestions(modeller: Modeller, asked: list[Event]) -> dict[str, Suggestion]:
    """None for an audit's items, whose labels the model is judged by."""
    pool, found = modeller.pool, modeller.suggestions([event.item for event in asked if event.weight is None])
    # An earlier predictor's class may not be among the config's choices.
    kind = modeller.model.kind
    return {i: s for i, s in found.items() if {*kind.names(s.label)} <= pool.class_counts(pool.task_of(i)).keys()}
