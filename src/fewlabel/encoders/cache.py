"""What is kept between runs: vectors by the encoder and the item's content, and what is worked out about models."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from typing import Any

import numpy as np

from fewlabel.encoders.outputs import Outputs
from fewlabel.errors import FewlabelError
from fewlabel.files import cache_folder, write_atomically

FORMAT = 2


def key_of(*parts: Any) -> str:
    """A short hash, fit for a file's name.

    Args:
        parts: Whatever JSON can hold.
    """
    return sha256(json.dumps(parts).encode()).hexdigest()[:20]


def remembered(question: list[Any], answer: Callable[[], Any]) -> Any:
    """`answer()`, or what it gave in an earlier run. Both must be what JSON can hold.

    Args:
        question: All that the answer depends on.
        answer: Works it out.
    """
    return json.loads(kept_file(key_of(question), lambda: json.dumps(answer()).encode()))


def kept_file(name: str, make: Callable[[], bytes]) -> bytes:
    """`make()`, or what it gave in an earlier run. A checksum comes first in the file, so a damaged one is made again.

    Args:
        name: The file's name, which stands for all that its content depends on.
        make: Works the content out.
    """
    path = cache_folder() / f"models-v{FORMAT}" / name
    with suppress(OSError), path.open("rb") as file:
        checksum, content = file.read(32), file.read()
        if sha256(content).digest() == checksum:
            return content
    content = make()
    with suppress(FewlabelError):  # it only saves time
        write_atomically(path, sha256(content).digest() + content)
    return content


def cached_outputs(
    key: str, digests: Sequence[bytes], encode: Callable[[list[int]], Iterable[tuple[list[int], Outputs]]]
) -> Outputs:
    """An encoder's outputs for each item. Every part is committed as it is done, so an interrupted run resumes.

    Args:
        key: Stands for all that the outputs depend on, but the item.
        digests: A hash of each item's content.
        encode: Gets the rows that are missing, and yields them in parts, each with its outputs.
    """
    path = cache_folder() / f"vectors-v{FORMAT}-{key}.sqlite"
    rows = {digest: row for row, digest in enumerate(digests)}
    with suppress(OSError):  # opening the file then fails, and is reported
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            db.execute("CREATE TABLE IF NOT EXISTS outputs (name TEXT PRIMARY KEY, width INTEGER NOT NULL)")
            known = "SELECT 1 FROM vectors WHERE digest = ?"
            if missing := [row for digest, row in rows.items() if not db.execute(known, (digest,)).fetchone()]:
                for part, outputs in encode(missing):
                    _write(db, [digests[row] for row in part], outputs)
            return _read(db, digests)
    except sqlite3.Error as error:
        raise FewlabelError(
            f"Cannot use the vector cache {path}: {error}. Delete it, or set FEWLABEL_CACHE to another folder."
        ) from error


def _write(db: sqlite3.Connection, digests: list[bytes], outputs: Outputs) -> None:
    """An item's outputs are stored end to end, in the order of their names."""
    names = sorted(outputs)
    vectors = np.hstack([outputs[name] for name in names]).astype("<f4")
    with db:
        db.executemany("INSERT OR IGNORE INTO outputs VALUES (?, ?)", [(n, outputs[n].shape[1]) for n in names])
        db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", zip(digests, map(bytes, vectors), strict=True))


def _read(db: sqlite3.Connection, digests: Sequence[bytes]) -> Outputs:
    widths = dict(db.execute("SELECT name, width FROM outputs ORDER BY name"))
    outputs = {name: np.empty((len(digests), width), np.float32) for name, width in widths.items()}
    for row, digest in enumerate(digests):
        [vector] = db.execute("SELECT vector FROM vectors WHERE digest = ?", (digest,)).fetchone()
        if not isinstance(vector, bytes) or len(vector) != 4 * sum(widths.values()):
            raise sqlite3.DatabaseError("it is damaged")
        start = 0
        for name, width in widths.items():
            outputs[name][row] = np.frombuffer(vector, "<f4", width, 4 * start)
            start += width
    return outputs
