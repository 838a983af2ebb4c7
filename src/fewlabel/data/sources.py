"""Whatever a user passes as items, as a Dataset."""

import os
from typing import Any

from fewlabel.data.columns import BY_TYPE, Schema, Styles
from fewlabel.data.dataset import Dataset
from fewlabel.data.inputs import Inputs


def as_dataset(source: Any, schema: Schema | None = None, styles: Styles | None = None, **layout: Any) -> Dataset:
    """Items in any form as a Dataset.

    Args:
        source: A Dataset, a path, a DataFrame, rows as dicts, an array or a list.
        schema: The inputs to read, as a model was given them.
        styles: How that model's data was written: its `inputs.styles`.
        **layout: Further parameters of `read`, for a table.
    """
    if isinstance(source, Dataset):
        return source
    # A model's images are never scaled by the others that happen to come with them.
    images = [name for name, type in (schema or {}).items() if type == "image"]
    styles = {**dict.fromkeys(images, BY_TYPE), **(styles or {})}
    if isinstance(source, list) and source and isinstance(source[0], dict):
        import pandas as pd

        source = pd.DataFrame(source)
    if isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        from fewlabel.data.reading import read

        return read(source, inputs=schema, styles=styles, **layout)
    return Dataset(Inputs.of(source, styles[images[0]] if images else None))
