"""The labels of a training run: looked up or bought when they are needed, and counted."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset, plain
from fewlabel.data.kinds import Kind
from fewlabel.errors import FewlabelError

FORMAT = 1


class Oracle:
    """Gives labels as floats, or as class codes that count up from zero within each task.

    An item without a label is bought from `annotate`, once. With a `journal`, every purchase is on
    disk before it is used, and is not bought again by a later run.
    """

    def __init__(
        self,
        data: Dataset,
        kind: Kind,
        annotate: Callable[[list[Any]], Sequence[Any]] | None = None,
        journal: Path | None = None,
    ) -> None:
        self.data, self.kind, self.annotate, self.journal = data, kind, annotate, journal
        # Each array has one more entry than the data, for NO_ROW.
        self.values = np.zeros(len(data) + 1, dtype=np.int64 if kind.has_classes else np.float64)
        self.known = np.append(data.labelled, True)
        self.used = np.zeros(len(data) + 1, dtype=bool)
        self.bought: list[int] = []  # rows, in order
        self._tasks = data.task_codes()
        self._class_codes: dict[int, dict[Any, int]] = {}
        self._answers = _read_journal(journal) if journal and journal.exists() else {}
        self._enter(np.flatnonzero(data.labelled), data.y[data.labelled])

    @property
    def labels_used(self) -> int:
        return int(self.used[:-1].sum())

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if not self.known[rows].all():
            self._buy(np.array(list(dict.fromkeys(rows[~self.known[rows]].tolist()))))
        self.used[rows] = True
        return self.values[rows]

    def _buy(self, rows: np.ndarray) -> None:
        assert self.annotate is not None
        if ids := [item for item in self.data.ids[rows] if str(item) not in self._answers]:
            answers = [plain(answer) for answer in self.annotate(ids)]
            if len(answers) != len(ids):
                raise FewlabelError(f"The oracle was asked for {len(ids)} labels and gave {len(answers)}.")
            given = {str(item): answer for item, answer in zip(ids, answers, strict=True) if answer is not None}
            self._answers |= given
            if self.journal:
                _append_journal(self.journal, given)
            if len(given) < len(ids):
                raise FewlabelError(f"The oracle gave no label for item {ids[answers.index(None)]!r}.")
        self._enter(rows, self.kind.array(self._answers[str(item)] for item in self.data.ids[rows]))
        self.known[rows] = True
        self.bought += rows.tolist()

    def _enter(self, rows: np.ndarray, labels: np.ndarray) -> None:
        if not self.kind.has_classes:
            self.values[rows] = labels
            return
        for row, label in zip(rows.tolist(), labels, strict=True):
            codes = self._class_codes.setdefault(self._tasks[row], {})
            self.values[row] = codes.setdefault(label, len(codes))


def _append_journal(path: Path, labels: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        # The newline goes first, so that a line torn by a kill cannot swallow the next.
        file.write("\n" + json.dumps({"format": FORMAT, "labels": labels}))
        file.flush()
        os.fsync(file.fileno())


def _read_journal(path: Path) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        try:
            entry = json.loads(line)
        except ValueError:
            continue
        if entry["format"] > FORMAT:
            raise FewlabelError(f"{path} was written by a newer fewlabel. Upgrade to open it.")
        labels |= entry["labels"]
    return labels


def renumber(labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Class codes [B, N] as 0, 1, 2... within each episode."""
    present = np.zeros((len(labels), labels.max(initial=0) + 1), dtype=bool)
    present[np.nonzero(mask)[0], labels[mask]] = True
    return np.take_along_axis(present.cumsum(1) - 1, labels, 1) * mask
