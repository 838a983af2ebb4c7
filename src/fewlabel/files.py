"""Where files are kept, and writing them so that a crash leaves the old one or the new one, never a part."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fewlabel.errors import FewlabelError

StrPath: TypeAlias = str | os.PathLike[str]


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("FEWLABEL_CACHE") or user_cache_path("fewlabel"))


def write_atomically(path: StrPath, content: bytes) -> None:
    """Write a file whole or not at all.

    Args:
        path: The file. Missing folders are made.
        content: What it is to hold.
    """
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: StrPath) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends without an error.

    Args:
        path: The file. Missing folders are made.
    """
    path = Path(path)
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FewlabelError(f"Cannot write {path}: {error.strerror}.") from error


def _replace(draft: Path, path: Path) -> None:
    try:
        draft.replace(path)
    except PermissionError as error:  # the folder took the draft, so the file itself is held
        raise FewlabelError(f"Cannot write {path}: it is read-only, or open in a program such as Excel.") from error
    # The new name is durable once its folder is. Windows and some network shares cannot sync a folder.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def require_a_page(path: StrPath | None) -> StrPath | None:
    """A report may replace an earlier one, but never a pool, a batch or a store."""
    if path is not None and Path(path).exists() and Path(path).suffix.lower() not in (".html", ".htm"):
        raise FewlabelError(f"The report would overwrite {path}. Please give it a name that ends in .html.")
    return path
