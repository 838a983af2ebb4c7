"""A Project's keywords as what its store remembers."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.formats.text import read_text
from fewlabel.data.layout import Layout, split_names
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.files import StrPath
from fewlabel.limits import require_within
from fewlabel.store.settings import Setup


def layout(inputs: Any, exclude: Any, where: Any, guess: Any, **fields: Any) -> Layout:
    if isinstance(where, Mapping):
        where = [f"{column}={value}" for column, values in where.items() for value in np.ravel(values)]
    conditions = [where] if isinstance(where, str) else list(where)
    guesses = [guess] if isinstance(guess, str) else list(guess)
    return Layout(inputs=split_names(inputs), exclude=split_names(exclude), where=conditions, guess=guesses, **fields)


def setup(
    parts: Mapping[str, Any], priors: Any, guidelines: StrPath | None, **fields: Any
) -> tuple[Setup, dict[str, Any]]:
    """Names and folders go in the setup. Instances cannot be stored, and come beside it."""
    require_at_least(1, image_size=fields["image_size"])
    names: dict[str, Any] = {part: os.fspath(value) for part, value in parts.items() if _is_name(value)}
    instances = {part: value for part, value in parts.items() if part not in names and value is not None}
    priors = list(priors) if isinstance(priors, list | tuple) else [priors]
    if all(map(_is_name, priors)):
        names["priors"] = list(map(os.fspath, priors))
    else:
        instances["priors"] = priors
    return Setup(**names, **fields, guidelines=None if guidelines is None else _text_of(guidelines)), instances


def _text_of(guidelines: StrPath) -> str:
    if not guidelines:  # which forgets them
        return ""
    if not (path := Path(guidelines).expanduser()).is_file():
        raise FewlabelError(f"There is no file {guidelines}. The guidelines are a file of plain text.")
    text = read_text(path, None)
    require_within(guidelines, len(text), "characters")
    return text


def _is_name(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)
