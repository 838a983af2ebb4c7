"""Keyboards other than a US one, with the events that Chromium gets from them."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("without_a_model")

ALT, CONTROL, SHIFT = 1, 2, 8
COMPOSING = 229  # the key code of a press that an input method takes


@pytest.fixture
def page(serve, visit, write_pool):
    write_pool()
    page = visit(serve())
    page.labels = {page.enter(name): name for name in ("chat", "chien")}
    page.send = page.context.new_cdp_session(page.page).send
    return page


def press(page, key, code, modifiers=0, **more):
    text = key if len(key) == 1 and modifiers != CONTROL else ""
    event = {"type": "keyDown", "key": key, "code": code, "modifiers": modifiers, "text": text}
    page.send("Input.dispatchKeyEvent", event | more)


def compose(page, text):
    page.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})


def test_an_input_method_keeps_its_digits_arrows_and_enter(page):
    item = page.shown()
    expect(page.locator("#field")).to_be_focused()  # or no composition could start
    for text in ("m", "mao"):
        press(page, "Process", "KeyM", windowsVirtualKeyCode=COMPOSING)
        compose(page, text)
    page.server.client().give(next(i for i in ("0", "1", "2", "3") if i not in (item, *page.labels)), "oiseau")
    expect(page.locator(".counts li")).to_have_count(3)  # the page was drawn again meanwhile
    for key in ("ArrowRight", "2", "Enter"):  # they choose among the method's candidates
        press(page, key, key, text="")
    page.send("Input.insertText", {"text": "猫"})
    press(page, "Enter", "Enter", windowsVirtualKeyCode=COMPOSING)  # as Safari sends it, after the composition
    expect(page.locator("#field")).to_have_value("猫")
    assert item not in page.saved()
    assert page.answer("Enter") == item and page.saved()[item] == "猫"


def test_azerty_has_digits_on_shift_letters_in_their_place_and_brackets_on_altgr(page):
    page.labels[page.shown()] = "chien"
    press(page, "2", "Digit2", SHIFT)
    item = page.shown()
    press(page, "é", "Digit2")  # the same key, which starts a name here
    page.keyboard.type("t")
    press(page, "Dead", "BracketLeft")
    compose(page, "^")
    page.send("Input.insertText", {"text": "ê"})
    assert page.answer("Enter") == item and page.saved() == page.labels | {item: "étê"}
    press(page, "z", "KeyW", CONTROL)
    assert page.shown() == item and page.saved() == page.labels
    press(page, "[", "Digit5", CONTROL | ALT)  # as Windows reports AltGr
    expect(page.locator("nav [aria-current]")).to_have_text("History")
