"""Several requests at once, as many as the server bears, with no reply left behind."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeAlias

from fewlabel.exchange.llm.server import Busy, NoReply, Reply
from fewlabel.progress import log

FIRST_WAIT_SECONDS, MOST_WAITS = 1.0, 6  # doubling, they outlast a limit by the minute
LONGEST_WAIT_SECONDS = 120

Outcome: TypeAlias = Reply | NoReply


class Pace:
    """How many requests may be out, and from when. After a busy reply it narrows, and widens by one a round."""

    def __init__(self, most: int) -> None:
        self._most, self._width, self._waits, self._resumes = most, float(most), 0, 0.0

    @property
    def width(self) -> int:
        return int(self._width)

    @property
    def pause(self) -> float:
        return max(self._resumes - time.monotonic(), 0)

    def widen(self) -> None:
        self._width, self._waits = min(self._width + 1 / self._width, self._most), 0

    def back_off(self, busy: Busy, still_out: int) -> None:
        self._width = max(min(self._width, still_out), 1)
        if self.pause:  # it was sent before this pause began
            return
        seconds = FIRST_WAIT_SECONDS * 2**self._waits if busy.seconds is None else busy.seconds
        if self._waits == MOST_WAITS or seconds > LONGEST_WAIT_SECONDS:
            raise busy
        self._waits, self._resumes = self._waits + 1, time.monotonic() + seconds


class Sender:
    """`keep` is given the outcomes as they come, in the caller's thread. Leaving the block waits for the rest."""

    def __init__(
        self, ask: Callable[[str], Reply], keep: Callable[[dict[str, Outcome]], None], items: Iterable[str], most: int
    ) -> None:
        self._ask, self._keep, self._waiting, self._pace = ask, keep, deque(items), Pace(most)
        self._threads = ThreadPoolExecutor(most)
        self._out: dict[Future[Reply], str] = {}

    def __enter__(self) -> "Sender":
        return self

    def __exit__(self, *_: object) -> None:
        with self._threads:
            if self._out:
                log.info("Stopping after the %s requests that are out, since they are paid for.", len(self._out))
            while self._out:
                self._collect()

    def advance(self, *, singly: bool) -> None:
        """Send what there is room for, and wait until something has come back."""
        time.sleep(0 if self._out else self._pace.pause)
        while self._waiting and not self._pace.pause and len(self._out) < (1 if singly else self._pace.width):
            item = self._waiting.popleft()
            self._out[self._threads.submit(self._ask, item)] = item
        for item, error in self._collect().items():
            if not isinstance(error, Busy):
                raise error
            self._waiting.append(item)
            self._pace.back_off(error, len(self._out))

    def _collect(self) -> dict[str, BaseException]:
        """Gives the errors that are not one item's own."""
        done = wait(self._out, return_when=FIRST_COMPLETED).done
        results = {item: future.exception() or future.result() for future, item in self._out.items() if future in done}
        outcomes = {item: result for item, result in results.items() if isinstance(result, Reply | NoReply)}
        self._keep(outcomes)
        for future in done:  # only now, so that an interruption while they are stored loses none
            del self._out[future]
        for _ in outcomes:
            self._pace.widen()
        return {item: r for item, r in results.items() if isinstance(r, BaseException) and item not in outcomes}
