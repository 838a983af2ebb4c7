"""An append-only record of what was asked and answered, in one SQLite file."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeAlias

from fewlabel.errors import FewlabelError

FORMAT = 3
APPLICATION_ID = 0x6665776C  # "fewl"
SUFFIX = ".fewlabel.db"
WAIT_SECONDS = 30
ITEMS = """CREATE TABLE items (
    item TEXT PRIMARY KEY, task TEXT, inputs TEXT NOT NULL, ids TEXT NOT NULL, gone INTEGER NOT NULL,
    checksum INTEGER NOT NULL)"""
FACTS = "ALTER TABLE events ADD COLUMN facts TEXT NOT NULL DEFAULT ''"
SCHEMA = (
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, item TEXT NOT NULL, action TEXT NOT NULL, label TEXT NOT NULL,
        who TEXT NOT NULL, detail TEXT NOT NULL, at TEXT NOT NULL, weight REAL,
        tab TEXT NOT NULL, key TEXT NOT NULL, checksum INTEGER NOT NULL)""",
    FACTS,
    "CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END",
    "CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END",
    ITEMS,
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
# What a store of format 1 meant without saying so.
IMPLIED_BY_FORMAT_1 = {
    "separate": True,
    "default_encoders": {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"},
}

WHOLE_POOL = ""  # in place of an item, for "set", "class renamed" and "offered"
Action: TypeAlias = Literal[
    "asked",
    "queued",  # for whichever page asks next
    "released",
    "skipped",
    "labelled",
    "imported",
    "undone",
    "renamed",
    "carried",
    "guessed",  # by the language model that `who` names; never a label
    "noted",  # its label is a person's remark on the item
    "set",  # its label has the settings that changed
    "class renamed",  # its label has the fields of a Rename
    "offered",  # its label is the tags that the following answers could choose from
]
CURES = {
    "SQLITE_BUSY": "Another program is using it; try again when that is done.",
    "SQLITE_FULL": "Free some disk space and try again.",
    "SQLITE_IOERR": "The disk may be full or failing.",
    "SQLITE_NOTADB": "It is not a label store; name another (store=, or --store).",
    **dict.fromkeys(
        ["SQLITE_CANTOPEN", "SQLITE_READONLY"], "Name one in a folder you can write to (store=, or --store)."
    ),
}


class StoreError(FewlabelError):
    """The store cannot be used now. Nothing is wrong with what was to be written."""


def default_store(pool: Path) -> Path:
    pool = Path(os.path.abspath(pool))  # noqa: PTH100 - beside a link, not beside its target
    return pool.with_name(pool.name + SUFFIX)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Event:
    """`detail` is why an item was asked for, where its label came from, or its or its class's earlier name."""

    item: str
    action: Action
    label: Any = None
    who: str = ""
    detail: str = ""
    at: str = field(default_factory=now)
    weight: float | None = None  # how many times an item that was drawn by chance counts
    tab: str = ""  # the browser tab that was asked, or that answered
    key: str = ""  # of an answer that may arrive again, so that it counts once
    facts: Mapping[str, Any] = field(default_factory=dict)  # plain JSON, such as what the model predicted for the item


@dataclass(frozen=True)
class Item:
    """An item as a person saw it, by which it is recognised however the pool's file changes."""

    task: str | None
    inputs: dict[str, Any]  # an image as its digest
    ids: tuple[str, ...]  # all that it has had, the latest last
    gone: bool = False  # it was seen to have left the pool


class Store:
    """Reads and writes inside one transaction; see `open_store`.

    Events and items are filed under a key, which is the item's first id and never changes.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._format = db.execute("PRAGMA user_version").fetchone()[0]

    def migrate(self) -> None:
        """Rewrite an earlier format as the present one. The events stay as they are."""
        if self._format < FORMAT:
            items, settings = self.items(), self._settings_table()
            changes = "DROP TABLE items", ITEMS, "DROP TABLE settings", "ALTER TABLE events RENAME seat TO tab", FACTS
            for statement in (*changes, f"PRAGMA user_version = {FORMAT}"):
                self._db.execute(statement)
            self._format = FORMAT
            self.keep(items)
            self.append(settings)

    def is_empty(self) -> bool:
        """True while it holds settings at most."""
        return not self._db.execute("SELECT 1 FROM events WHERE action != 'set' LIMIT 1").fetchone()

    def count(self) -> int:
        return self._count() + len(self._settings_table())

    def events(self, after: int = 0) -> list[Event]:
        """In order, but for the first `after`."""
        return self._events("number > ?", after) + (self._settings_table() if after <= self._count() else [])

    def settings(self) -> dict[str, Any]:
        """Those that stand, for a reader that needs no other event."""
        events = self._events("action = ?", "set") + self._settings_table()
        return {name: value for event in events for name, value in event.label.items()}

    def append(self, events: Iterable[Event]) -> None:
        def row(e: Event) -> tuple[Any, ...]:
            weight = None if e.weight is None else float(e.weight)
            cells = e.item, e.action, json.dumps(e.label), e.who, e.detail, e.at, weight, e.tab, e.key
            facts = [json.dumps(e.facts)] if e.facts else []
            return *cells, _checksum([*cells, *facts]), "".join(facts)

        self._db.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(row, events))

    def items(self) -> dict[str, Item]:
        rows = self._read("SELECT * FROM items")
        if self._format == 1:
            return {key: Item(task, json.loads(inputs), (key,)) for key, task, inputs in rows}
        return {
            key: Item(task, json.loads(inputs), tuple(json.loads(ids)), bool(gone))
            for key, task, inputs, ids, gone in rows
        }

    def keep(self, items: dict[str, Item]) -> None:
        rows = (
            (key, item.task, json.dumps(item.inputs), json.dumps(item.ids), int(item.gone))
            for key, item in items.items()
        )
        self._db.executemany(
            "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)", ((*row, _checksum(row)) for row in rows)
        )

    def _count(self) -> int:
        return self._db.execute("SELECT max(number) FROM events").fetchone()[0] or 0

    def _events(self, condition: str, value: Any) -> list[Event]:
        events = []
        for row in self._db.execute(f"SELECT * FROM events WHERE {condition} ORDER BY number", [value]):
            item, action, label, *rest = cells = row[1:10]
            facts = "".join(row[11:])  # which earlier formats lack
            _require_intact([*cells, facts] if facts else cells, row[10])
            rest.append(json.loads(facts) if facts else {})
            events.append(Event(item, action, _hashable(json.loads(label)), *rest))
        return events

    def _settings_table(self) -> list[Event]:
        """Earlier formats kept the settings beside the log. They are read as its last event."""
        rows = self._read("SELECT * FROM settings") if self._format < FORMAT else ()
        if not (settings := {name.replace("landmarks", "sampled_rows"): json.loads(value) for name, value in rows}):
            return []
        if self._format == 1:
            settings["setup"] |= IMPLIED_BY_FORMAT_1
        return [Event(WHOLE_POOL, "set", settings)]

    def _read(self, query: str) -> Iterator[tuple[Any, ...]]:
        for *row, checksum in self._db.execute(query):
            _require_intact(row, checksum)
            yield tuple(row)


def _require_intact(row: Iterable[Any], checksum: int) -> None:
    if checksum != _checksum(row):  # SQLite itself does not notice a changed byte
        raise sqlite3.DatabaseError("it is damaged")


def _hashable(label: Any) -> Any:
    return tuple(label) if isinstance(label, list) else label


def _checksum(row: Iterable[Any]) -> int:
    return zlib.crc32("\0".join(map(str, row)).encode())


@contextmanager
def open_store(path: Path, *, write: bool = False, wait: float | None = None) -> Iterator[Store]:
    """One transaction: all that is written lands when the block ends, or none of it if the block fails.

    Only writing creates the file, or migrates it. Writers take turns, and give up after `wait` seconds.
    """
    wait = WAIT_SECONDS if wait is None else wait
    try:
        db = sqlite3.connect(path if write or path.exists() else ":memory:", wait, isolation_level=None)
        try:
            # With less, a power cut just after a commit can still roll it back.
            db.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _check_format(db, path)
            store = Store(db)
            if write:
                store.migrate()
            yield store
            db.execute("COMMIT" if write else "ROLLBACK")
        finally:
            db.close()
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's complaint can quote damaged bytes
        name = getattr(error, "sqlite_errorname", "")
        cure = next((cure for code, cure in CURES.items() if name.startswith(code)), "Restore it from a backup.")
        raise StoreError(f"Cannot use the label store {path}: {error}. Nothing was changed. {cure}") from error


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    def value(query: str) -> int:
        return db.execute(query).fetchone()[0]

    if value("SELECT count(*) FROM sqlite_master") == 0:
        for statement in SCHEMA:
            db.execute(statement)
    elif value("PRAGMA application_id") != APPLICATION_ID:
        raise FewlabelError(f"{path} is some other program's database. Name another file (store=, or --store).")
    elif value("PRAGMA user_version") > FORMAT:
        raise FewlabelError(f"The label store {path} was written by a newer fewlabel. Upgrade to open it.")
