from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fewlabel import FewlabelError
from fewlabel.data.images import open_image, square_pixels


def pixels_of(image, name="a.png", **options):
    image.save(name, **options)
    return np.asarray(open_image(Path(name))).tolist()


def test_sixteen_bits_are_scaled():
    assert pixels_of(Image.fromarray(np.array([[0, 32896, 65535]], np.uint16))) == [[[0] * 3, [128] * 3, [255] * 3]]


def test_transparency_lies_over_white():
    assert pixels_of(Image.new("RGBA", (1, 1), (0, 0, 0, 0))) == [[[255, 255, 255]]]
    assert pixels_of(Image.new("P", (1, 1), 0), transparency=0) == [[[255, 255, 255]]]


def test_other_modes_become_rgb():
    assert pixels_of(Image.new("CMYK", (1, 1), (0, 255, 255, 0)), "a.tiff") == [[[255, 0, 0]]]
    assert pixels_of(Image.new("L", (1, 1), 7)) == [[[7, 7, 7]]]
    assert pixels_of(Image.new("RGB", (1, 1), (0, 0, 255)).quantize()) == [[[0, 0, 255]]]


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert pixels_of(Image.fromarray(np.array([[0, 255]], np.uint8)), exif=exif) == [[[0] * 3], [[255] * 3]]


def test_a_truncated_file_is_named():
    Image.effect_noise((64, 64), 50).save("cut.png")
    Path("cut.png").write_bytes(Path("cut.png").read_bytes()[:500])
    with pytest.raises(FewlabelError, match=r"cut\.png"):
        open_image(Path("cut.png"))


def test_resizing_keeps_the_edges():
    wide = np.zeros((16, 160), np.uint8)
    wide[:, :10] = 255
    assert square_pixels(wide, 16)[:, 0].min() > 150
