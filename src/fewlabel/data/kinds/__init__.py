"""The kinds of label. To add one, write a file like classes.py and name its object here."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from fewlabel.data.kinds.base import Kind
from fewlabel.data.kinds.classes import Classes
from fewlabel.data.kinds.numbers import Number
from fewlabel.data.kinds.ordered import Ordered
from fewlabel.data.kinds.tags import Tags, is_collection
from fewlabel.errors import FewlabelError, require_choice

CLASSES, ORDERED, NUMBER, TAGS = Classes("classes"), Ordered("ordered"), Number("number"), Tags("tags")
KINDS: dict[str, Kind] = {kind: kind for kind in (CLASSES, ORDERED, NUMBER, TAGS)}


def as_kind(name: str) -> Kind:
    require_choice("kind", name, KINDS)
    return KINDS[name]


def infer_kind(labels: Iterable[Any], has_tasks: bool = False) -> Kind | None:
    """Lists are tags, texts classes and fractions numbers; whole numbers may be either. None is no label."""
    given = [label for label in labels if label is not None]
    if not given:
        return None
    if any(map(is_collection, given)):
        return TAGS
    if any(isinstance(label, bool) or not isinstance(label, Real) for label in given):
        return CLASSES
    if any(label % 1 for label in given):
        return NUMBER
    if has_tasks:
        raise FewlabelError(
            "The labels are whole numbers, which could be classes or quantities. "
            "Say which with --kind classes, --kind ordered or --kind number (kind= in Python)."
        )
    return CLASSES
