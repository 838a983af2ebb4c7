"""Where the sets that may be downloaded come from."""

from pathlib import Path

from fewlabel.errors import FewlabelError
from fewlabel.progress import log

_BANKING = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
)
_CLINC = "https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de"
_OMNIGLOT = "https://github.com/brendenlake/omniglot/raw/master/python"
FILES = {  # the address and the checksum
    "banking77/train.csv": (
        f"{_BANKING}/banking_data/train.csv",
        "sha256:b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    ),
    "banking77/test.csv": (
        f"{_BANKING}/banking_data/test.csv",
        "sha256:d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
    ),
    "clinc150/data_full.json": (
        f"{_CLINC}/data/data_full.json",
        "sha256:36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
    ),
    "clinc150/domains.json": (
        f"{_CLINC}/data/domains.json",
        "sha256:b947b579d3b8e74b06f93b01083d8efaff2888b43a3e362533bd88a6e1211b3a",
    ),
    "cifar-100-binary.tar.gz": (
        "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
        "md5:03b5dce01913d631647c71ecec9e9cb8",
    ),
    "images_background.zip": (f"{_OMNIGLOT}/images_background.zip", "md5:68d2efa1b9178cc56df9314c21c6e718"),
    "images_evaluation.zip": (f"{_OMNIGLOT}/images_evaluation.zip", "md5:6b91aef0f799c5bb55b94e3f2daec811"),
}


def download(name: str, folder: Path) -> Path:
    """The file in this folder, fetched first if it is missing. What fails its checksum is not kept."""
    import pooch

    path, (address, checksum) = folder / name, FILES[name]
    if not path.exists():
        log.info("Downloading %s", address)
        pooch.get_logger().setLevel("WARNING")
        try:
            pooch.retrieve(address, checksum, path.name, path.parent)
        except (OSError, ValueError) as error:
            cause = "what came is not the expected file" if isinstance(error, ValueError) else type(error).__name__
            raise FewlabelError(f"Cannot download {address}: {cause}. Save it as {path} yourself.") from error
    return path
