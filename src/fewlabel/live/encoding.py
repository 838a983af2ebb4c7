"""A large pool starts with a sample. The rest is encoded in parts, so that no answer waits long for the model."""

from collections.abc import Iterator, Set
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Modeller

PARTS_OF_THE_FIRST_SAMPLE = 20  # so each takes about half a second


def encoded_items(modeller: "Modeller", task: Any) -> Set[str]:
    """Those of a task's family that can be predicted without waiting for the encoder."""
    return modeller.family(task).pool.row_of.keys()


def encode_the_rest(modeller: "Modeller") -> Iterator[float]:
    """Each step puts one part in the encoder's cache, and gives the share of the pool that is then done."""
    data = modeller.pool.data
    held = {task: modeller.family(task).pool for task in modeller.pool.all_tasks}
    rest = {t: rows[[item not in held[t].row_of for item in data.ids[rows]]] for t, rows in data.rows_by_task().items()}
    left, size = sum(map(len, rest.values())), max(modeller.encoding.first_items // PARTS_OF_THE_FIRST_SAMPLE, 1)
    for task, rows in rest.items():
        for start in range(0, len(rows), size):
            held[task].pipeline.features(data.inputs.take(part := rows[start : start + size]))
            left -= len(part)
            yield 1 - left / len(data)
