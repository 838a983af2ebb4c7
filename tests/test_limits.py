"""Input past a limit is refused before the work that it would cause."""

import json
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import fewlabel
from fewlabel import FewlabelError
from fewlabel.data.images import open_image, square_pixels


def png_that_claims(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"")


@pytest.mark.parametrize("side", [12_500, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    (path := Path("scan.png")).write_bytes(png_that_claims(side, side))
    with pytest.raises(FewlabelError, match=r"scan\.png: .*pixels.*limit"):
        open_image(path)


def test_a_large_photo_is_decoded_small_and_looks_the_same():
    photo = Image.radial_gradient("L").resize((4000, 3000)).convert("RGB")
    photo.save("photo.jpg")
    assert open_image(Path("photo.jpg"), 224).size == (500, 375)
    assert np.abs(square_pixels(Path("photo.jpg"), 112) - np.asarray(photo.resize((112, 112)), float)).max() < 4


def test_long_texts():
    Path("pool.csv").write_text(f"id,text\n1,short\n2,{'x' * 1_000_001}\n")
    with pytest.raises(FewlabelError, match="row 3: text has 1,000,001 characters"):
        fewlabel.read("pool.csv")
    with pytest.raises(FewlabelError, match="limit is 1,000,000"):
        fewlabel.Dataset(["x" * 1_000_001])
    assert len(fewlabel.Dataset(["x" * 1_000_000])) == 1


@pytest.mark.parametrize("name", ["wide.csv", "wide.jsonl", "wide.xlsx", "wide.npz"])
def test_many_columns_are_refused_before_they_are_filled(name):
    columns = [f"c{n}" for n in range(10_001)]
    Path("wide.csv").write_text(",".join(columns) + "\n1,2" * 10_000)
    Path("wide.jsonl").write_text("\n".join(json.dumps({column: 1}) for column in columns))
    np.savez("wide.npz", x=np.ones((2, 10_001)))
    (book := openpyxl.Workbook()).active.append(columns)
    book.save("wide.xlsx")
    tracemalloc.start()
    try:
        with pytest.raises(FewlabelError, match="10,001 columns, and the limit is 10,000"):
            fewlabel.read(name)
        assert tracemalloc.get_traced_memory()[1] < 100e6  # the filled table would take 800 MB
    finally:
        tracemalloc.stop()


def test_many_classes(cli):
    names = [f"c{n}" for n in range(1001)]
    pd.DataFrame({"id": range(1001), "a": range(1001)}).to_csv("pool.csv", index=False)
    pd.DataFrame({"id": range(1001), "label": names}).to_csv("batch.csv", index=False)
    Path("classes.txt").write_text("\n".join(names))
    for command in ("record pool.csv batch.csv", "select pool.csv --classes classes.txt --out other.csv"):
        assert "1,001 classes, and the limit is 1,000" in cli(command, code=2).err
    assert "Wrote 0 labels" in cli("export pool.csv").out
    task = fewlabel.ActiveTask(np.arange(1001.0)[:, None])
    task.tell(dict(enumerate(names[:1000])))
    with pytest.raises(FewlabelError, match="1,001 classes"):
        task.tell({1000: names[1000]})
    assert len(task.labels) == 1000
    with pytest.raises(FewlabelError, match="1,001 classes"):
        fewlabel.train(fewlabel.Dataset(np.arange(2002.0)[:, None], names * 2, task=[0] * 2002), validation=0)
