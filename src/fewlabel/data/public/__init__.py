"""Public data sets by name."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.public import images, texts
from fewlabel.data.reading import read
from fewlabel.errors import FewlabelError, require_choice
from fewlabel.files import StrPath, cache_folder

SETS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "banking77": texts.banking77,
    "clinc150": texts.clinc150,
    "cifar100": images.cifar100,
    "omniglot": images.omniglot,
    "mini_imagenet": images.mini_imagenet,
    "tiered_imagenet": images.tiered_imagenet,
}
SPLITS = ("train", "val", "test")
_ALL_THREE = ("mini_imagenet", "omniglot", "cifar100")
MIXES: dict[str, dict[str, tuple[str, ...]]] = {
    "mix": dict.fromkeys(SPLITS, _ALL_THREE),
    "mix_excluded": {"train": _ALL_THREE[:1], "val": _ALL_THREE[:1], "test": _ALL_THREE[1:]},
}


def public_table(name: str, data_dir: StrPath | None = None) -> pd.DataFrame:
    """All rows and columns of a set, from `data_dir` or downloaded into it.

    Args:
        name: As for `public_data`, but no mix.
        data_dir: As for `public_data`.
    """
    require_choice("data set", name, SETS)
    return SETS[name](_folder(data_dir))


def has_tiered_imagenet(data_dir: StrPath | None) -> bool:
    return any((_folder(data_dir) / name).exists() for name in ("tiered_imagenet", "tiered_imagenet.parquet"))


def _folder(data_dir: StrPath | None) -> Path:
    return cache_folder() / "data" if data_dir is None else Path(data_dir).expanduser()


def public_data(name: str, split: str | None = None, data_dir: StrPath | None = None) -> Dataset:
    """A public data set, or its train, val or test classes. In a mix, each source is a task.

    >>> copy = pd.DataFrame({"text": ["Where is my card?", "My PIN is blocked"], "label": ["arrival", "pin"]})
    >>> copy.to_csv("banking77.csv", index=False)  # without a copy in data_dir, it is downloaded
    >>> public_data("banking77", data_dir=".").y.tolist()
    ['arrival', 'pin']

    Args:
        name: banking77, clinc150, cifar100, omniglot, mini_imagenet, tiered_imagenet, mix or mix_excluded.
        split: train, val or test, whose classes differ; or None for all classes. A mix needs one.
        data_dir: Where the set is looked for, and downloaded to. By default the cache folder's `data`.
    """
    require_choice("data set", name, [*SETS, *MIXES])
    if split is not None or name in MIXES:
        require_choice("split", split, SPLITS)
    sources = MIXES[name][str(split)] if name in MIXES else (name,)
    parts = [_classes_of(source, split, data_dir).assign(source=source) for source in sources]
    table = pd.concat(parts, ignore_index=True)
    inputs = "image" if "image" in table else "text"
    return read(table, inputs={inputs: inputs}, task="source" if name in MIXES else None, kind="classes")  # type: ignore[dict-item]


def _classes_of(name: str, split: str | None, data_dir: StrPath | None) -> pd.DataFrame:
    table = public_table(name, data_dir)
    if split is None:
        return table
    if "fewshot_split" not in table:
        raise FewlabelError(f"{name} has no published split of its classes. Leave out the split.")
    if not (chosen := table.fewshot_split == split).any():
        raise FewlabelError(f"This copy of {name} has no {split} classes.")
    return table[chosen]
