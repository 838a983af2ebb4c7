import http.client
import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import Error, expect, sync_playwright

import fewlabel
from fewlabel.live import assignment
from fewlabel.live.model_worker import ModelWorker
from fewlabel.store.database import open_store
from fewlabel.web.server import LOOPBACK

SECONDS = 30  # after which a wait has failed, however busy the machine


class Client:
    """Speaks to the server as one tab of the page does."""

    def __init__(self, port, who="tester", task=None):
        self.port, self.tab = port, {"id": uuid.uuid4().hex, "who": who, "task": task}
        self.key = None

    def request(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=SECONDS)
        try:
            if body is None:
                connection.request("GET", path, headers=headers or {})
            else:
                headers = {"Content-Type": "application/json"} | (headers or {})
                connection.request("POST", path, json.dumps(body).encode(), headers)
            reply = connection.getresponse()
            return SimpleNamespace(status=reply.status, headers=reply.headers, body=reply.read())
        finally:
            connection.close()

    def path(self, name):
        self.key = self.key or json.loads(self.request("/api/pool").body)["key"]
        return f"/api/{self.key}/{name}"

    def post(self, name, status=200, **body):
        reply = self.request(self.path(name), {"tab": self.tab, **body})
        assert reply.status == status, reply.body
        return json.loads(reply.body) if status == 200 else reply.body.decode()

    def answer(self, item, label=None, action="label", source="page", **more):
        more |= {"key": uuid.uuid4().hex, "tab": self.tab["id"], "who": self.tab["who"]}
        return {"action": action, "item": item, "label": label, "source": source, **more}

    def give(self, *answer, **how):
        return self.post("sync", answer=self.answer(*answer, **how))

    def sync_until(self, is_ready, pause=0.02):
        deadline = time.monotonic() + SECONDS
        while not is_ready(view := self.post("sync")):
            assert time.monotonic() < deadline, view
            time.sleep(pause)
        return view

    def hand(self):
        view = self.sync_until(lambda view: view["empty"] != "preparing")
        return [item["id"] for item in view["hand"]]


class Server:
    """In a thread of the test's own process. It comes back at the same address."""

    def __init__(self, pool, token, host, options):
        self.pool, self.token, self.host, self.options, self.port = Path(pool).resolve(), token, host, options, 0
        self.start()

    def start(self):
        self.project = fewlabel.Project(self.pool, who=None if self.token else "tester", **self.options)
        self._page = self.project.label(port=self.port, host=self.host, token=self.token)
        self.port, self.session = urlsplit(self._page.url).port, self._page.session
        self.url = f"http://{self.host}:{self.port}/"

    def stop(self):
        assert self._page.stop()

    def client(self, **tab):
        return Client(self.port, **tab)

    def labels(self):
        """As another program would find them on disk."""
        return fewlabel.Project(self.pool).labels()

    def events(self, action):
        with open_store(self.project.store) as store:
            return [event for event in store.events() if event.action == action]


