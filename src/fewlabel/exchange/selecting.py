"""Choosing the next batch, and writing it out."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel.data.writing import table_bytes, write_table
from fewlabel.errors import FewlabelError, require_at_least, suggestion
from fewlabel.exchange.item_tables import item_table
from fewlabel.exchange.label_studio.tasks import config_path, is_tasks_file, write_tasks
from fewlabel.exchange.overwriting import require_free_to_write, restored_on_failure
from fewlabel.modelling.asking import Asker
from fewlabel.modelling.modeller import Modeller, Suggestion
from fewlabel.modelling.second_opinions import second_opinions
from fewlabel.planning import campaign
from fewlabel.store.database import Event
from fewlabel.store.ledger import Ledger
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


def select(pool: Pool, modeller: Modeller, request: Request, out: Path | None) -> list[str]:
    """The items are pending, and in `out`, when it returns. If it fails, they are neither."""
    written = [] if out is None else [out, config_path(out)]
    if out is not None:
        if not is_tasks_file(out):
            table_bytes(out.suffix, [], [])  # refuses a bad name before the slow part
        require_free_to_write(pool, out)
    quotas = _quotas(pool, modeller, request)
    modeller.encode()  # before the store is locked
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
            _write(pool, modeller, asked, out)
    return [event.item for event in asked]


def _quotas(pool: Pool, modeller: Modeller, request: Request) -> dict[Any, int]:
    """How many items to ask of each task."""
    if pool.setup.campaign:
        if request.audit or request.total is not None:
            raise FewlabelError("A campaign decides how each label is spent, so it takes no audit and no total.")
        return campaign.next_quotas(pool, modeller, request.release)
    if not request.audit and not (request.n if request.total is None else request.total):
        raise FewlabelError("Ask for at least one item.")
    return dict.fromkeys(pool.tasks, request.n)


def _ask(modeller: Modeller, quotas: dict[Any, int], request: Request) -> list[Event]:
    pool, asker = modeller.pool, Asker(modeller)
    # The audit draws first, so that it is a fair sample of all that is unlabelled.
    queries = asker.audit(dict.fromkeys(quotas, request.audit))
    if request.find is not None:
        for task, name in _spelled_by_task(pool, request.find, list(quotas)).items():
            queries += asker.find(task, name, quotas[task], request.examples)
    elif request.total is not None:
        queries += (again := second_opinions(modeller, request.who, list(quotas), request.total))
        queries += asker.ask_across(request.total - len(again), request.strategy)
    else:
        again_of = {task: second_opinions(modeller, request.who, [task], n) for task, n in quotas.items()}
        queries += [query for again in again_of.values() for query in again]
        queries += asker.ask({task: n - len(again_of[task]) for task, n in quotas.items()}, request.strategy)
    if request.audit or pool.setup.votes:  # so that nobody can tell which items are a test
        random.Random(request.seed).shuffle(queries)
    places = {task: n for n, task in enumerate(quotas)}
    return [query.event(request.who) for query in sorted(queries, key=lambda query: places[pool.task_of(query.item)])]


def _spelled_by_task(pool: Ledger, name: str, tasks: list[Any]) -> dict[Any, str]:
    """The class's name in each task that can have it."""
    spellings = {task: pool.spellings_of(task) for task in tasks}
    if found := {task: match for task, names in spellings.items() if (match := names.match(name))}:
        return found
    listed = sorted({listed for names in spellings.values() for listed in names.listed})
    raise FewlabelError(f"{name!r} is not in the class list. {suggestion(name, listed)}")


def _write(pool: Pool, modeller: Modeller, asked: list[Event], out: Path) -> None:
    items = [event.item for event in asked]
    if is_tasks_file(out):
        return write_tasks(pool, items, _suggestions(modeller, asked), out)
    header, shown = item_table(pool.data, [pool.row_of[item] for item in items], pool.layout.task, out.parent)
    write_table(out, [*header, "label"], [[*row, None] for row in shown], ["label"] if pool.has_classes else [])


def _suggestions(modeller: Modeller, asked: list[Event]) -> dict[str, Suggestion]:
    """None for random items, whose labels the model is judged by, nor for second opinions."""

    def is_open(event: Event) -> bool:
        return event.weight is None and event.item not in modeller.pool.snapshot.labels

    pool, found = modeller.pool, modeller.suggestions([event.item for event in asked if is_open(event)])
    # An earlier predictor's class may not be among the config's choices.
    kind = modeller.kind
    return {i: s for i, s in found.items() if {*kind.names(s.label)} <= pool.class_counts(pool.task_of(i)).keys()}
