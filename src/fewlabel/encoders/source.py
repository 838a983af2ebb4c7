"""What a saved encoder keeps of a pretrained model, to find it again and to run it the same way."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fewlabel.encoders import hub
from fewlabel.encoders.recipes import prompt_of, require_known_pooling
from fewlabel.errors import FewlabelError
from fewlabel.progress import log

if TYPE_CHECKING:
    from fewlabel.encoders.networks import Network
    from fewlabel.encoders.tokens import Windows
    from fewlabel.encoders.version1 import FirstWindow

VERSION = 2


@dataclass(frozen=True)
class Source:
    """A pretrained model, and the fingerprint that its files had when it was chosen."""

    name: str
    fingerprint: str
    # Version 1 saved none of these. A checkpoint's identity hashes the repr, so they stay out of it.
    version: int = field(default=1, repr=False)
    revision: str | None = field(default=None, repr=False)  # its commit on the Hub
    prompt: str = field(default="", repr=False)
    backend: Literal["torch", "onnx"] = field(default="torch", repr=False)

    @classmethod
    def named(cls, name: str, modality: str, version: int = VERSION) -> "Source":
        """The model of that name, downloaded if need be.

        Args:
            name: A folder, or a model on the Hub.
            modality: "text" or "image".
            version: Of the rules by which it is run.
        """
        folder = hub.model_folder(name, modality)
        if modality == "image" and not hub.has(folder, hub.IMAGE_SETTINGS):
            log.warning("%s has no preprocessor_config.json, so its pixels' mean and deviation are a guess.", name)
        prompt = ""
        if modality == "text" and version > 1:
            require_known_pooling(folder)
            prompt = prompt_of(name, folder)
        return cls(name, hub.fingerprint(folder, version), version, prompt=prompt).at(name, folder)

    def at(self, name: str, folder: Path) -> "Source":
        """The same source under another name.

        Args:
            name: A folder, or a model on the Hub.
            folder: Where its files are.
        """
        if Path(name).expanduser().is_dir():
            return replace(self, name=str(folder.resolve()), revision=None)
        return replace(self, name=name, revision=folder.name)

    def is_in(self, folder: Path | None) -> bool:
        """Whether the model's files are among these.

        Args:
            folder: A model's folder, if there is one.
        """
        return folder is not None and hub.files_added(folder, self.version, self.fingerprint) is not None

    def folder(self, modality: str = "text") -> Path:
        """The model's files, downloaded if need be.

        Args:
            modality: "text" or "image", for naming the files that are missing.
        """
        folder = hub.local_folder(self.name, self.revision)
        if folder is None or not self.is_in(folder):
            folder = hub.model_folder(self.name, modality, self.revision)
        if (added := hub.files_added(folder, self.version, self.fingerprint)) is None:
            raise FewlabelError(
                f"The encoder {self.name} is not the one that this model was made with. "
                "Name the original (encoder=, or --encoder), or train again."
            )
        return hub.copy_without(folder, added, self.fingerprint) if added else folder

    def windows(self) -> "Windows | FirstWindow":
        """What cuts texts into the model's tokens."""
        if self.version == 1:
            from fewlabel.encoders.version1 import FirstWindow

            return FirstWindow(self.folder())
        return self._windows()

    def network(self, modality: str) -> "Network":
        """A new copy of the model in torch, frozen.

        Args:
            modality: "text" or "image".
        """
        from fewlabel.encoders import networks, version1

        folder = self.folder(modality)
        if self.version == 1:
            return version1.Pretrained(folder, modality)
        if modality == "image":
            return networks.ImageNetwork(folder)
        if not self.prompt:
            return networks.TextNetwork(folder)
        windows = self._windows()
        return networks.TextNetwork(folder, prompt_end=len(windows.opening) + windows.prompt_length)

    def _windows(self) -> "Windows":
        from fewlabel.encoders.tokens import Windows, load_tokenizer

        folder = self.folder()
        return Windows(load_tokenizer(folder), folder, self.prompt)
