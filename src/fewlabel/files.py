"""Where files are kept, and writing them so that a crash leaves the old one or the new one, never a part."""

import os
import uuid
from pathlib import Path
from typing import TypeAlias

from fewlabel.errors import FewlabelError

StrPath: TypeAlias = str | os.PathLike[str]


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("FEWLABEL_CACHE") or user_cache_path("fewlabel"))


def write_atomically(path: StrPath, content: bytes) -> None:
    path = Path(path)
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FewlabelError(f"Cannot write {path}: {error.strerror}.") from error
