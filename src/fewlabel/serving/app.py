"""The routes, and their OpenAPI description."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import Body, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel, Field

from fewlabel.errors import FewlabelError
from fewlabel.serving.guard import LARGEST_REQUEST, ApiGuard, refusal
from fewlabel.serving.service import Service

MOST_ITEMS = 1000
LIMITS = f"A request may have {MOST_ITEMS:,} items and {LARGEST_REQUEST:,} bytes at most."


class Batch(BaseModel):
    items: list[Any] = Field(
        description="Each an object with a value for every column, or that value alone if there is one column. "
        "An image is its file's content in base64, and a missing value is null.",
        json_schema_extra={"maxItems": MOST_ITEMS},
    )
    level: float = Field(0.9, gt=0, lt=1, description="The probability with which a number falls in its interval.")


class Prediction(BaseModel):
    label: Any = Field(
        description="A class, a list of tags, or a number. It is null for an item that is left to people."
    )
    confidence: float | None = Field(
        None, description="The probability that the label is right. For a number, the share of variance explained."
    )
    probabilities: dict[str, float] | None = Field(None, description="Of each class or tag.")
    interval: tuple[float, float] | None = Field(None, description="The range that a number falls in.")
    novelty: float | None = Field(None, description="How unlike the labelled items it is, from 0 upwards.")
    unfamiliar: bool | None = Field(None, description="Whether it is more novel than 95% of the labelled items are.")


class Predictions(BaseModel):
    predictions: list[Prediction] = Field(description="In the order of the items.")


class About(BaseModel):
    kind: str = Field(description="classes, ordered, number or tags.")
    classes: list[Any]
    columns: dict[str, str] = Field(description="The type of each column that an item needs.")
    most_items: int = MOST_ITEMS
    most_bytes: int = LARGEST_REQUEST


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and the cure.")


REFUSALS = {401: "The token is missing or wrong.", 413: LIMITS, 422: "An item cannot be read, and none is answered."}


def make_app(service: Service, host: str = "127.0.0.1", token: str | None = None) -> FastAPI:
    """The server's application.

    Args:
        service: What predicts.
        host: The address that it listens on.
        token: The secret that requests must carry, if any.
    """
    # FastAPI's own page of docs loads its scripts from another site.
    app = FastAPI(title="fewlabel", version=version("fewlabel"), description=LIMITS, docs_url=None, redoc_url=None)
    app.add_middleware(ApiGuard, host=host, token=token)
    for kind in (FewlabelError, RequestValidationError):
        app.add_exception_handler(kind, _refusal)
    about = About(kind=service.predictor.kind, classes=service.predictor.classes_.tolist(), columns=service.columns)
    example = {"items": [service.example]}
    refusals: Any = {status: {"model": Refusal, "description": text} for status, text in REFUSALS.items()}

    @app.post("/predict", response_model=Predictions, response_model_exclude_unset=True, responses=refusals)
    def predict(batch: Annotated[Batch, Body(examples=[example])]) -> Any:
        """A prediction for each item."""
        if len(batch.items) > MOST_ITEMS:
            return refusal(f"{LIMITS} This one has {len(batch.items):,} items.", 413)
        return {"predictions": service.answers(batch.items, batch.level)}

    @app.get("/about")
    async def describe() -> About:
        """What the predictor takes and gives. It answers even while the predictor is busy."""
        return about

    page = jinja2.Template(Path(__file__).with_name("docs.html").read_text("utf-8"), autoescape=True).render(
        api=app.openapi(),
        about=about,
        has_token=bool(token),
        request=json.dumps(example, ensure_ascii=False),
        answer=json.dumps({"predictions": service.example_answer}, indent=2, ensure_ascii=False),
    )

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(page)

    if token:
        app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi()["security"] = [{"token": []}]
    return app


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(f'Cannot read the request at {first["loc"][-1]}: {first["msg"]}. Send {{"items": [...]}}.', 422)
    return refusal(str(error), 422)
