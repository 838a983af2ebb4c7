"""Taking in the answers from the conflicted copies that a sync client leaves beside a store."""

import glob
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.data.kinds import CLASSES
from fewlabel.data.spelling import name_key
from fewlabel.errors import DataWarning, FewlabelError
from fewlabel.store.database import Event, open_store
from fewlabel.store.renames import standing
from fewlabel.store.snapshot import Given
from fewlabel.store.validation import Validator

if TYPE_CHECKING:
    from fewlabel.store.pool import Pool

# What goes before the extension: Dropbox's and Nextcloud's " (conflicted copy...)" in any language, Google Drive's
# " (1)", iCloud's " 2", OneDrive's "-COMPUTER", and Syncthing's ".sync-conflict-...".
ADDED = re.compile(r" \(.+\)| \d+|-[A-Z].*|\.sync-conflict-.*")


def copies_of(store: Path) -> dict[Path, int]:
    """Files that are named as conflicted copies are, with when each last changed."""
    named = store.parent.glob(f"{glob.escape(store.stem)}?*{glob.escape(store.suffix)}")
    copies = [path for path in sorted(named) if ADDED.fullmatch(_added(path, store))]
    return {path: path.stat().st_mtime_ns for path in copies if path.is_file()}


def _added(copy: Path, store: Path) -> str:
    return copy.name.removeprefix(store.stem).removesuffix(store.suffix)


def take_in(pool: "Pool", copy: Path) -> None:
    """Store the answers, notes and guesses that only the copy has. It is left as it is."""
    try:
        theirs = pool.frozen()
        with open_store(copy) as opened, open_store(pool.store) as ours:
            is_called_a_conflict = "conflict" in _added(copy, pool.store).casefold()
            # Earlier releases did not note the name under which they wrote a store.
            if opened.settings().get("file", pool.store.name if is_called_a_conflict else None) != pool.store.name:
                return  # somebody works with it under its own name
            if not is_called_a_conflict and opened.events()[:1] != ours.events()[:1]:
                name = f"{pool.store.stem} (conflict){pool.store.suffix}"
                raise FewlabelError(f"It began apart. To have it taken in, rename it to {name}; or else move it away.")
            theirs.load(opened)
        taken, refusals = _merge(pool, theirs) if any(_lacking(pool, theirs)) else (0, [])
    except FewlabelError as error:
        return _warn(f"{copy.name} may have another machine's labels, which are not used. {error}")
    if refusals:
        _warn(
            f"{copy.name} has another machine's work. {taken:,} answers were taken in, and {len(refusals):,} do not "
            f"suit this store, so keep it. {refusals[0]}"
        )
    elif taken:
        _warn(
            f"This store was used on two machines at once. {taken:,} answers were taken in from {copy.name}, which can "
            "now be deleted. Any change to the settings or the classes that was made there must be made again."
        )


def _merge(pool: "Pool", theirs: "Pool") -> tuple[int, list[str]]:
    """How many were taken, and why each of the others was not."""
    taken, refusals = list[Event](), []
    with pool.transaction() as events:
        pool.kind = pool.kind or theirs.kind
        if theirs.kind not in (None, pool.kind):
            raise FewlabelError(f"Their kind is {theirs.kind}, and this store's is {pool.kind}.")
        for item, given in _lacking(pool, theirs):
            try:
                label = _translated(pool, theirs, item, given)
            except FewlabelError as error:
                refusals.append(str(error))
                continue
            facts = {**given.event.facts, "original": _identity(given.event)}
            taken.append(replace(given.event, item=item, label=label, facts=facts))
        events += taken + _later_labels(pool, taken)
    return len(taken), refusals


def _lacking(pool: "Pool", theirs: "Pool") -> Iterator[tuple[str, Given]]:
    """What stands in the copy, and was never in this store's log. So what was undone here stays undone."""
    snapshot, known = theirs.snapshot, {(event.item, _identity(event)) for event in pool.events()}
    answers = [given for votes in snapshot.votes.values() for given in votes.values()]
    answers += [given for item, given in snapshot.given.items() if item in snapshot.skipped]
    notes = [Given(note, 0, None) for notes in snapshot.notes.values() for note in notes]
    for given in (*answers, *snapshot.guesses.values(), *notes):
        if given.event.action != "imported" and (given.event.item, _identity(given.event)) not in known:
            yield given.event.item, given


def _identity(event: Event) -> str:
    """An event that was taken in keeps that of its original, in whichever direction it travels next."""
    parts = event.action, event.label, event.who, event.detail, event.at, event.tab, event.key
    return event.facts.get("original") or sha256(repr(parts).encode()).hexdigest()[:16]


def _translated(pool: "Pool", theirs: "Pool", item: str, given: Given) -> Any:
    """The label under this store's names: back through the copy's own renames, and on through those made here."""
    if item not in pool.row_of:
        raise FewlabelError(f"The item {item} is not in {pool.name}.")
    if given.event.action in ("skipped", "noted"):
        return given.event.label
    renames, task = theirs.snapshot.renames[: given.renames], pool.task_of(item)
    shared = next(
        (n for n, rename in enumerate(renames) if (rename,) != pool.snapshot.renames[n : n + 1]), len(renames)
    )

    def earlier_name(name: Any) -> Any:
        for rename in reversed(standing(renames, shared).values()):
            if rename.covers(task) and name_key(name) == name_key(rename.new) and not rename.is_merge:
                name = rename.old
            elif rename.covers(task) and name_key(name) == name_key(rename.old):
                raise FewlabelError(f"The name {name!r} was given to another class there.")
        return name

    kind = pool.kind or CLASSES
    label = kind.renamed(kind.check(given.event.label), earlier_name) if kind.has_classes else given.event.label
    return Validator(pool, shared)(item, label) if pool.kind else label


def _later_labels(pool: "Pool", taken: list[Event]) -> list[Event]:
    """The last in the log stands, so a label that was given here after the copy's is repeated."""
    theirs, ours = {event.item: event for event in taken if event.action == "labelled"}, pool.snapshot.labels
    return [
        replace(ours[item], facts={**ours[item].facts, "original": _identity(pool.snapshot.given[item].event)})
        for item, event in theirs.items()
        if item in ours and ours[item].action == "labelled" and ours[item].at > event.at
    ]


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
