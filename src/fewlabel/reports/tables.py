"""Results as rows of text, for the terminal and the page alike."""

from fewlabel.data.kinds import NUMBER
from fewlabel.planning.grid_search import Grid
from fewlabel.training.scores import Evaluation, Score


def is_share(evaluation: Evaluation) -> bool:
    """Its metric runs from 0 to 1, and more is better."""
    return evaluation.metric != NUMBER.metric


def score_table(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    is_accuracy = is_share(evaluation)
    value = "{:.1%}".format if is_accuracy else "{:.4g}".format
    change = (lambda gain: f"{100 * gain:+.1f}") if is_accuracy else "{:+.3g}".format

    def row(s: Score) -> list[str]:
        cells = [s.strategy, str(s.labels), f"{value(s.value)} ({value(s.low)} to {value(s.high)})"]
        if s.strategy == "random":
            return [*cells, "", ""]
        match = f"{'over ' if s.beyond_random else ''}{s.random_labels:.0f} ({s.random_labels / s.labels:.1f}x)"
        gain = f"{change(s.gain)} ({change(s.gain_low)} to {change(s.gain_high)})"
        return [*cells, gain, "" if s in evaluation.baselines else match]

    header = [
        "Strategy",
        "Labels",
        f"{evaluation.metric[0].upper()}{evaluation.metric[1:]} (95%)",
        "Against random",
        "Random labels to match",
    ]
    return header, [
        row(score) for score in sorted(evaluation.scores + evaluation.baselines, key=lambda score: score.labels)
    ]


def grid_table(grid: Grid) -> tuple[list[str], list[list[str]]]:
    rows = [
        [f"{budget:,.10g}", f"{a.tasks:,}", f"{a.labels_per_task:,}", f"{a.loss:.4g} ({a.low:.4g} to {a.high:.4g})"]
        for budget, allocations in zip(grid.budgets, grid.allocations, strict=True)
        for a in allocations
    ]
    return ["Budget", grid.unit.capitalize(), "Labels each", f"{grid.metric.capitalize()} (90%)"], rows
