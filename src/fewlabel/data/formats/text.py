"""A file's bytes as text."""

import codecs
import math
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from fewlabel.data.notes import warn
from fewlabel.errors import FewlabelError

# Among all encodings a short file is easily misjudged, so any other has to be named.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MOST_GARBLED = 0.2
HEAD_BYTES = 1 << 20
NAME_IT = "name its encoding (encoding=, or --encoding), such as cp1250, cp1254 or gbk, or save it as UTF-8."


def read_text(path: Path, encoding: str | None = None) -> str:
    """A text file's content.

    Args:
        path: The file.
        encoding: Its encoding, if that is not UTF-8.
    """
    with open_text(path, encoding) as file:
        try:
            return file.read()
        except UnicodeError as error:
            raise undecodable(path, file.encoding) from error


def open_text(path: Path, encoding: str | None, whole: bool = True) -> TextIO:
    """Open a file in the encoding of its `whole`, or of its start if it is too large to hold."""
    with path.open("rb") as file:
        content = file.read() if whole else file.read(HEAD_BYTES) + file.readline(HEAD_BYTES)
    if not whole:
        content += b"\0" * (len(content) % 2)  # a line of UTF-16 ends one byte later
    return path.open(encoding=_encoding(content, path, encoding), newline="")


def undecodable(path: Path, encoding: str) -> FewlabelError:
    return FewlabelError(f"{path.name} is not text in {encoding}: {NAME_IT}")


def _encoding(content: bytes, path: Path, named: str | None) -> str:
    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Valid UTF-8 is UTF-8, however odd it looks. So a named encoding does no harm once the file is saved anew.
    if any("utf_8" in reading.could_be_from_charset for reading in readings) and not (named and content.isascii()):
        return "utf-8-sig"
    if named:
        try:
            return codecs.lookup(named).name
        except LookupError as error:
            raise FewlabelError(f"There is no encoding {named!r}. Names are like cp1250 or shift_jis.") from error
    if (best := readings.best()) is None or best.chaos >= MOST_GARBLED:
        raise undecodable(path, "a known encoding")
    warn(f"{path.name} is read as {best.encoding}. If its letters come out wrong, {NAME_IT}")
    return best.encoding
