"""Numbers as they were typed, so that the code 1.10 is still there if the labels turn out to be classes."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fewlabel.data.kinds import Kind
from fewlabel.data.spelling import as_text
from fewlabel.store.database import Event

TYPED = "typed"


def typed_facts(label: Any, typed: str | None) -> dict[str, str]:
    """The facts for a label's event. Most numbers need none, since they are spelled as they were typed."""
    return {TYPED: typed} if isinstance(label, float) and typed and typed != as_text(label) else {}


def in_kind(events: Iterable[Event], kind: Kind | None) -> list[Event]:
    """The events, with what was typed in place of each number if the labels are names."""
    if kind is None or not kind.has_classes:
        return list(events)
    return [replace(event, label=event.facts[TYPED]) if TYPED in event.facts else event for event in events]


def was_read_from(number: Any, cell: Any) -> bool:
    """Whether a label was imported from this cell while the kind was number."""
    with suppress(ValueError):
        return isinstance(number, float) and number == float(as_text(cell).replace(",", "."))
    return False
