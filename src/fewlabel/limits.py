"""Sizes past which input is refused, because it is more likely a mistake than a job."""

from fewlabel.errors import FewlabelError

LIMITS = {
    "pixels": (150_000_000, "A smaller copy would do."),
    "characters": (1_000_000, "Shorten it; only the start of a text is read."),
    "columns": (10_000, "Keep those that matter."),
    "classes": (1_000, "Check which column has the labels, name a task column, or make the kind number."),
}


def require_within(what: object, count: int, unit: str) -> None:
    limit, cure = LIMITS[unit]
    if count > limit:
        raise FewlabelError(f"{what} has {count:,} {unit}, and the limit is {limit:,}. {cure}")
