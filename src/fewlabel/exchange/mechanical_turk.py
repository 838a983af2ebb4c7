"""The results file of a batch on Amazon Mechanical Turk, which has a row for each worker's answer."""

from dataclasses import replace

from fewlabel.data import cells
from fewlabel.data.tables import Table
from fewlabel.errors import FewlabelError, listing


def as_plain(table: Table) -> Table:
    """With the columns that the batch had, `label` and `who`, and no rejected work. Any other table stays as it is."""
    if not (worker := table.find("WorkerId")):
        return table
    answers = [name for name in table.frame if name.startswith("Answer.")] or [table.require("label")]
    named = [name for name in answers if name.casefold().endswith(".label")]
    if len(answers := named or answers) > 1:
        raise FewlabelError(
            f"{table.name} has several answers: {listing(answers)}. Rename the label's to Answer.label."
        )
    if status := table.find("AssignmentStatus"):
        table = table.keep(cells.name_keys(table, status) != "rejected")
    given = [name for name in table.frame if name.startswith("Input.") or name.casefold() == "id"]
    names = {name: name.removeprefix("Input.") for name in given if name.casefold() not in ("input.label", "input.who")}
    names |= {answers[0]: "label", worker: "who"}
    return replace(table, frame=table.frame[list(names)].rename(columns=names))
