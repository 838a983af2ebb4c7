"""The review, the search and the history."""

import pytest
from playwright.sync_api import expect


def test_a_review_shows_each_row_once_while_answers_change_the_model(serve, write_pool):
    write_pool(each=89, labelled=3)
    client = serve().client()
    client.sync_until(lambda view: view["tasks"][0]["insight"])
    seen, cursor = [], 0
    while cursor is not None:
        page = client.post("review", label="small", start=cursor)
        seen, cursor = seen + [row["id"] for row in page["rows"]], page["later"]
        for row in page["rows"][:4]:
            client.give(row["id"], "large", source="review")
    assert sorted(map(int, seen)) == list(range(3, 89))  # with those in the tab's own hand


@pytest.mark.usefixtures("without_a_model")
def test_a_class_that_tasks_share_is_renamed_in_all_and_its_history_follows(serve, visit, write_pool):
    write_pool(each=4, labelled=4, person=[1] * 6 + [2] * 2)
    page = visit(server := serve(task="person"))
    expect(page.locator("#task option")).to_have_text(["person 1", "person 2", "All tasks"])
    page.open("History")
    page.locator("#toolbar select").select_option("small")
    expect(page.locator(".row .tag")).to_have_text(["small"] * 3)
    rows = page.rows()
    page.get_by_title("Rename or merge small").click()
    expect(page.locator("dialog[open]")).to_contain_text("Its 4 labels, in all 2 tasks, will get the new name")
    page.keyboard.type("tiny\n")
    expect(page.locator(".row .tag")).to_have_text(["tiny"] * 3)
    expect(page.locator("#toolbar select")).to_have_value("tiny")
    assert page.rows() == rows and set(server.labels().values()) == {"tiny", "large"}


@pytest.mark.usefixtures("without_a_model")
def test_an_item_of_another_task_is_found_and_gets_that_tasks_classes(serve, visit, write_pool):
    write_pool(each=2, label=["cat", "", "fox", ""], person=[1, 1, 2, 2])
    page = visit(serve(task="person", separate=True))
    page.shown()
    page.open("Search")
    page.get_by_label("Words to look for").fill("1001")
    page.keyboard.press("Enter")
    assert page.rows() == ["1001"]
    expect(page.locator(".row .task")).to_have_text("person 2")
    page.keys("1")
    assert page.saved()["1001"] == "fox"


@pytest.mark.usefixtures("without_a_model")
def test_a_refused_undo_leaves_the_stored_label_in_its_row(serve, visit, write_pool):
    write_pool()
    colleague = (server := serve(classes=["cat", "dog", "fox"])).client(who="two")
    colleague.give("0", "cat")
    page = visit(server, "#history")
    page.rows()
    page.keys("2")
    page.saved()
    colleague.give("0", "fox")
    expect(page.locator(".row")).to_contain_text("fox")
    page.keys("ArrowLeft")
    expect(page.locator("#refusals")).to_contain_text("answered this item since")
    expect(page.locator(".row")).to_contain_text("fox")
    expect(page.locator("#options").get_by_role("option", selected=True)).to_have_text("3fox")
    assert page.saved() == {"0": "fox"}
