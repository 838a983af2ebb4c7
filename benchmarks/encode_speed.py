"""Encoding on one CPU thread, beside sentence-transformers and transformers with the same models.

    FEWLABEL_DATA=... python benchmarks/encode_speed.py [texts] [images] [quality] [workers]

Speeds are ratios of CPU time in one run, from raw items to vectors. The two sides take turns, and fewlabel's includes
writing its cache. `workers` is in wall time, and needs two idle cores.
"""

import argparse
import io
import os
import tempfile
import time
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ |= {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import fewlabel
from fewlabel.data.inputs import Inputs
from fewlabel.encoders.conversion import agreement
from fewlabel.encoders.defaults import DEFAULT_ENCODERS
from fewlabel.encoders.encoder import Encoder
from fewlabel.encoders.graph import Graph

DATA = Path(os.environ["FEWLABEL_DATA"])
ROUNDS = 4
LABELS, DRAWS = 200, 20


def text_sets(count):
    for path in sorted((DATA / "everyday" / "texts").glob("*.csv")):
        yield path.stem, pd.read_csv(path).drop_duplicates("text").sample(count, random_state=0)


def product_seconds(config, tokens):
    """What a model's linear layers would take at the rate that ONNX Runtime reaches here on large 8-bit matrices."""
    graph, options, side = Graph(), onnxruntime.SessionOptions(), 1024
    options.intra_op_num_threads = 1
    product = graph.op("MatMulInteger", graph.input("a", np.uint8, [side, side]), np.ones((side, side), np.int8))
    graph.output("product", graph.op("Cast", product, to=onnx.TensorProto.FLOAT))
    session, a = onnxruntime.InferenceSession(graph.serialized(), options), np.ones((side, side), np.uint8)
    times = timeit.repeat(lambda: session.run(None, {"a": a}), timer=time.process_time, number=1, repeat=30)
    rate = 2 * side**3 / min(times)
    weights = 12 * config.hidden_size**2 * config.num_hidden_layers
    return 2 * weights * tokens / rate, rate


def race(name, encoder, peer, items, target, config, tokens):
    """Each round has new items, so that the cache never answers."""
    output = next(iter(encoder.sources))
    sides = {"ours": lambda part: encoder.embeddings(Inputs.of(part))[output], "peer": peer}
    seconds, vectors = dict.fromkeys(sides, 0.0), {side: [] for side in sides}
    for encode in sides.values():
        encode(items[:2])  # loads the model
    items = items[2:]
    for start in range(ROUNDS):
        for side, encode in sides.items():
            began = time.process_time()
            vectors[side].append(encode(items[start::ROUNDS]))
            seconds[side] += time.process_time() - began
    cosine = agreement(np.vstack(vectors["peer"]), np.vstack(vectors["ours"]))
    print(
        f"{name}: {len(items) / seconds['ours']:.1f} a second, against {len(items) / seconds['peer']:.1f}: "
        f"{seconds['peer'] / seconds['ours']:.2f}x (target {target}x). Centred cosine {cosine:.3f}"
    )
    least, rate = product_seconds(config, tokens * len(items))
    print(f"  That is {least / seconds['ours']:.0%} of the limit for its matrix products, {rate / 1e12:.2f} TOP/s")


def texts(count):
    from sentence_transformers import SentenceTransformer

    items = [text for _, table in text_sets(count) for text in table.text]
    encoder = Encoder.fit(Inputs.of(items))
    peer = SentenceTransformer(DEFAULT_ENCODERS["text"], device="cpu")
    tokens = np.mean([len(ids) for ids in peer.tokenizer([f"query: {text}" for text in items]).input_ids])
    race("Texts", encoder, partial(peer.encode, prompt="query: "), items, 3, peer[0].auto_model.config, tokens)


def images(count):
    import transformers

    columns = fewlabel.read(DATA / "mini_imagenet.parquet").inputs.columns.values()
    [column] = [column for column in columns if column.type == "image"]
    items = list(column.values[:: len(column.values) // (count // 4)])
    encoder = Encoder.fit(Inputs.of(items), image_size=224)
    model = transformers.AutoModel.from_pretrained(DEFAULT_ENCODERS["image"])
    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_ENCODERS["image"], backend="pil")
    whole = {"size": {"height": 224, "width": 224}, "do_center_crop": False}

    @torch.inference_mode()
    def peer(part):
        opened = [Image.open(io.BytesIO(image)) for image in part]
        batches = processor(opened, return_tensors="pt", **whole).pixel_values.split(16)
        return torch.nn.functional.normalize(torch.cat([model(batch).pooler_output for batch in batches])).numpy()

    race("Images at 224 pixels", encoder, peer, items, 2, model.config, (224 // 14) ** 2 + 1)


def accuracy(x, y):
    """Of logistic regression with random labels, on the other items."""
    x, rng = StandardScaler().fit_transform(x) / np.sqrt(x.shape[1]), np.random.default_rng(0)
    splits = [np.split(rng.permutation(len(y)), [LABELS]) for _ in range(DRAWS)]
    return 100 * np.mean([LogisticRegression(C=10).fit(x[a], y[a]).score(x[b], y[b]) for a, b in splits])


def quality(count):
    rows = {}
    for name, table in text_sets(3 * count):
        inputs, y = Inputs.of(list(table.text)), table.label.to_numpy(str)
        fast = Encoder.fit(inputs)
        exact = replace(fast, sources={"text": replace(fast.sources["text"], backend="torch")})
        expected, found = exact.embeddings(inputs), fast.embeddings(inputs)
        for output in expected:
            rows[output, name] = {
                "float32": accuracy(expected[output], y),
                "8-bit": accuracy(found[output], y),
                "centred cosine": agreement(expected[output], found[output]),
            }
    table = pd.DataFrame(rows).T.sort_index()
    table["change"] = table["8-bit"] - table["float32"]
    print(f"Accuracy with {LABELS} random labels of {3 * count} texts (target: within 0.3)\n{table.round(3)}")


def workers(count):
    items = [text for _, table in text_sets(8 * count) for text in table.text]
    fewlabel.embed(["the encoder is converted once on a machine"])
    seconds = {}
    for jobs in (1, 2):
        began = time.perf_counter()  # the workers' start counts
        fewlabel.embed(items[jobs - 1 :: 2], jobs=jobs)
        seconds[jobs] = time.perf_counter() - began
    print(f"Two workers on {len(items) // 2:,} texts: {seconds[1] / seconds[2]:.2f}x one (target 1.7x)")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (texts, images, quality, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--count", type=int, default=256, help="texts from each set; the other sizes follow it")
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as os.environ["FEWLABEL_CACHE"]:
            parts[name](arguments.count)
