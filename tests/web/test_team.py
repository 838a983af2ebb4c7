"""Votes, the queue of doubts, notes, guidelines and reasons."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from fewlabel.modelling import second_opinions
from fewlabel.store.opening import open_pool

OTHER = {"small": "large", "large": "small"}


def size_of(item):
    return "large" if int(item) >= 1000 else "small"


def first(each):
    return [str(start + n) for n in range(each) for start in (0, 1000)]


def record(server, who, labels):
    server.project.record(pd.DataFrame({"id": list(labels), "label": list(labels.values()), "who": who}))


def doubts_of(client, item):
    """Once the model has judged this item."""
    client.sync_until(lambda _: any(row["id"] == item and row["doubt"] for row in client.post("doubts")["rows"]), 0.1)
    return client.post("doubts")


def ask_again(client):
    """Answers new items until it is dealt one that another person has answered, and gives that."""
    for _ in range(40):
        hand = client.sync_until(lambda view: len(view["hand"]) == 3)["hand"]
        if hand[0]["id"] in first(12):
            return hand[0]
        client.give(hand[0]["id"], size_of(hand[0]["id"]))
    pytest.fail("No second opinion was asked for.")


def test_a_second_person_is_asked_and_sees_nothing_of_the_first_answer(serve, write_pool, monkeypatch):
    monkeypatch.setattr(second_opinions, "OVERLAP", 0.5)
    write_pool(each=60, rule=["small", "large"] * 60)
    server = serve(votes=True, guess=["rule"])
    record(server, "one", {item: size_of(item) for item in first(12)})
    one, two = server.client(who="one"), server.client(who="two")
    asked = ask_again(two)
    item = asked["id"]
    one.give(item, action="note", note=f"surely {size_of(item)}")
    assert asked["isCheck"] and not asked["guess"] and not asked["sources"]
    assert "is a check" in two.post("why", 400, item=item) and one.post("why", item=item)["label"] == size_of(item)
    assert not {row["id"] for row in two.post("history")["rows"]} & {*first(12)}
    assert item not in [row["id"] for row in two.post("search", words=item)["rows"]]
    unseen = [row for row in two.post("search", words="100")["rows"] if row["id"] in first(12)]
    assert unseen and not re.search("small|large", json.dumps(unseen))
    why = two.post("why", item=unseen[0]["id"])
    assert why["withheld"] and not {example["id"] for example in why["examples"]} & {*first(12)}

    two.give(item, OTHER[size_of(item)])
    row = two.post("history")["rows"][0]
    assert {vote["who"]: vote["label"] for vote in row["votes"]} == {"one": size_of(item), "two": OTHER[size_of(item)]}
    assert row["label"] == size_of(item) and row["notes"] == [{"who": "one", "text": f"surely {size_of(item)}"}]
    people, team = server.project.labellers(), two.post("team")
    assert [person["accuracy"] for person in team["labellers"]] == pytest.approx(list(people.accuracy))
    assert team["confused"] == [["large", "small", 1]]

    assert item in [dealt["id"] for dealt in two.give(item, action="undo")["hand"]]
    assert item not in [dealt["id"] for dealt in two.give(item, action="skip")["hand"]]
    assert server.labels()[item] == size_of(item) and (item, "two") in server.session.pool.snapshot.declined


def test_with_votes_an_undo_or_a_correction_touches_only_ones_own_answer(serve, write_pool, without_a_model):
    def votes():
        return open_pool(server.pool).votes()["3"]

    write_pool()
    server = serve(votes=True)
    one, two = server.client(who="one"), server.client(who="two")
    one.give("3", "cat")
    assert not two.give("3", "dog", source="search")["refused"]
    one.give("3", "fox", source="history", was="cat")
    assert votes() == {"one": "fox", "two": "dog"} and two.post("doubts")["total"] == 1
    two.give("3", action="undo", source="search")
    assert votes() == {"one": "fox"}
    two.give("3", action="undo", source="search")
    one.give("3", action="undo", source="history")
    assert votes() == {"one": "cat"}

    two.give("3", "dog")
    one.give("3", "cat", source="doubts", was="dog")
    assert "one has labelled it meanwhile" in two.give("3", "dog", source="doubts", was="dog")["refused"]
    assert two.post("doubts")["total"] == 0 and open_pool(server.pool).settled_label("3") == "cat"


@pytest.mark.parametrize(
    ("kind", "small", "large"), [("classes", "a", "b"), ("tags", ["a"], ["b", "c"]), ("number", 1, 9)]
)
def test_a_wrong_label_leads_the_queue_until_it_is_kept(serve, write_pool, kind, small, large):
    write_pool(each=25)
    client = (server := serve(kind=kind)).client()
    server.project.record({item: large if int(item) >= 1000 or item == "7" else small for item in first(20)})
    queue = doubts_of(client, "7")
    row = queue["rows"][0]
    assert (row["id"], row["label"], queue["wrong"]) == ("7", large, 1)
    assert row["likelier"] == (pytest.approx(small, abs=1) if kind == "number" else small)
    assert not client.give("7", large, source="doubts", was=large)["refused"]
    assert "7" not in [row["id"] for row in client.post("doubts")["rows"]]
    assert server.project.suspects().set_index("id").doubt["7"] == 0


def test_two_people_read_guidelines_leave_notes_ask_why_and_settle(serve, join, write_pool):
    write_pool(each=20)
    Path("rules.txt").write_text("<b>Read</b> it twice.")
    classes = {"small": "under <i>1000</i>", "large": "the rest"}
    server = serve(token="a-token-of-some-length", votes=True, guidelines="rules.txt", classes=classes)
    record(server, "one", {item: size_of(item) for item in first(10)} | {"4": "large"})
    record(server, "two", {"1002": "small", "1003": "large"})
    one, two = join(server, "one"), join(server, "two")
    expect(two.locator("#guidelines")).to_contain_text("<b>Read</b> it twice.small under <i>1000</i>large the rest")

    item = two.shown()
    two.keyboard.press(";")
    two.keyboard.type("<u>odd</u>\n")
    assert two.answer("1") == item
    two.open("History")
    assert two.rows() == [item, "1003", "1002"]
    expect(two.locator(".row .remark").first).to_have_text("two <u>odd</u>")
    expect(two.locator(".row").last).to_contain_text("one: largetwo: smallConsensuslarge")

    expect(one.locator("#doubted")).to_contain_text("labels are in doubt")
    one.open("Doubts")
    rows = one.rows()
    assert {"4", "1002"} <= {*rows}
    one.locator('.row[data-id="4"] .content').click()
    one.keyboard.press("!")
    expect(one.locator("#reasons")).to_contain_text(re.compile("It looks like “small”.*What decided it.*weighed most"))
    one.keyboard.press("Escape")
    one.keys("1")
    one.locator('.row[data-id="1002"] .content').click()
    one.keys("Enter")
    labels = one.saved()
    assert (labels["4"], labels["1002"]) == ("small", "large")
    expect(two.locator('.row[data-id="1002"] .verdict')).to_have_text("Settledlarge")
    two.open("Results")
    expect(two.locator("#team")).to_contain_text(re.compile("one.*two.*Krippendorff's alpha is"))
