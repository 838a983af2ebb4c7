from pathlib import Path

import pytest


@pytest.fixture
def file():
    """Writes a text file, and gives its path."""

    def write(text, name="t.csv", encoding="utf-8"):
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def said(caplog):
    """Gives the lines that were logged so far."""
    caplog.set_level("INFO", "fewlabel")
    return lambda: caplog.text
