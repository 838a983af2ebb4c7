"""A cell as text, and what the spellings of one name share."""

import re
import unicodedata
from typing import Any

from fewlabel.data.columns import plain

# These mean "missing" among numbers and dates only: a class may be called NA.
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".avif", ".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm", ".tga"),
)
TAG_SEPARATOR, NO_TAG = ";", "none"  # in a cell of tags
# A spreadsheet runs a cell that starts like this. A leading apostrophe keeps it text.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
UNSPACED = re.compile("[\u2e80-\U0010ffff]")  # scripts without spaces have about two characters to a word
SPLIT_NAME = re.compile(r"train(ing)?|val(id|idation)?|dev|eval|test(ing)?|holdout|unlabell?ed", re.IGNORECASE)


def as_text(cell: Any) -> str:
    if not isinstance(cell, str):
        cell = plain(cell)
        cell = "" if cell is None else int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    return unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").rstrip("\0").strip()


def name_key(name: Any) -> str:
    """What spellings of one name share. A lone letter keeps its case, for tasks about letters."""
    text = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(as_text(name).translate(FULL_WIDTH).split()))
    return text if len(text) == 1 else re.sub(r"(?<=\w\w)\.$", "", text.casefold())


def word_count(text: str) -> float:
    return len(text.split()) + len(UNSPACED.findall(text)) / 2


def are_splits(names: set[str]) -> bool:
    """True for train, val and test. One of them alone may be an ordinary name, as in valid and unlabelled."""
    known = all(map(SPLIT_NAME.fullmatch, names))
    return known and any(name.casefold().startswith(("train", "test")) for name in names)
