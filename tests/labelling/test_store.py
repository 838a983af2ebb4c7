import sqlite3
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewlabel import FewlabelError
from fewlabel.data.layout import Layout
from fewlabel.store import database as store
from fewlabel.store.database import Event, open_store
from fewlabel.store.opening import open_pool
from fewlabel.store.snapshot import Snapshot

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
    snapshot = Snapshot().after([Event("old", "asked", at="2020-01-01T00:00:00+00:00"), Event("new", "asked")])
    assert snapshot.pending == {"new"}


def test_a_snapshot_never_changes():
    first = Snapshot().after([Event("a", "labelled", "x")])
    second = first.after([Event("a", "labelled", "y"), Event("b", "skipped")])
    assert (first.labels["a"].label, first.skipped, second.labels["a"].label) == ("x", set(), "y")
    with pytest.raises(TypeError):
        second.labels["a"] = None


ITEMS, NAMES = st.sampled_from("abc"), st.text(max_size=5) | st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.lists(st.tuples(ITEMS, st.none() | NAMES), max_size=4), max_size=5))
def test_labels_and_undoing_replay_as_a_stack_for_each_item(batches):
    PATH.unlink(missing_ok=True)
    stacks = {item: [] for item in "abc"}
    for batch in batches:
        write(*(Event(item, "undone" if label is None else "labelled", label) for item, label in batch))
        for item, label in batch:
            stacks[item] = stacks[item][:-1] if label is None else [*stacks[item], label]
    labels = {item: event.label for item, event in Snapshot().after(stored()).labels.items()}
    assert labels == {item: stack[-1] for item, stack in stacks.items() if stack}


@given(st.lists(st.builds(Event, st.text(), st.just("asked"), NAMES, st.text(), weight=st.none() | st.floats(0.1, 99))))
def test_any_events_come_back_as_written(events):
    PATH.unlink(missing_ok=True)
    write(*events)
    assert stored() == events


def test_undoing_a_label_brings_back_the_skip_before_it():
    snapshot = Snapshot().after([Event("a", "skipped"), Event("a", "labelled", "x"), Event("a", "undone")])
    assert (snapshot.skipped, snapshot.labels, snapshot.answers["a"].action) == ({"a"}, {}, "skipped")


def test_a_tag_is_unknown_for_the_items_labelled_before_it_was_on_offer():
    def give(pool, **labels):
        with pool.transaction() as events:
            events += [Event(item, "labelled", tags) for item, tags in labels.items()]

    Path("pool.csv").write_text("id,x\na,1\nb,2\nc,3\nd,4\n")
    give(pool := open_pool("pool.csv", layout=Layout(kind="tags")), a=("card",), b=("fee",))
    assert pool.unknown_tags() == {}
    give(pool, c=("late",))
    give(pool, d=())
    assert pool.unknown_tags() == open_pool("pool.csv").unknown_tags() == {"a": {"late"}, "b": {"late"}}
    give(pool := open_pool("pool.csv", classes=["card", "fee", "late", "unused"]), a=("card",))
    assert pool.unknown_tags() == {"b": {"late", "unused"}, "c": {"unused"}, "d": {"unused"}}
    assert [event.item for event in pool.events()] == list("abcda")
