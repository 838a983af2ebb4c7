import sqlite3
from pathlib import Path

import pytest

from fewlabel import FewlabelError
from fewlabel.labelling import store
from fewlabel.labelling.state import State
from fewlabel.labelling.store import Event, open_store

PATH = Path("labels.db")


def write(*events):
    with open_store(PATH, write=True) as opened:
        opened.append(events)


def stored():
    with open_store(PATH) as opened:
        return opened.events()


def test_reading_creates_nothing_and_a_failed_write_leaves_nothing():
    assert stored() == [] and not PATH.exists()
    write(kept := Event("a", "labelled", "007", "me"))
    with pytest.raises(KeyboardInterrupt), open_store(PATH, write=True) as opened:
        opened.append([Event("b", "labelled", 1.5)])
        raise KeyboardInterrupt
    assert stored() == [kept]


@pytest.mark.parametrize("statement", ["DELETE FROM events", "UPDATE events SET label = '1'"])
def test_the_record_is_append_only(statement):
    write(Event("a", "labelled", "x"))
    with pytest.raises(sqlite3.IntegrityError, match="append only"):
        sqlite3.connect(PATH).execute(statement)


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "newer fewlabel"), ("PRAGMA application_id = 1", "other program")],
)
def test_a_store_that_is_not_ours_to_open_is_left_alone(statement, message):
    write()
    sqlite3.connect(PATH).execute(statement)
    before = PATH.read_bytes()
    with pytest.raises(FewlabelError, match=message):
        write(Event("a", "skipped"))
    assert PATH.read_bytes() == before


def test_a_locked_store_says_so(monkeypatch):
    monkeypatch.setattr(store, "WAIT_SECONDS", 0)
    with open_store(PATH, write=True), pytest.raises(FewlabelError, match="Another program is using it"):
        write(Event("a", "skipped"))


def test_an_abandoned_batch_comes_back_in_time():
    state = State().apply([Event("old", "asked", at="2020-01-01T00:00:00+00:00"), Event("new", "asked")])
    assert state.pending == {"new"}
