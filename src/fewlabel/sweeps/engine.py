"""Running the trials of a sweep: here, on several processes, or on a Dask cluster."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.files import StrPath, write_atomically
from fewlabel.progress import track
from fewlabel.threads import one_blas_thread

FORMAT = 1
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Sweep:
    """Where trials run, and the folder in which finished ones are kept.

    >>> Sweep().map(abs, [-1, 2], "Measuring")
    [1, 2]
    """

    jobs: int = 1
    scheduler: str | None = None
    cache: StrPath | None = None

    def __post_init__(self) -> None:
        require_at_least(1, jobs=self.jobs)

    def map(self, function: Callable[[Any], Any], trials: Sequence[Any], description: str) -> list[Any]:
        """`function(trial)` for each trial. It must depend on nothing else, and give what JSON can hold."""
        files = self._files(function, trials)
        results = {n: kept[0] for n, file in enumerate(files) if (kept := _read(file))}
        missing = [(n, trial) for n, trial in enumerate(trials) if n not in results]
        with closing(self.run(partial(_run_trial, function), missing)) as finished:
            for _ in track(missing, description):
                n, text = next(finished)
                if files:
                    write_atomically(files[n], text.encode())
                results[n] = json.loads(text)["result"]
        return [results[n] for n in range(len(trials))]

    def _files(self, function: Callable[[Any], Any], trials: Sequence[Any]) -> list[Path]:
        if self.cache is None:
            return []
        key = fingerprint((version("fewlabel"), function))
        return [Path(self.cache) / f"cell-v{FORMAT}-{fingerprint((key, trial))}.json" for trial in trials]

    def run(self, function: Callable[[Any], Any], trials: list[Any]) -> Any:
        """`function(trial)` for each trial, in the order in which they finish. Nothing is kept."""
        if self.scheduler:
            return _on_dask(self.scheduler, function, trials)
        from joblib import Parallel, delayed

        return Parallel(self.jobs, return_as="generator_unordered")(delayed(function)(trial) for trial in trials)


def fingerprint(value: Any) -> str:
    """A hash of the value. A function in it counts by its code, defaults and closure, not only by its name."""
    from joblib.hashing import NumpyHasher

    class Hasher(NumpyHasher):
        def save(self, part: Any) -> None:
            if inspect.isfunction(part):
                closure = [kept.cell_contents for kept in part.__closure__ or () if kept.cell_contents is not part]
                part = (part.__qualname__, part.__code__, part.__defaults__, closure)
            elif inspect.iscode(part):
                part = (part.co_code, part.co_consts, part.co_names)
            super().save(part)

    return Hasher().hash(value)


def _read(file: Path) -> Any:
    with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged trial is worked out again
        return [json.loads(file.read_bytes())["result"]]


@one_blas_thread
def _run_trial(function: Callable[[Any], Any], numbered: tuple[int, Any]) -> tuple[int, str]:
    import torch

    # Sums depend on the number of threads, and results must not depend on the machine's share-out.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return numbered[0], json.dumps({"result": function(numbered[1])})
    finally:
        torch.set_num_threads(threads)


def _on_dask(address: str, function: Callable[[Any], Any], trials: list[Any]) -> Iterator[Any]:
    """Not through joblib, whose backend scatters data to workers and loses it when one of them dies."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise FewlabelError('A scheduler needs Dask. Run pip install "fewlabel[dask]".') from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FewlabelError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from error
    with client:
        if any(worker["nthreads"] > 1 for worker in client.scheduler_info(n_workers=-1)["workers"].values()):
            raise FewlabelError("Threads would share torch's random numbers. Start workers with --nthreads 1.")
        shared = client.submit(lambda: function, pure=False)  # sent once, and made again if its worker dies
        futures = [client.submit(lambda run, trial: run(trial), shared, trial, pure=False) for trial in trials]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
