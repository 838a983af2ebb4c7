"""Results on stdout."""

import json
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from fewlabel.progress import log


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=1, default=_plain))


def _plain(part: Any) -> Any:
    if isinstance(part, Path):
        return str(part)
    return {field.name: getattr(part, field.name) for field in fields(part)} | getattr(part, "more_in_json", {})


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from rich import box, console, table, text

    grid = table.Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(text.Text(str(cell)) for cell in row))  # as Text, a user's [brackets] are no markup
    console.Console(width=None if sys.stdout.isatty() else 200).print(grid)


def write_report(path: Path | None, result: Any, source: Path) -> None:
    if path is not None:
        from fewlabel.reports.page import report

        report(path, result, title=f"fewlabel: {source.name}")
        log.info("Wrote %s", path)
