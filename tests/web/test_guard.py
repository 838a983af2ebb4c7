"""What the server refuses."""

from pathlib import Path

import pytest

TOKEN = "a-token-of-some-length"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "127.0.0.1.elsewhere.example"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": "70000"}, 413),
        ({"Transfer-Encoding": "chunked"}, 411),
    ],
)
def test_a_request_that_is_not_the_pages_own(serve, write_pool, headers, status):
    write_pool()
    client = (server := serve()).client()
    body = {"tab": client.tab, "answer": client.answer("0", "a")}
    assert client.request(client.path("sync"), body, headers).status == status and server.labels() == {}
    own = {"Host": f"localhost:{server.port}", "Origin": f"http://localhost:{server.port}"}
    assert client.request(client.path("sync"), body, own).status == 200 and server.labels() == {"0": "a"}


def test_a_token_guards_every_path(serve, write_pool):
    write_pool()
    client = serve(token=TOKEN).client()
    for path in ("/", "/main.js", "/api/pool", "/?token=wrong"):
        assert client.request(path).status == 401
    cookie = client.request(f"/?token={TOKEN}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and TOKEN not in cookie
    signed = {"Cookie": cookie.split(";")[0]}
    assert client.request("/api/pool", headers=signed).status == 200
    assert client.request("/api/pool", headers=signed | {"Host": "elsewhere.example"}).status == 403


def test_the_command_refuses_before_it_listens_or_writes(serve, write_pool, cli, monkeypatch):
    monkeypatch.delenv("FEWLABEL_TOKEN", raising=False)
    write_pool()
    assert "needs a token" in cli("label pool.csv --host 0.0.0.0", code=2).err
    assert "too short" in cli("label pool.csv --token abc", code=2).err
    assert not Path("pool.csv.fewlabel.db").exists()
    assert "another --port" in cli(f"label pool.csv --port {serve().port}", code=2).err


def test_only_the_pools_own_images_are_served(serve, write_images, tiny_encoders):
    write_images(".", "photos/a.png", "photos/.hidden.png", "outside.png")
    client = serve("photos", encoder=tiny_encoders.image).client()
    image = client.request(client.path("image?field=image&item=a.png"))
    assert image.body.startswith(b"\x89PNG") and "default-src 'self'" in image.headers["Content-Security-Policy"]
    paths = [client.path(f"image?field=image&item={name}") for name in ("../outside.png", ".hidden.png")]
    for path in (
        *paths,
        "/..%2Fapp.py",
        "/../app.py",
        "/?name=../app.py",
        client.path("download/outside.png"),
        "/docs",
    ):
        assert client.request(path).status == 404


def test_a_page_left_open_cannot_label_the_next_pool(serve, write_pool):
    write_pool()
    Path("other.csv").write_bytes(Path("pool.csv").read_bytes())
    client, other = serve().client(), serve("other.csv")
    client.hand()
    client.port = other.port
    assert "another pool" in client.post("sync", 409, answer=client.answer("0", "a")) and other.labels() == {}
