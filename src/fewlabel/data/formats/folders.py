"""A folder of images as a table: flat, by class, or by task and class, each perhaps divided into splits."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from fewlabel.data.images import is_whole
from fewlabel.data.notes import warn
from fewlabel.data.spelling import IMAGE_SUFFIXES, are_splits, as_text
from fewlabel.data.table import Table
from fewlabel.errors import FewlabelError, listing

ONE_HOT_FILE = "_classes.csv"  # Roboflow's
LABEL_FILES = (ONE_HOT_FILE, "metadata.csv", "metadata.jsonl", "metadata.parquet")  # and Hugging Face's
SYSTEM_FILES = ("thumbs.db", "desktop.ini")
FILE_COLUMNS = ("file_name", "filename")


def read_folder(root: Path, read_table: Callable[[Path], Table]) -> pd.DataFrame:
    """Columns `id` and `image`; `label` for one level of folders; `task` and `label` for two; and `split`.

    An image above the deepest level has no label yet. Files that list the images take the place of the levels.
    """
    files = sorted(_files(root))
    paths = _images(root, files)
    columns: dict[str, list[Any]] = {
        "id": [unicodedata.normalize("NFC", path.as_posix()) for path in paths],
        "image": [path.as_posix() for path in paths],
    }
    folders = [list(path.parts[:-1]) for path in paths]
    for level in range(max(map(len, folders))):
        if are_splits({parts[level] for parts in folders if level < len(parts)}):
            columns["split"] = [parts.pop(level) if level < len(parts) else None for parts in folders]
            break
    listed: dict[str, dict[str, Any]] = {}
    for file in files:
        if file.name in LABEL_FILES:
            listed |= _listed(read_table(root / file), file)
    if unknown := sorted(listed.keys() - set(columns["id"])):
        warn(f"{root} lacks images that it lists: {listing(unknown, 3)}.")
    details = pd.DataFrame([listed.get(item, {}) for item in columns["id"]], dtype=object)
    if "label" not in details:
        columns |= _levels(root, paths, folders)
    columns |= {name: cells.tolist() for name, cells in details.items() if name not in columns}
    return pd.DataFrame(columns, dtype=object)


def list_images(root: Path) -> list[Path]:
    """The image files below `root`, as sorted paths from it."""
    return sorted(path for path in _files(root) if path.suffix.lower() in IMAGE_SUFFIXES)


def _files(root: Path) -> Iterator[Path]:
    """Links are followed, unless they lead back to a folder above them."""
    for folder, subfolders, names in os.walk(root, followlinks=True):
        inside = Path(folder).relative_to(root)
        above = {(root / parent).resolve() for parent in (inside, *inside.parents)} | {*root.resolve().parents}
        subfolders[:] = [n for n in subfolders if not _is_hidden(n) and Path(folder, n).resolve() not in above]
        yield from (inside / name for name in names if not _is_hidden(name))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) or name.casefold() in SYSTEM_FILES


def _images(root: Path, files: list[Path]) -> list[Path]:
    formats = Image.registered_extensions()  # of this Pillow and its plugins
    suffixes = [suffix for suffix in IMAGE_SUFFIXES if formats.get(suffix) in Image.OPEN]
    others = [path for path in files if path.suffix.lower() not in suffixes and path.name not in LABEL_FILES]
    counts = Counter(path.suffix.lower() or "without a suffix" for path in others)
    other_files = listing(f"{count:,} {suffix}" for suffix, count in counts.most_common())
    whole = {path: is_whole(root / path) for path in files if path.suffix.lower() in suffixes}
    if damaged := [path for path in whole if not whole[path]]:
        warn(f"Damaged images in {root} are left out: {listing(damaged)}.")
    if not any(whole.values()):
        found = f" Its other files are {other_files}." if others else ""
        raise FewlabelError(f"{root} holds no images that can be read ({', '.join(suffixes)}).{found}")
    if others:
        warn(f"Files in {root} that cannot be read as images are left out: {other_files}.")
    return [path for path in whole if whole[path]]


def _levels(root: Path, paths: list[Path], folders: list[list[str]]) -> dict[str, list[Any]]:
    depths = list(map(len, folders))
    if max(depths) > 2:
        deepest = paths[depths.index(max(depths))]
        raise FewlabelError(f"{root / deepest} lies too deep. Use class/image or task/class/image.")
    names = [[], ["label"], ["task", "label"]][max(depths)]
    return {name: [parts[n] if n < len(parts) else None for parts in folders] for n, name in enumerate(names)}


def _listed(table: Table, file: Path) -> dict[str, dict[str, Any]]:
    """What a file beside the images says of each, by the image's id."""
    if (key := next(filter(None, map(table.find, FILE_COLUMNS)), None)) is None:
        warn(f"{table.name} has no column file_name, and is left out.")
        return {}
    listed = {}
    for row in table.frame.rename(columns={table.find("label"): "label"}).to_dict("records"):
        item = (file.parent / as_text(row.pop(key)).replace("\\", "/")).as_posix()
        if file.name == ONE_HOT_FILE:
            row = {"label": [name for name, cell in row.items() if as_text(cell) == "1" and name != "Unlabeled"]}
        listed[item] = row
    return listed
