"""What a user is told when something is wrong with their input."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class FewlabelError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure.

    >>> import fewlabel
    >>> fewlabel.Dataset([[1.0]], ["cheap"], kind="number")
    Traceback (most recent call last):
    fewlabel.errors.FewlabelError: The label 'cheap' is not a finite number, and the kind is 'number'.
    """


class DataWarning(UserWarning):
    """The data can be used, but the result may mislead.

    >>> import warnings, fewlabel, pandas
    >>> project = fewlabel.Project(pandas.DataFrame({"id": [1, 2], "weight": [3, 40]}), store="parcels.db")
    >>> with warnings.catch_warnings(action="error", category=DataWarning):
    ...     project.record({1: "fragile", 2: "fragil"})
    Traceback (most recent call last):
    fewlabel.errors.DataWarning: ...
    """


def listing(names: Iterable[object], limit: int = 8) -> str:
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def suggestion(name: object, known: Iterable[object]) -> str:
    choices = [str(choice) for choice in known]
    close = get_close_matches(str(name), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {listing(choices, 20)}."


def require_choice(what: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise FewlabelError(f"There is no {what} {name!r}. {suggestion(name, known)}")


def require_at_least(minimum: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not minimum <= value < float("inf"):
            raise FewlabelError(f"{name} must be at least {minimum:g}, not {value:g}.")


def require_level(level: float) -> None:
    if not isinstance(level, float) or not 0 < level < 1:
        raise FewlabelError(f"level must lie between 0 and 1, as 0.9 does for 90%, and not be {level!r}.")
