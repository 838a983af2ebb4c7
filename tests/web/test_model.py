"""What the page does with the model: review, advice, audits, finding, tasks and large pools."""

import io
import re
import zipfile
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import fewlabel
from fewlabel.errors import DataWarning
from fewlabel.modelling import working_set
from fewlabel.modelling.modeller import Suggestion
from fewlabel.web.server import Page


def size_of(item):
    return "large" if int(item) >= 1000 else "small"


def wait_for_the_model(client):
    return client.sync_until(lambda view: view["tasks"][0]["insight"])


def test_a_double_enter_confirms_one_number_in_the_review(serve, visit, write_pool):
    write_pool(label=[n if n < 8 else None for n in range(40)])
    page = visit(serve(kind="number"))
    expect(page.locator(".advice")).to_be_visible()
    page.open("Review")
    first, second, *_ = page.rows()
    page.in_one_go("5", "Enter", "Enter")
    assert page.saved()[first] == 5 and len(page.saved()) == 9
    page.glance()
    page.in_one_go("Enter", "Enter")
    assert second in page.saved() and len(page.saved()) == 10


def test_the_review_leads_to_all_its_rows_and_names_other_reviewers(serve, write_pool):
    write_pool(each=40, labelled=3)
    server = serve()
    one, two = server.client(), server.client()
    wait_for_the_model(one)
    one.post("leave")
    pages = [first := one.post("review", label="small"), one.post("review", label="small", start=first["later"])]
    items = [row["id"] for page in pages for row in page["rows"]]
    assert sorted(map(int, items)) == list(range(3, 40)) and pages[0]["total"] == 37
    one.post("review", label="small")
    assert (theirs := two.post("review", label="small"))["withheld"] == 30 and theirs["total"] == 7


def test_photos_are_a_grid_of_which_only_those_in_sight_are_confirmed(serve, visit, tiny_encoders, tmp_path):
    for n in range(50):
        name, colour = ("red", (200 + n, 0, 0)) if n < 46 else ("blue", (0, 0, 200 + n))
        (folder := tmp_path / "photos").mkdir(exist_ok=True)
        Image.new("RGB", (8, 8), colour).save(folder / f"{name} {n}.png")
    server = serve("photos", encoder=tiny_encoders.image)
    server.project.record(given := {f"{name} {n}.png": name for name, n in (("red", 0), ("red", 45), ("blue", 46))})
    page = visit(server, viewport={"width": 900, "height": 620})
    expect(page.locator(".advice")).to_be_visible()
    page.open("Review")
    page.locator("#toolbar select").select_option(page.locator("#toolbar option", has_text="red").text_content())
    expect(page.locator("#toolbar")).to_contain_text("1 to 30 of")
    rows, frame = page.rows(), page.locator(".rows").bounding_box()
    boxes = [row.bounding_box() for row in page.locator(".row").all()]
    in_sight = [
        row for row, box in zip(rows, boxes, strict=True) if box["y"] + box["height"] <= frame["y"] + frame["height"]
    ]
    assert boxes[0]["y"] == boxes[2]["y"] and 3 < len(in_sight) < len(rows)
    expect(page.locator(".row img").nth(len(in_sight) - 1)).to_have_js_property("naturalWidth", 8)
    page.keys("2")  # the first is fixed, and stays so
    page.glance()
    page.get_by_role("button", name="Confirm all in sight").dblclick()
    assert page.saved() == given | dict.fromkeys(in_sight, "red") | {rows[0]: "blue"}
    page.keyboard.press("Control+z")
    assert page.saved() == given | {rows[0]: "blue"}

    columns, current = sum(box["y"] == boxes[0]["y"] for box in boxes), page.locator(".row[aria-current=true]")
    for key, place in (("ArrowDown", 1 + columns), ("ArrowLeft", columns), ("ArrowUp", 0), ("ArrowRight", 1)):
        page.keyboard.press(key)
        expect(current).to_have_attribute("data-id", rows[place])
    page.keyboard.press("Space")
    assert page.locator("dialog[open] img").bounding_box()["height"] > 500
    page.keyboard.press("Space")
    page.keyboard.press("Control+y")
    assert page.saved() == given | dict.fromkeys(in_sight, "red") | {rows[0]: "blue"}


