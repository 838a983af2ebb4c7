import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fewlabel import DataWarning, FewlabelError, read
from fewlabel.data.images import open_image
from fewlabel.data.reading import Layout, read_layout
from fewlabel.data.sources import as_dataset


def test_splits_are_neither_classes_nor_tasks(write_images):
    assert read(write_images("flat", "train/1.png", "Test/2.png")).kind is None
    data = read(write_images("pets", "test/3.png", "train/cat/1.png", "valid/dog/2.png"))
    assert (data.task, data.y.tolist(), list(data.inputs.schema)) == (None, [None, "cat", "dog"], ["image"])
    assert read("pets", where="split=valid").ids.tolist() == ["valid/dog/2.png"]
    parts = read(write_images("parts", "nut/test/bent/1.png", "nut/train/ok/1.png"))
    assert (parts.task.tolist(), parts.y.tolist()) == (["nut", "nut"], ["bent", "ok"])
    assert read(write_images("vehicles", "bus/1.png", "train/1.png")).y.tolist() == ["bus", "train"]


def test_a_store_that_has_the_splits_for_its_tasks_still_opens(write_images):
    stored = Layout(task="task", id="id", inputs={"image": "image"})
    data, _ = read_layout(write_images("pets", "test/cat/1.png", "train/cat/2.png"), stored)
    assert (data.task.tolist(), data.y.tolist()) == (["test", "train"], ["cat", "cat"])


def test_no_task_means_no_task(write_images):
    data, layout = read_layout(write_images("sites", "north/ok/1.png", "south/bad/1.png"), Layout(task=""))
    assert (data.task, layout.task, list(layout.inputs)) == (None, "", ["image"])


def test_files_that_list_the_labels(write_images, file):
    write_images("set", "test/c.png", "train/a.png", "train/b.png", "train/more/d.png")
    file("filename, Unlabeled, nut, bolt\na.png, 0, 0, 1\nb.png, 1, 0, 0\n", "set/train/_classes.csv")
    file("file_name,Label\nc.png,nut\ngone.png,nut\n", "set/test/metadata.csv")
    with pytest.warns(DataWarning, match="lacks images that it lists: test/gone.png"):
        assert read("set").y.tolist() == ["nut", "bolt", None, None]


def test_linked_folders_are_read_and_other_files_counted(write_images, file):
    write_images(".", "set/cat/1.ppm", "set/cat/2.jfif", "elsewhere/1.png")
    Path("set/dog").symlink_to(Path("elsewhere").resolve())
    Path("set/cat/loop").symlink_to(Path("set").resolve())
    file("", "set/cat/3.raw"), file("", "set/cat/4.raw"), file("", "set/Thumbs.db")
    with pytest.warns(DataWarning, match=r"left out: 2 \.raw\.$"):
        assert read("set").ids.tolist() == ["cat/1.ppm", "cat/2.jfif", "dog/1.png"]
    with pytest.raises(FewlabelError, match=r"no images.*1 \.pdf"):
        read(file("", "papers/a.pdf").parent)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "bmp", "gif", "tif", "ppm"])
def test_a_truncated_image_is_named_and_left_out(suffix):
    Path("set").mkdir()
    Image.effect_noise((64, 64), 50).convert("RGB").save(whole := Path(f"set/whole.{suffix}"))
    Path(f"set/cut.{suffix}").write_bytes((content := whole.read_bytes())[: len(content) // 2])
    Path(f"set/padded.{suffix}").write_bytes(content + bytes(2000))
    with pytest.warns(DataWarning, match=f"left out: cut.{suffix}.$"):
        assert read("set").ids.tolist() == [f"padded.{suffix}", whole.name]


def test_whole_photos_are_not_opened(write_images, monkeypatch):
    write_images("set", "a.jpg", "b.jpg")
    monkeypatch.delattr(Image, "open")
    assert len(read("set")) == 2


def greys(data):
    return [np.asarray(open_image(image))[0, :, 0].tolist() for image in data.x]


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [(np.uint16, 0, 4095), (np.uint16, 0, 65535), (np.int32, 0, 2**24 - 1), (np.float32, 0, 1), (np.float32, -5, 20)],
)
def test_deep_images_are_scaled_alike(dtype, black, white):
    Path("set").mkdir()
    for name, top in (("bright", white), ("dim", black + (white - black) / 5)):
        Image.fromarray(np.array([[black, top]], dtype)).save(f"set/{name}.tif")
    pool = read("set")
    assert greys(pickle.loads(pickle.dumps(pool))) == [[0, 255], [0, 51]]
    alone = as_dataset([Path("set/dim.tif")], pool.inputs.schema, pool.inputs.styles)
    assert greys(alone) == [[0, 51]] and alone.inputs.digests() == pool.inputs.digests()[1:]


def test_a_model_without_levels_sees_sixteen_bits_as_it_did():
    Image.fromarray(np.array([[0, 2570]], np.uint16)).save("dark.png")
    assert greys(as_dataset([Path("dark.png")], {"image": "image"})) == [[0, 10]]
