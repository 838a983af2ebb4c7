"""One predictor for all of a pool's tasks."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from torch import Tensor

from fewlabel.data.dataset import Dataset
from fewlabel.data.sources import as_dataset
from fewlabel.data.spelling import name_key
from fewlabel.errors import FewlabelError, listing
from fewlabel.files import StrPath
from fewlabel.models.predictions import Predictions
from fewlabel.models.predictor import Predictor, class_array
from fewlabel.storage import write_folder

RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)
LONGEST_NAME = 100  # in bytes
NEW_TASKS = "new.tasks"  # no task's folder has a full stop
# Tasks that learned together each hold the same model. Of a larger family, only the parent folder has it.
MOST_COPIES = 32


class TaskPredictors(Predictor):
    """Reads each item's task from its table. `by_task` has each task's own, and `for_new_tasks` any other's."""

    def __init__(self, column: str, by_task: Mapping[Any, Predictor], for_new_tasks: Predictor | None) -> None:
        self.column, self.by_task, self.for_new_tasks = column, dict(by_task), for_new_tasks
        self._typical = for_new_tasks or next(iter(by_task.values()))
        self.pipeline, self.kind = self._typical.pipeline, self._typical.kind
        self.classes_ = class_array(list(dict.fromkeys(name for p in by_task.values() for name in p.classes_.tolist())))
        self._by_key = {name_key(task): predictor for task, predictor in by_task.items()}

    def predictions(self, items: Any, *, level: float = 0.9, novelty: bool = False) -> Predictions:
        data = self._read(items)
        rows_of = data.rows_by_task()
        found = {
            task: self.by_task.get(task) or self._by_key.get(name_key(task), self.for_new_tasks) for task in rows_of
        }
        if unknown := [task for task, predictor in found.items() if predictor is None]:
            raise FewlabelError(f"These tasks have no labels, and share none of the others': {listing(unknown)}.")
        parts = [
            (rows_of[task], predictor.predictions(data.take(rows_of[task]), level=level, novelty=novelty))
            for task, predictor in found.items()
            if predictor
        ]
        return Predictions.gathered(parts, self.classes_.tolist())

    def examples(self) -> dict[Any, Tensor]:
        return self._typical.examples()

    @property
    def has_spread(self) -> bool:
        return self._typical.has_spread

    @property
    def label_variance(self) -> float:
        return self._typical.label_variance

    def save(self, folder: StrPath) -> None:
        """Each task's folder inside `folder` loads alone too, unless over MOST_COPIES tasks learned together."""
        names, written, entries = folder_names(self.by_task), dict[int, str](), []
        family_sizes = Counter(id(predictor._fitted) for predictor in self.by_task.values())
        newcomers = {None: self.for_new_tasks} if self.for_new_tasks else {}
        for task, predictor in (newcomers | self.by_task).items():
            name, family = names.get(task, NEW_TASKS), id(predictor._fitted)
            if family in written and family_sizes[family] > MOST_COPIES:
                name = written[family]
            else:
                predictor.save(Path(folder, name))
                written.setdefault(family, name)
            entries.append({"task": task, "folder": name, "family": written[family], "number": predictor.pipeline.task})
        write_folder(folder, {"tasks": {"column": self.column, "predictors": entries}}, {})

    def _read(self, items: Any) -> Dataset:
        encoder = self.pipeline.encoder
        data = as_dataset(items, encoder.schema, encoder.styles, label="", id="", task=self.column)
        if data.task is None:
            raise FewlabelError(
                f"This predictor has several tasks. Give the items as a table with the column {self.column}."
            )
        return data


def folder_names(tasks: Iterable[Any]) -> dict[Any, str]:
    """A task's own name where every file system takes it, and else what is safe of it with its hash.

    >>> folder_names(["north", "A/B Ltd", "CON"])
    {'north': 'north', 'A/B Ltd': 'A_B_Ltd-56cfb67d', 'CON': 'CON-a3dbc4b6'}
    """
    texts = {task: str(task) for task in tasks}
    spellings = Counter(text.casefold() for text in texts.values())

    def folder_name(text: str) -> str:
        safe = re.sub(r"[^\w\-]+", "_", text).encode()[:LONGEST_NAME].decode(errors="ignore")
        is_portable = safe == text and spellings[text.casefold()] == 1 and not RESERVED_ON_WINDOWS.fullmatch(text)
        return safe if is_portable else f"{safe}-{sha256(text.encode(errors='replace')).hexdigest()[:8]}"

    return {task: folder_name(text) for task, text in texts.items()}
