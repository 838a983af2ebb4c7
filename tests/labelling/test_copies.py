"""One store in a synced folder, used on two machines."""

import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest

import fewlabel
from fewlabel import DataWarning
from fewlabel.live.classes import rename_events
from fewlabel.store.database import Event

STORE = "pool.csv.fewlabel.db"
FIRST = {"0": "cat", "1": "dog"}


def project(folder, **options):
    return fewlabel.Project(f"{folder}/pool.csv", **options)


def labels(folder):
    return {str(item): label for item, label in project(folder).labels().items()}


def sync(name="pool.csv.fewlabel (conflicted copy).db"):
    return shutil.copy(f"there/{STORE}", f"here/{name}")


@pytest.fixture(autouse=True)
def two_machines(private_folders):
    """Both have the first labels. A warning that no test expects is a failure."""
    Path("here").mkdir()
    pd.DataFrame({"id": range(12), "a": [n**2 / 7 for n in range(12)]}).to_csv("here/pool.csv", index=False)
    project("here").record(FIRST)
    shutil.copytree("here", "there")
    with warnings.catch_warnings(action="error", category=DataWarning):
        yield


@pytest.mark.parametrize(
    "added",
    [
        " (LAPTOP's conflicted copy 2026-01-05)",
        " (In Konflikt stehende Kopie von LAPTOP 2026-01-05)",
        "-LAPTOP-7Q2",
        ".sync-conflict-20260105-101500-LAPTOP7",
        " (1)",
        " 2",
    ],
)
def test_a_conflicted_copy_is_taken_in_once(added):
    project("here", who="ann").record({2: "cat"})
    project("there", who="bob").record({3: "dog", 4: "bird", 5: "?"})
    sync(f"pool.csv.fewlabel{added}.db")
    with pytest.warns(DataWarning, match="two machines at once. 3 answers were taken in"):
        assert labels("here") == FIRST | {"2": "cat", "3": "dog", "4": "bird"}
    history = project("here").export("history.csv", history=True)
    assert len(history) == 6 and history.who.tolist()[2:] == ["ann", "bob", "bob", "bob"]
    assert b"LAPTOP" not in Path("history.csv").read_bytes() + Path("here", STORE).read_bytes()


@pytest.mark.parametrize("is_open", [False, True])
def test_labels_that_a_sync_overwrote_come_back(is_open):
    (here := project("here")).record({2: "cat"})
    project("there").record({3: "dog"})
    sync(STORE)
    with pytest.warns(DataWarning, match="1 answers were taken in"):
        (here if is_open else project("here")).record({4: "dog"})
    assert labels("here") == FIRST | {"2": "cat", "3": "dog", "4": "dog"}
    shutil.copytree("here", "there", dirs_exist_ok=True)
    assert labels("there") == labels("here")


def test_taking_turns_restoring_a_backup_and_starting_again_are_no_conflict():
    shutil.copy(f"here/{STORE}", "backup.db")
    project("there").record({3: "dog"})
    sync(STORE)
    project("here").record({2: "cat"})
    assert labels("here") == FIRST | {"2": "cat", "3": "dog"}
    shutil.move(f"here/{STORE}", "here/pool.csv.fewlabel-bad.db")
    shutil.copy("backup.db", f"here/{STORE}")
    project("here").record({4: "cat"})
    assert labels("here") == FIRST | {"4": "cat"}
    Path("here", STORE).unlink()
    project("here").record({5: "cat"})
    assert labels("here") == {"5": "cat"}


def test_a_damaged_mirror_is_made_again():
    for mirror in Path("cache/stores").iterdir():
        mirror.write_bytes(b"no database" * 100)
    project("there").record({3: "dog"})
    for item in (2, 4):
        project("here").record({item: "cat"})
    sync(STORE)
    with pytest.warns(DataWarning, match="2 answers were taken in"):
        assert len(labels("here")) == 5


def test_a_copy_that_somebody_works_with_is_their_own():
    project("here", store=sync("pool.csv.fewlabel-Bob.db")).record({2: "dog"})
    assert labels("here") == FIRST


def test_a_store_that_began_apart_is_named_and_taken_in_on_request():
    Path("there", STORE).unlink()
    project("there").record({3: "dog"})
    copy = sync("pool.csv.fewlabel 2.db")
    with pytest.warns(DataWarning, match="began apart"):
        assert labels("here") == FIRST
    shutil.move(copy, "here/pool.csv.fewlabel (conflict).db")
    with pytest.warns(DataWarning, match="1 answers were taken in"):
        assert labels("here") == FIRST | {"3": "dog"}


def test_the_later_of_two_answers_stands_and_both_are_kept():
    for folder, who, label, minutes in [("here", "ann", "cat", (1, 4)), ("there", "bob", "dog", (2, 3))]:
        with project(folder)._pool.transaction() as events:
            times = [f"2026-01-05T10:0{minute}:00+00:00" for minute in minutes]
            events += [Event(item, "labelled", label, who, at=at) for item, at in zip("23", times, strict=True)]
    sync()
    with pytest.warns(DataWarning, match="2 answers"):
        assert labels("here") == FIRST | {"2": "dog", "3": "cat"}
    assert project("here")._pool.disputed() == {item: {"ann": "cat", "bob": "dog"} for item in "23"}


def test_a_label_reaches_its_own_item_and_class():
    def rename(folder, old, new):
        with (pool := project(folder)._pool).transaction() as events:
            events += rename_events(pool, None, old, new, "ann")

    rename("here", "cat", "feline")
    rename("there", "dog", "hound")
    project("there").record({2: "cat", 3: "hound"})
    renumbered = pd.read_csv("here/pool.csv").assign(id=range(11, -1, -1))
    renumbered.to_csv("here/pool.csv", index=False)
    sync()
    with pytest.warns(DataWarning) as said:
        assert labels("here") == {"11": "feline", "10": "dog", "9": "feline", "8": "dog"}
    assert "2 answers were taken in" in str(said[-1].message)


def test_what_does_not_suit_this_store_stays_in_the_copy_until_it_does():
    project("here", classes=["cat", "dog"]).record({2: "cat"})
    project("there").record({3: "dog", 4: "bird"})
    sync()
    with pytest.warns(DataWarning, match="1 answers were taken in, and 1 do not suit.*'bird' is not in the class list"):
        assert labels("here") == FIRST | {"2": "cat", "3": "dog"}
    with pytest.warns(DataWarning, match="can now be deleted"):
        assert len(project("here", classes=["cat", "dog", "bird"]).labels()) == 5


def test_a_copy_that_is_still_arriving_changes_nothing():
    project("there").record({3: "dog"})
    (copy := Path(sync())).write_bytes(copy.read_bytes()[:5000])
    with pytest.warns(DataWarning, match="may have another machine's labels"):
        assert labels("here") == FIRST
