"""The page in Chromium, as a person uses it."""

import re
import shutil
import sqlite3
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import fewlabel
from fewlabel.live import session

SIZES = ["small", "large"]


def size_of(item):
    return SIZES[int(item) >= 1000]


def test_texts_from_the_first_run_to_the_last_item(serve, visit, tiny_encoders):
    markup = "<img src=x onerror=alert(1)> & <b>bold</b>"
    pd.DataFrame({"text": [f"{markup} {n}" for n in range(5)]}).to_csv("texts.csv", index=False)
    page = visit(server := serve("texts.csv", encoder=tiny_encoders.text))
    expect(page.get_by_text("Give your first label")).to_be_visible()
    expect(page.locator(".item .text")).to_contain_text(markup)
    labels = {page.enter("refund"): "refund", page.enter("<i>late</i>"): "<i>late</i>", page.answer("1"): "refund"}
    expect(page.locator(".counts li")).to_have_text(["refund2", "<i>late</i>1"])
    expect(page.locator("main img, main b, i")).to_have_count(0)

    skipped = page.answer("ArrowRight")
    page.keyboard.press("ArrowLeft")
    assert page.answer("2") == skipped
    page.keyboard.press("Control+z")
    assert page.enter("REF\t") == skipped
    last = page.answer("ArrowRight")
    expect(page.get_by_text("Nothing is left to label")).to_be_visible()
    assert page.saved() == labels | {skipped: "refund"}
    assert server.session.pool.snapshot.skipped == {last}


def test_images(serve, visit, tiny_encoders, write_images):
    write_images("photos", "a #1 & more.png", "b.tiff", "c.jpg")
    page = visit(serve("photos", encoder=tiny_encoders.image, classes=["whole", "scratched"]))
    labels = {}
    for name in ("scratched", "whole", "whole"):
        expect(page.locator(".item img")).to_have_js_property("naturalWidth", 8)
        item = page.shown()
        page.get_by_role("option", name=name).click()
        labels[item] = name
    assert page.saved() == labels and len(labels) == 3


def test_numbers_for_the_rows_of_a_table(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve())
    expect(page.locator(".item dt")).to_have_text(["a", "b"])
    page.get_by_role("button", name="Numbers").click()
    for typed, complaint in (("many", "Type a number"), ("1,234", "thousands")):
        page.locator("#field").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#field-note")).to_contain_text(complaint)
    page.keyboard.press("Escape")
    labels = {page.enter(typed): number for typed, number in (("12", 12), ("0", 0), ("-1,5", -1.5))}
    page.saved()
    while "The model expects" not in page.locator("#field-note").text_content():
        page.suggested()
    page.keyboard.press("Enter")  # must not record the estimate
    assert page.saved() == labels and server.session.pool.kind == "number"


def test_type_ahead_among_many_listed_classes(serve, visit, write_pool):
    write_pool()
    page = visit(serve(classes=[*(f"topic {n}" for n in range(40)), "card_lost", "lost", "7"]))
    labels = {page.enter("lo ca\t"): "card_lost", page.enter("Lost"): "lost", page.answer("7"): "7"}
    labels[page.enter("card")] = "card_lost"
    page.shown()
    page.keyboard.type("lost")
    page.keyboard.press("ArrowDown")
    labels[page.answer("Enter")] = "card_lost"
    page.shown()
    page.keyboard.type("unheard of\n")
    expect(page.locator("#field-note")).to_contain_text("allows no others")
    assert page.saved() == labels


def test_a_key_held_down_answers_one_item(serve, visit, write_pool):
    write_pool()
    page = visit(serve(classes=SIZES))
    for _ in range(3):
        page.shown()
        page.keyboard.down("1")
    assert len(page.saved()) == 1


