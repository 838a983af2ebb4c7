"""Columns that a labelling tool adds to its files, ours included. They describe the labelling, not the item."""

import re

import numpy as np

from fewlabel.data import cells
from fewlabel.data.table import Table
from fewlabel.progress import log

WRITTEN = "label_as_written"  # in a predictions file, which tells what a person has changed
PROVENANCE = ("labelled_by", "labelled_at", "asked_because")
# Users have columns of these names too, so they are ours only in a file that is.
OF_LABELS = ("source", "answers", "notes")
OF_PREDICTIONS = ("source", "confidence", "low", "high", "probability", "novelty")
PRODIGY = ("answer", "accept", "options", "config", "score", "priority")
ARGILLA = ("status", "_server_id", "inserted_at", "updated_at")
ARGILLA_ANSWER = re.compile(r"(^|\.)(responses|suggestions?)(\.|$)")


def bookkeeping_columns(table: Table) -> set[str]:
    names = _our_names(table)
    if _is_prodigy(table):
        names |= {*PRODIGY, *(name for name in _names(table) if name.startswith("_"))}
    if "_server_id" in table.frame or any(name.endswith(".responses") for name in table.frame):
        names |= {*ARGILLA, *filter(ARGILLA_ANSWER.search, _names(table))}
    return {name for name in table.frame if name.casefold() in names or has_rayyans_notes(table, name)}


def is_ours(table: Table) -> bool:
    """True for exported labels and for predictions."""
    return bool(_our_names(table) & _names(table)) and not _is_prodigy(table)


def has_rayyans_notes(table: Table, column: str) -> bool:
    """Rayyan writes its reviewers' decisions among their notes."""
    return column.casefold() == "notes" and any("RAYYAN-INCLUSION:" in text for text in table.distinct(column)[1])


def _our_names(table: Table) -> set[str]:
    names = {WRITTEN, "asked_because"}
    if sum(name in _names(table) for name in PROVENANCE) >= 2:
        names |= {*PROVENANCE, *OF_LABELS}
    if _is_predictions(table):
        names |= {*OF_PREDICTIONS}
    return names


def unconfirmed(table: Table, label: str) -> np.ndarray:
    """The rows whose cell in the column `label` is a model's proposal that no person has made their own."""
    rows = np.zeros(len(table.frame), dtype=bool)
    if label.casefold() != "label":
        return rows
    if _is_prodigy(table):
        rows, what = cells.texts(table, "answer") != "accept", "that were not accepted"
    elif _is_predictions(table):
        rows, what = ~rows, "that are a model's predictions"
        if source := table.find("source"):
            rows &= cells.texts(table, source) != "labelled"
        if written := table.find(WRITTEN):
            rows &= cells.name_keys(table, label) == cells.name_keys(table, written)
    if rows.any():
        log.info("%s: %s labels %s do not count.", table.name, f"{rows.sum():,}", what)
    return rows


def _names(table: Table) -> set[str]:
    return {name.casefold() for name in table.frame}


def _is_predictions(table: Table) -> bool:
    if WRITTEN in (names := _names(table)) or not {"source", "confidence"} <= names:
        return WRITTEN in names
    return {"predicted"} <= {*table.distinct(table.require("source"))[1]} <= {"predicted", "labelled", ""}


def _is_prodigy(table: Table) -> bool:
    return "_input_hash" in table.frame and "answer" in table.frame
