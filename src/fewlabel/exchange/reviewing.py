"""Labels in doubt, as a table that can be filled in and recorded."""

from pathlib import Path
from typing import Any

from fewlabel.data.writing import write_table
from fewlabel.exchange.exporting import Rows, everyones_answers
from fewlabel.exchange.item_tables import item_table
from fewlabel.exchange.overwriting import require_free_to_write
from fewlabel.review.suspects import WORTH_A_LOOK, Suspect
from fewlabel.store.pool import Pool

FEWEST = 10  # labels in a batch


def suspect_table(pool: Pool, suspects: list[Suspect], folder: Path | None = None) -> Rows:
    """Images are shown by a path from `folder`."""
    header, shown = item_table(pool.data, [pool.row_of[s.id] for s in suspects], pool.layout.task, folder)
    answers = everyones_answers(pool, (suspect.id for suspect in suspects))
    rows: list[list[Any]] = [
        [s.id, s.label, s.likelier, s.doubt, *[answers.get(s.id)] * bool(answers), *cells[1:]]
        for s, cells in zip(suspects, shown, strict=True)
    ]
    return ["id", "label", "likelier", "doubt", *["answers"] * bool(answers), *header[1:]], rows


def worth_a_look(suspects: list[Suspect], n: int | None) -> list[Suspect]:
    unsettled = [suspect for suspect in suspects if suspect.doubt > 0]
    return unsettled[: max(FEWEST, sum(s.doubt >= WORTH_A_LOOK for s in unsettled)) if n is None else n]


def write_review(pool: Pool, suspects: list[Suspect], out: Path) -> None:
    """Its column of labels is empty, so that only the rows that somebody has looked at are settled."""
    require_free_to_write(pool, out)
    (header, rows), kind = suspect_table(pool, suspects, out.parent), pool.kind
    assert kind is not None
    rows = [
        [item, kind.cell(y), kind.cell(other), round(doubt, 2), *rest, None] for item, y, other, doubt, *rest in rows
    ]
    texts = ["labelled as", "likelier", "label"] * kind.has_classes
    write_table(out, ["id", "labelled as", *header[2:], "label"], rows, texts)