class Person:
    """A browser's page, with what a person does on it."""

    def __init__(self, page, server):
        self.page, self.server = page, server

    def __getattr__(self, name):
        return getattr(self.page, name)

    def glance(self):
        """The page takes a press that comes sooner than this for a slip."""
        self.page.wait_for_selector("body:not([data-fresh])")

    def shown(self):
        """The item's id, once it has been seen."""
        return self.page.locator("body:not([data-fresh]) article.item").get_attribute("data-id")

    def keys(self, *keys):
        for key in keys:
            self.glance()
            self.page.keyboard.press(key)

    def answer(self, key):
        """Answers the item on show, and gives its id."""
        item = self.shown()
        self.page.keyboard.press(key)
        expect(self.page.locator(f'article.item[data-id="{item}"]')).to_have_count(0)
        return item

    def enter(self, text):
        self.shown()
        for letter in text:
            self.page.keyboard.press({"\t": "Tab"}.get(letter, letter))
        return self.answer("Enter")

    def in_one_go(self, *keys):
        """Presses that are all stamped with the time of the first, however slow this machine is."""
        devtools, now = self.page.context.new_cdp_session(self.page), time.time()
        for key in keys:
            press = {"type": "keyDown", "key": key, "text": key.replace("Enter", "\r"), "timestamp": now}
            devtools.send("Input.dispatchKeyEvent", press)

    def suggested(self):
        """The id of an item that came with a suggestion. One that came before the model was ready gets none."""
        expect(self.page.locator(".advice")).to_be_visible()
        self.page.reload()
        return self.shown()

    def open(self, view):
        self.page.get_by_role("link", name=view).click()

    def rows(self):
        self.page.locator("body:not([data-fresh]) .row").first.wait_for()
        return self.page.locator(".row").evaluate_all("rows => rows.map((row) => row.dataset.id)")

    def rename(self, old, new):
        self.page.get_by_title(f"Rename or merge {old}", exact=True).click()
        self.page.get_by_label("New name").fill(new)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_title(f"Rename or merge {old}", exact=True)).to_have_count(0)

    def cut_off(self):
        """From now on it hears nothing of the others, like a tab in the background."""
        self.page.route("**/sync", lambda route: route.abort())
        expect(self.page.locator("#trouble")).not_to_be_empty()

    def reconnect(self):
        self.page.unroute("**/sync")

    def reopen(self):
        self.page = self.page.context.new_page()
        self.page.goto(self.server.url)

    def saved(self):
        expect(self.page.locator("#saved")).to_have_text("Saved")
        return self.server.labels()


@pytest.fixture
def without_a_model(monkeypatch):
    """Items come at random, as they do while an encoder loads. It spares tests of other things the fitting."""
    monkeypatch.setattr(assignment, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(ModelWorker, "_outdated", lambda *_: ())


@pytest.fixture
def client_at():
    return Client


@pytest.fixture
def serve(private_folders):
    servers = []

    def start(pool="pool.csv", token=None, host=LOOPBACK, **options):
        servers.append(Server(pool, token, host, options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def run(private_folders):
    """Starts a process that ends with the test."""
    processes = []

    def start(*command, **options):
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def label_command(run):
    """Runs `fewlabel label` as a process, under a `wrapper` command and after a line of Python. Gives its link."""

    def start(arguments, wrapper=(), first="", **options):
        program = f"{first}\nfrom fewlabel.cli import main\nmain()"
        command = [sys.executable, "-c", program, "label", *arguments.split(), "--no-browser", "--port", "0"]
        return run(*wrapper, *command, **options).stdout.readline().split()[2]

    return start


@pytest.fixture
def write_pool(private_folders):
    """Rows whose id is their `a`: small from 0, and large from 1000. The first `labelled` of each have a label."""

    def write(each=20, labelled=0, **columns):
        a = [start + n for n in range(each) for start in (0, 1000)]
        labels = ["small", "large"] * labelled + [""] * 2 * (each - labelled)
        pd.DataFrame({"id": a, "a": a, "b": [n / 7 for n in a], "label": labels} | columns).to_csv(
            "pool.csv", index=False
        )

    return write


@pytest.fixture(scope="module")
def playwright():
    expect.set_options(timeout=SECONDS * 1000)
    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="module")
def chromium(playwright):
    """The program's path."""
    names = [os.environ.get("FEWLABEL_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)  # None is Playwright's own


@pytest.fixture(scope="module")
def browser(playwright, chromium):
    try:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
    except Error as error:
        reason = f"install Chromium, or name it in FEWLABEL_CHROMIUM ({error.message.splitlines()[0]})"
        (pytest.fail if os.environ.get("FEWLABEL_REQUIRE_BROWSER") else pytest.skip)(reason)
    yield launched
    launched.close()


@pytest.fixture
def visit(browser, serve):
    """Opens the page as a new person. A script's error, or a request to another address, fails the test."""
    contexts, faults = [], []

    def open_page(server, path="", browser=browser, **options):
        contexts.append(context := browser.new_context(reduced_motion="reduce", **options))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: server.url in request.url or faults.append(request.url))
        context.set_default_timeout(SECONDS * 1000)
        (page := context.new_page()).goto(server.url + path)
        return Person(page, server)

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def join(visit):
    """Opens a page that has a token, and gives a name."""

    def open_as(server, who):
        page = visit(server, f"?token={server.token}")
        page.get_by_label("Your name").fill(who)
        page.keyboard.press("Enter")
        return page

    return open_as
