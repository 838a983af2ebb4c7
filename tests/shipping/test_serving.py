import base64
import http.client
import json
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import uvicorn

import fewlabel
from fewlabel.serving.app import make_app
from fewlabel.serving.service import Service
from fewlabel.web.server import LOOPBACK, listen

TOKEN = "a-token-of-some-length"
ITEM = {"weight": 2.5, "age": None, "colour": "red", "day": "2024-03-01", "shop": "north"}


def request(port, path, body=None, headers=None):
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=30)
    try:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = ({} if body is None else {"Content-Type": "application/json"}) | (headers or {})
        connection.request("GET" if body is None else "POST", path, content, headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        is_json = reply.headers["Content-Type"] == "application/json"
        return SimpleNamespace(status=reply.status, headers=reply.headers, body=json.loads(text) if is_json else text)
    finally:
        connection.close()


@pytest.fixture
def serve():
    """Serves a predictor from a thread, and gives a function that makes requests of it."""
    running = []

    def start(predictor, token=None):
        listener = listen(LOOPBACK, 0, token)
        server = uvicorn.Server(
            uvicorn.Config(make_app(Service(predictor), token=token), log_level="warning", ws="none")
        )
        running.append((server, thread := threading.Thread(target=server.run, args=[[listener]])))
        thread.start()
        return lambda *arguments: request(listener.getsockname()[1], *arguments)

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join()


def answers(ask, items, **more):
    reply = ask("/predict", {"items": items, **more})
    assert reply.status == 200, reply.body
    return reply.body["predictions"]


@pytest.mark.parametrize("kind", ["classes", "number", "tags"])
def test_it_answers_as_the_predictor_does(serve, project, table, kind):
    predictor, new = project(kind, task="shop").predictor(), table(12, seed=1)
    found = answers(serve(predictor), json.loads(new.to_json(orient="records")), level=0.5)
    full = predictor.predictions(new, level=0.5, novelty=True)
    assert [answer["label"] for answer in found] == full.label.tolist()
    assert [answer["unfamiliar"] for answer in found] == full.unfamiliar.tolist()
    np.testing.assert_allclose([answer["novelty"] for answer in found], full.novelty)
    if kind == "number":
        np.testing.assert_allclose([answer["interval"] for answer in found], full.interval)
    else:
        by_class = [[answer["probabilities"][name] for name in full.classes] for answer in found]
        np.testing.assert_allclose(by_class, full.probabilities)


def test_texts_leave_nothing_in_the_cache(serve, tickets, tiny_encoders):
    tickets()
    predictor = fewlabel.Project("tickets.csv", encoder=tiny_encoders.text).predictor()

    def cache():
        return {path: path.read_bytes() for path in Path(os.environ["FEWLABEL_CACHE"]).rglob("*") if path.is_file()}

    before, texts = cache(), ["my card is lost now", "refund the order please", "refund the order please", None]
    found = answers(serve(predictor), [*texts[:2], {"text": texts[2], "other": [1]}, None])
    assert cache() == before
    np.testing.assert_allclose([a["confidence"] for a in found], predictor.predictions(texts).confidence, atol=1e-3)


def test_an_image_is_its_content_and_never_a_path(serve, write_images, tiny_encoders):
    write_images("photos", *(f"{'dark' if n < 5 else 'light'}/{n}.png" for n in range(10)))
    ask = serve(fewlabel.Project("photos", encoder=tiny_encoders.image).predictor())
    dark, light = (base64.b64encode(Path(f"photos/{n}.png").read_bytes()).decode() for n in ("dark/0", "light/9"))
    assert [answer["label"] for answer in answers(ask, [dark, f"data:image/png;base64,{light}"])] == ["dark", "light"]
    for item in ("photos/dark/0.png", {"image": {"path": "photos/dark/0.png"}}, "", None, "bm8gaW1hZ2U="):
        assert ask("/predict", {"items": [item]}).status == 422


def test_bad_requests_are_named(serve, project):
    ask = serve(project(task="shop", separate=True).predictor())
    for body, status, cause in [
        ({"items": [ITEM, ITEM | {"weight": "heavy"}]}, 422, "items[1]: 'heavy' in column weight is not a number"),
        ({"items": [ITEM | {"weight": [1]}]}, 422, "items[0]: weight must be a single value"),
        ({"items": [ITEM | {"weight": 10**400}]}, 422, "too large"),
        ({"items": [ITEM | {"weight": float("inf")}]}, 422, "infinite"),
        ({"items": [ITEM | {"day": "\ud800"}]}, 422, "day"),
        ({"items": [ITEM | {"shop": "west"}]}, 422, "have no labels"),
        ({"items": [{"weight": 1}]}, 422, "items[0] lacks shop, age"),
        ({"items": ["red"]}, 422, "must be an object with shop"),
        ({"items": [ITEM], "level": 2}, 422, "level"),
        ([ITEM], 422, '{"items": [...]}'),
        (b"{", 422, "JSON"),
        ({"items": [ITEM] * 1001}, 413, "1,000 items"),
    ]:
        reply = ask("/predict", body)
        assert reply.status == status and cause in reply.body["detail"], reply.body
    for headers, status in [
        ({"Host": "elsewhere.example"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": "16000001"}, 413),
        ({"Transfer-Encoding": "chunked"}, 411),
    ]:
        assert ask("/predict", {"items": [ITEM]}, headers).status == status
    assert len(answers(ask, [ITEM] * 1000)) == 1000 and answers(ask, []) == []


def test_a_token_guards_every_path(serve, project):
    ask, batch = serve(project().predictor(), TOKEN), {"items": [ITEM]}
    assert {ask(path).status for path in ("/", "/docs", "/about", "/openapi.json", "/?token=wrong")} == {401}
    assert ask("/predict", batch, {"Authorization": "Bearer wrong"}).status == 401
    assert ask("/predict", batch, signed := {"Authorization": f"Bearer {TOKEN}"}).status == 200
    assert ask("/predict", batch, signed | {"Host": "elsewhere.example"}).status == 403
    assert ask("/openapi.json", None, signed).body["security"] == [{"token": []}]
    cookie = ask(f"/?token={TOKEN}").headers["Set-Cookie"].split(";")[0]
    assert "Bearer TOKEN" in ask("/docs", None, {"Cookie": cookie}).body


def test_the_docs_example_is_answered_and_names_stay_text(serve, project, table):
    ask = serve(project(rows=table().replace("heavy", "<b>heavy")).predictor())
    body = ask("/openapi.json").body["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    assert ask("/predict", body["schema"]["examples"][0]).status == 200
    assert ask("/about").body["classes"] == ["<b>heavy", "plain", "red"]
    assert "&lt;b&gt;heavy" in (page := ask("/docs")).body and "16,000,000 bytes" in page.body
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_the_command(project, cli, monkeypatch):
    monkeypatch.delenv("FEWLABEL_TOKEN", raising=False)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    project().predictor().save("saved")
    assert "http://127.0.0.1:" in cli("serve saved --port 0").out
    assert "needs a token" in cli("serve saved --host 0.0.0.0", code=2).err
    assert "--predictor FOLDER" in cli("serve pool.csv", code=2).err
