"""The command line: parse, call, show. Commands import what they call, so that --help stays quick."""

import atexit
import gc
import io
import logging
import sys
import warnings
from pathlib import Path

import typer

from fewlabel.cli import browser, deciding, demo, labelling, learning, planning, predicting, studies
from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.progress import log
from fewlabel.storage import DESCRIPTION

app = typer.Typer(
    help="Good models from few labels. Start with `fewlabel demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command(rich_help_panel="Label a pool")(browser.label)
for command in (
    labelling.select,
    labelling.record,
    predicting.predict,
    labelling.status,
    predicting.export,
    predicting.serve,
    labelling.guess,
    labelling.carry_over,
):
    app.command(rich_help_panel="Label a pool")(command)
for command in (deciding.estimate, deciding.target, deciding.review, deciding.explain):
    app.command(rich_help_panel="Decide, and check the labels")(command)
for command in (learning.train, learning.evaluate, learning.train_policy):
    app.command(rich_help_panel="Learn from labelled tasks")(command)
for command in planning.COMMANDS:
    app.command(rich_help_panel="Spend a budget")(command)
for command in (studies.reproduce, studies.fetch):
    app.command(rich_help_panel="Papers and public data")(command)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        _collect_less_garbage()
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it cannot spell most scripts
        sys.stdout.reconfigure(errors="backslashreplace")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)
    with warnings.catch_warnings(action="default", category=DataWarning):
        warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)
        try:
            app(_with_repeated_from(sys.argv[1:] if arguments is None else arguments), prog_name="fewlabel")
        except (FewlabelError, OSError) as error:
            log.error("Error: %s", error)
            sys.exit(2)


def _collect_less_garbage() -> None:
    """Searching torch's objects for cycles, again and again as it loads and once more at exit, takes a second."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _with_repeated_from(arguments: list[str]) -> list[str]:
    """`--from a b`, as a shell expands `--from old/*`, in the form that Typer takes: `--from a --from b`."""
    words: list[str] = []
    for word in arguments:
        words += ["--from", word] if words[-2:-1] == ["--from"] and Path(word, DESCRIPTION).is_file() else [word]
    return words
