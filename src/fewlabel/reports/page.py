"""A report: one HTML file that needs no network and runs no script."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath, require_a_page, write_atomically
from fewlabel.models.model import Model
from fewlabel.planning.grid_search import Grid
from fewlabel.planning.result import Plan
from fewlabel.reports import decisions, plots
from fewlabel.reports.tables import grid_table, is_share, score_table
from fewlabel.review.promises import Promise
from fewlabel.review.tables import estimate_cells
from fewlabel.training.scores import Evaluation


@dataclass(frozen=True)
class Section:
    heading: str
    answer: str
    notes: list[str] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)  # by caption
    table: tuple[list[str], list[list[str]]] | None = None
    method: str = ""
    data: str = ""  # where they come from


Result: TypeAlias = Plan | Grid | Evaluation | Model | pd.DataFrame | Sequence[Promise]


def report(path: StrPath, *results: Result, title: str = "fewlabel report") -> None:
    """Write results as one HTML page, which needs no network and runs no script.

    >>> from fewlabel import linear_tasks, train
    >>> report("training.html", train(linear_tasks(12, 10, inputs=2), "ridge"), title="Our customers")

    Args:
        path: The file to write. An .html file that exists is replaced.
        *results: What `estimate`, `target`, `plan`, `grid`, `evaluate` or `train` gave. Each gets a section.
        title: The page's heading.
    """
    require_a_page(path)
    write_page(path, title, [*map(section, results)])


def write_page(path: StrPath, title: str, sections: list[Section]) -> None:
    environment = Environment(loader=PackageLoader("fewlabel.reports", "."), autoescape=True)
    environment.filters |= {"data_uri": plots.data_uri, "for_a_phone": plots.for_a_phone}
    page = environment.get_template("page.html").render(title=title, sections=sections)
    write_atomically(path, page.encode())


def section(result: Result) -> Section:
    match result:
        case pd.DataFrame() if "notes" in result.attrs:
            answer, *notes = result.attrs["notes"]
            heading = "What share does each have?" if "share" in result else "What is the mean?"
            figures = {f"The lines are {100 * result.attrs['level']:g}% intervals.": decisions.share_bars(result)}
            return Section(heading, answer, notes, figures, estimate_cells(result))
        case [Promise(), *_]:
            figures = {"Each threshold's trade-off, and the one that is used.": decisions.trade_offs(result)}
            return Section("What does the target cost?", str(result[0]), [*map(str, result[1:])], figures)
        case Plan():
            figures = {
                "Every way to spend the budget.": plots.allocation_curve(result),
                "The labels that a new task gets are a lever of their own.": plots.shots_curve(result),
                "The best that other budgets can do.": plots.budget_curve(result),
            }
            if result.measured:
                figures[_fit_caption(result)] = plots.pilot_fit(result)
            advice, *rest = _sentences(" ".join(result.answer()))
            heading, notes = (
                f"More {result.unit}, or more labels for each?",
                [" ".join(rest), *result.cautions, *result.notes],
            )
            return Section(heading, advice, notes, figures, method=result.method)
        case Grid():
            figures = {"Each allocation of each budget, with 90% intervals.": plots.grid_curves(result)}
            method = (
                f"Each allocation was trained {result.repeats} times. Within a repeat, all were cut from the same "
                f"{result.unit} and scored on the same others. Intervals resample the repeats."
            )
            answer = str(result).replace("\n", " ")
            return Section("Which allocation did best?", answer, [result.prices], figures, grid_table(result), method)
        case Evaluation():
            figures = {"Each strategy on the same episodes, with 95% intervals.": plots.learning_curves(result)}
            return Section(
                "What do the labels buy?", _headline(result), [], figures, score_table(result), result.method
            )
        case Model():
            history = result.history
            figures = (
                {"The meta-loss on training episodes.": plots.training_curve(history, False)} if history.steps else {}
            )
            if history.steps and history.verdict:
                figures["Error on episodes that training never saw."] = plots.training_curve(history, True)
            work, verdict = str(history).splitlines()
            first, *rest = _sentences(verdict)
            notes = [*rest, f"The learner was {result.blueprint.learner}. {work}"]
            return Section("Did training help?", first, notes, figures)
    raise FewlabelError(
        f"A report takes estimates, targets, plans, grids, evaluations and models, not a {type(result).__name__}."
    )


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) ", text)


def _fit_caption(plan: Plan) -> str:
    pairs = list(zip(plan.measured, plan.fitted, strict=True))
    too_low = sum(forecast < measured.low for measured, forecast in pairs)
    too_high = sum(forecast > measured.high for measured, forecast in pairs)
    above = sum(measured.loss > forecast for measured, forecast in pairs)
    verdict = "" if too_low == too_high else f" So it may be too {'hopeful' if too_low > too_high else 'gloomy'}."
    return (
        "Subsamples of the pilot with 90% intervals (dots), and the forecast for them (lines). "
        f"Of the {len(pairs)} dots, {above} lie above the forecast, and it misses the interval of {too_low + too_high}."
        + verdict
    )


def _headline(evaluation: Evaluation) -> str:
    sign = 1 if is_share(evaluation) else -1
    clear = [s for s in evaluation.scores if min(sign * s.gain_low, sign * s.gain_high) > 0]
    if not clear:
        return "No strategy is clearly better than random labels here."
    best = max(clear, key=lambda score: score.random_labels / score.labels)
    match = f"{'more than ' if best.beyond_random else ''}{best.random_labels:.0f}"
    return f"The largest saving: {best.labels} labels chosen by {best.strategy} do as well as {match} random ones."
