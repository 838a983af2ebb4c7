"""Vectors on disk, keyed by the encoder and the item's content."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from fewlabel.errors import FewlabelError
from fewlabel.files import cache_folder
from fewlabel.progress import track

FORMAT = 1


def cached_vectors(
    encoder_key: str,
    digests: Sequence[bytes],
    encode: Callable[[list[int]], np.ndarray],
    batch_size: int,
    cost: Callable[[int], int],
) -> np.ndarray:
    """A vector for each digest. `encode` gets the rows that are missing, in batches of similar `cost`.

    Every batch is committed as it is done, so an interrupted run resumes.
    """
    path = cache_folder() / f"vectors-v{FORMAT}-{encoder_key}.sqlite"
    rows = {digest: row for row, digest in enumerate(digests)}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            query = "SELECT digest, vector FROM vectors WHERE digest = ?"
            found = dict(hit for digest in rows for hit in db.execute(query, (digest,)))
            missing = sorted((row for digest, row in rows.items() if digest not in found), key=cost)
            for start in track(range(0, len(missing), batch_size), f"Encoding {len(missing):,} items"):
                batch = missing[start : start + batch_size]
                vectors = encode(batch).astype("<f4")
                fresh = {digests[row]: vector.tobytes() for row, vector in zip(batch, vectors, strict=True)}
                with db:
                    db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", fresh.items())
                found |= fresh
        if len({len(vector) if isinstance(vector, bytes) else 0 for vector in found.values()}) > 1:
            raise sqlite3.DatabaseError("it is damaged")
    except (sqlite3.Error, OSError) as error:
        raise FewlabelError(
            f"Cannot use the vector cache {path}: {error}. Delete it, or set FEWLABEL_CACHE to another folder."
        ) from error
    return np.stack([np.frombuffer(found[digest], "<f4") for digest in digests])
