"""Telling the user what was left out or guessed."""

import inspect
import traceback
import warnings

from fewlabel.errors import DataWarning


def warn(message: str) -> None:
    """Warn from the user's own line, however deep in a reader the cause was found."""
    callers = traceback.walk_stack(inspect.currentframe())
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in callers)
    depth = next((depth for depth, package in enumerate(packages, 1) if package != "fewlabel"), 2)
    warnings.warn(message, DataWarning, stacklevel=depth)
