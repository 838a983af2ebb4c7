"""Asking a language model about the most useful items, and storing each answer as it comes."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.data.kinds import CLASSES
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.exchange.item_tables import shown
from fewlabel.exchange.llm.prompts import Prompt
from fewlabel.exchange.llm.server import Refusal, Server
from fewlabel.modelling.modeller import Modeller
from fewlabel.progress import log, track
from fewlabel.store.class_lists import classes_of
from fewlabel.store.database import Event
from fewlabel.store.guessing import answers_of
from fewlabel.store.pool import Pool

MOST_EXAMPLES, EXAMPLES_A_CLASS = 20, 3
MOST_REFUSALS = 5  # in a row, after which it is not the items that are at fault


@dataclass(frozen=True, repr=False)
class Guessed:
    model: str
    guesses: int
    no_class: int  # answers that named none
    refused: int
    earlier: int

    def __repr__(self) -> str:
        if not self.guesses + self.no_class + self.refused:
            return f"Nothing was sent: {self.model} has answered {self.earlier:,} items already."
        others = {"answers were no class": self.no_class, "items were refused": self.refused}
        notes = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
        return f"Stored {self.guesses:,} guesses by {self.model}{notes}."


def buy_guesses(modeller: Modeller, address: str, model: str, n: int) -> Guessed:
    require_at_least(1, n=n)
    pool, server = modeller.pool, Server(address, model)
    prompts = _prompts(modeller)
    earlier = sum(source == model and pool.is_wanted(item) for source, item in pool.snapshot.guesses)
    items = _most_useful(modeller, prompts, set(answers_of(pool).get(model, ())), n - earlier)
    if items:
        log.info(
            "Sending %s items to %s at %s, with the classes and some labelled examples.",
            f"{len(items):,}",
            model,
            server.host,
        )
    outcomes, refusals = Counter[str](), 0
    try:
        for item in track(items, "Asking"):
            prompt = prompts[pool.task_of(item)]
            try:
                guess = prompt.class_in(server.answer(prompt.messages(_inputs(pool, item)), prompt.response_format()))
            except Refusal as refusal:
                outcomes["refused"], refusals = outcomes["refused"] + 1, refusals + 1
                if refusals == min(MOST_REFUSALS, len(items)):
                    raise
                log.info("No guess for item %s. %s", item, refusal)
                continue
            with pool.transaction() as events:
                events.append(Event(item, "guessed", guess, model, "language model"))
            outcomes["no class" if guess is None else "guess"] += 1
            refusals = 0
    except FewlabelError as error:
        stored = outcomes.total() - outcomes["refused"]
        raise FewlabelError(f"{error} {stored:,} answers are stored, and asking again goes on from there.") from None
    return Guessed(model, outcomes["guess"], outcomes["no class"], outcomes["refused"], earlier)


def _prompts(modeller: Modeller) -> dict[Any, Prompt]:
    """For each task with classes to choose between. Only tasks that learn together lend each other examples."""
    pool, labels = modeller.pool, modeller.labels()
    if pool.kind not in (None, CLASSES) or {"image", "vector"} & set(pool.data.inputs.schema.values()):
        raise FewlabelError(
            "A language model guesses the classes of texts and tables. For others, give a column of guesses."
        )
    prompts, by_family = {}, dict[Any, Prompt]()
    for task in pool.tasks:
        family = modeller.model.family(labels, task)
        if family.tasks not in by_family:
            given = {item: label for item, label in family.labels.given.items() if item in pool.row_of}
            classes = classes_of(pool.setup.classes, task) or {name: [] for name in sorted(set(given.values()))}
            by_family[family.tasks] = Prompt(classes, [(_inputs(pool, item), given[item]) for item in _examples(given)])
        if len(by_family[family.tasks].classes) > 1:
            prompts[task] = by_family[family.tasks]
    if not prompts:
        raise FewlabelError(
            "There are no classes to choose from. List them (classes=, or --classes), or label some items."
        )
    return prompts


def _examples(labels: dict[str, Any]) -> list[str]:
    """The classes take turns."""
    seen, turns = Counter[Any](), {}
    for item, name in labels.items():
        turns[item], seen[name] = seen[name], seen[name] + 1
    return sorted((item for item in turns if turns[item] < EXAMPLES_A_CLASS), key=turns.__getitem__)[:MOST_EXAMPLES]


def _most_useful(modeller: Modeller, prompts: dict[Any, Prompt], answered: set[str], n: int) -> list[str]:
    """Up to half are labelled or about to be, since they show how far the guesses can be trusted."""
    pool, labels = modeller.pool, modeller.labels_for_asking()
    closed = answered | {item for item in pool.row_of if pool.task_of(item) not in prompts}
    known = [item for item in (*labels.given, *sorted(labels.pending)) if pool.is_wanted(item) and item not in closed]
    if n <= 0:
        return []
    labels = replace(labels, skipped=frozenset({*labels.skipped, *closed} - labels.given.keys()))
    others = modeller.offered(modeller.model.ask_across(labels, n - min(len(known), n // 2)))
    return known[: n - len(others)] + [query.item for query in others]


def _inputs(pool: Pool, item: str) -> dict[str, Any]:
    return {name: shown(column, pool.row_of[item]) for name, column in pool.data.inputs.columns.items()}
