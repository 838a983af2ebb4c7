"""What the pool's sources of guesses say, for the person who labels."""

from collections import Counter
from contextlib import suppress
from typing import Any

from fewlabel.errors import FewlabelError
from fewlabel.store.guessing import guesses_of
from fewlabel.store.pool import Pool
from fewlabel.store.renames import present_name

MOST_NAMES = 1000  # for a task, since a column of free text has as many as it has rows


class Guesses:
    """Reading them takes a pass over the pool, so they are kept for as long as their `state` lasts."""

    def __init__(self, pool: Pool) -> None:
        self.state, self._pool, self._sources = self.state_of(pool), pool, {}
        with suppress(FewlabelError):  # the model's panel names the cause, and labelling goes on
            self._sources = guesses_of(pool)
        counts: dict[Any, Counter[str]] = {}
        for source, guesses in self._sources.items() if pool.has_classes else ():
            for item in guesses:
                counts.setdefault(pool.task_of(item), Counter()).update(self._guess(source, item))
        self.names = {task: [name for name, _ in found.most_common(MOST_NAMES)] for task, found in counts.items()}

    @staticmethod
    def state_of(pool: Pool) -> Any:
        return pool.kind, len(pool.snapshot.guesses), len(pool.snapshot.renames)

    def of(self, item: str) -> dict[str, Any]:
        """By source: a list of names, or a number."""
        return {source: self._guess(source, item) for source, guesses in self._sources.items() if item in guesses}

    def _guess(self, source: str, item: str) -> Any:
        pool, guess = self._pool, self._sources[source][item]
        if not pool.has_classes:
            return guess
        renames = pool.snapshot.renames if source in pool.layout.guess else ()  # a column keeps its first names
        names = guess if isinstance(guess, tuple) else [guess]
        return [present_name(str(name), pool.task_of(item), renames, 0) for name in names]
