"""Who may talk to the server, and how much they may say."""

import hashlib
import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_REQUEST = 64 * 1024
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware. Without a token it answers to this machine's loopback names only."""

    def __init__(self, app: ASGIApp, host: str, token: str | None) -> None:
        self._app, self._secret = app, _digest(token) if token else None
        self._names = {"127.0.0.1", "localhost", "::1"}
        if token:
            machine = socket.gethostname().lower()
            self._names |= {host.lower(), machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        request = Request(scope)
        refusal = self._check_site(request) or self._check_token(request) or _check_body(request)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _check_site(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not self._is_ours(host):  # another site's name, pointed at this machine
            return PlainTextResponse("Open the page by the address that `fewlabel label` printed.", 403)
        is_own_origin = request.headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        is_own_site = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_own_origin or not (is_own_site or request.scope["path"] == "/"):  # a link to the page is harmless
            return PlainTextResponse("Requests from other sites are refused.", 403)
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            # No other site can own a bare address, and a shared server has several.
            return name in self._names or bool(self._secret and ipaddress.ip_address(name))
        except ValueError:
            return False

    def _check_token(self, request: Request) -> Response | None:
        if self._secret is None:
            return None
        cookie = f"fewlabel-{request.scope['server'][1]}"  # a host's ports share their cookies
        if hmac.compare_digest(_digest(request.query_params.get("token", "")), self._secret):
            response = RedirectResponse("/", 303)  # which takes the token out of the address bar
            response.set_cookie(cookie, self._secret, httponly=True, samesite="lax")
            return response
        if hmac.compare_digest(request.cookies.get(cookie, "").encode(), self._secret.encode()):
            return None
        return PlainTextResponse("This page needs its token. Open the whole link that `fewlabel label` printed.", 401)


def _check_body(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("A request must state its length.", 411)
    if int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
        return PlainTextResponse(f"A request may have {LARGEST_REQUEST:,} bytes at most.", 413)
    if request.method == "POST" and request.headers.get("content-type", "").split(";")[0] != "application/json":
        return PlainTextResponse("A request must be JSON.", 415)  # which no other site's form can send
    return None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
