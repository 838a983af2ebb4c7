"""Finding a pretrained model's files, and telling one model from another."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from hashlib import file_digest, sha256
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from fewlabel.encoders.cache import remembered
from fewlabel.errors import FewlabelError, listing
from fewlabel.files import cache_folder
from fewlabel.progress import log

# No pickled weights and no code.
MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "*_Dense/model.safetensors"]
VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", "*.model"]
IMAGE_SETTINGS = ["preprocessor_config.json", "processor_config.json"]
# All that decides a model's vectors.
FINGERPRINTED = [
    *("model*.safetensors", "config.json", *IMAGE_SETTINGS),
    *(*VOCABULARIES, "merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"),
    *("[0-9]_*/config.json", "[0-9]_*/model.safetensors"),
]
# Version 1 left out sentence-transformers' settings.
FINGERPRINTED_V1 = ["model*.safetensors", "config.json", "preprocessor_config.json", "tokenizer*", "vocab*"]
LISTING_SECONDS = 10


def local_folder(name: str, revision: str | None = None) -> Path | None:
    """The folder of that name, or else what the Hugging Face cache has of the model, which may be a part.

    Args:
        name: A folder, or a model on the Hub.
        revision: The model's commit on the Hub. By default, the last one that was downloaded.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    from huggingface_hub import constants

    # The cache's documented layout. Importing the client would take longer than a small job does.
    repository = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    if revision is None and (main := repository / "refs" / "main").is_file():
        revision = main.read_text().strip()
    return folder if revision and (folder := repository / "snapshots" / revision).is_dir() else None


def model_folder(name: str, modality: str, revision: str | None = None) -> Path:
    """A local folder as it is, else the Hugging Face cache's copy, with all that it lacks downloaded.

    Args:
        name: A folder, or a model on the Hub.
        modality: "text" or "image".
        revision: The model's commit on the Hub. By default, the one on this machine, or else the latest.
    """
    folder = local_folder(name, revision)
    if not Path(name).expanduser().is_dir():
        try:
            folder = _completed(name, folder, revision)
        except Exception as error:  # the hub's client passes on its HTTP library's errors
            _require_usable_offline(name, folder, modality, revision, error)
    assert folder is not None
    if not has(folder, ["model*.safetensors"]) and (has(folder, ["*.bin"]) or not Path(name).expanduser().is_dir()):
        raise FewlabelError(
            f"The encoder {name} has no safetensors weights, and pickled ones (.bin) are not loaded. If you trust "
            f"it, load it with transformers or sentence-transformers, save it to a folder, and name that folder."
        )
    if not (has(folder, ["config.json"]) and has(folder, ["model*.safetensors"])):
        raise FewlabelError(f"{folder} is no Hugging Face model: it needs config.json and model.safetensors.")
    return folder


def _completed(name: str, folder: Path | None, revision: str | None) -> Path:
    """Other programs download only the files that they read, so the Hub's list says what is missing."""
    if folder is not None:
        revision = folder.name
        files = remembered(["files", name, revision], lambda: _files_on_hub(name, revision))
        if all((folder / file).exists() for file in files):
            return folder
    from huggingface_hub import snapshot_download

    log.info("Downloading %s", name)
    files = _files_on_hub(name, revision)  # offline, this fails where the download would return a part
    folder = Path(snapshot_download(name, revision=revision, allow_patterns=MODEL_FILES))
    remembered(["files", name, folder.name], lambda: files)
    if "modules.json" not in files:
        (mark := _mark_of_absence(folder, "modules.json")).parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    return folder


def _mark_of_absence(snapshot: Path, file: str) -> Path:
    """Where the Hugging Face cache notes that a revision has no such file."""
    return snapshot.parent.parent / ".no_exist" / snapshot.name / file


def _files_on_hub(name: str, revision: str | None) -> list[str]:
    from huggingface_hub import model_info

    files = [file.rfilename for file in model_info(name, revision=revision, timeout=LISTING_SECONDS).siblings or ()]
    return list(filter(_is_model_file, files))


