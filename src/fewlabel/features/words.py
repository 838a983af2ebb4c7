"""Texts as the numbers of their words and word pairs. Hashing needs no vocabulary, so any text can follow later."""

import re
import zlib
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

# Each character of a script without spaces is a word, and so is each punctuation mark.
WORD = re.compile(r"[\u2e80-\ud7af]|[^\W\u2e80-\ud7af]+|[^\w\s]")
HASHES = 2**24  # float32 holds whole numbers up to this exactly
MOST_TERMS = 1024
NO_TERM = 0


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


def room_for(texts: np.ndarray) -> int:
    """A width that holds nearly all texts like these whole."""
    counts = [len(terms(text)) for text in texts[:: len(texts) // 2000 + 1]]
    return int(np.clip(1.25 * np.quantile(counts, 0.98), 32, MOST_TERMS))
