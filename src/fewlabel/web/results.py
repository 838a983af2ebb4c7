"""What the model has to be asked for, as JSON. Each waits for the model, and no answer waits for these."""

from dataclasses import replace
from typing import Any

from fewlabel.errors import FewlabelError
from fewlabel.live.answers import is_check, is_unseen_vote
from fewlabel.live.session import LEVEL, Session
from fewlabel.web.items import item_view
from fewlabel.web.wording import NO_MODEL, without_commands

MOST_BARS = 600


def estimate_view(session: Session, by: str | None) -> dict[str, Any]:
    with session.worker.model(pool := session.frozen()) as modeller:
        from fewlabel.exchange.estimating import estimate_table, group_columns
        from fewlabel.review.tables import estimate_cells

        table = estimate_table(modeller, by, LEVEL, None, None)
    if "label" in table:  # a class's groups together, to be compared
        table = table.take(table["label"].factorize()[0].argsort(kind="stable"))
    header, cells = estimate_cells(shown := table[:MOST_BARS])
    ends = shown.iloc[:, -3:].to_numpy().tolist()
    cut = [f"These are the first {MOST_BARS} of {len(table):,} rows."] * (len(table) > MOST_BARS)
    return {
        "columns": group_columns(pool),
        "header": header,
        "rows": [{"cells": list(map(str, row)), "ends": own} for row, own in zip(cells, ends, strict=True)],
        "notes": [*table.attrs["notes"], *cut],
    }


def promises_view(session: Session, task: Any) -> list[dict[str, Any]]:
    session.require_task(task)
    if not (pool := session.frozen()).setup.target:
        return []
    with session.worker.model(pool) as modeller:
        from fewlabel.review.promises import promises

        found = promises(modeller.family(task))
    return [{**vars(each), "expected": each.expected, "words": without_commands(str(each))} for each in found]


def team_view(session: Session) -> Any:
    """None until some item has a second answer."""
    if not (pool := session.frozen()).has_second_answers():
        return None
    with session.worker.model(pool) as modeller:
        from fewlabel.review.labellers import team

        return team(modeller)


def why_view(session: Session, item: str, who: str) -> dict[str, Any]:
    pool = session.frozen()
    if not pool.is_wanted(item):
        raise FewlabelError("The pool has no item with this id any more.")
    if is_check(pool, item, who):
        raise FewlabelError("This item is a check, so the model's view of it shows only once you have answered it.")
    pool.setup = replace(pool.setup, target={})  # which the page's suggestions do not follow
    with session.worker.model(pool) as modeller:
        from fewlabel.review.explanations import explanations

        if not modeller.suggestions([item]):
            raise FewlabelError(NO_MODEL)
        [why] = explanations(modeller, pool.data.take([pool.row_of[item]]), True)
    present = [example for example in why.examples if example.id in pool.row_of]
    examples = [
        item_view(pool, example.id, who) | {"label": example.label, "weight": example.weight}
        for example in present
        if not is_unseen_vote(pool, example.id, who)
    ]
    return {**vars(why), "examples": examples, "withheld": len(present) - len(examples)}
