"""The plots of an estimate and of a target."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fewlabel.reports.plots import COLOURS, GREY, add_key, style
from fewlabel.review.promises import Promise

MOST_BARS, MOST_PANELS, LONGEST_NAME = 60, 6, 36


def share_bars(table: pd.DataFrame) -> Figure:
    """A bar for each row, the classes together so that groups can be compared."""
    name = "share" if "share" in table else "mean"
    columns = list(table.columns[: list(table).index(name)])
    classes = pd.factorize(table["label"])[0] if "label" in columns else np.zeros(len(table), int)
    order = np.argsort(classes, kind="stable")[:MOST_BARS]
    table, classes = table.take(order), classes[order]
    places = np.arange(len(table)) + 0.5 * classes * (len(columns) > 1)
    figure = Figure(figsize=(7.6, 1.1 + 0.3 * (places[-1] + 1)), layout="constrained")
    style(axes := figure.subplots(), name.capitalize(), "", log_x=False)
    colours = [COLOURS[n % (len(COLOURS) - 1)] for n in classes * (len(columns) > 1)]
    spread = np.abs(table[["low", "high"]].to_numpy().T - table[name].to_numpy())
    axes.barh(places, table[name], 0.7, xerr=spread, color=colours, alpha=0.75, capsize=3)
    names = [", ".join(map(str, row))[:LONGEST_NAME] or "all" for row in table[columns[::-1]].to_numpy()]
    axes.set_yticks(places, names, parse_math=False)
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    if name == "share":
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def trade_offs(promises: Sequence[Promise]) -> Figure:
    promises = promises[:MOST_PANELS]
    figure = Figure(figsize=(7.6, 0.4 + 3.5 * len(promises)), layout="constrained")
    for axes, promise in zip(figure.subplots(len(promises), squeeze=False)[:, 0], promises, strict=True):
        is_accuracy = promise.name is None
        style(axes, "Items answered" if is_accuracy else "Items flagged", promise.measure.capitalize(), log_x=False)
        axes.set_title("" if is_accuracy else str(promise.name), loc="left", parse_math=False)
        shares, measures = np.reshape(sorted(promise.curve), (-1, 2)).T
        axes.plot(shares, measures, label="as the model expects")
        axes.axhline(promise.value, color=GREY, linestyle="--", label="the target")
        chosen = promise.share, promise.expected
        axes.plot(*chosen, "D", color=COLOURS[1], clip_on=False, label="chosen, with a margin for luck")
        axes.set_xlim(0, 1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    add_key(figure, columns=3)
    return figure
