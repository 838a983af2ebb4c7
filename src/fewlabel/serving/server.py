"""Serving a saved predictor at an address."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.progress import log
from fewlabel.storage import DESCRIPTION
from fewlabel.web.server import address, listen

MOST_CONNECTIONS = 64  # each may hold a whole request while it waits for its turn


def serve(
    folder: Path,
    host: str,
    port: int,
    token: str | None,
    encoder: str | None,
    device: str,
    ready: Callable[[str], None],
) -> None:
    """Answer requests until Ctrl+C.

    Args:
        folder: What `export --predictor` or `Predictor.save` wrote.
        host: The address to listen on. Any other than 127.0.0.1 needs a token.
        port: 0 takes any free one.
        token: The secret that requests must carry, if any.
        encoder: The new place of a pretrained model that has moved.
        device: Where a pretrained model runs, if its backend is torch.
        ready: Is given the link once requests are answered.
    """
    cure = "Give a folder from `fewlabel export POOL --predictor FOLDER`."
    if not (folder / DESCRIPTION).is_file():
        raise FewlabelError(f"There is no saved predictor in {folder}. {cure}")
    with listen(host, port, token) as listener, warnings.catch_warnings(action="ignore", category=DataWarning):
        from fewlabel.models.loading import load
        from fewlabel.models.predictor import Predictor
        from fewlabel.serving.app import make_app
        from fewlabel.serving.service import Service

        if not isinstance(predictor := load(folder, encoder=encoder), Predictor):
            raise FewlabelError(f"{folder} holds a model or a policy, which has no labels to predict from. {cure}")
        log.setLevel("WARNING")  # the reader would describe every request
        app = make_app(Service(predictor, device), host, token)
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning", limit_concurrency=MOST_CONNECTIONS)
        ready(address(listener, host, token))
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
