"""Telling the user what was left out or guessed."""

import warnings

from fewlabel.errors import DataWarning


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