def test_the_page_shows_the_curve_advice_guesses_and_suspects_of_status(serve, visit, write_pool):
    labels = ["large"] + ["large", "small"] * 39 + ["large"] + [""] * 40  # the first is wrong
    write_pool(each=60, label=labels, rule=["small", "large"] * 60)
    page = visit(server := serve(guess=["rule"]))
    review = server.project.status().tasks[0].review
    curve, [source] = review.curve, review.sources
    model = page.locator("#model")
    expect(model.locator(".measure")).to_have_text(curve.in_words())
    expect(model.locator(".curve")).to_have_accessible_name(
        re.compile("at 20 labels, .* at 40 labels, .* at 80 labels")
    )
    expect(model).not_to_contain_text("F1")
    expect(model.locator(".advice b")).to_have_text("You can stop." if review.reason.enough else "Keep going.")
    expect(page.locator("#guesses")).to_contain_text(re.compile(f"rule 120 guesses.*{source.value:.0%} of items right"))
    page.get_by_role("button", name="Settle them").click()
    expect(page.locator(".row")).to_have_text([re.compile("Keep large.*Take small")])
    page.keys("Shift+Enter")
    expect(page.locator("#doubted")).to_have_count(0)
    assert page.saved()["0"] == "small"


def test_an_audit_resumes_after_a_restart(serve, write_pool, monkeypatch):
    monkeypatch.setattr("fewlabel.web.app.AUDIT_ITEMS", 10)
    write_pool(each=60, labelled=6)
    client = (server := serve()).client()
    wait_for_the_model(client)
    client.post("audit")
    audited = []
    while (view := client.sync_until(lambda view: view["hand"]))["tasks"][0]["auditLeft"]:
        item = view["hand"][0]
        assert item["isCheck"] and not item["guess"]
        audited.append(item["id"])
        client.give(item["id"], size_of(item["id"]))
        if len(audited) == 3:
            server.stop()
            server.start()
            assert wait_for_the_model(client)["tasks"][0]["auditLeft"] == 7
    accuracy = server.project.status().tasks[0].review.audit.accuracy
    assert len(set(audited)) == accuracy.items == 10 and accuracy.value == 1 > accuracy.low


def test_a_rare_class_is_found(serve, visit):
    x = np.random.default_rng(0).normal(size=(300, 2)) + np.repeat([[0, 0], [6, 0], [0, 12]], [147, 147, 6], axis=0)
    labels = {0: "left", 1: "left", 150: "right", 151: "right", 299: "rare"}
    pd.DataFrame({"id": range(300), "x": x[:, 0], "y": x[:, 1], "label": map(labels.get, range(300))}).to_csv(
        "pool.csv", index=False
    )
    page = visit(serve())
    page.get_by_role("button", name="Find a class").click()
    page.keyboard.type("rare\n")
    expect(page.locator("#toolbar")).to_contain_text("Showing the items most like rare")
    assert all(int(page.enter("rare")) >= 294 for _ in range(4))
    page.get_by_role("button", name="Stop finding").click()
    expect(page.get_by_role("button", name="Find a class")).to_be_visible()


def test_the_command_takes_a_strategy(write_pool, cli, client_at, monkeypatch):
    def take_a_hand(page):
        client = client_at(urlsplit(page.url).port)
        wait_for_the_model(client)
        client.post("leave")
        reasons.extend(page.session.pool.snapshot.asked[item].detail for item in client.hand())

    reasons = []
    write_pool(labelled=3)
    monkeypatch.setattr(Page, "wait", take_a_hand)
    assert "entropy" in cli("label pool.csv --no-browser --port 0 --strategy entorpy", code=2).err
    cli("label pool.csv --no-browser --port 0 --strategy entropy")
    assert reasons[0].startswith("entropy: ")


def test_all_tasks_deals_across_them(serve, visit, write_pool):
    write_pool(each=18, shop=[f"shop {n // 12}" for n in range(36)])
    page = visit(server := serve(task="shop", classes=["small", "large"]))
    page.shown()
    page.get_by_label("Task").select_option("All tasks")
    items = [page.answer("2" if int(page.shown()) >= 1000 else "1") for _ in range(8)]
    assert page.saved() == {item: size_of(item) for item in items}
    assert len({server.session.pool.task_of(item) for item in items}) == 3


