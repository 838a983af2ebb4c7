"""What a pretrained model gives for some items."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

Outputs: TypeAlias = dict[str, np.ndarray]  # float32 [N, D] by name


def gathered(batches: list[np.ndarray], results: Iterable[Outputs]) -> Outputs:
    """The batches' outputs in the order of the rows.

    Args:
        batches: The rows in each batch. Together they hold each row once.
        results: The outputs of each batch.
    """
    parts, order = list(results), np.argsort(np.concatenate(batches))
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
