"""The labelling page's rules for hosts and tokens, for programs: a bearer token, larger requests, refusals in JSON."""

import hashlib
import hmac

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from fewlabel.web.guard import HEADERS, Guard

LARGEST_REQUEST = 16_000_000


class ApiGuard(Guard):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        refused = self._check_site(request) or self._check_token(request) or _check_body(request)
        await (refused or self._app)(scope, receive, send_with_headers)

    def _check_site(self, request: Request) -> Response | None:
        cure = "Use the address that `fewlabel serve` printed. Other names, and other sites' pages, are refused."
        return super()._check_site(request) and refusal(cure, 403)

    def _check_token(self, request: Request) -> Response | None:
        """A browser opens the printed link, and then has a cookie."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = hashlib.sha256(token.strip().encode()).hexdigest()
        if self._secret is None or (scheme.lower() == "bearer" and hmac.compare_digest(given, self._secret)):
            return None
        answer = super()._check_token(request)
        if answer is None or (answer.status_code == 303 and request.method == "GET"):
            return answer
        return refusal("Send the token in a header: Authorization: Bearer TOKEN.", 401, {"WWW-Authenticate": "Bearer"})


def refusal(reason: str, status: int, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": reason.encode(errors="replace").decode()}, status, headers)


def _check_body(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return refusal("A request must state its length.", 411)
    if int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
        return refusal(f"A request may have {LARGEST_REQUEST:,} bytes at most. Send fewer items at once.", 413)
    if request.method == "POST" and request.headers.get("content-type", "").split(";")[0] != "application/json":
        return refusal("Send JSON, with the header Content-Type: application/json.", 415)
    return None