def _is_model_file(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in MODEL_FILES)


def _require_usable_offline(
    name: str, folder: Path | None, modality: str, revision: str | None, error: Exception
) -> None:
    needed = [["config.json"], ["model*.safetensors"], VOCABULARIES if modality == "text" else IMAGE_SETTINGS]
    missing = [choices[0].replace("*", "") for choices in needed if folder is None or not has(folder, choices)]
    if missing:
        state = "is not on this machine and" if folder is None else f"lacks {listing(missing)}, which"
        reason = str(error).partition("\n")[0]
        command = f"hf download {name}{f' --revision {revision}' if revision else ''} --local-dir encoder"
        raise FewlabelError(
            f"The encoder {name} {state} could not be downloaded ({reason}). On a machine with a network, run "
            f"`{command}`, copy that folder here, and name it (encoder=, or --encoder)."
        ) from error
    assert folder is not None
    if modality == "text" and not (has(folder, ["modules.json"]) or _mark_of_absence(folder, "modules.json").exists()):
        raise FewlabelError(
            f"The encoder {name} lacks modules.json, which says how its tokens are pooled, and the Hub cannot be asked "
            f"for it. Run this once with a network. If the model has no such file, name its folder instead: {folder}"
        ) from error


def has(folder: Path, patterns: Iterable[str]) -> bool:
    """Whether a file in the folder matches.

    Args:
        folder: A model's folder.
        patterns: Globs.
    """
    return any(any(folder.glob(pattern)) for pattern in patterns)


def fingerprint(folder: Path, version: int) -> str:
    """A hash of the weights, settings and vocabulary, the same wherever they are copied.

    Args:
        folder: A model's folder.
        version: Of the sources that know their model by it.
    """
    return _hash(_digests(folder, version), version)


def files_added(folder: Path, version: int, known: str) -> tuple[str, ...] | None:
    """The files that a folder has gained since it had this fingerprint, or None if it never had it.

    Args:
        folder: A model's folder, which may have been completed since.
        version: Of the fingerprint.
        known: The fingerprint.
    """
    digests = _digests(folder, version)
    optional = [name for name in digests if name != "config.json" and not name.startswith("model")]
    for count in range(len(optional) + 1):
        for added in combinations(optional, count):
            if _hash({name: digests[name] for name in digests if name not in added}, version) == known:
                return added
    return None


def copy_without(folder: Path, files: tuple[str, ...], known: str) -> Path:
    """A folder in the cache with the model as it was, since any file that was added may change its vectors.

    Args:
        folder: A model's folder.
        files: Those to leave out.
        known: The model's fingerprint without them.
    """
    if not (copy := cache_folder() / "encoders" / known).is_dir():
        copy.parent.mkdir(parents=True, exist_ok=True)
        names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} - {*files}
        with TemporaryDirectory(dir=copy.parent) as draft:
            for name in filter(_is_model_file, names):
                (target := Path(draft, "model", name)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, target)
            with suppress(OSError):  # another process was first
                Path(draft, "model").rename(copy)
    return copy


def _digests(folder: Path, version: int) -> dict[str, str]:
    paths = {path for pattern in (FINGERPRINTED_V1 if version == 1 else FINGERPRINTED) for path in folder.glob(pattern)}
    return dict(sorted((path.relative_to(folder).as_posix(), digest(path)) for path in paths))


def _hash(digests: Mapping[str, str], version: int) -> str:
    if version == 1:
        return sha256(bytes.fromhex("".join(digests.values()))).hexdigest()[:20]
    return sha256("".join(f"{name} {digest}\n" for name, digest in digests.items()).encode()).hexdigest()[:20]


def digest(path: Path) -> str:
    """A file's SHA-256. That of a large file is remembered until the file changes.

    Args:
        path: The file.
    """

    def read() -> str:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()

    stat = path.stat()
    if stat.st_size < 2**20:
        return read()
    return remembered(["sha256", str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns], read)
