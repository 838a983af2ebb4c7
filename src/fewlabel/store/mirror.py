"""This machine's own copy of a store, by which it notices that a sync client has overwritten it with another's."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from fewlabel.errors import FewlabelError
from fewlabel.files import cache_folder, write_atomically

KEPT_SECONDS = 30 * 24 * 3600  # after its last change, which is long enough for any sync
COMPARED_EVENTS = 50
FAILURES = (sqlite3.Error, OSError, FewlabelError)  # a store works without its mirror


def was_replaced(store: Path) -> bool:
    """If each has events that the other lacks, the mirror becomes a conflicted copy beside the store.

    A store that only lacks the latest events was restored from a backup, and one that is gone was deleted.
    """
    mirror = _mirror_of(store)
    with suppress(*FAILURES):
        if not mirror.exists():
            return False
        if store.exists():
            with _attached(mirror, store) as db:
                kept, stored = (_count(db, name) for name in ("main", "store"))
                ours, theirs = (_sum_before(db, name, min(kept, stored)) for name in ("main", "store"))
            if ours != theirs:
                content = mirror.read_bytes()
                write_atomically(store.with_stem(f"{store.stem} (overwritten {_short_hash(content)})"), content)
            elif kept <= stored:
                return False
        mirror.unlink()
        return True
    return False


def update_mirror(store: Path) -> None:
    was_replaced(store)
    mirror = _mirror_of(store)
    with suppress(*FAILURES):
        try:
            (_extend if mirror.exists() else _start)(mirror, store)
        except sqlite3.Error as error:
            if error.sqlite_errorname != "SQLITE_BUSY":  # it is damaged, or of an earlier format
                mirror.unlink()


def _extend(mirror: Path, store: Path) -> None:
    with _attached(mirror, store) as db:
        new = f"store.events WHERE number > {_count(db, 'main')}"
        db.execute(f"INSERT OR REPLACE INTO items SELECT * FROM store.items WHERE item IN (SELECT item FROM {new})")
        db.execute(f"INSERT INTO events SELECT * FROM {new}")


def _start(mirror: Path, store: Path) -> None:
    mirror.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for other in mirror.parent.iterdir():
        if other.stat().st_mtime < time.time() - KEPT_SECONDS:
            other.unlink()
    with closing(sqlite3.connect(store)) as source, closing(sqlite3.connect(mirror)) as target:
        source.backup(target)


def _mirror_of(store: Path) -> Path:
    return cache_folder() / "stores" / f"{_short_hash(bytes(store.resolve()))}.db"


def _short_hash(content: bytes) -> str:
    return sha256(content).hexdigest()[:12]


@contextmanager
def _attached(mirror: Path, store: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on the mirror, in which the store can be read."""
    with closing(sqlite3.connect(mirror, timeout=1, isolation_level=None)) as db, db:
        db.execute("PRAGMA synchronous = OFF")  # an answer waits for the store's disk, and not for this one too
        db.execute("ATTACH ? AS store", [str(store)])
        db.execute("BEGIN")
        yield db


def _count(db: sqlite3.Connection, schema: str) -> int:
    return db.execute(f"SELECT max(number) FROM {schema}.events").fetchone()[0] or 0


def _sum_before(db: sqlite3.Connection, schema: str, number: int) -> int | None:
    query = f"SELECT sum(checksum) FROM {schema}.events WHERE number BETWEEN ? AND ?"
    return db.execute(query, [number - COMPARED_EVENTS, number]).fetchone()[0]
