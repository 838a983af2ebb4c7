"""A folder of images as a table: flat, by class, or by task and class."""

import unicodedata
from pathlib import Path
from typing import Any

from fewlabel.errors import FewlabelError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def list_images(root: Path) -> dict[str, list[Any]]:
    """Columns `id` and `image`; `label` for one level of folders; `task` and `label` for two.

    An image above the deepest level has no label yet.
    """
    found = (path.relative_to(root) for path in root.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    paths = sorted(path for path in found if not any(p.startswith((".", "__MACOSX")) for p in path.parts))
    if not paths:
        raise FewlabelError(f"{root} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    deepest = max(paths, key=lambda path: len(path.parts))
    if len(deepest.parts) > 3:
        raise FewlabelError(f"{root / deepest} lies too deep. Use class/image or task/class/image.")
    columns: dict[str, list[Any]] = {
        "id": [unicodedata.normalize("NFC", path.as_posix()) for path in paths],
        "image": [path.as_posix() for path in paths],
    }
    for level, name in enumerate([[], ["label"], ["task", "label"]][len(deepest.parts) - 1]):
        columns[name] = [path.parts[level] if level < len(path.parts) - 1 else None for path in paths]
    return columns
