"""Writing a file must lose no label, and a failure must leave no half of the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewlabel.data import cells
from fewlabel.errors import FewlabelError
from fewlabel.exchange import recording
from fewlabel.exchange.answers import Answer, answers_of, unrecorded
from fewlabel.exchange.batches import as_table
from fewlabel.exchange.label_studio import exports
from fewlabel.exchange.label_studio.tasks import is_tasks_file
from fewlabel.files import write_atomically
from fewlabel.store.pool import Pool
from fewlabel.store.validation import SKIP

ANOTHER_FILE = "name another file (out=, or --out)"


def require_free_to_write(pool: Pool, out: Path, items: Path | None = None) -> None:
    """Stop if `out` is one of the inputs, or may hold labels that the store lacks."""
    if not out.exists():
        return
    for path, what in ((pool.file, "the pool"), (pool.store, "the pool's labels"), (items, "the items")):
        if path and path.exists() and out.samefile(path):
            raise FewlabelError(f"Writing {out} would overwrite {what}. Please {ANOTHER_FILE}.")
    if not _has_labels(pool, out):
        return
    try:
        is_safe = _is_recorded(pool.frozen(), out)
    except FewlabelError as error:
        raise FewlabelError(
            f"{out} holds labels that are not recorded yet, and do not fit this pool. Move it, or {ANOTHER_FILE}."
        ) from error
    if not is_safe:
        raise FewlabelError(f"{out} holds labels that are not recorded yet. Record it first, or {ANOTHER_FILE}.")


def _has_labels(pool: Pool, path: Path) -> bool:
    try:
        table = exports.read_json(path) if is_tasks_file(path) else as_table(pool, path)
    except FewlabelError:
        return False
    column, is_history = table.find("label"), list(table.frame)[:3] == ["at", "id", "action"]
    return (
        exports.is_export(table)
        or exports.has_results(table)
        or bool(column and not is_history and any(cells.texts(table, column)))
    )


def _is_recorded(pool: Pool, path: Path) -> bool:
    batch = recording.read_batch(pool, path)
    pool.kind = pool.kind or recording.inferred_kind(pool, batch)
    news, labels = unrecorded(pool, batch, answers_of(pool, batch, ""), path.name), pool.labels()
    said = {(item, label) for (source, item, *_), label in pool.snapshot.said.items() if source == path.name}

    def is_kept(answer: Answer) -> bool:
        """One that only repeats the label adds nothing, unless it settles it, or is a vote that was asked for."""
        counts = answer.settles or (pool.setup.votes and (answer.who or answer.item in pool.snapshot.unanswered))
        repeats = answer.label == labels.get(answer.item) and not counts
        return answer.label in ("", SKIP) or repeats or (answer.item, answer.label) in said

    return all(map(is_kept, news)) and not any(answer.disagreement for answer in news)


@contextmanager
def restored_on_failure(*paths: Path) -> Iterator[None]:
    def contents() -> list[bytes | None]:
        return [path.read_bytes() if path.is_file() else None for path in paths]

    before = contents()
    try:
        yield
    except BaseException:
        for path, old, new in zip(paths, before, contents(), strict=True):
            if old != new:
                path.unlink() if old is None else write_atomically(path, old)
        raise
