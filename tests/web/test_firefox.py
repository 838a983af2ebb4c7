"""The main flow in Firefox as it is shipped. Playwright drives only a build of its own, so this speaks Marionette."""

import json
import shutil
import socket
import time
from pathlib import Path

import pytest

KEYS = {"\t": "\ue004", "\n": "\ue007", "←": "\ue012", "→": "\ue014"}  # as WebDriver writes them
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}


def until(find, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1).strip(b":"), b""))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters])
        self._stream.write(f"{len(message)}:{message}".encode())
        self._stream.flush()
        *_, error, result = self._receive()
        assert error is None
        return result

    def find(self, selector, value="dataset.id"):
        script = f"return document.querySelector(arguments[0])?.{value}"
        return until(lambda: self.send("ExecuteScript", script=script, args=[selector])["value"])

    def click(self, selector):
        self.send("ElementClick", id=next(iter(self.find(selector, "closest('*')").values())))

    def type(self, text):
        presses = [{"type": move, "value": KEYS.get(key, key)} for key in text for move in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": presses}])

    def answer(self, text, selector="article.item"):
        """Gives the id of the item that it was for."""
        item = self.find(f"body:not([data-fresh]) {selector}")
        self.type(text)
        self.find(f"{selector}:not([data-id='{item}'])")
        return item


@pytest.fixture
def firefox(run):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("install Firefox")
    (profile := Path("profile").absolute()).mkdir()
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in PREFERENCES.items()))
    run(program, "--headless", "--marionette", "--no-remote", "--profile", profile)
    port = until(lambda: (file := profile / "MarionetteActivePort").exists() and file.read_text())
    with socket.create_connection(("127.0.0.1", int(port)), 60) as connection, connection.makefile("rwb") as stream:
        yield Firefox(stream)


def test_labelling_undoing_reviewing_and_renaming(serve, write_pool, firefox):
    write_pool(each=12, labelled=3)
    labels = dict((server := serve()).labels())
    firefox.send("Navigate", url=server.url)
    firefox.find(".advice", "className")
    firefox.send("Refresh")  # an item that came before the model was ready gets no suggestion
    item = firefox.answer("\n")
    labels[item] = "large" if int(item) >= 1000 else "small"
    labels |= {firefox.answer("odd\n"): "strange", firefox.answer("2"): "large"}
    skipped = firefox.answer("→")
    assert firefox.answer("←") != skipped == firefox.answer("sm\t\n")
    labels[skipped] = "small"
    firefox.click("a[href='#review']")
    labels[firefox.answer("3", ".row[aria-current=true]")] = "strange"
    firefox.click("[title='Rename or merge odd']")
    firefox.type("strange\n")
    assert firefox.find("[title='Rename or merge strange'] .count", "textContent") == "2"
    assert firefox.find(".curve, .advice", "getBoundingClientRect().height") > 20
    assert server.labels() == labels
