"""The papers' image sets, as tables with `image`, `label` and `fewshot_split`. Pickled layouts are never read."""

import tarfile
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from fewlabel.data.formats.folders import list_images
from fewlabel.data.inputs import objects
from fewlabel.data.public.downloads import download
from fewlabel.data.tables import read_table
from fewlabel.errors import FewlabelError

# The classes that CIFAR-FS (Bertinetto et al., 2019) keeps out of training.
CIFAR_FS = {
    "val": "beaver beetle butterfly camel cattle crab crocodile flatfish lamp maple_tree motorcycle otter sea shark "
    "television tractor",
    "test": "baby bed bicycle chimpanzee fox leopard man pickup_truck plain poppy rocket rose snail sweet_pepper table "
    "telephone wardrobe whale woman worm",
}


def cifar100(folder: Path) -> pd.DataFrame:
    table = _parquet(folder / "cifar100.parquet")
    if table is None:
        names, *parts = _cifar_files(folder, ["fine_label_names.txt", "train.bin", "test.bin"])
        # A record is a coarse label, a fine label, and three planes of pixels.
        records = np.frombuffer(b"".join(parts), np.uint8).reshape(-1, 3074)
        pixels = records[:, 2:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        table = pd.DataFrame({"image": objects(pixels), "label": np.array(names.decode().split())[records[:, 1]]})
    split_of = {name: split for split, names in CIFAR_FS.items() for name in names.split()}
    return table.assign(fewshot_split=table.label.map(split_of).fillna("train"))


def _cifar_files(folder: Path, names: list[str]) -> list[bytes]:
    if (unpacked := folder / "cifar-100-binary").is_dir():
        return [(unpacked / name).read_bytes() for name in names]
    with tarfile.open(download("cifar-100-binary.tar.gz", folder)) as archive:
        files = {Path(member.name).name: file.read() for member in archive if (file := archive.extractfile(member))}
    return [files[name] for name in names]


def omniglot(folder: Path) -> pd.DataFrame:
    """A class is a character. The evaluation alphabets are halved by name, into val and test."""
    table = _parquet(folder / "omniglot.parquet")
    if table is None:
        rows = [
            (image, "/".join(path.parts[-3:-1]), path.parts[-3], split)
            for split in ("background", "evaluation")
            for path, image in sorted(_omniglot_files(folder, f"images_{split}").items())
        ]
        table = pd.DataFrame(rows, columns=["image", "label", "alphabet", "split"])
    others = sorted(set(table.alphabet[table.split == "evaluation"]))
    split_of = {name: "val" if n < len(others) / 2 else "test" for n, name in enumerate(others)}
    return table.assign(fewshot_split=table.alphabet.map(split_of).fillna("train"))


def _omniglot_files(folder: Path, name: str) -> dict[PurePosixPath, bytes]:
    for root in (folder / name, folder / "omniglot-py" / name):
        if root.is_dir():
            return {PurePosixPath(path): (root / path).read_bytes() for path in list_images(root)}
    with zipfile.ZipFile(download(f"{name}.zip", folder)) as archive:
        paths = (PurePosixPath(path) for path in archive.namelist())
        return {path: archive.read(str(path)) for path in paths if path.match(f"{name}/*/*/[!.]*.png")}


def mini_imagenet(folder: Path) -> pd.DataFrame:
    return _imagenet(folder, "mini_imagenet")


def tiered_imagenet(folder: Path) -> pd.DataFrame:
    return _imagenet(folder, "tiered_imagenet")


def _by_folders(root: Path, *levels: str) -> pd.DataFrame:
    rows = [(path.as_posix(), *path.parts[:-1]) for path in list_images(root) if len(path.parts) == len(levels) + 1]
    return pd.DataFrame(rows, columns=["image", *levels])


def _imagenet(folder: Path, name: str) -> pd.DataFrame:
    root, splits = folder / name, folder / f"{name}_splits.csv"
    if (table := _parquet(folder / f"{name}.parquet")) is not None:
        return table
    if (root / "train.csv").exists():  # Ravi and Larochelle's lists
        lists = [read_table(root / f"{s}.csv").frame.assign(fewshot_split=s) for s in ("train", "val", "test")]
        table = pd.concat(lists, ignore_index=True)
        table = table.assign(image="images/" + table.filename)
    elif (root / "train").is_dir():
        table = _by_folders(root, "fewshot_split", "label")
    elif root.is_dir() and splits.exists():
        table = _by_folders(root, "label").merge(read_table(splits).frame, left_on="label", right_on="wnid")
    else:
        raise FewlabelError(
            f"There is no {name} in {folder}, and ImageNet's terms allow no download. "
            f"Put its images in {root}/train, val and test, with a folder for each class, "
            "or name their folder (data_dir=, or --data-dir)."
        )
    return table[["label", "fewshot_split"]].assign(image=[root.absolute() / path for path in table.image])


def _parquet(path: Path) -> pd.DataFrame | None:
    return read_table(path).frame if path.exists() else None
