"""`guess` with its defaults beside one request at a time, against a local mock that takes 200 ms."""

import json
import os
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
from shared import seconds

import fewlabel

DELAY, ITEMS = 0.2, 100


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(DELAY)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": '{"class": "high"}'}}]}).encode())

    def log_message(self, *_):
        pass


def buy(address, n, options):
    """All of `guess`: opening the pool, choosing the items, asking and storing."""
    pool = pd.DataFrame(np.random.default_rng(10).normal(size=(500, 2)), columns=["a", "b"])
    with tempfile.TemporaryDirectory() as folder:
        project = fewlabel.Project(pool, classes=["high", "low"], store=Path(folder, "labels.db"))
        assert project.guess(address, "mock", n, **options).guesses == n


def main():
    os.environ |= {"NO_PROXY": "127.0.0.1", "OPENAI_API_KEY": "none"}
    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{mock.server_port}/v1"
        buy(address, 1, {})  # the imports
        times = [[seconds(buy, address, ITEMS, options) for options in ({"parallel": 1}, {})] for _ in range(3)]
    singly, together = np.median(times, 0)
    print(
        f"{ITEMS} guesses: {singly:.1f} s one at a time, {together:.1f} s by default, {singly / together:.1f}x as fast"
    )
    print(f"That is {ITEMS * DELAY / together:.1f}x as fast as the mock's delays alone, one after another.")


if __name__ == "__main__":
    main()
