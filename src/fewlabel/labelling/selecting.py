"""Choosing the next batch, and writing it out."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel.data.writing import table_bytes, write_table
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.labelling import campaign
from fewlabel.labelling.batches import item_table
from fewlabel.labelling.label_studio.tasks import is_tasks_file, write_tasks
from fewlabel.labelling.modelling import Guess, Tasks
from fewlabel.labelling.project import Project
from fewlabel.labelling.recording import refuse_to_lose_labels
from fewlabel.labelling.store import Event
from fewlabel.progress import track


@dataclass(frozen=True)
class Request:
    """What to ask of each task."""

    n: int
    who: str
    strategy: str = "auto"
    audit: int = 0  # random items to mix in, beside the n
    find: str | None = None  # a class to look for, in place of the strategy
    examples: Sequence[str] = ()  # of that class
    release: bool = False  # offer pending items again
    seed: int = 0


def select(project: Project, request: Request, out: Path, device: str = "cpu") -> list[str]:
    if not is_tasks_file(out):
        table_bytes(out.suffix, [], [])  # refuses a bad name before the slow part
    refuse_to_lose_labels(project, out, ours="")
    if request.examples and request.find is None:
        raise FewlabelError("--example shows what to look for, so it needs --find CLASS.")
    tasks = Tasks(project, device, request.strategy, request.seed + len(project.state.asked))
    quotas = _quotas(project, request, device)
    pools = [tasks.by_name[name] for name in quotas]
    for task in track(pools, "Encoding") if len(pools) > 1 else pools:
        task.encode()  # before the store is locked
    with project.transaction() as events:
        pending = sorted(project.state.pending & project.row_of.keys())
        events += [Event(item, "released", who=request.who) for item in pending if request.release]
        quotas = campaign.affordable(project, quotas, request.release) if project.setup.campaign else quotas
        asked = _ask(tasks.catch_up(hold_pending=not request.release), quotas, request)
        if not asked:
            cure = " Answer those in the open batch or page, or pass --release." if pending else ""
            cause = "every item is labelled, skipped or pending" if quotas else "the campaign can buy no more"
            raise FewlabelError(f"Nothing is left to select: {cause}.{cure}")
        events += asked
        items = [event.item for event in asked]
        if is_tasks_file(out):
            write_tasks(project, items, _suggestions(tasks, asked), out)
        else:
            header, shown = item_table(
                project.data, [project.row_of[i] for i in items], project.layout.task, out.parent
            )
            write_table(out, [*header, "label"], [[*row, None] for row in shown])
    return items


def _suggestions(tasks: Tasks, asked: list[Event]) -> dict[str, Guess]:
    """None for an audit's items, whose labels the model is judged by."""
    by_task: dict[Any, list[str]] = {}
    for event in asked:
        if event.weight is None:
            by_task.setdefault(tasks.project.task_of(event.item), []).append(event.item)
    guesses: dict[str, Guess] = {}
    for task, items in by_task.items():
        # An earlier predictor's class may not be among the config's choices.
        classes = tasks.project.class_counts(task)
        guesses |= {i: g for i, g in tasks.guesses(task, items).items() if g.confidence is None or g.label in classes}
    return guesses


def _quotas(project: Project, request: Request, device: str) -> dict[Any, int]:
    """How many items to ask of each task."""
    if not project.setup.campaign:
        return dict.fromkeys(project.tasks, request.n)
    if request.audit:
        raise FewlabelError("A campaign decides how each label is spent, so it takes no --audit.")
    return campaign.next_quotas(project, device, request.release)


def _ask(tasks: Tasks, quotas: dict[Any, int], request: Request) -> list[Event]:
    spellings, events = tasks.project.spellings(), []
    if request.find is not None and not any(names.match(request.find) for names in spellings.values()):
        listed = {name for names in spellings.values() for name in names.listed}
        raise FewlabelError(f"{request.find!r} is not in the class list. {suggestion(request.find, sorted(listed))}")
    for name, n in quotas.items():
        task = tasks.by_name[name]
        # The audit draws first, so that it is a fair sample of all that is unlabelled.
        batch = [
            Event(item, "asked", who=request.who, detail=f"audit: {task.reason}", weight=task.audited[item])
            for item in task.audit(request.audit)
        ]
        if request.find is None:
            items, how = task.ask(n), request.strategy
        else:
            wanted = spellings[name].match(request.find)
            items, how = task.find(wanted, n, request.examples) if wanted else [], "find"
        batch += [Event(item, "asked", who=request.who, detail=f"{how}: {task.reason}") for item in items]
        if request.audit:  # so that nobody can tell which items are the test
            random.Random(request.seed).shuffle(batch)
        events += batch
    return events
