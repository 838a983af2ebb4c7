"""Finding a pretrained model's files, and telling one model from another."""

from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path

from fewlabel.errors import FewlabelError
from fewlabel.progress import log

# No pickled weights and no code.
MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


def model_folder(name: str) -> Path:
    """A local folder as it is, else the Hugging Face cache's copy, downloaded if need be."""
    if (folder := Path(name).expanduser()).is_dir():
        if not _is_complete(folder):
            raise FewlabelError(f"{folder} is no Hugging Face model: it needs config.json and model.safetensors.")
        return folder
    from huggingface_hub import snapshot_download

    for offline in (True, False):
        try:
            folder = Path(snapshot_download(name, allow_patterns=MODEL_FILES, local_files_only=offline))
            if _is_complete(folder):
                return folder
            reason = "it has no safetensors weights"
        except Exception as error:  # the hub's client passes on its HTTP library's errors
            reason = str(error).splitlines()[0]
        if offline:
            log.info("Downloading %s", name)
    raise FewlabelError(
        f"The encoder {name} is not on this machine and could not be downloaded ({reason}). On a machine with a "
        f"network, run `hf download {name} --local-dir encoder`, copy that folder here, and pass --encoder encoder."
    )


def _is_complete(folder: Path) -> bool:
    return (folder / "config.json").exists() and any(folder.glob("model*.safetensors"))


def fingerprint(folder: Path) -> str:
    """A hash of the weights, settings and vocabulary, the same wherever they are copied."""
    patterns = ("model*.safetensors", "config.json", "preprocessor_config.json", "tokenizer*", "vocab*")
    files = sorted(path for pattern in patterns for path in folder.glob(pattern))
    digests = (_digest(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files)
    return sha256(b"".join(digests)).hexdigest()[:20]


@cache
def _digest(path: Path, modified: int, size: int) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()
