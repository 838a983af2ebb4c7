"""Results in words and tables, laid out once for a terminal and for a notebook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from fewlabel.errors import listing

if TYPE_CHECKING:
    from fewlabel.modelling.guesses import SourceReport
    from fewlabel.project.status import TaskStatus
    from fewlabel.review.learning_curve import LearningCurve

SHOWN = 5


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


def status_blocks(tasks: "Sequence[TaskStatus]") -> list[Block]:
    metric = next((_metric(t.review.curve) for t in tasks if t.review.curve), "")
    columns: dict[str, list[object]] = {
        "Task": [t.task or "" for t in tasks],
        "Items": [t.items for t in tasks],
        "Labelled": [t.labelled for t in tasks],
        "Pending": [t.pending for t in tasks],
        "Skipped": [t.skipped for t in tasks],
        "Classes": [len(t.classes) or "" for t in tasks],
        f"Estimated {metric}": [t.review.curve or "" for t in tasks],
        "Accuracy (90%)": [t.review.audit.accuracy if t.review.audit else "" for t in tasks],
        "Error (90%)": [t.review.error or "" for t in tasks],
        "Majority": [f"{t.review.audit.majority.value:.0%}" if t.review.audit else "" for t in tasks],
        "Advice": [t.review.advice for t in tasks],
    }
    columns = {name: cells for name, cells in columns.items() if any(cell != "" for cell in cells)}
    blocks = [Block("", list(columns), list(zip(*columns.values(), strict=True)))]
    blocks += [block for task in tasks for block in _details(task, brief=len(tasks) > 1)]
    blocks += _families(tasks)
    if any(t.review.curve and not (t.review.audit or t.review.error) for t in tasks):
        text = "Estimates are the model's own. To measure, mix random items into a batch (audit=30, or --audit 30)."
        blocks.append(Block(text))
    return blocks


def _metric(curve: "LearningCurve") -> str:
    return "error" if curve.is_error else curve.metric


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
    if review.audit:
        rows = [[c.name, task.classes.get(c.name, 0), c.precision or "", c.recall or ""] for c in review.audit.classes]
        yield Block(
            f"From {review.audit.accuracy.items} audited items{of_task}, with 90% intervals:",
            ["Class", "Labels", "Precision", "Recall"],
            [row for row in rows if row[2] or row[3] or not brief],
        )
    elif task.classes and not brief:
        yield Block("Labels by class: " + listing((f"{name} {count}" for name, count in task.classes.items()), 12))
    if review.curve and len(points := review.curve.points) > 1 and not brief:
        shown = review.curve.shown
        header = ["Labels", *(f"{point.labels:,}" for point in points)]
        yield Block(
            "The learning curve:", header, [[_metric(review.curve).capitalize(), *(shown(p.value) for p in points)]]
        )
    if review.sources and review.curve:
        yield _sources(review.sources, review.curve, of_task)
    if repeated := [[c.label, c.predicted, c.items] for c in review.confusions if c.items > 1]:
        yield Block(f"Confusions{of_task}, when a label is hidden:", ["Class", "Taken for", "Times"], repeated[:SHOWN])
    if suspects := [[s.id, s.label, f"{s.predicted} ({s.confidence:.0%})", s.text] for s in review.suspects]:
        text = f"Labels that look wrong{of_task}. To correct one, record its id with the right label:"
        yield Block(
            text, ["Id", "Label", "Looks like", "Text" if any(row[3] for row in suspects) else ""], suspects[:SHOWN]
        )


def _sources(sources: "Sequence[SourceReport]", curve: "LearningCurve", of_task: str) -> Block:
    rows = [
        [
            source.name,
            f"{source.guesses:,}",
            "{} ({} to {})".format(*map(curve.shown, (source.value, source.low, source.high))),
            "the audit" if source.audited else "the model",
            "ahead" if source.model_ahead else "not clearly ahead",
        ]
        for source in sources
    ]
    header = ["Source", "Guesses", _metric(curve).capitalize(), "Judged by", "The model is"]
    return Block(f"Sources of guesses{of_task}:", header, rows)
