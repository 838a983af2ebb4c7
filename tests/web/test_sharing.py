"""Several people and several commands on one store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

from fewlabel.data.reading import Layout
from fewlabel.live import assignment
from fewlabel.modelling.asking import Asker
from fewlabel.planning import campaign
from fewlabel.store import database as store
from fewlabel.store import snapshot
from fewlabel.store.opening import open_pool
from fewlabel.store.settings import Setup

TERMS = {"budget": 30, "task_cost": 4, "label_cost": 1, "new_task_labels": 3}


def label_all(client):
    """Until nothing is left for anyone."""
    items = []
    while hand := client.sync_until(lambda view: view["empty"] not in ("preparing", "held"))["hand"]:
        items.append(hand[0]["id"])
        assert client.give(items[-1], "large" if int(items[-1]) >= 1000 else "small")["refused"] is None
    return items


def test_four_people_never_get_the_same_item_nor_a_copy_unless_by_chance(serve, write_pool):
    write_pool(each=20, a=[n // 2 for n in range(40)], b=0.5)
    server = serve()
    with ThreadPoolExecutor() as threads:
        done = [item for items in threads.map(label_all, [server.client() for _ in range(4)]) for item in items]
    values = pd.read_csv("pool.csv", dtype=str).set_index("id").a[done]
    assert set(map(int, values)) == set(range(20)) and sorted(server.labels()) == sorted(done)
    assert values.drop(server.session.pool.snapshot.audited.keys() & set(done)).is_unique


def test_an_answer_sent_again_counts_once_even_after_a_restart(serve, write_pool):
    write_pool()
    client = (server := serve()).client()
    client.post("sync", answer=(first := client.answer("3", "cat")))
    client.give("3", "dog")
    client.post("sync", answer=first)
    server.stop()
    server.start()
    client.post("sync", answer=first)
    assert server.labels() == {"3": "dog"} and len(server.events("labelled")) == 2


def test_undo_restores_the_earlier_label_but_never_removes_anothers(serve, write_pool):
    write_pool()
    server = serve()
    one, two = server.client(who="one"), server.client(who="two")
    one.give("3", "cat")
    two.give("3", "dog")
    assert "answered this item since" in one.give("3", action="undo")["refused"]
    two.give("3", action="undo")
    two.give("3", action="skip")
    [row] = two.post("history")["rows"]
    assert (row["id"], row["label"], row["who"]) == ("3", "cat", "one")
    assert "3" in [item["id"] for item in one.give("3", action="undo")["hand"]] and server.labels() == {}


def test_items_come_back_when_their_page_closes_or_falls_silent(serve, write_pool, monkeypatch):
    def minutes_pass(minutes):
        later = (datetime.fromisoformat(snapshot.now()) + timedelta(minutes=minutes)).isoformat()
        for module in (snapshot, assignment):
            monkeypatch.setattr(module, "now", lambda: later)

    write_pool(each=1)
    server = serve()
    one, two = server.client(), server.client()
    items = set(one.hand())
    assert len(items) == 2 and two.post("sync")["empty"] == "held"
    one.post("leave")
    assert set(two.hand()) == items
    for _ in range(3):
        minutes_pass(6)
        assert one.hand() == [] and set(two.hand()) == items
    minutes_pass(11)
    assert server.session.pool.snapshot.pending == set()


def test_the_page_shares_the_store_with_select_and_record(serve, write_pool, cli):
    write_pool(each=5)
    client = (server := serve()).client()
    hand = client.sync_until(lambda view: len(view["hand"]) == 3)["hand"]
    cli("select pool.csv -n 20")
    batch = pd.read_csv("batch.csv", dtype=str)
    assert len(batch) == 7 and not set(batch.id) & {item["id"] for item in hand}
    batch.assign(label="Cat").to_csv("batch.csv", index=False)
    cli("record pool.csv batch.csv --head centroid")
    [task] = client.give(hand[0]["id"], "cat")["tasks"]
    assert [(entry["name"], entry["count"]) for entry in task["classes"]] == [("Cat", 8)]
    assert open_pool(server.pool).setup.head == "centroid"


def test_answers_neither_wait_for_the_model_nor_replay_the_store(serve, write_pool, monkeypatch):
    stuck, read, events = threading.Event(), [], store.Store.events
    monkeypatch.setattr(assignment, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(Asker, "ask", lambda *_: stuck.wait() and [])
    write_pool(each=100, labelled=90)
    client = serve().client()
    monkeypatch.setattr(store.Store, "events", lambda *arguments: read.extend(found := events(*arguments)) or found)
    try:
        assert len(label_all(client)) == 20 and read == []
    finally:
        stuck.set()


def test_review_is_least_sure_first_and_shares_no_item(serve, write_pool):
    write_pool(each=60, labelled=3)
    server = serve()
    one, two = server.client(), server.client()
    one.sync_until(lambda view: view["tasks"][0]["insight"])
    one.post("audit")
    mine, theirs = (client.post("review", label="small")["rows"] for client in (one, two))
    confidences = [row["guess"]["confidence"] for row in mine + theirs]
    assert len(mine) == 30 and theirs and confidences == sorted(confidences)
    items = [row["id"] for row in mine + theirs]
    assert len(set(items)) == len(items) and not set(items) & {event.item for event in server.events("queued")}


@pytest.mark.parametrize(
    ("item", "label", "message"),
    [("nowhere", "a", "no item"), ("3", " ", "needs a name"), ("3", "?", "needs a name"), ("3", 1.5, "is now classes")],
)
def test_a_bad_answer_changes_nothing(serve, write_pool, item, label, message):
    write_pool(labelled=1)
    server = serve()
    assert message in server.client().give(item, label)["refused"] and len(server.labels()) == 2


def test_renaming_keeps_the_credit_and_stays_within_a_separate_task(serve, write_pool):
    write_pool(each=2, labelled=2, shop=["north", "north", "south", "south"])
    server = serve(task="shop", separate=True)
    client = server.client(task="north", who="one")
    client.give("0", "large")
    server.client(task="north", who="two").post("rename", old="large", new="Large")
    assert server.labels() == {"0": "Large", "1000": "Large", "1": "small", "1001": "large"}
    assert open_pool(server.pool).snapshot.labels["0"].who == "one"
    assert "no class 'small'" in client.post("rename", 400, old="small", new="x")


def test_merging_listed_classes_changes_the_stored_list(serve, write_pool):
    write_pool(labelled=1)
    server = serve(classes=["small", "medium", "large"])
    server.client().post("rename", old="small", new="MEDIUM")
    assert server.labels() == {"0": "medium", "1000": "large"}
    assert list(open_pool(server.pool).class_counts(None)) == ["medium", "large"]


def test_four_people_cannot_overspend_a_campaign(serve, write_pool):
    write_pool(each=30, shop=[f"shop {n // 12}" for n in range(60)])
    campaign.agree(open_pool("pool.csv", layout=Layout(task="shop")), TERMS)
    server = serve()
    clients = [server.client(task="shop 0") for _ in range(4)]
    with ThreadPoolExecutor() as threads:
        done = [item for items in threads.map(label_all, clients) for item in items]
    money = campaign.standing(pool := open_pool(server.pool))
    assert len(set(done)) == len(done) and 30 - 5 < money.spent <= 30 and money.promised == 0

    refusals = [clients[0].give(item, "small", source="review")["refused"] for item in pool.row_of if item not in done]
    assert "no money left" in refusals[-1] and campaign.standing(open_pool(server.pool)).spent <= 30
    assert clients[0].give(done[0], "other", source="history")["refused"] is None  # a correction is free


def test_a_campaign_that_starts_while_the_page_is_open_binds_it(serve, write_pool):
    write_pool(shop="north")
    client = serve(task="shop").client(task="north")
    client.give("0", "small")
    with open_pool(Path("pool.csv"), setup=Setup(campaign=TERMS | {"budget": 9})).transaction():
        pass
    assert len(label_all(client)) == 4 and client.post("sync")["money"]["left"] == 0


def test_an_answer_from_before_the_pool_was_renumbered_is_refused(serve, write_pool):
    write_pool()
    client = (server := serve()).client()
    seen = client.sync_until(lambda view: view["hand"])["hand"][0]
    server.stop()
    pool = pd.read_csv("pool.csv")
    pool.assign(id=pool.id[::-1].values).to_csv("pool.csv", index=False)
    server.start()
    answer = client.answer(seen["id"], "cat") | {"seen": seen["seen"]}
    assert "no longer the one that you saw" in client.post("sync", answer=answer)["refused"] and server.labels() == {}


def test_the_project_that_serves_the_page_sees_its_labels(serve, write_pool):
    write_pool()
    client = (server := serve()).client()
    client.give("3", "cat")
    server.project.record({4: "Cat"})
    assert server.project.labels() == {"3": "cat", "4": "cat"} and client.post("sync")["tasks"][0]["labelled"] == 2
