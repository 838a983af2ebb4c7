"""Any image as 8-bit RGB pixels."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within
from fewlabel.portable import DEEP_MODES, as_rgb, squared, upright

SCREEN = 2048
UNREADABLE = (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError)
# What a whole file of these formats has near its end.
TRAILERS = {".png": b"IEND", **dict.fromkeys([".jpg", ".jpeg", ".jpe", ".jfif"], b"\xff\xd9")}
TAIL_BYTES = 512
DEEP_SUFFIXES = (".tif", ".tiff", ".png", ".pgm")
LEVELS_SAMPLE = 32


def open_image(source: Any, needed: int = SCREEN) -> Image.Image:
    """Decode a path, bytes or a pixel array: upright, with transparency over white, and each side `needed` or more."""
    try:
        if isinstance(source, np.ndarray):
            image = _from_array(source)
        else:
            with _opened(source) as file:
                image = upright(file, needed)
        return as_rgb(image, getattr(source, "levels", None))
    except UNREADABLE as error:
        name = source if isinstance(source, Path) else "an image in the data"
        raise FewlabelError(f"Cannot read {name}: {str(error).rstrip('.')}. Replace it or remove it.") from error


def pool_levels(paths: Sequence[Path]) -> list[float] | None:
    """The values that are black and white in a pool's images of over 8 bits, from a sample. None if it has none."""
    paths = [path for path in paths if path.suffix.lower() in DEEP_SUFFIXES]
    extremes: list[float] = []
    are_whole = True
    for path in paths[:: len(paths) // LEVELS_SAMPLE + 1]:
        with suppress(*UNREADABLE), _opened(path) as file:
            if file.mode.startswith(DEEP_MODES):
                pixels = np.asarray(file)
                pixels = pixels[np.isfinite(pixels)]
                extremes += [float(pixels.min()), float(pixels.max())]
                are_whole &= file.mode != "F"
    if not extremes:
        return None
    low, high = min(extremes), max(extremes)
    if are_whole and low >= 0:  # a sensor of 8, 10, 12... bits
        return [0.0, float(next(2**bits - 1 for bits in range(8, 33, 2) if high < 2**bits))]
    return [0.0, 1.0] if low >= 0 and 0.25 < high <= 1 else [low, high if high > low else low + 1]


def is_whole(path: Path) -> bool:
    """False for a file that is cut short or no image. Only one whose end looks wrong is decoded."""
    try:
        if trailer := TRAILERS.get(path.suffix.lower()):
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - TAIL_BYTES))
                if trailer in file.read():
                    return True
        with _opened(path) as image:
            # Other compressed formats check their length as they open, and raw pixels are quick to load.
            if trailer or image.format in ("BMP", "GIF", "PPM") or image.info.get("compression") == "raw":
                image.draft(None, (1, 1))
                image.load()
    except (FewlabelError, Image.DecompressionBombError):
        return True  # but too large, which is said when it is used
    except UNREADABLE:
        return False
    return True


@contextmanager
def _opened(source: Path | bytes) -> Iterator[Image.Image]:
    with (
        warnings.catch_warnings(action="ignore"),
        Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as file,
    ):
        require_within("it", file.width * file.height, "pixels")
        yield file


def for_a_browser(source: Any) -> tuple[bytes, str]:
    """The image as the model sees it, at most a screen in size, and its format's name."""
    image = open_image(source, SCREEN)
    image.thumbnail((SCREEN, SCREEN))
    # Small images are shown enlarged, where JPEG's artefacts would show.
    format = "png" if max(image.size) <= 512 else "jpeg"
    image.save(content := io.BytesIO(), format, quality=92)
    return content.getvalue(), format


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype.kind == "f":
        if pixels.min() < 0 or pixels.max() > 1:
            raise ValueError("float pixels must lie between 0 and 1")
        pixels = (pixels * 255).round()
    return Image.fromarray(pixels if pixels.dtype in (np.uint16, np.bool_) else pixels.astype(np.uint8))


def square_pixels(source: Any, size: int) -> np.ndarray:
    return squared(open_image(source, 2 * size), size)
