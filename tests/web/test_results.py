"""Estimates, targets and scales on the page."""

import re
import threading

import pytest
from playwright.sync_api import expect

from fewlabel.errors import FewlabelError


def size_of(item):
    return "large" if int(item) >= 1000 else "small"


def test_the_random_items_of_a_session_show_no_suggestion_and_count_in_the_estimate(serve, write_pool):
    write_pool(each=60, labelled=6, shop=["north"] * 60 + ["south"] * 60)
    client = (server := serve(exclude=["shop"])).client()
    client.sync_until(lambda view: view["tasks"][0]["insight"])
    refusal = client.post("estimate", 400)
    assert "drawn by chance" in refusal and "select" not in refusal
    checks = set()
    while len(checks) < 4:
        item = client.sync_until(lambda view: len(view["hand"]) == 3)["hand"][0]
        if item["isCheck"]:
            assert not item["guess"] and "is a check" in client.post("why", 400, item=item["id"])
            checks.add(item["id"])
            client.give(item["id"], "small")
            client.give(item["id"], action="undo")
        client.give(item["id"], size_of(item["id"]))
    drawn = server.session.pool.snapshot.drawn
    assert all({"turn", "chance", "of", "forecast"} <= drawn[item].facts.keys() for item in checks)
    table, shown = server.project.estimate("shop"), client.post("estimate", by="shop")
    assert table.attrs["notes"][0].startswith("From 4 random items") and shown["columns"] == ["shop"]
    for row in shown["rows"]:
        assert row["ends"] == pytest.approx(list(table.set_index(["shop", "label"]).loc[tuple(row["cells"][:2])]))
    assert len(shown["rows"]) == 4 and "no column 'shoe'" in client.post("estimate", 400, by="shoe")


def test_answers_do_not_wait_for_an_estimate(serve, write_pool, monkeypatch):
    def stuck(*_):
        began.set()
        may_end.wait()
        raise FewlabelError("Enough.")

    began, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr("fewlabel.exchange.estimating.estimate_table", stuck)
    write_pool(labelled=3)
    client = (server := serve()).client()
    client.sync_until(lambda view: view["tasks"][0]["insight"])
    (asking := threading.Thread(target=client.post, args=["estimate", 400])).start()
    try:
        assert began.wait(30)
        for _ in range(12):  # more than the model had chosen ahead
            client.give(item := client.hand()[0], size_of(item))
        assert len(server.labels()) == 18
    finally:
        may_end.set()
        asking.join()


def test_a_target_is_set_refused_and_cleared_and_an_audit_starts(serve, visit, write_pool):
    write_pool(each=60, labelled=10)
    server = serve()
    server.client().sync_until(lambda view: view["tasks"][0]["insight"])
    page = visit(server, "#results")
    expect(page.locator("#estimate")).to_contain_text("No labelled item was drawn by chance")
    page.get_by_label("Class of the target").select_option("large")
    page.get_by_label("Percent").select_text()
    page.keyboard.type("99.9\n")
    expect(page.locator("#target-error")).to_contain_text("99.9% recall for large with 90% confidence takes at least")
    assert not server.session.pool.setup.target
    page.get_by_label("Percent").select_text()
    page.keyboard.type("80\n")
    expect(page.locator("#promises .trade-off circle")).to_be_visible()
    expect(page.locator("#promises .advice")).to_have_text(str(server.project.status().promises))
    expect(page.locator("#model .advice")).to_contain_text("cannot show the target yet")
    page.get_by_role("button", name="Clear", exact=True).click()
    expect(page.locator("#promises")).to_be_empty()
    page.locator("#estimate button").click()
    expect(page.locator("article.item")).to_contain_text("A check")
    page.answer("1")
    page.open("Results")
    expect(page.locator("#estimate tbody tr")).to_have_text([re.compile(r"large\d.*% to"), re.compile("small")])


def test_a_scale_is_in_its_order_and_each_key_is_its_number(serve, visit, write_pool, without_a_model):
    write_pool(label=[4, 2, 4, -1, 1] + [""] * 35)
    page = visit(serve(kind="ordered"))
    expect(page.locator("#options .option")).to_have_text(["-1", "11", "22", "44"])
    given = {page.answer("4"): "4", page.enter("9"): "9", page.enter("10"): "10"}
    expect(page.locator("#options .option")).to_have_text(["-1", "1", "22", "44", "99", "10"])
    assert given.items() <= {item: str(label) for item, label in page.saved().items()}.items()
    page.glance()
    page.keyboard.type("good\n")
    expect(page.locator("#refusals")).to_contain_text("is no whole number")
