"""Any image as 8-bit RGB pixels."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fewlabel.errors import FewlabelError
from fewlabel.limits import require_within

SCREEN = 2048


def open_image(source: Any, needed: int = SCREEN) -> Image.Image:
    """Decode a path, bytes or a pixel array: upright, with transparency laid over white.

    A JPEG is decoded at a fraction of its size if that leaves each side `needed` pixels, which is far quicker.
    """
    try:
        if isinstance(source, np.ndarray):
            image = _from_array(source)
        else:
            with (
                warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
                Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as file,
            ):
                require_within("it", file.width * file.height, "pixels")
                file.draft(None, (needed, needed))
                image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit values instead of scaling them
            image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        name = source if isinstance(source, Path) else "an image in the data"
        raise FewlabelError(f"Cannot read {name}: {str(error).rstrip('.')}. Replace it or remove it.") from error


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
    """[size, size, 3] uint8. The image is resized whole, since a crop can cut off what matters."""
    return np.asarray(open_image(source, 2 * size).resize((size, size), Image.Resampling.BICUBIC))
