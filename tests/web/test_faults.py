"""No acknowledged label is lost."""

import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException
from pathlib import Path

import pytest

from fewlabel.live import session
from fewlabel.store.database import open_store
from fewlabel.store.opening import open_pool

KILLS, CLIENTS = 12, 4
# For each line that it reads, it runs the command in a fork, which is spared the imports. The model never gets ready.
STARTER = """
import os, sys
import fewlabel.project.project, fewlabel.web.server
from fewlabel.cli import main
from fewlabel.live import assignment, model_worker

assignment.PATIENCE_SECONDS, model_worker.ModelWorker._outdated = 0, lambda *_: ()
for _ in sys.stdin:
    if not (server := os.fork()):
        sys.stdout = sys.stderr
        main(sys.argv[1:])
    print(server, flush=True)
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_server_killed_again_and_again_keeps_every_acknowledged_label_once(write_pool, client_at):
    write_pool(each=500)
    acknowledged, cut_off, stop = [], [], threading.Event()

    def label(client):
        answer = None
        while not stop.is_set():
            try:
                view = client.post("sync", answer=answer)
            except (OSError, HTTPException) as error:
                cut_off.extend([answer] if answer and not isinstance(error, ConnectionRefusedError) else [])
                time.sleep(0.05)
                continue
            assert view["refused"] is None
            acknowledged.extend([answer] if answer else [])
            answer = client.answer(view["hand"][0]["id"], client.tab["who"]) if view["hand"] else None
            time.sleep(0 if answer else 0.02)

    with socket.socket() as reserved, ThreadPoolExecutor() as threads:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))  # nothing else may take the port between two servers
        port, rng = reserved.getsockname()[1], random.Random(0)
        command = [sys.executable, "-c", STARTER, "label", "pool.csv", "--no-browser", "--port", str(port)]
        starter = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        clients = [threads.submit(label, client_at(port, who=f"client {n}")) for n in range(CLIENTS)]
        try:
            for _ in range(KILLS):
                print(file=starter.stdin, flush=True)
                server = int(starter.stdout.readline())
                try:
                    enough, deadline = len(acknowledged) + rng.randint(CLIENTS + 1, 3 * CLIENTS), time.monotonic() + 60
                    while len(acknowledged) < enough:
                        assert time.monotonic() < deadline
                        time.sleep(0.005)
                    time.sleep(rng.uniform(0, 0.02))
                finally:
                    os.kill(server, signal.SIGKILL)
        finally:
            stop.set()
            starter.communicate()
            for client in clients:
                client.result()

    pool = open_pool(Path("pool.csv"))
    with open_store(pool.store) as store:
        stored = [event for event in store.events() if event.action == "labelled"]
    assert {answer["item"]: answer["label"] for answer in acknowledged}.items() <= pool.labels().items()
    assert len({event.item for event in stored}) == len(stored)  # no retry counted twice, and no item went to two
    assert len({answer["who"] for answer in acknowledged}) == CLIENTS and len(cut_off) >= KILLS / 2
    with closing(sqlite3.connect(pool.store)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_full_disk_is_named_and_the_answer_is_taken_once_there_is_room(serve, write_pool, monkeypatch):
    def connect_without_room(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")  # which SQLite raises to the size that the file has
        return db

    write_pool()
    client = (server := serve()).client(who="w" * 10_000)  # too long for the room left in a page
    answer = client.answer("0", "cat")
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_without_room)
        assert "Free some disk space" in client.post("sync", 503, answer=answer)
    assert server.labels() == {} and server.session.pool.kind is None
    assert client.post("sync", answer=answer)["tasks"][0]["labelled"] == 1 and server.labels() == {"0": "cat"}


def test_a_commit_that_a_reader_blocks_is_not_acknowledged(serve, write_pool, monkeypatch):
    monkeypatch.setattr(session, "WAIT_SECONDS", 0.05)
    write_pool()
    client = (server := serve()).client()
    answer = client.answer("0", "cat")
    with open_store(server.session.pool.store) as reading:
        reading.events()
        assert "Another program is using it" in client.post("sync", 503, answer=answer)
    assert server.labels() == {}
    client.post("sync", answer=answer)
    assert server.labels() == {"0": "cat"}


def test_a_store_that_is_moved_away_takes_no_labels(serve, write_pool):
    write_pool()
    client = (server := serve()).client()
    server.session.pool.store.rename("elsewhere.db")
    assert "was moved" in client.post("sync", 503, answer=client.answer("0", "cat"))
