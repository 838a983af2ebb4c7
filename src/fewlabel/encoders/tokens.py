"""Texts as windows of token ids."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from fewlabel.encoders import hub
from fewlabel.encoders.recipes import TextRecipe, settings
from fewlabel.errors import FewlabelError
from fewlabel.portable import prompted, token_windows

NO_TOKEN = -1


def load_tokenizer(folder: Path) -> Tokenizer:
    """The tokenizer that transformers makes of a model's files.

    Args:
        folder: The model's folder.
    """
    import transformers

    # Without this check, transformers makes up an empty vocabulary, and every word is unknown.
    if not hub.has(folder, hub.VOCABULARIES):
        raise FewlabelError(f"The encoder in {folder} does not take text: it has no tokenizer.json or vocabulary.")
    try:
        return transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    except (ValueError, OSError, ImportError, AttributeError) as error:
        if (file := folder / "tokenizer.json").exists():  # SigLIP's class needs SentencePiece, and its file does not
            return Tokenizer.from_file(str(file))
        reason = str(error).strip().partition("\n")[0]
        raise FewlabelError(f"The encoder in {folder} has no tokenizer.json, and none can be made: {reason}") from error


class Windows:
    """Cuts texts into windows that the model can read, each with the prompt and the special tokens.

    Args:
        tokenizer: The model's tokenizer.
        folder: The model's folder.
        prompt: What goes before each text.
    """

    def __init__(self, tokenizer: Tokenizer, folder: Path, prompt: str) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer, self.prompt, self.recipe = tokenizer, prompt, TextRecipe.read(folder)
        example = tokenizer.encode("a")
        own = [n for n, sequence in enumerate(example.sequence_ids) if sequence is not None]
        self.opening, self.closing = example.ids[: own[0]], example.ids[own[-1] + 1 :]
        self.prompt_length = len(self._ids(""))
        self.padding = [_pad_token(tokenizer, folder)] * self.recipe.window if self.recipe.padded else []

    def __call__(self, texts: Sequence[str], size: int | None = None) -> list[list[list[int]]]:
        """The windows of each text.

        Args:
            texts: The texts.
            size: The most tokens in a window, if that is to be less than the model can read.
        """
        size = min(size or self.recipe.window, self.recipe.window)
        each = (token_windows(self._ids(text), self.opening, self.closing, self.prompt_length, size) for text in texts)
        return [[window + self.padding[len(window) :] for window in windows] for windows in each]

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(prompted(text, self.prompt, self.recipe.lower_case), add_special_tokens=False).ids


def _pad_token(tokenizer: Tokenizer, folder: Path) -> int:
    token = settings(folder / "tokenizer_config.json").get("pad_token") or ""
    return tokenizer.token_to_id(token if isinstance(token, str) else token["content"]) or 0


def padded(windows: Sequence[Sequence[int]]) -> np.ndarray:
    """[N, L] token ids, filled up with NO_TOKEN.

    Args:
        windows: Each row's tokens.
    """
    tokens = np.full((len(windows), max(map(len, windows))), NO_TOKEN, dtype=np.int32)
    for row, window in zip(tokens, windows, strict=True):
        row[: len(window)] = window
    return tokens