def test_suggested_tags_start_ticked_only_once_they_are_mostly_right(serve, visit, write_pool):
    write_pool(each=60, label=["near", "far; large"] + [""] * 118)
    page = visit(server := serve(kind="tags"))
    page.suggested()
    expect(page.locator("#submit")).to_contain_text("No tag")
    tags_of = {"small": ["near"], "large": ["far", "large"]}
    server.project.record({item: tags_of[size_of(item)] for n in range(1, 40) for item in (n, 1000 + n)})
    expect(page.locator("#model .curve")).to_be_visible()
    item = page.suggested()
    expect(page.locator("#field-note")).to_have_text(f"Ticked: {', '.join(tags_of[size_of(item)])}.")
    page.answer("Enter")
    assert list(page.saved()[item]) == tags_of[size_of(item)]

    page.open("Review")
    first, second, *_ = page.rows()
    page.keys("Escape", "Shift+Enter")  # the person's own ticks beat the row's
    assert [list(page.saved()[row]) for row in (first, second)] == [[], tags_of[size_of(second)]]


@pytest.mark.parametrize(("kind", "suggestion", "stored"), [("tags", ["urgent"], ("uk",)), ("classes", "urgent", "uk")])
def test_a_suggestion_that_arrives_during_typing_is_not_stored(
    serve, visit, write_pool, without_a_model, monkeypatch, kind, suggestion, stored
):
    write_pool(label=["urgent"] + [""] * 39)
    page = visit(serve(kind=kind))
    item = page.shown()
    page.keyboard.type("u")
    monkeypatch.setattr("fewlabel.web.views._suggestion", lambda *_: Suggestion(suggestion, 0.9))
    page.wait_for_event("response", lambda reply: '"confidence":0.9' in reply.text())
    page.wait_for_event("request")  # which follows once the page has drawn that reply
    page.keyboard.type("k\n\n" if kind == "tags" else "k\n")
    expect(page.locator("#options [aria-selected=true], .suggested")).to_contain_text("urgent")  # on the next item
    assert page.saved()[item] == stored


def test_an_idle_page_encodes_the_rest_of_a_large_pool(serve, tiny_encoders, monkeypatch):
    monkeypatch.setattr(working_set, "MOST_FIRST_ITEMS", 40)
    pd.DataFrame({"text": [f"the text of item {n}" for n in range(400)], "label": ["a", "b"] + [""] * 398}).to_csv(
        "pool.csv", index=False
    )
    server, shares = serve(encoder=tiny_encoders.text), []
    client, publish = server.client(), server.session.worker._publish
    monkeypatch.setattr(server.session.worker, "_publish", lambda **found: shares.append(found) or publish(**found))
    client.sync_until(lambda _: {"encoded": None} in shares, pause=0.25)
    assert [found["encoded"] for found in shares if "encoded" in found][-2:] == [1, None]
    assert 0.1 < next(found["encoded"] for found in shares if "encoded" in found) < 0.7
    client.post("leave")
    assert sum(entry["count"] for entry in client.post("review")["classes"]) == 398


def test_the_downloads_of_several_tasks_are_what_the_dialog_says(serve, write_pool):
    write_pool(each=6, shop=["north"] * 6 + ["south"] * 6)
    client = (server := serve(task="shop", separate=True)).client(task="north")
    client.give("0", "small")
    wait_for_the_model(client)
    for name in ("predictions.csv", "predictor.zip"):
        reply = client.request(client.path(f"download/{name}"))
        assert reply.status == 400 and b"needs labels of two classes" in reply.body
    client.give("1000", "large")
    with pytest.warns(DataWarning, match="get no predictions: south"):
        predictions = pd.read_csv(io.BytesIO(client.request(client.path("download/predictions.csv")).body))
    assert dict(zip(predictions.id, predictions.label, strict=True)) == {
        n: size_of(n) for n in (0, 1, 2, 1000, 1001, 1002)
    }
    server.project.record({3: "low", 1003: "high"})
    client.post("sync")
    zipfile.ZipFile(io.BytesIO(client.request(client.path("download/predictor.zip")).body)).extractall()
    items = pd.DataFrame({"shop": ["north", "south"], "a": [4, 1004], "b": [0.6, 143.4]})
    assert fewlabel.load("predictor").predict(items).tolist() == ["small", "high"]
