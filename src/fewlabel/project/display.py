"""Results in words and tables, laid out once for a terminal and for a notebook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from fewlabel.errors import listing

if TYPE_CHECKING:
    from fewlabel.project.status import TaskStatus
    from fewlabel.review.explanations import Explanation
    from fewlabel.review.labellers import Team
    from fewlabel.review.learning_curve import LearningCurve
    from fewlabel.review.promises import Promise
    from fewlabel.review.sources import SourceReport

SHOWN = 5
FEWEST_COUNTED = 20  # random items, from which each class's figures are worth showing


@dataclass(frozen=True)
class Block:
    """A line of text, a table, or the one above the other."""

    text: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()


def as_text(blocks: Sequence[Block]) -> str:
    def lines(block: Block) -> Iterator[str]:
        yield from [block.text] if block.text else []
        table = [[str(cell) for cell in row] for row in (block.header, *block.rows) if row]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        yield from ("   ".join(map(str.ljust, row, widths)).rstrip() for row in table)

    return "\n\n".join("\n".join(lines(block)) for block in blocks)


def as_html(blocks: Sequence[Block]) -> str:
    def text(content: Any) -> str:
        return escape(str(content)).replace("$", "<span>$</span>")  # or a notebook takes two prices for a formula

    def row(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text(cell)}</{tag}>' for cell in cells) + "</tr>"

    def html(block: Block) -> str:
        body = "".join(row("td", cells) for cells in block.rows)
        table = f"<table><thead>{row('th', block.header)}</thead><tbody>{body}</tbody></table>" if block.header else ""
        return (f"<p>{text(block.text)}</p>" if block.text else "") + table

    return "\n".join(map(html, blocks))


def status_blocks(tasks: "Sequence[TaskStatus]", team: "Team | None" = None) -> list[Block]:
    """One task leads with its measure in words. Several have it in their table."""
    curves, is_one = [t.review.curve for t in tasks], len(tasks) == 1
    metric = next((_heading(curve) for curve in curves if curve), "")
    columns: dict[str, list[object]] = {
        "Task": [t.task or "" for t in tasks],
        "Items": [t.items for t in tasks],
        "Labelled": [t.labelled for t in tasks],
        "Pending": [t.pending for t in tasks],
        "Skipped": [t.skipped for t in tasks],
        "Classes": [len(t.classes) or "" for t in tasks],
    }
    lead = [curve.in_words() + f" {curve.caveat}" * bool(curve.caveat) for curve in curves if curve and is_one]
    if is_one:
        lead.append(str(tasks[0].review.reason))
    else:
        columns[f"{metric} (90% range)"] = [curve or "" for curve in curves]
        columns["By guessing"] = [curve.kind.shown(curve.baseline) if curve else "" for curve in curves]
        columns["Advice"] = [t.review.reason for t in tasks]
    columns = {name: cells for name, cells in columns.items() if any(cell != "" for cell in cells)}
    blocks = [
        *map(Block, ["\n".join(lead)] * is_one),
        Block("", list(columns), list(zip(*columns.values(), strict=True))),
    ]
    blocks += promise_blocks(list({id(p): p for t in tasks for p in t.review.promises}.values()))
    blocks += [block for task in tasks for block in _details(task, brief=not is_one)]
    return [*blocks, *_families(tasks), *(_team(team) if team else ())]


def promise_blocks(promises: "Sequence[Promise]") -> list[Block]:
    """Tasks that are apart have a promise each."""
    are_apart = len({tuple(promise.tasks) for promise in promises}) > 1
    return [Block(f"{listing(promise.tasks, 3)}: " * are_apart + str(promise)) for promise in promises]


def explanation_blocks(why: "Explanation") -> Iterator[Block]:
    is_number = isinstance(why.label, float)

    def label(value: Any) -> str:
        return f"{value:.4g}" if is_number else ", ".join(value) or "no tag" if isinstance(value, tuple) else str(value)

    sure = "" if is_number or why.confidence is None else f" ({why.confidence:.0%})"
    yield Block(f"Item {why.id} looks like {label(why.label)}{sure}." + f"\n{why.text}" * bool(why.text))
    if rows := [[r.column, r.words, f"{r.effect:+.3g}" if is_number else f"{r.effect:+.1%}"] for r in why.reasons]:
        yield Block("", ["Column", "Words" * any(row[1] for row in rows), "Adds"], rows)
    if rows := [[e.id, label(e.label), f"{e.weight:.0%}", e.text] for e in why.examples]:
        yield Block("", ["Labelled item", "Label", "Weight", "Text" * any(row[3] for row in rows)], rows)


def _team(team: "Team") -> Iterator[Block]:
    rows = [
        [p.who or "the pool's file", f"{p.answers:,}", f"{p.accuracy:.0%} ({p.low:.0%} to {p.high:.0%})"]
        for p in team.labellers
    ]
    yield Block("The people who label:", ["Who", "Answers", "Accuracy (90% range)"], rows)
    if team.alpha is not None:
        agreement = f"Krippendorff's alpha is {team.alpha:.2f} on the {team.shared:,} items that several have answered."
        yield Block(f"{agreement} They differ on {team.disputed:,} that no review has settled.")
    if team.confused:
        yield Block("People confuse " + listing(f"{a} with {b} ({n})" for a, b, n in team.confused) + ".")


def _heading(curve: "LearningCurve") -> str:
    return "Error" if curve.is_error else curve.metric[0].upper() + curve.metric[1:]


def _families(tasks: "Sequence[TaskStatus]") -> Iterator[Block]:
    """Tasks that learn together have one model, which is described once."""
    families: dict[int, list[TaskStatus]] = {}
    for task in tasks:
        families.setdefault(id(task.review.columns), []).append(task)
    for members in list(families.values())[:SHOWN]:
        review, names = members[0].review, listing((task.task for task in members), 3)
        if review.shared is not None:
            yield Block(f"Of what the model explains for {names}, {review.shared:.0%} is common to the tasks.")
        model = f"The model of {names}" if len(families) > 1 else "The model"
        if review.columns:
            yield Block(
                f"{model} relies on {listing(f'{name} {share:.0%}' for name, share in review.columns.items())}."
            )
        if rows := [[name, ", ".join(map(repr, words))] for name, words in review.words.items()]:
            yield Block(f"{model} finds these words telling:", ["For", "Words"], rows[: 2 * SHOWN])


def _details(task: "TaskStatus", brief: bool) -> Iterator[Block]:
    review, of_task = task.review, f" in {task.task}" if task.task else ""
    if review.audit and review.audit.accuracy.items >= FEWEST_COUNTED:
        rows = [[c.name, task.classes.get(c.name, 0), c.precision or "", c.recall or ""] for c in review.audit.classes]
        yield Block(
            f"From {review.audit.accuracy.items} random items{of_task}, with 90% intervals:",
            ["Class", "Labels", "Precision", "Recall"],
            [row for row in rows if row[2] or row[3] or not brief],
        )
    elif task.classes and not brief:
        yield Block("Labels by class: " + listing((f"{name} {count}" for name, count in task.classes.items()), 12))
    if review.curve and len(points := review.curve.points) > 1 and not brief:
        shown = review.curve.kind.shown
        header = ["Labels", *(f"{point.labels:,}" for point in points)]
        yield Block("The learning curve:", header, [[_heading(review.curve), *(shown(p.value) for p in points)]])
    if review.sources and review.curve:
        yield _sources(review.sources, review.curve, of_task)
    if repeated := [[c.label, c.predicted, c.items] for c in review.confusions if c.items > 1]:
        yield Block(f"Confusions{of_task}, when a label is hidden:", ["Class", "Taken for", "Times"], repeated[:SHOWN])
    if suspects := [[s.id, s.label, f"{s.likelier}", f"{s.doubt:.0%}", s.text] for s in review.suspects]:
        text = f"About {max(review.wrong, 1):.0f} labels{of_task} may be wrong. `fewlabel review` starts with these:"
        yield Block(
            text,
            ["Id", "Label", "Looks like", "Doubt", "Text" if any(row[4] for row in suspects) else ""],
            suspects[:SHOWN],
        )


def _sources(sources: "Sequence[SourceReport]", curve: "LearningCurve", of_task: str) -> Block:
    rows = [
        [
            source.name,
            f"{source.guesses:,}",
            "{} ({} to {})".format(*map(curve.kind.shown, (source.value, source.low, source.high))),
            "random items" if source.audited else "the model",
            "ahead" if source.model_ahead else "not clearly ahead",
        ]
        for source in sources
    ]
    header = ["Source", "Guesses", _heading(curve), "Judged by", "The model is"]
    return Block(f"Sources of guesses{of_task}:", header, rows)
