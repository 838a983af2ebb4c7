"""A cell as text, and what the spellings of one name share."""

import re
from typing import Any

from fewlabel.data.columns import plain
from fewlabel.portable import cell_text, text_key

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
    return cell_text(cell if isinstance(cell, str) else plain(cell))


def name_key(name: Any) -> str:
    return text_key(as_text(name))


def word_count(text: str) -> float:
    return len(text.split()) + len(UNSPACED.findall(text)) / 2


def are_splits(names: set[str]) -> bool:
    """True for train, val and test. One of them alone may be an ordinary name, as in valid and unlabelled."""
    known = all(map(SPLIT_NAME.fullmatch, names))
    return known and any(name.casefold().startswith(("train", "test")) for name in names)
