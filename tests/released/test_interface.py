"""The names, arguments and flags that a released manual shows keep working. interface.txt lists them."""

import dataclasses
import inspect
from pathlib import Path

import typer

import fewlabel
from fewlabel.cli import app
from fewlabel.learners import LEARNERS
from fewlabel.models.heads import HEADS
from fewlabel.selection.strategies import STRATEGIES
from fewlabel.studies import STUDIES
from fewlabel.training.settings import Settings

PINNED = Path(__file__).with_name("interface.txt")


def arguments(function):
    """One that may be passed by position carries its position, and one that is required a star."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    for position, p in enumerate(parameters):
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield p.name + f"@{position}" * (p.kind != p.KEYWORD_ONLY) + "*" * (p.default is p.empty)


def python():
    for name in fewlabel.__all__:
        thing = getattr(fewlabel, name)
        # Users get these from functions, and never construct them.
        is_made_for_them = name in ("Model", "Plan", "Predictor", "FewlabelError", "DataWarning")
        fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        yield name, fields if is_made_for_them else arguments(thing)
        for member, value in inspect.getmembers_static(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                yield f"{name}.{member}", arguments(value) if callable(value) else []
    yield "train.options", [field.name for field in dataclasses.fields(Settings)]
    yield from {"learners": LEARNERS, "strategies": STRATEGIES, "heads": HEADS, "studies": STUDIES}.items()


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command:{name}", [flag + "*" * p.required for p in command.params for flag in p.opts]


def current():
    return {name: list(parts) for name, parts in (*python(), *commands())}


def pinned():
    return {name: parts for name, *parts in map(str.split, PINNED.read_text().splitlines())}


def test_nothing_is_removed_moved_or_newly_required():
    now = current()
    for name, parts in pinned().items():
        assert {part.rstrip("*") for part in parts} <= {part.rstrip("*") for part in now[name]}, name
        assert {part for part in now[name] if part.endswith("*")} <= set(parts), name
