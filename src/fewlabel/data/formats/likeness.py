"""Whether a row is like the rows below it, and so is data, or unlike them, and so is a header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any, TypeAlias

from fewlabel.data.dates import DATE
from fewlabel.data.decimals import match_number
from fewlabel.data.spelling import as_text, word_count
from fewlabel.portable import MISSING

Row: TypeAlias = Sequence[Any]
SENTENCE_WORDS = 4


@dataclass(frozen=True)
class Likeness:
    """How many of a row's cells speak for each side. A word among other words says nothing."""

    like: int
    unlike: int
    over_numbers: list[str]  # its words in columns of numbers or dates, which only a header has

    @classmethod
    def of(cls, row: Row, below: Sequence[Row]) -> "Likeness":
        verdicts, over_numbers = Counter[bool | None](), []
        texts = [as_text(cell) for cell in row]
        numbers_are_names = _counts_up(texts)
        others = (other for other in below if other != row)  # files that were joined repeat their header
        for text, cells in zip(texts, zip_longest(*others), strict=False):
            column = [cell for cell in map(as_text, cells) if cell.casefold() not in MISSING]
            if text.casefold() in MISSING or not column:
                continue
            shape, shapes = _shape(text), Counter(map(_shape, column))
            if any(shape != typed and shapes[typed] >= 0.8 * len(column) for typed in ("number", "date")):
                over_numbers.append(text)
            elif not (shape == "number" and numbers_are_names):
                verdicts[_belongs(text, column, shapes)] += 1
        return cls(verdicts[True], verdicts[False], over_numbers)

    @property
    def may_be_data(self) -> bool:
        return not self.over_numbers and self.like >= max(self.unlike, 1)

    @property
    def is_data(self) -> bool:
        return self.may_be_data and not self.unlike


def is_number(text: str) -> bool:
    return _shape(text) in ("number", "date")


def _shape(text: str) -> str:
    if DATE.fullmatch(text.casefold()):
        return "date"
    if match_number(text):
        return "number"
    if word_count(text) < SENTENCE_WORDS:
        return "word"
    return "question" if text.endswith("?") else "sentence"


def _belongs(text: str, column: list[str], shapes: Counter[str]) -> bool | None:
    shape, distinct = _shape(text), set(column)
    if shape != "word":
        return text in distinct or shapes[shape] >= len(column) / 4
    if text in distinct:
        return True if len(distinct) > 1 else None  # a survey names a checkbox after its only answer
    is_categories, is_prose = len(distinct) <= len(column) / 3, shapes["word"] < len(column) / 2
    return False if is_categories or is_prose else None


def _counts_up(texts: list[str]) -> bool:
    """As the names 0, 1, 2 or 2010, 2015, 2020 do."""
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 10]
    steps = {b - a for a, b in pairwise(numbers)}
    return steps == {1} or (len(numbers) > 2 and len(steps) == 1 and min(steps) > 0)
