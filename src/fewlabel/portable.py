"""How cells, texts and images become numbers. An ONNX export carries this file, so it imports nothing of fewlabel."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

# These mean "missing" among numbers and dates only: a class may be called NA.
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
# Each character of a script without spaces is a word, and so is each punctuation mark.
WORD = re.compile(r"[\u2e80-\ud7af]|[^\W\u2e80-\ud7af]+|[^\w\s]")
HASHES = 2**24  # float32 holds whole numbers up to this exactly
NO_TERM = 0
FIRST_MONDAY = 4  # in days since 1970
MOST_TOKENS = 2048  # of one text
DEEP_MODES = ("I", "F")  # of images with over 8 bits


def cell_text(cell: Any) -> str:
    cell = "" if cell is None or cell != cell else int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    return unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").rstrip("\0").strip()


def text_key(text: str) -> str:
    """What spellings of one name share. A lone letter keeps its case, for tasks about letters."""
    text = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(text.translate(FULL_WIDTH).split()))
    return text if len(text) == 1 else re.sub(r"(?<=\w\w)\.$", "", text.casefold())


def one_hot(values: Iterable[str], levels: Sequence[str | None]) -> np.ndarray:
    """[N, levels]. An unseen category matches none, and a code matches although a spreadsheet has dropped its zeros."""
    place = {level.lstrip("0"): n for n, level in enumerate(levels) if level and level.strip("0").isdecimal()}
    place |= {level: n for n, level in enumerate(levels) if level is not None}
    return np.eye(len(levels) + 1, len(levels), dtype=np.float32)[[place.get(value.casefold(), -1) for value in values]]


def standardised(values: np.ndarray, description: Mapping[str, Any]) -> np.ndarray:
    """[N, D] from [N, D]. A missing number becomes the mean, and may be flagged in a further column."""
    mean, shift, scale = (np.array(description[key], dtype=values.dtype) for key in ("mean", "shift", "scale"))
    missing = np.isnan(values)
    scaled = np.where(missing, mean, values)
    scaled -= shift
    scaled /= scale
    if "reach" in description:
        scaled = scaled.clip(-np.array(description["reach"]), description["reach"])
    return (np.hstack([scaled, missing]) if description["flag_missing"] else scaled).astype(np.float32, copy=False)


def as_codes(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    return (values[:, None] == np.array(codes)).astype(np.float32)


def on_a_circle(days: np.ndarray, period: float) -> np.ndarray:
    angle = 2 * np.pi * (days - FIRST_MONDAY) / period
    return np.nan_to_num(np.column_stack([np.cos(angle), np.sin(angle)])).astype(np.float32)


def terms(text: str) -> list[str]:
    """The distinct words, then the distinct pairs."""
    words = WORD.findall(text.casefold())
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))


def term_number(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace")) % (HASHES - 1) + 1


def term_numbers(texts: Iterable[str], width: int) -> np.ndarray:
    """[N, width], padded with NO_TERM. A longer text gives up its last pairs first."""
    rows = [[term_number(term) for term in terms(text)[:width]] for text in texts]
    numbers = np.full((len(rows), width), NO_TERM, np.float32)
    for padded, row in zip(numbers, rows, strict=True):
        padded[: len(row)] = row
    return numbers


def token_windows(ids: list[int], opening: list[int], closing: list[int], prompt: int, size: int) -> list[list[int]]:
    """A text's tokens in windows of this size. Each repeats the first `prompt` tokens."""
    opening, body = opening + ids[:prompt], ids[prompt:][:MOST_TOKENS]
    room = max(1, size - len(opening) - len(closing))
    return [opening + body[start : start + room] + closing or [0] for start in range(0, len(body) or 1, room)]


def prompted(text: str, prompt: str, lower_case: bool) -> str:
    text = (prompt + text[: 20 * MOST_TOKENS]).strip().encode(errors="replace").decode()  # a lone surrogate is no UTF-8
    return text.lower() if lower_case else text


def pool_windows(outputs: dict[str, np.ndarray], windows: list[list[list[int]]]) -> dict[str, np.ndarray]:
    """Each text's outputs, from a row for each of its windows: their mean, weighted by their lengths."""
    starts = np.cumsum([0, *map(len, windows[:-1])])
    shares = np.array([[len(window) / sum(map(len, text))] for text in windows for window in text], np.float32)
    pooled = {name: np.add.reduceat(rows * shares, starts) for name, rows in outputs.items()}
    return pooled | {"text": unit_rows(pooled["text"])}


def embedding_view(vectors: np.ndarray, centre: Sequence[float] | None) -> np.ndarray:
    """Unit vectors about the centre, stretched so that each number is about 1 in size."""
    vectors = vectors if centre is None else unit_rows(vectors - np.array(centre, np.float32))
    return vectors * np.float32(vectors.shape[1] ** 0.5)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def upright(file: Any, needed: int) -> Any:
    """An opened image, decoded. A JPEG is far quicker at the smallest size that has `needed` pixels a side."""
    from PIL import ImageOps

    file.draft(None, (needed, needed))
    return ImageOps.exif_transpose(file)


def as_rgb(image: Any, levels: Sequence[float] | None) -> Any:
    """In 8 bits, with transparency laid over white. `levels` are a deeper image's black and white."""
    from PIL import Image

    if image.mode.startswith(DEEP_MODES):  # Pillow would clip the values instead of scaling them
        pixels = np.nan_to_num(np.asarray(image, dtype=float))
        black, white = levels or (0, 65535 if image.mode != "F" else 1 if pixels.max() <= 1 else 255)
        image = Image.fromarray(((pixels - black) / ((white - black) / 255)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def squared(image: Any, size: int) -> np.ndarray:
    """[size, size, 3] uint8. The image is resized whole, since a crop can cut off what matters."""
    from PIL import Image

    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))
