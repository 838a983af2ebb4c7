"""Asking a language model about the most useful items, and storing each answer as it comes."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from filelock import FileLock, Timeout

from fewlabel.data.kinds import CLASSES, TAGS, Kind
from fewlabel.encoders.cache import key_of
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.exchange.item_tables import shown
from fewlabel.exchange.llm.answers import guess_in
from fewlabel.exchange.llm.prompts import Prompt, tokens_in
from fewlabel.exchange.llm.sending import Outcome, Sender
from fewlabel.exchange.llm.server import NoReply, Reply, Server
from fewlabel.files import cache_folder
from fewlabel.modelling.asking import Asker
from fewlabel.modelling.modeller import Modeller
from fewlabel.progress import log, track
from fewlabel.store.class_lists import classes_of
from fewlabel.store.database import Event
from fewlabel.store.guessing import answers_of
from fewlabel.store.ledger import Ledger
from fewlabel.store.pool import Pool

MOST_EXAMPLES, EXAMPLES_A_CLASS = 20, 3
MOST_FAILURES = 5  # in a row, after which it is not the items that are at fault
SMALLEST_BUDGET = 200


@dataclass(frozen=True, repr=False)
class Guessed:
    model: str
    guesses: int
    no_class: int  # answers that could not be read
    refused: int  # items that got no answer
    earlier: int
    input_tokens: int  # as the server counted them
    output_tokens: int

    def __repr__(self) -> str:
        if not self.guesses + self.no_class + self.refused:
            return f"Nothing was sent: {self.model} has answered {self.earlier:,} items already."
        others = {"answers could not be read": self.no_class, "items got no answer": self.refused}
        notes = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
        return f"Stored {self.guesses:,} guesses by {self.model}{notes}. {self.tokens}"

    @property
    def tokens(self) -> str:
        if not self.input_tokens + self.output_tokens:
            return "The server counted no tokens."
        return f"The server counted {self.input_tokens:,} tokens in and {self.output_tokens:,} out."


def buy_guesses(pool: Pool, modeller: Modeller, server: Server, n: int, parallel: int, prompt_tokens: int) -> Guessed:
    require_at_least(1, n=n, parallel=parallel)
    require_at_least(SMALLEST_BUDGET, prompt_tokens=prompt_tokens)
    modeller.encoding.require_use_of_guesses()
    prompts = _prompts(modeller, prompt_tokens)
    with _only_buyer(pool, server.model):
        earlier = sum(source == server.model and pool.is_wanted(item) for source, item in pool.snapshot.guesses)
        answered = set(answers_of(pool).get(server.model, ()))
        items = _most_useful(modeller, prompts, answered, n - earlier) if n > earlier else []
        # Or the few that failed last time would come first, and stop the run.
        random.Random(earlier).shuffle(items)
        purchase = Purchase(pool, server, {item: prompts[pool.task_of(item)] for item in items}, earlier)
        if items:
            purchase.announce(prompt_tokens)
            purchase.run(parallel)
    return purchase.result()


class Purchase:
    """One run of requests, and what has come of each."""

    def __init__(self, pool: Pool, server: Server, prompts: dict[str, Prompt], earlier: int) -> None:
        self._pool, self._server, self._prompts, self._earlier = pool, server, prompts, earlier
        self._messages = {item: prompt.messages(_inputs(pool, item)) for item, prompt in prompts.items()}
        self._outcomes: dict[str, Outcome] = {}
        self._guesses: dict[str, Any] = {}
        self._failures: list[str] = []  # since the last guess

    def announce(self, budget: int) -> None:
        sizes, server = list(map(tokens_in, self._messages.values())), self._server
        log.info(
            f"Sending {len(sizes):,} items to {server.model} at {server.host}, with the classes and some labelled "
            f"examples: about {sum(sizes):,} tokens."
        )
        if max(sizes) > budget:
            log.warning(f"With all the classes and columns, a request has up to {max(sizes):,}. The model needs room.")

    def run(self, parallel: int) -> None:
        try:
            with Sender(self._ask, self._keep, self._prompts, parallel) as sender:
                for count in track(range(1, len(self._prompts) + 1), "Asking"):
                    while len(self._outcomes) < count:
                        # While answers may be useless, they are bought one at a time.
                        sender.advance(singly=bool(self._failures) or not self._guesses)
                        if len(self._failures) >= min(MOST_FAILURES, len(self._prompts)):
                            raise FewlabelError(f"{len(self._failures)} in a row gave no guess. {self._failures[-1]}")
        except FewlabelError as error:
            stored = f"{len(self._guesses):,} answers are stored, and asking again goes on from there."
            raise FewlabelError(f"{error} {stored} {self.result().tokens}") from None
        except KeyboardInterrupt:
            log.info("%s", self.result())
            raise

    def result(self) -> Guessed:
        replies = [outcome for outcome in self._outcomes.values() if isinstance(outcome, Reply)]
        return Guessed(
            self._server.model,
            guesses=len(self._guesses),
            no_class=len(replies) - len(self._guesses),
            refused=len(self._outcomes) - len(replies),
            earlier=self._earlier,
            input_tokens=sum(reply.input_tokens for reply in replies),
            output_tokens=sum(reply.output_tokens for reply in replies),
        )

    def _ask(self, item: str) -> Reply:
        return self._server.reply(self._messages[item], self._prompts[item].response_format())

    def _keep(self, outcomes: dict[str, Outcome]) -> None:
        read = {item: guess_in(r, self._prompts[item]) for item, r in outcomes.items() if isinstance(r, Reply)}
        if guesses := {item: guess for item, guess in read.items() if guess is not None}:
            with self._pool.transaction() as events:
                events += [Event(i, "guessed", g, self._server.model, "language model") for i, g in guesses.items()]
        self._outcomes |= outcomes
        self._guesses |= guesses
        for item, outcome in outcomes.items():
            if item in guesses:
                self._failures.clear()
            else:
                self._failures.append(_explained(outcome))
                log.info("No guess for item %s. %s", item, self._failures[-1])


def _explained(outcome: Outcome) -> str:
    if isinstance(outcome, NoReply):
        return str(outcome)
    fault = "was cut short" if outcome.is_cut else "is not from the list of classes"
    return f"The answer {outcome.text[-200:]!r} {fault}."


@contextmanager
def _only_buyer(pool: Pool, model: str) -> Iterator[None]:
    """Two runs at once would choose the same items."""
    try:
        with FileLock(cache_folder() / "locks" / key_of(str(pool.store.resolve()), model), blocking=False):
            with pool.transaction():  # catches up, and fails before any payment if answers cannot be stored
                pass
            yield
    except Timeout:
        raise FewlabelError(f"Another run is asking {model} about this pool. Wait for it, or stop it.") from None


def _prompts(modeller: Modeller, budget: int) -> dict[Any, Prompt]:
    """For each task with classes to choose between. Only tasks that learn together lend each other examples."""
    pool, kind = modeller.pool, modeller.pool.kind or CLASSES
    if not kind.has_classes or {"image", "vector"} & set(pool.data.inputs.schema.values()):
        raise FewlabelError(
            "A language model guesses the classes or tags of texts and tables. For others, give a column of guesses."
        )
    prompts, by_family = {}, dict[Any, Prompt]()
    for task in pool.tasks:
        family = modeller.family(task)
        if family.tasks not in by_family:
            given = {item: label for item, label in family.labels.given.items() if item in pool.row_of}
            names = kind.ordered(sorted({name for label in given.values() for name in kind.names(label)}))
            classes = classes_of(pool.setup.classes, task) or {name: [] for name in names}
            examples = [(_inputs(pool, item), given[item]) for item in _examples(given, kind)]
            by_family[family.tasks] = Prompt(kind, classes, examples, budget)
        if len(by_family[family.tasks].classes) >= (1 if kind == TAGS else 2):
            prompts[task] = by_family[family.tasks]
    if not prompts:
        raise FewlabelError(
            "There are no classes to choose from. List them (classes=, or --classes), or label some items."
        )
    return prompts


def _examples(labels: dict[str, Any], kind: Kind) -> list[str]:
    """The classes take turns. An item with several tags goes in the turn of the one that has had fewest."""
    seen, turns = Counter[Any](), {}
    for item, label in labels.items():
        names = kind.names(label) or (None,)
        turns[item] = min(seen[name] for name in names)
        seen.update(names)
    return sorted((item for item in turns if turns[item] < EXAMPLES_A_CLASS), key=turns.__getitem__)[:MOST_EXAMPLES]


def _most_useful(modeller: Modeller, prompts: dict[Any, Prompt], answered: set[str], n: int) -> list[str]:
    """Up to half are labelled or about to be, since they show how far the guesses can be trusted."""
    pool, labels = modeller.pool, modeller.labels
    closed = answered | {item for item in pool.row_of if pool.task_of(item) not in prompts}
    known = [item for item in (*labels.given, *sorted(labels.pending)) if pool.is_wanted(item) and item not in closed]
    known = _without_copies(pool, known)
    rest = modeller.on(pool.supposing([Event(item, "skipped") for item in closed]))
    others = Asker(rest).ask_across(n - min(len(known), n // 2))
    return _without_copies(pool, known[: n - len(others)] + [query.item for query in others])


def _without_copies(pool: Ledger, items: list[str]) -> list[str]:
    copies = pool.data.copies(pool.kind)
    return list({copies[pool.row_of[item]]: item for item in items}.values())


def _inputs(pool: Ledger, item: str) -> dict[str, Any]:
    return {name: shown(column, pool.row_of[item]) for name, column in pool.data.inputs.columns.items()}
