"""Parquet files, with the class names that Hugging Face keeps beside them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fewlabel.progress import log


def read_parquet(path: Path, size: int | None) -> Iterator[pd.DataFrame]:
    """The table in frames of `size` rows, or in one."""
    with pq.ParquetFile(path) as file:
        classes, start = _class_names(file.schema_arrow), 1
        for column in classes:
            log.info("%s: the numbers in %s are read as the names that the file gives them.", path.name, column)
        for part in [file.read()] if size is None else file.iter_batches(size):
            frame = part.to_pandas()
            frame = frame.reset_index(drop=not any(frame.index.names))
            for column, names in classes.items():
                frame[column] = pd.Series([_named(code, names) for code in part[column].to_pylist()], dtype=object)
            yield frame.set_axis(range(start, start := start + len(frame)))


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    classes = {}
    for column, feature in features.items():
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)  # a list of classes
        if column in schema.names and feature.get("_type") == "ClassLabel" and feature.get("names"):
            classes[column] = feature["names"]
    return classes


def _named(code: Any, names: list[str]) -> Any:
    if isinstance(code, list):
        return [_named(each, names) for each in code]
    return None if code is None or code < 0 else names[code]
