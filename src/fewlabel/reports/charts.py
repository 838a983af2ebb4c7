"""Figures of several panels, from plain descriptions of their lines."""

import io
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from fewlabel.reports.plots import COLOURS, GREY, add_key, style


@dataclass(frozen=True)
class Line:
    """Names along x are categories. Lines with the same `colour` number belong together."""

    name: str
    x: list[Any]
    y: list[float]
    low: list[float] | None = None
    high: list[float] | None = None
    marks: Literal["o-", "o", "-", "--", "x", "D"] = "o-"
    colour: int | None = None


@dataclass(frozen=True)
class Panel:
    title: str
    x: str
    y: str
    lines: list[Line]
    log: Literal["", "x", "xy"] = ""
    zero: bool = False  # the lines are differences, so rule the line of no difference


def chart(panels: list[Panel]) -> Figure:
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(4.2 * columns, 7), 3.7 * rows), layout="constrained")
    for number, panel in enumerate(panels, 1):
        _draw(axes := figure.add_subplot(rows, columns, number), panel)
        if not panel.zero and any(line.name for line in panel.lines):
            axes.legend(fontsize="small")  # framed, or its marks would pass for points
        elif panel.zero and not figure.legends:  # such panels have the same lines, and no room
            add_key(figure, columns=6)
    return figure


def png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=90)
    return content.getvalue()


def _draw(axes: Axes, panel: Panel) -> None:
    style(axes, panel.x, panel.y, log_x=bool(panel.log))
    axes.set_title(panel.title, fontsize="medium", loc="left")
    axes.tick_params(labelsize="small")
    if panel.log == "xy":
        axes.set_yscale("log")
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    if panel.zero:
        axes.axhline(0, color=GREY, linewidth=1)
    for number, line in enumerate(panel.lines):
        x = np.array(line.x)
        if x.dtype.kind == "U":
            axes.set_xticks(range(len(x)), line.x, fontsize="small", rotation=30 * (len(x) > 6))
            axes.set_xlim(-0.5, len(x) - 0.5)
            x = np.arange(len(x)) + 0.6 * (number + 0.5) / len(panel.lines) - 0.3
        spread = None if line.low is None else np.abs(np.subtract([line.low, line.high], line.y))  # type: ignore[arg-type]
        colour = COLOURS[(number if line.colour is None else line.colour) % len(COLOURS)]
        size = 7 if line.marks in ("D", "x") else 4
        axes.errorbar(x, line.y, spread, fmt=line.marks, color=colour, markersize=size, elinewidth=1, label=line.name)
