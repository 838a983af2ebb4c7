"""The command in a process of its own, with a hub that fails, another host, and a full disk."""

import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import fewlabel

WITHOUT_A_MODEL = """from fewlabel.live import assignment, model_worker
assignment.PATIENCE_SECONDS, model_worker.ModelWorker._outdated = 0, lambda *_: ()"""
COMMIT = "1" * 40


def at(url):
    return SimpleNamespace(url=url, labels=lambda: fewlabel.Project("pool.csv").labels())


@pytest.fixture
def hub(tiny_encoders):
    """Serves the tiny text encoder as the Hugging Face Hub would, once it `is_up` and may `send_weights`."""
    files = {path.name: path.read_bytes() for path in Path(tiny_encoders.text).iterdir()}
    state = SimpleNamespace(is_up=False, wants_weights=threading.Event(), send_weights=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = urlsplit(self.path).path
            if "/resolve/" in path:
                body = files[path.rpartition("/")[2]]
            elif "/tree/" in path:
                entries = [
                    {"type": "file", "path": n, "size": len(b), "oid": sha256(b).hexdigest()} for n, b in files.items()
                ]
                body = json.dumps(entries).encode()
            else:
                body = json.dumps(
                    {"id": "some/model", "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]}
                ).encode()
            self.send_response(200 if state.is_up else 403)
            for header in (
                ("Content-Length", len(body)),
                ("ETag", sha256(body).hexdigest()),
                ("X-Repo-Commit", COMMIT),
            ):
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            body = self.do_HEAD()
            if self.path.endswith(".safetensors"):
                state.wants_weights.set()
                state.send_weights.wait()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        state.send_weights.set()
        server.shutdown()


def test_the_first_run_goes_on_while_the_encoder_fails_to_download_and_while_it_does(hub, label_command, visit):
    pd.DataFrame({"text": [f"the text of item {n}" for n in range(30)]}).to_csv("pool.csv", index=False)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(Path("hub").absolute()), "HF_HUB_DISABLE_TELEMETRY": "1"}
    soon = "from fewlabel.live import model_worker; model_worker.RETRY_SECONDS = 0.2"
    page = visit(at(label_command("pool.csv", first=soon, env=environment)))
    labels = {page.enter("cat"): "cat"}
    model = page.locator("#model")
    expect(model).to_contain_text("is not on this machine and could not be downloaded", timeout=120_000)
    expect(model).not_to_contain_text(re.compile("`|--encoder"))
    labels[page.enter("dog")] = "dog"

    hub.is_up = True
    assert hub.wants_weights.wait(60)
    expect(model).to_contain_text("Fetching the encoder")
    labels |= {page.answer(key): name for key, name in zip("1212", ["cat", "dog"] * 2, strict=True)}
    assert page.saved() == labels
    hub.send_weights.set()
    expect(model.locator(".advice")).to_contain_text("Keep going", timeout=120_000)


def namespace(run, *command):
    """Holds the namespaces that an `unshare` command makes, and gives its process's id."""
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("needs Linux's unshare, nsenter and ip")
    if not (holder := run(*command, "sh", "-c", "echo ready; cat")).stdout.readline():
        pytest.skip("this machine refuses namespaces to this user")
    return str(holder.pid)


def inside(pid, kind):
    return "nsenter", "--target", pid, "--user", "--preserve-credentials", f"--{kind}", f"--wd={Path.cwd()}"


def require(*command):
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"this machine refuses {shlex.join(command)}: {done.stderr}")


def test_a_page_on_every_address_serves_another_host_that_has_the_token(
    run, label_command, visit, write_pool, playwright, chromium
):
    """Two network namespaces with a cable between them, and none to anywhere else."""
    host = namespace(run, "unshare", "--map-root-user", "--net")
    guest = namespace(run, *inside(host, "net"), "unshare", "--net")
    require(*inside(host, "net"), "ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", guest)
    for pid, address in ((host, "192.0.2.1"), (guest, "192.0.2.2")):
        require(*inside(pid, "net"), "sh", "-c", f"ip address add {address}/24 dev cable && ip link set cable up")
    write_pool()
    token = "a-token-of-some-length"
    link = urlsplit(label_command(f"pool.csv --host 0.0.0.0 --token {token}", inside(host, "net"), WITHOUT_A_MODEL))

    program = shlex.join([*inside(guest, "net"), chromium or playwright.chromium.executable_path])
    (wrapper := Path("browser").absolute()).write_text(f'#!/bin/sh\nexec {program} "$@"\n')
    wrapper.chmod(0o700)
    page = visit(at(f"http://192.0.2.1:{link.port}/"), browser=playwright.chromium.launch(executable_path=wrapper))
    expect(page.get_by_text("This page needs its token")).to_be_visible()
    page.goto(f"{page.url}?{link.query}")
    page.get_by_label("Your name").fill("guest")
    page.keyboard.press("Enter")
    labels = {page.enter("cat"): "cat", page.answer("1"): "cat"}
    assert page.saved() == labels and not page.evaluate("isSecureContext")

    require(*inside(guest, "net"), "ip", "link", "set", "cable", "down")
    labels[page.answer("1")] = "cat"
    expect(page.locator("#saved")).to_have_text("Not saved")
    require(*inside(guest, "net"), "ip", "link", "set", "cable", "up")
    assert page.saved() == labels


def test_a_disk_that_is_really_full_is_named_and_loses_no_answer(run, label_command, visit, write_pool):
    write_pool()
    (disk := Path("disk").absolute()).mkdir()
    holder = namespace(run, "unshare", "--map-root-user", "--mount")
    require(*inside(holder, "mount"), "mount", "-t", "tmpfs", "-o", "size=512k", "disk", str(disk))
    mounted = Path(f"/proc/{holder}/root{disk}")

    def labels():
        return fewlabel.Project("pool.csv", store=shutil.copy(mounted / "labels.db", "copy.db")).labels()

    url = label_command(f"pool.csv --store {disk}/labels.db", inside(holder, "mount"), WITHOUT_A_MODEL)
    page = visit(SimpleNamespace(url=url, labels=labels))
    before = {page.enter("cat"): "cat"}
    assert page.saved() == before
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (mounted / "filler").write_bytes(bytes(2**20))
    during = {page.enter("dog"): "dog"}
    expect(page.locator("#trouble")).to_contain_text(re.compile("Free some disk space.*1 unsaved answer"))
    assert labels() == before
    (mounted / "filler").unlink()
    assert page.saved() == before | during
