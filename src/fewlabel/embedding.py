"""A pretrained encoder's vectors, for use outside fewlabel, and the workers that encode."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fewlabel.data.sources import as_dataset
from fewlabel.encoders.context import encoding
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath
from fewlabel.sweeps.engine import Sweep


def embed(
    items: Any,
    *,
    encoder: StrPath | None = None,
    image_size: int | None = None,
    device: str = "cpu",
    jobs: int = 1,
    scheduler: str | None = None,
) -> np.ndarray:
    """[items, width] unit vectors, through the cache that projects use. An image's and a text's lie side by side.

    Args:
        items: Texts, images (Paths, bytes or pixel arrays), a Dataset, or whatever `read` takes.
        encoder: A Hugging Face model or folder. By default the one that a new project would use.
        image_size: The side that images are resized to. By default the encoder's own.
        device: "cpu", "cuda", "cuda:N", "mps" or "auto".
        jobs: The number of processes that encode.
        scheduler: The address of a Dask scheduler, whose workers encode instead.
    """
    from fewlabel.models.devices import encoding_device

    inputs, target = as_dataset(items, label="", id="").inputs, encoding_device(device)
    if not (modalities := [type for type in ("image", "text") if type in inputs.schema.values()]):
        raise FewlabelError("Only texts and images can be embedded, and these items have neither.")
    with on_workers(Sweep(jobs, scheduler)):
        fitted = Encoder.fit(inputs, str(encoder) if encoder else None, image_size=image_size, device=target)
        outputs = fitted.embeddings(inputs, target)
    return np.hstack([outputs[type] for type in modalities]) / np.float32(len(modalities) ** 0.5)


@contextmanager
def on_workers(sweep: Sweep) -> Iterator[None]:
    """Within the block, texts and images are encoded where a sweep's trials would run.

    Args:
        sweep: The processes, or the Dask scheduler.
    """
    if not sweep.scheduler:
        with encoding(sweep.run if sweep.jobs > 1 else map):
            yield
        return
    list(sweep.run(abs, []))  # a wrong address is named now, and not only when there is much to encode
    from distributed import KilledWorker

    try:
        with encoding(sweep.run):
            yield
    except KilledWorker as error:
        raise FewlabelError("The same items have killed several Dask workers. Give them more memory.") from error
