"""The routes. A refusal is plain text for a person to read; 503 says that the same request may yet succeed."""

from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response

from fewlabel.data.images import for_a_browser
from fewlabel.errors import FewlabelError
from fewlabel.live.answers import Answer
from fewlabel.live.assignment import Tab
from fewlabel.live.session import Session
from fewlabel.store.database import StoreError
from fewlabel.web import results, views
from fewlabel.web.downloads import DOWNLOADS
from fewlabel.web.guard import Guard
from fewlabel.web.progress import rename_view
from fewlabel.web.wording import without_commands

STATIC = Path(__file__).parent / "static"
# Not left to the system, whose table on Windows can call a script plain text.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".csv": "text/csv",
    ".zip": "application/zip",
}
AUDIT_ITEMS = 30
OneTab = Annotated[Tab, Body(embed=True)]
Name = Annotated[str, Body()]
Position = Annotated[int, Body(ge=0, lt=2**31)]
Flag = Annotated[bool, Body()]
OptionalName = Annotated[str | None, Body()]
Measure = Annotated[Literal["recall", "precision", "accuracy"] | None, Body()]


def make_app(session: Session, who: str, host: str = "127.0.0.1", token: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, host=host, token=token)
    for kind in (FewlabelError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refusal)
    files = {path.name: path.read_bytes() for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES}
    key = views.pool_key(session.pool)

    async def require_this_pool(pool: str) -> None:
        if pool != key:
            raise HTTPException(409, "The server now has another pool. Reload the page to label that one.")

    @app.get("/api/pool")
    def pool() -> Any:
        return views.pool_view(session.pool)

    unclaimed = [who]

    @app.post("/api/{pool}/name", dependencies=[Depends(require_this_pool)])
    async def name(request: Request, known: Annotated[str | None, Body(embed=True)] = None) -> str:
        """The server's own user is one person: the first to come. Any later browser may be another's, by a tunnel."""
        is_direct = request.url.port == request.scope["server"][1]
        return unclaimed.pop() if unclaimed and is_direct and known in (None, who) else ""

    app.include_router(_routes(session), prefix="/api/{pool}", dependencies=[Depends(require_this_pool)])

    @app.get("/")
    @app.get("/{name}")
    async def static(name: str = "index.html") -> Response:
        if name not in files:
            raise HTTPException(404, "There is no such file.")
        return Response(files[name], media_type=MEDIA_TYPES[Path(name).suffix])

    return app


def _routes(session: Session) -> APIRouter:
    api = APIRouter()

    @api.post("/sync")
    def sync(tab: Tab, answer: Answer | None = None, reviewing: Flag = False) -> Any:
        """Take an answer if there is one, and top up the tab's items. Unless it is `refused`, the answer is on disk."""
        refused = None
        try:
            if answer:
                session.answer(answer)
        except StoreError:
            raise
        except FewlabelError as error:
            refused = without_commands(str(error))
        return views.session_view(session, tab, session.assign(tab, reviewing)) | {"refused": refused}

    @api.post("/leave")
    def leave(tab: OneTab) -> None:
        session.leave(tab)

    @api.post("/take-over")
    def take_over(tab: OneTab) -> None:
        session.take_over_batches(tab)

    @api.post("/rename")
    def rename(tab: Tab, old: Name, new: Name) -> None:
        session.rename(tab, old, new)

    @api.post("/rename/reach")
    def reach(tab: Tab, name: Name) -> Any:
        session.require_task(tab.task)
        return rename_view(session.frozen(), tab.task, name)

    @api.post("/unmerge")
    def unmerge(tab: Tab, number: Position) -> None:
        session.unmerge(tab, number)

    @api.post("/kind")
    def kind(kind: Annotated[str, Body(embed=True)]) -> None:
        session.set_kind(kind)

    @api.post("/audit")
    def audit(tab: OneTab) -> None:
        session.start_audit(tab, AUDIT_ITEMS)

    @api.post("/review")
    def review(tab: Tab, label: OptionalName = None, start: Position = 0, anew: Flag = False) -> Any:
        return views.review_view(session, tab, label, start, anew)

    @api.post("/history")
    def history(tab: Tab, label: OptionalName = None, start: Position = 0) -> Any:
        return views.history_view(session, tab, label, start)

    @api.post("/doubts")
    def doubts(tab: Tab, start: Position = 0) -> Any:
        return views.doubts_view(session, tab, start)

    @api.post("/search")
    def search(tab: Tab, words: Annotated[str, Body(max_length=200)], start: Position = 0) -> Any:
        return views.search_view(session, tab, words, start)

    @api.post("/why")
    def why(tab: Tab, item: Name) -> Any:
        return results.why_view(session, item, tab.who)

    @api.post("/estimate")
    def estimate(by: Annotated[str | None, Body(embed=True)] = None) -> Any:
        return results.estimate_view(session, by)

    @api.post("/target")
    def target(measure: Measure = None, name: OptionalName = None, value: Annotated[float, Body()] = 0) -> None:
        session.set_target(measure, name, value)

    @api.post("/promises")
    def promises(tab: OneTab) -> Any:
        return results.promises_view(session, tab.task)

    @api.post("/team")
    def team() -> Any:
        return results.team_view(session)

    @api.get("/image")
    def image(item: str, field: str) -> Response:
        """By its item, never by a path, and encoded anew: nothing but the pool's own pictures can leave."""
        column, row = session.pool.data.inputs.columns.get(field), session.pool.row_of.get(item)
        if column is None or column.type != "image" or row is None:
            raise HTTPException(404, "The pool has no such image.")
        content, format = for_a_browser(column.values[row])
        return Response(content, headers={"Cache-Control": "private, max-age=600"}, media_type=f"image/{format}")

    @api.get("/download/{name}")
    def download(name: str) -> Response:
        if name not in DOWNLOADS:
            raise HTTPException(404, "There is no such download.")
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(DOWNLOADS[name](session), headers=headers, media_type=MEDIA_TYPES[Path(name).suffix])

    return api


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return PlainTextResponse(error.detail, error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return PlainTextResponse(f"Cannot read the request at {first['loc'][-1]}: {first['msg']}.", 422)
    return PlainTextResponse(without_commands(str(error)), 503 if isinstance(error, StoreError | OSError) else 400)