def test_correcting_renaming_and_merging_by_keyboard(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve())
    first, second, third = (page.enter(name) for name in ("cat", "dog", "dgo"))
    page.keyboard.press("[")
    expect(page.locator(".row .tag")).to_have_text(["dgo", "dog", "cat"])
    page.keys("ArrowDown", "1")
    assert page.saved() == {first: "cat", second: "cat", third: "dgo"}
    page.keyboard.press("ArrowLeft")
    assert page.saved()[second] == "dog"

    for old, new, button in (("dgo", "Dog", "Merge"), ("cat", "kitten", "Rename")):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(".counts button:focus", has_text=old).count():
                break
        page.keyboard.press("Enter")
        page.keyboard.type(new)
        expect(page.locator("dialog[open] .primary")).to_have_text(button)
        page.keyboard.press("Enter")
        expect(page.locator(".counts button", has_text=old)).to_have_count(0)
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["1kitten", "2dog"])
    assert server.labels() == {first: "kitten", second: "dog", third: "dog"}


def test_enter_takes_the_suggestion(serve, visit, write_pool):
    write_pool(each=30, labelled=6)
    page = visit(serve())
    item = page.suggested()
    expect(page.locator(".option.suggested")).to_contain_text(size_of(item))
    page.answer("Enter")
    assert page.saved()[item] == size_of(item)
    expect(page.locator("#model")).to_contain_text(re.compile(r"Always guessing.*range is wide.*Keep going"))


def test_review_and_downloads(serve, visit, write_pool):
    write_pool(each=12, labelled=3)
    page = visit(serve())
    expect(page.locator(".advice")).to_be_visible()
    page.get_by_role("link", name="Review").click()
    expect(page.locator("#toolbar select")).to_have_value(re.compile("large"))
    page.glance()
    first, second, *rest = (row.get_attribute("data-id") for row in page.locator(".row").all())
    assert {size_of(item) for item in (first, second, *rest)} == {"large"}
    page.keys("Enter", "1")
    expect(page.locator(".verdict:has(.given)")).to_have_text(["Confirmedlarge", "Fixedsmall"])
    labels = page.saved()
    assert (labels[first], labels[second]) == ("large", "small")
    page.keyboard.press("PageDown")
    expect(page.locator("#toolbar select")).to_have_value(re.compile("small"))

    page.get_by_role("button", name="Download").click()
    for name in ("Labels", "Predictions", "Predictor"):
        with page.expect_download() as download:
            page.get_by_role("button", name=re.compile(f"^{name}")).click()
        download.value.save_as(download.value.suggested_filename)
    assert dict(pd.read_csv("labels.csv", dtype=str)[["id", "label"]].values) == labels
    assert pd.read_csv("predictions.csv").source.value_counts().to_dict() == {"predicted": 16, "labelled": 8}
    zipfile.ZipFile("predictor.zip").extractall()
    assert fewlabel.load("predictor").predict([{"a": 2, "b": 0.3}]).tolist() == ["small"]


@pytest.mark.parametrize("is_closed", [False, True])
def test_answers_outlast_a_server_that_is_away(serve, visit, write_pool, is_closed):
    write_pool()
    page = visit(server := serve(classes=SIZES))
    labels = {page.answer("1"): "small"}
    page.saved()
    server.stop()
    labels |= {page.answer("2"): "large", page.answer("1"): "small"}
    expect(page.locator("#trouble")).to_contain_text(re.compile("not answering.*2 unsaved answers"))
    assert len(server.labels()) == 1
    if is_closed:
        page.close()
    server.start()
    if is_closed:
        page.reopen()
    assert page.saved() == labels and len(server.events("labelled")) == 3
    expect(page.locator("#trouble")).to_be_empty()


def test_a_locked_store_is_named_and_the_answer_follows(serve, visit, write_pool, monkeypatch):
    monkeypatch.setattr(session, "WAIT_SECONDS", 0.05)
    write_pool()
    page = visit(server := serve(classes=SIZES))
    page.shown()
    (other := sqlite3.connect(server.session.pool.store)).execute("BEGIN IMMEDIATE")
    item = page.answer("2")
    expect(page.locator("#trouble")).to_contain_text("Another program is using it")
    expect(page.locator("#saved")).to_have_text("Not saved")
    other.close()
    assert page.saved() == {item: "large"}


