import http.client
import json
import os
import shutil
import time
import uuid
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import Error, expect, sync_playwright

import fewlabel
from fewlabel.labelling.store import open_store
from fewlabel.web.server import LOOPBACK

SECONDS = 30  # after which a wait has failed, however busy the machine


class Client:
    """Speaks to the server as one tab of the page does."""

    def __init__(self, port, who="tester", task=None):
        self.port, self.seat = port, {"id": uuid.uuid4().hex, "who": who, "task": task}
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
        reply = self.request(self.path(name), {"seat": self.seat, **body})
        assert reply.status == status, reply.body
        return json.loads(reply.body) if status == 200 else reply.body.decode()

    def answer(self, item, label=None, action="label", source="page"):
        seat = {"seat": self.seat["id"], "who": self.seat["who"]}
        return {"key": uuid.uuid4().hex, "action": action, "item": item, "label": label, "source": source, **seat}

    def give(self, *answer, **how):
        return self.post("sync", answer=self.answer(*answer, **how))

    def sync_until(self, is_ready):
        deadline = time.monotonic() + SECONDS
        while not is_ready(view := self.post("sync")):
            assert time.monotonic() < deadline, view
            time.sleep(0.02)
        return view

    def hand(self):
        view = self.sync_until(lambda view: view["empty"] != "preparing")
        return [item["id"] for item in view["hand"]]


class Server:
    """In a thread of the test's own process. It comes back at the same address."""

    def __init__(self, pool, token, options):
        self.pool, self.token, self.options, self.port = Path(pool).resolve(), token, options, 0
        self.start()

    def start(self):
        self.project = fewlabel.Project(self.pool, who=None if self.token else "tester", **self.options)
        self._page = self.project.label(port=self.port, token=self.token)
        self.port, self.session = urlsplit(self._page.url).port, self._page.session
        self.url = f"http://{LOOPBACK}:{self.port}/"

    def stop(self):
        assert self._page.stop()

    def client(self, **seat):
        return Client(self.port, **seat)

    def labels(self):
        """As another program would find them on disk."""
        return fewlabel.Project(self.pool).labels()

    def events(self, action):
        with open_store(self.project.store) as store:
            return [event for event in store.events() if event.action == action]


@pytest.fixture
def client_at():
    return Client


@pytest.fixture
def serve(private_folders):
    servers = []

    def start(pool="pool.csv", token=None, **options):
        servers.append(Server(pool, token, options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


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
def browser():
    names = [os.environ.get("FEWLABEL_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, filter(None, names))), None)  # None is Playwright's own
    expect.set_options(timeout=SECONDS * 1000)
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=path)
        except Error as error:
            reason = f"install Chromium, or name it in FEWLABEL_CHROMIUM ({error.message.splitlines()[0]})"
            (pytest.fail if os.environ.get("FEWLABEL_REQUIRE_BROWSER") else pytest.skip)(reason)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, serve):
    """Opens the page as a new person. A script's error, or a request to another address, fails the test."""
    contexts, faults = [], []

    def open_page(server, path="", **options):
        contexts.append(context := browser.new_context(**options))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: server.url in request.url or faults.append(request.url))
        page = context.new_page()
        page.goto(server.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
