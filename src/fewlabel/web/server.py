"""Serving the page at an address."""

import atexit
import secrets
import socket
import sys
import threading
import time
import webbrowser
from html import escape
from typing import TYPE_CHECKING
from urllib.parse import quote

import uvicorn

from fewlabel.errors import FewlabelError
from fewlabel.live.session import Session
from fewlabel.store.pool import Pool
from fewlabel.web.app import make_app

if TYPE_CHECKING:
    from fewlabel.selection.strategies.base import Strategy

LOOPBACK = "127.0.0.1"
SHORTEST_TOKEN = 16


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if (host != LOOPBACK or token) and len(token or "") < SHORTEST_TOKEN:
        cause = "The token is too short" if token else f"Any address but {LOOPBACK} needs a token"
        raise FewlabelError(
            f"{cause}. Give one of {SHORTEST_TOKEN} characters or more (token=, --token or FEWLABEL_TOKEN), "
            f"such as {secrets.token_hex(16)}."
        )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FewlabelError(
            f"Cannot listen on {host}: {error.strerror}. Choose another --port or --host (port=, host=)."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms
    return listener


def address(listener: socket.socket, host: str, token: str | None) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{listener.getsockname()[1]}/" + (f"?token={quote(token, safe='')}" if token else "")


class Page:
    """The labelling page, served from a thread. In a notebook it shows as its link, which is also in `url`."""

    def __init__(self, pool: Pool, who: str, host: str, port: int, token: str | None, device: str, seed: int) -> None:
        listener = listen(host, port, token)
        try:
            self.session = Session(pool, device, seed)
        except BaseException:
            listener.close()
            raise
        self.url = address(listener, host, token)
        # A request waits this long for a busy model worker each time that it takes the interpreter back.
        sys.setswitchinterval(0.001)
        app = make_app(self.session, who, host, token)
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, args=[listener], name="page", daemon=True)
        self._thread.start()
        atexit.register(self.stop)

    def _serve(self, listener: socket.socket) -> None:
        with listener:
            self._server.run([listener])

    def choose_by(self, strategy: "str | Strategy") -> None:
        """Choose the items from now on by another strategy than "auto".

        Args:
            strategy: A strategy's name, or a Strategy.
        """
        from fewlabel.selection.strategies import make_strategy

        make_strategy(strategy, self.session.pool.kind)
        self.session.worker.strategy = strategy

    def open(self) -> None:
        """Show it in a browser."""
        # In a thread, since some browsers are waited for until they close.
        threading.Thread(target=webbrowser.open, args=[self.url], daemon=True).start()

    def wait(self) -> None:
        """Block until it is stopped."""
        while self._thread.is_alive():
            time.sleep(0.2)  # on Windows, Ctrl+C does not interrupt a join

    def stop(self, seconds: float = 30) -> bool:
        """Stop serving. Every answer that the page showed as saved is in the store.

        Args:
            seconds: How long to wait for the model, which may be encoding. The result is False if it is still busy.
        """
        atexit.unregister(self.stop)
        self._server.should_exit = True
        self._thread.join()
        return self.session.worker.stop(seconds)

    def __repr__(self) -> str:
        return f"Label at {self.url}"

    def _repr_html_(self) -> str:
        return f'Label at <a href="{escape(self.url)}" target="_blank" rel="noreferrer">{escape(self.url)}</a>'