def test_refusals_name_their_item_and_do_not_stack(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve())
    page.shown()
    page.cut_off()
    items = [page.enter("cat"), page.enter("dog")]
    server.client().post("kind", kind="number")
    page.reconnect()
    expect(page.locator("#refusals .banner")).to_have_text(
        [re.compile(f"“dog” of “a {items[1]}, b .* was not saved. Nor was 1 earlier change.* is now number")]
    )
    page.keys("ArrowRight")  # whichever was on show by now
    expect(page.get_by_placeholder("Type a number")).to_be_visible()
    item = page.enter("3")
    assert item in items and page.saved() == {item: 3}


def test_a_campaign_shows_its_task_and_money_until_it_is_spent(serve, visit, write_pool, cli):
    write_pool(shop=["north"] * 20 + ["south"] * 20)
    cli("campaign pool.csv --task shop --budget 9 --task-cost 2 --new-task-labels 2")
    page = visit(serve(classes=SIZES))
    page.get_by_role("button", name="Label them here instead").click()
    expect(page.locator("#campaign")).to_contain_text("9 left of 9")
    shops = []
    while page.locator("article.item, .notice.done").evaluate("element => element.matches('article')"):
        shops.append(page.locator(".item .tag").text_content())
        expect(page.locator("#campaign")).to_contain_text(f"Current task {shops[-1]}")
        page.answer("1")
    left = 9 - len(shops) - 2 * len(set(shops))
    expect(page.locator("#campaign")).to_contain_text(f"{left} left of 9")
    assert len(page.saved()) == len(shops) and 0 <= left < 3


def test_a_shared_page_on_a_narrow_dark_screen(serve, visit, write_pool):
    write_pool(shop=["north"] * 20 + ["south"] * 20)
    server = serve(token="a-token-of-some-length", task="shop", classes=["a long name " * 9, "b"])
    page = visit(server, f"?token={server.token}", viewport={"width": 340, "height": 640}, color_scheme="dark")
    page.get_by_label("Your name").fill("second shift")
    page.keyboard.press("Enter")
    page.get_by_label("Task").select_option("south")
    expect(page.locator(".item .tag")).to_have_text("south")
    page.answer("1")
    page.saved()
    assert [event.who for event in server.events("labelled")] == ["second shift"] and page.url == server.url
    for view, content in (("History", ".row"), ("Label", ".item")):
        page.get_by_role("link", name=view).click()
        expect(page.locator(content)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 340
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50


def test_on_a_phone_hidden_classes_are_counted_and_a_long_name_hides_no_label(serve, visit, write_pool):
    write_pool()
    server = serve(classes=[f"topic {n}" for n in range(30)])
    server.client(who="a very long name " * 5).give("0", "topic 29")
    page = visit(server, viewport={"width": 340, "height": 640})
    expect(page.locator("#more-options")).to_have_text(re.compile(r"2\d more"))
    page.locator("#options").evaluate("list => list.scrollBy(0, 10000)")
    expect(page.locator("#more-options")).to_be_hidden()
    page.open("History")
    expect(page.locator(".row .tag")).to_be_in_viewport(ratio=1)
    assert page.locator(".row .tag").evaluate("tag => tag.scrollWidth <= tag.clientWidth")


def test_a_model_that_fails_is_named_and_labelling_goes_on(serve, visit, write_images, tiny_encoders):
    write_images("photos", "a.png", "b.png")
    fewlabel.Project("photos", encoder=shutil.copytree(tiny_encoders.image, "encoder")).status()
    Path("encoder/config.json").unlink()
    page = visit(serve("photos"))
    expect(page.locator("#model .error")).to_contain_text("config.json")
    item = page.enter("fine")
    assert page.saved() == {item: "fine"}
