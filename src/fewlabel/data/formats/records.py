"""JSON Lines, and a JSON list of objects."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import pandas as pd

from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within

NO_RECORD = re.compile(r"\[?]?|```\w*")


def read_json_lines(file: TextIO, size: int | None) -> Iterator[pd.DataFrame]:
    """The table in frames of `size` rows, or in one."""
    # What is left of a JSON list, or of the code fence in a chat, holds no record.
    lines = ((number, line.strip().removesuffix(",")) for number, line in enumerate(file, 1))
    records = ((number, _record(number, line)) for number, line in lines if not NO_RECORD.fullmatch(line))
    while part := dict(islice(records, size)):
        yield _frame(part)


def read_json(file: TextIO) -> Iterator[pd.DataFrame]:
    """A list of objects or of texts, alone or as the only such list of an object."""
    try:
        content = json.load(file)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise FewlabelError(f"it is not valid JSON at line {error.lineno}: {error.msg}.") from error
        file.seek(0)  # Hugging Face names its JSON Lines .json
        return read_json_lines(file, None)
    if isinstance(content, dict):
        lists = {key: value for key, value in content.items() if value and isinstance(value, list)}
        keys = [key for key, value in lists.items() if isinstance(value[0], dict)]
        content = lists[keys[0]] if len(keys) == 1 else None
    if not isinstance(content, list) or not all(isinstance(entry, dict | str) for entry in content):
        raise FewlabelError('it should hold one list of objects, like [{"text": "..."}].')
    records = ({"text": entry} if isinstance(entry, str) else entry for entry in content)
    return iter([_frame(dict(enumerate(records, 1)))])


def _record(number: int, line: str) -> dict[str, Any]:
    try:
        return {**json.loads(line)}
    except (ValueError, TypeError, RecursionError) as error:
        raise FewlabelError(f"line {number} is not a JSON object. If the file is one list, name it .json.") from error


def _frame(records: dict[int, dict[str, Any]]) -> pd.DataFrame:
    require_within("it", len({key for record in records.values() for key in record}), "columns")
    return pd.DataFrame(list(records.values()), list(records), dtype=object)
