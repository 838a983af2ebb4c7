"""Two browsers on one server."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.live import assignment

TOKEN = "a-token-of-some-length"


def test_the_name_is_asked_for_until_it_is_given(serve, visit, write_pool, without_a_model):
    write_pool()
    page = visit(server := serve(token=TOKEN, classes=["cat", "dog"]), f"?token={TOKEN}")
    for _ in range(3):
        expect(page.get_by_label("Your name")).to_be_focused()
        page.keyboard.press("Escape")
    page.get_by_label("Your name").fill("one")
    page.keyboard.press("Enter")
    page.answer("1")
    page.saved()
    assert [event.who for event in server.events("labelled")] == ["one"]


def test_two_people_share_a_page_at_another_loopback_address(serve, visit, join, write_pool, without_a_model):
    write_pool()
    try:
        server = serve(token=TOKEN, host="127.0.0.2", classes=["cat", "dog"])
    except FewlabelError as error:
        pytest.skip(f"this system has one loopback address ({error})")
    expect(visit(server).get_by_text("This page needs its token")).to_be_visible()
    one, two = join(server, "one"), join(server, "two")
    labels = {one.answer("1"): "cat", two.answer("2"): "dog"}
    one.saved()
    assert two.saved() == labels and len(labels) == 2 and one.url == server.url
    assert {(event.who, event.label) for event in server.events("labelled")} == {("one", "cat"), ("two", "dog")}


def test_two_answers_to_one_item_both_show_until_someone_settles_it(serve, join, write_pool, without_a_model):
    write_pool()
    one, two = (join(server, who) for server in [serve(token=TOKEN, classes=["cat", "dog"])] for who in ("one", "two"))
    item = one.shown()
    two.open("Search")
    two.get_by_label("Words to look for").fill(item)
    two.keyboard.press("Enter")
    assert two.rows()[0] == item
    two.keys("2")
    expect(one.locator(".counts li")).to_have_text(["cat0", "dog1"])  # the page has heard, and the item stays
    assert one.answer("1") == item
    expect(one.locator("#doubted")).to_contain_text("1 label is in doubt")
    two.get_by_role("button", name="Settle them").click()
    expect(two.locator(".row .votes")).to_have_text(["two: dogone: cat"])
    two.keys("2")
    expect(two.locator("#doubted")).to_have_count(0)
    assert two.saved() == {item: "dog"}


def test_a_rename_reaches_a_review_that_has_not_heard_of_it(serve, join, write_pool):
    write_pool(each=12, labelled=3)
    one, two = (join(server, who) for server in [serve(token=TOKEN)] for who in ("one", "two"))
    expect(two.locator(".advice")).to_be_visible()
    two.open("Review")
    first, *_ = two.rows()
    two.cut_off()
    one.rename("large", "big")
    two.keys("Enter")
    two.reconnect()
    assert two.saved()[first] == "big" and set(two.saved().values()) == {"small", "big"}
    expect(two.locator("#toolbar option")).to_have_text([re.compile("big"), re.compile("small")])


def test_a_stale_confirm_is_refused(serve, join, write_pool, monkeypatch):
    write_pool(each=12, labelled=3)
    one, two = (join(server, who) for server in [serve(token=TOKEN)] for who in ("one", "two"))
    expect(one.locator(".advice")).to_be_visible()
    one.open("Review")
    first, *_ = one.rows()
    one.cut_off()
    monkeypatch.setattr(assignment, "REVIEW_SECONDS", 0)  # as after a long time in the background
    two.open("Search")
    two.get_by_label("Words to look for").fill(first)
    two.keyboard.press("Enter")
    assert two.rows() == [first]
    two.keys("1")
    assert two.saved()[first] == "small"
    one.keys("Enter")
    one.reconnect()
    expect(one.locator("#refusals")).to_contain_text("two has labelled it meanwhile")
    expect(one.locator(f'.row[data-id="{first}"]')).to_have_count(0)
    assert one.saved()[first] == "small"


def test_answers_made_offline_follow_a_merge_a_restart_and_its_undoing(serve, join, write_pool, without_a_model):
    write_pool()
    server = serve(token=TOKEN, classes=["spam", "junk", "not spam"])
    one, two = join(server, "one"), join(server, "two")
    early = one.answer("2")
    two.shown()
    two.cut_off()
    late, undone = two.answer("2"), two.answer("3")
    two.keyboard.press("ArrowLeft")
    one.rename("junk", "spam")
    server.stop()
    server.start()
    two.reconnect()
    assert two.saved() == {early: "spam", late: "spam"} and two.shown() == undone

    one.open("History")
    expect(one.locator(".row .tag")).to_have_text(["spam", "spam"])
    two.get_by_role("button", name="Undo the merge of “junk”").click()
    expect(one.locator(".row .tag")).to_have_text(["spam", "junk"])  # the history keeps up
    assert one.saved() == {early: "junk", late: "spam"}  # what was saved since the merge stays


def test_two_people_in_a_campaign_label_its_file_and_never_overspend(serve, join, write_pool, cli):
    write_pool(shop=["north"] * 20 + ["south"] * 20)
    cli("campaign pool.csv --task shop --budget 12 --task-cost 2 --new-task-labels 3 --out batch.csv")
    batch = pd.read_csv("batch.csv", dtype=str)
    server = serve(token=TOKEN, classes=["small", "large"])
    people, labelled = [join(server, who) for who in ("one", "two")], []
    people[0].get_by_role("button", name="Label them here instead").click()
    while working := [page for page in people if not page.locator(".notice.done").count()]:
        assert len(labelled) <= 10
        labelled += [page.answer("1") for page in working if page.locator("article.item").count()]
        people[0].wait_for_timeout(50)
    assert sorted(labelled) == sorted(people[0].saved()) and set(batch.id) <= set(labelled)
    shops = set(map(server.session.pool.task_of, labelled))
    assert len(labelled) + 2 * len(shops) == 12
    assert {event.who for event in server.events("labelled")} == {"one", "two"}

    batch.assign(label="large").to_csv("batch.csv", index=False)
    cli("record pool.csv batch.csv")
    expect(people[1].locator("#campaign")).to_contain_text("0 left of 12")
    assert len(server.labels()) == len(labelled)

    pool = server.session.pool
    more = [item for item in pool.row_of if pool.task_of(item) in shops and item not in labelled][:3]
    with pytest.warns(DataWarning, match="3 more than the campaign's budget of 12"):
        server.project.record(dict.fromkeys(more, "large"))
    expect(people[1].locator("#campaign")).to_contain_text("The labels cost 3 more than the budget. All are kept.")
