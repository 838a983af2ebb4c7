"""Whatever a user passes as items, as a Dataset."""

import os
from typing import Any

from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import Schema


def as_dataset(source: Any, schema: Schema | None = None, **layout: Any) -> Dataset:
    """A Dataset, a path, a DataFrame, rows as dicts, an array or a list. `schema` names the inputs to read."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, list) and source and isinstance(source[0], dict):
        import pandas as pd

        source = pd.DataFrame(source)
    if isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        from fewlabel.data.reading import read

        return read(source, inputs=schema, **layout)
    return Dataset(source)
