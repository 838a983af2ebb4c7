"""Every stored label is one that a person saw and meant: fast fingers, double presses and names that mislead."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("without_a_model")


@pytest.mark.parametrize("classes", [None, ["not spam", "spam", "irrelevant", "relevant"]], ids=["open", "listed"])
def test_enter_takes_what_was_typed_and_tab_completes(serve, visit, write_pool, classes):
    write_pool()
    page = visit(serve(classes=classes))
    labels = {page.enter(name): name for name in ("not spam", "spam", "irrelevant", "relevant")}
    labels[page.enter("irr\t")] = "irrelevant"
    assert page.saved() == labels


def test_with_a_list_a_stray_sign_matches_nothing_and_a_typo_gets_a_hint(serve, visit, write_pool):
    write_pool()
    page = visit(serve(classes=["top-up", "not spam", "refund"]))
    item = page.shown()
    for typed in ("-", "spam", "refnud"):
        page.keyboard.press("Escape")
        page.keyboard.type(f"{typed}\n")
        expect(page.locator("#field-note")).to_contain_text(f"There is no class “{typed}”")
    expect(page.locator("#field-note")).to_contain_text("Did you mean “refund”?")
    assert page.saved() == {}
    assert page.enter("\t") == item and page.saved() == {item: "refund"}


def test_a_first_number_is_asked_about_and_the_kind_can_change_while_that_loses_nothing(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve())
    page.shown()
    page.keyboard.type("7\n")
    expect(page.get_by_text("Is 7 the name of a class, or a number?")).to_be_visible()
    assert page.saved() == {}
    page.get_by_role("button", name="Classes").click()
    expect(page.locator(".counts li")).to_have_text(["71"])
    page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="Numbers").click()
    labels = {page.enter(typed): float(typed) for typed in ("10", "6", "1", "6.5", "3")}
    assert page.saved() == labels and len(server.events("labelled")) == 6

    page.get_by_role("button", name="Treat these labels as classes").click()
    labels[page.enter("unsure")] = "unsure"
    assert sorted(page.saved().values()) == ["1", "10", "3", "6", "6.5", "unsure"]
    assert "do not suit" in server.client().post("kind", 400, kind="number")


def test_a_digit_is_its_class_however_fast_the_next_key_and_a_slash_starts_a_name(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve())
    labels = {page.enter(name): name for name in ("cat", "dog")}
    for _ in range(2):
        labels[page.shown()] = "cat"
        page.in_one_go("1", "Enter")
    labels |= {page.enter("/2fa"): "2fa", page.enter("7"): "7", page.answer("2"): "dog", page.enter("75"): "75"}
    assert page.saved() == labels and len(server.events("labelled")) == 8 and not server.events("undone")


def test_no_class_takes_the_key_of_one_that_was_merged_away(serve, visit, write_pool):
    write_pool()
    page = visit(serve(classes=["not spam", *"bcdefghij", "spam"]))
    page.answer("1")
    page.rename("not spam", "spam")
    page.rename("b", "bee")
    for _ in range(2):
        expect(page.locator("#options .option")).to_have_text(
            ["2bee", "3c", "4d", "5e", "6f", "7g", "8h", "9i", "0j", "spam"]
        )
        page.reload()
    page.rename("bee", "not spam")
    expect(page.locator("#options .option").first).to_have_text("2not spam")


def test_a_guess_is_shown_its_names_complete_and_a_near_name_comes_first(serve, visit, write_pool):
    write_pool(old_model="card_arrival")
    page = visit(serve(guess=["old_model"]))
    expect(page.locator(".item .source")).to_have_text("old_model: card_arrival")
    labels = {page.enter(typed): "card_arrival" for typed in ("card a\t", "Card arrival")}
    page.shown()
    page.keyboard.type("card-arrival")
    page.keyboard.press("ArrowDown")  # to the new class
    labels[page.answer("Enter")] = "card-arrival"
    assert page.saved() == labels


def test_a_far_number_is_asked_about_and_refused_text_is_replaced(serve, visit, write_pool):
    write_pool(label=[1, 4, 10] + [None] * 37)
    page = visit(serve(kind="number"))
    first = page.shown()
    page.in_one_go(*"75", "Enter", "Enter")
    expect(page.locator("#field-note")).to_contain_text("Is 75 right? The labels so far run from 1 to 10.")
    page.keyboard.type("abc\n")
    assert page.enter("6") == first
    page.shown()
    page.keyboard.type("75\n")
    second = page.answer("Enter")
    assert list(page.saved().items())[3:] == [(first, 6), (second, 75)]


def test_a_later_browser_is_asked_for_its_name(serve, visit, write_pool):
    write_pool()
    first = visit(server := serve())
    expect(first.locator("#open-name")).to_have_text("tester")
    expect(visit(server).get_by_label("Your name")).to_be_focused()
    first.reload()
    expect(first.locator("#open-name")).to_have_text("tester")


def test_digits_are_keys_again_once_the_field_is_empty(serve, visit, write_pool):
    write_pool()
    page = visit(serve(classes=["cat", "dog"]))
    page.shown()  # a letter that comes before the item is for none
    page.keys("x", "Backspace")
    item = page.answer("2")
    assert page.saved() == {item: "dog"}


def test_a_double_click_or_a_double_press_is_one_answer(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve(classes=["cat", "dog"]))
    labels = {page.shown(): "dog"}
    page.get_by_role("option", name="dog").dblclick()
    for keys in (["1", "1"], [*"cat", "Enter", "Enter"], ["1", "Enter"]):
        labels[page.shown()] = "cat"
        page.in_one_go(*keys)
    skipped = page.shown()
    page.get_by_role("button", name="Skip").dblclick()
    assert page.saved() == labels and len(labels) == 4 and server.session.pool.snapshot.skipped == {skipped}


def test_typing_after_a_change_of_task_by_keyboard_goes_to_the_field(serve, visit, write_pool):
    write_pool(each=6, shop=["east"] * 4 + ["north"] * 4 + ["south"] * 4)
    page = visit(serve(task="shop"))
    page.shown()
    page.get_by_label("Task").focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".item .tag")).to_have_text("north")
    item = page.enter("sold")
    assert page.saved() == {item: "sold"} and page.get_by_label("Task").input_value() == "north"


def test_undoing_the_label_of_a_skipped_item_leaves_it_skipped(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve(classes=["cat", "dog"]))
    item = page.answer("ArrowRight")
    expect(page.locator("#labels")).to_contain_text("1 skipped")
    page.open("History")
    page.rows()
    page.keys("1")
    assert page.saved() == {item: "cat"}
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".row .tag")).to_have_text("Skipped")
    assert page.saved() == {} and server.session.pool.snapshot.skipped == {item}


def test_an_undo_after_a_rename_does_not_bring_the_old_name_back(serve, visit, write_pool):
    write_pool()
    page = visit(serve())
    first, second, third = (page.enter(name) for name in ("cat", "cat", "dog"))
    page.open("History")
    assert page.rows() == [third, second, first]
    page.keys("ArrowDown", "2")
    page.rename("cat", "kitten")
    page.keys("Escape", "ArrowLeft")
    expect(page.locator(f'.row[data-id="{second}"] .tag')).to_have_text("kitten")
    assert page.saved() == {first: "kitten", second: "kitten", third: "dog"}


def test_a_merge_in_a_shared_list_is_counted_outlasts_a_restart_and_can_be_undone(serve, visit, write_pool):
    write_pool(each=4, labelled=3, shop=["north"] * 2 + ["south"] * 6)
    page = visit(server := serve(task="shop", classes=["small", "large", "odd"]))
    before = page.saved()
    page.get_by_title("Rename or merge small").click()
    page.get_by_label("New name").fill("large")
    expect(page.locator("dialog[open]")).to_contain_text("Its 3 labels, in all 2 tasks, will go to “large”")
    page.keyboard.press("Enter")
    page.rename("odd", "strange")
    for _ in range(2):
        expect(page.locator(".counts li")).to_have_text(["large2", "strange0"])
        server.stop()
        server.start()  # with the list that it was first given
        page.reload()
    page.rename("strange", "large")
    page.get_by_role("button", name="Undo the merge of “strange”").click()
    expect(page.get_by_title("Rename or merge strange")).to_be_visible()
    assert page.saved() == dict.fromkeys(before, "large")


def test_tags_are_toggled_by_keys_and_no_tag_is_a_label(serve, visit, write_pool):
    write_pool()
    page = visit(server := serve(kind="tags"))
    page.shown()
    page.keyboard.type("card\nlimit\n")
    labels = {page.answer("Enter"): ["card", "limit"]}
    page.shown()
    page.in_one_go("1", "2", "1")
    expect(page.get_by_role("option", selected=True)).to_have_text(["2limit"])
    labels[page.answer("Enter")] = ["limit"]
    expect(page.locator("#submit")).to_contain_text("No tag")
    labels[page.shown()] = []
    page.in_one_go("Enter", "Enter")
    skipped = page.answer("ArrowRight")
    assert {item: list(tags) for item, tags in page.saved().items()} == labels and skipped not in labels
    assert len(server.events("labelled")) == 3


def test_tags_are_ticked_and_unticked_by_name_and_come_back_with_their_item(serve, visit, write_pool):
    write_pool(label=[";".join("abcdefghijkl")] + [""] * 39)
    page = visit(serve(kind="tags"))
    item, note = page.shown(), page.locator("#field-note")
    page.in_one_go("2", *"mortgage", "Enter", "l", "Enter", "k", "Enter", "l", "Enter")
    expect(note).to_have_text("Ticked: b, mortgage, k.")
    page.answer("Enter")
    page.keys("ArrowLeft")
    expect(note).to_have_text("Ticked: b, k, mortgage.")
    page.keyboard.type("none\n\n")
    expect(page.locator("#refusals")).to_contain_text("There are tags beside 'none'")
    if page.shown() != item:  # the refusal was so slow that the next item had been seen
        page.answer("ArrowRight")
    expect(note).to_have_text("Ticked: b, k, mortgage, none.")
    page.keys("Escape", "1")
    assert page.answer("Enter") == item and list(page.saved()[item]) == ["a"]


def test_the_pool_is_searched_by_words_and_labelled_there(serve, visit, write_pool):
    texts = ["my Card is lost", "a lost parcel", "lost: one card <b>", "a new card"]
    write_pool(each=2, text=[f"{text}, as I wrote to you last week" for text in texts])
    page = visit(serve(classes=["lost card", "other"]))
    page.shown()
    page.open("Search")
    expect(page.get_by_label("Words to look for")).to_be_focused()
    page.keyboard.type("card LOST\n")
    assert page.rows() == ["0", "1"]
    page.keys("1", "2")
    assert page.saved() == {"0": "lost card", "1": "other"}
    page.get_by_label("Words to look for").fill("card parcel")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing found")).to_be_visible()
