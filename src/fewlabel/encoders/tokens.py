"""Texts as windows of token ids, and the windows' outputs as one for each text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from fewlabel.encoders import hub
from fewlabel.encoders.outputs import Outputs
from fewlabel.encoders.recipes import TextRecipe, settings
from fewlabel.errors import FewlabelError

MOST_TOKENS = 2048  # of one text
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
        self.prompt_length = len(self._ids([prompt.rstrip()])[0])
        self.padding = [_pad_token(tokenizer, folder)] * self.recipe.window if self.recipe.padded else []

    def __call__(self, texts: Sequence[str], size: int | None = None) -> list[list[list[int]]]:
        """The windows of each text.

        Args:
            texts: The texts.
            size: The most tokens in a window, if that is to be less than the model can read.
        """
        size = min(size or self.recipe.window, self.recipe.window)
        room = max(1, size - len(self.opening) - self.prompt_length - len(self.closing))
        windows = []
        for ids in self._ids([(self.prompt + text[: 20 * MOST_TOKENS]).strip() for text in texts]):
            prompt, body = ids[: self.prompt_length], ids[self.prompt_length :][:MOST_TOKENS]
            parts = [body[start : start + room] for start in range(0, len(body), room)] or [[]]
            framed = [self.opening + prompt + part + self.closing or [0] for part in parts]
            windows.append([window + self.padding[len(window) :] for window in framed])
        return windows

    def _ids(self, texts: list[str]) -> list[list[int]]:
        texts = [text.encode(errors="replace").decode() for text in texts]  # a lone surrogate is no UTF-8
        texts = [text.lower() for text in texts] if self.recipe.lower_case else texts
        return [self.tokenizer.encode(text, add_special_tokens=False).ids for text in texts]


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


def pool_windows(outputs: Outputs, windows: list[list[list[int]]]) -> Outputs:
    """Each text's outputs: the mean of its windows' outputs, weighted by their lengths.

    Args:
        outputs: A row for each window, text after text.
        windows: The windows of each text.
    """
    starts = np.cumsum([0, *map(len, windows[:-1])])
    shares = np.array([[len(window) / sum(map(len, text))] for text in windows for window in text], np.float32)
    pooled = {name: np.add.reduceat(rows * shares, starts) for name, rows in outputs.items()}
    pooled["text"] /= np.linalg.norm(pooled["text"], axis=1, keepdims=True).clip(min=1e-12)
    return pooled
