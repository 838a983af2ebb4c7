"""Listening on an address."""

import secrets
import socket
import sys
from urllib.parse import quote

import uvicorn

from fewlabel.errors import FewlabelError
from fewlabel.labelling.live.desk import Desk
from fewlabel.web.app import make_app

LOOPBACK = "127.0.0.1"
SHORTEST_TOKEN = 16


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if (host != LOOPBACK or token) and len(token or "") < SHORTEST_TOKEN:
        cause = "The token is too short" if token else f"Any address but {LOOPBACK} needs a token"
        raise FewlabelError(
            f"{cause}. Give one of {SHORTEST_TOKEN} characters or more in FEWLABEL_TOKEN or with --token, "
            f"such as {secrets.token_hex(16)}."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FewlabelError(f"Cannot listen on {host}: {error.strerror}. Choose another --port or --host.") from error


def address(listener: socket.socket, host: str, token: str | None) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{listener.getsockname()[1]}/" + (f"?token={quote(token, safe='')}" if token else "")


def make_server(desk: Desk, who: str, host: str = LOOPBACK, token: str | None = None) -> uvicorn.Server:
    """Run it with `server.run([listener])`."""
    # A request waits this long for a busy advisor each time that it takes the interpreter back.
    sys.setswitchinterval(0.001)
    app = make_app(desk, who, host, token)
    config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=2)
    return uvicorn.Server(config)
