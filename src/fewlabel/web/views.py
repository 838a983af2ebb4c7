"""What the page shows, as JSON."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from fewlabel.data.kinds import TAGS
from fewlabel.live.answers import is_check, is_unseen_vote
from fewlabel.live.assignment import Assignment, Tab
from fewlabel.live.classes import possible_kinds
from fewlabel.live.doubts import queue, wrong_among
from fewlabel.live.model_worker import Scope
from fewlabel.live.session import Session
from fewlabel.planning import campaign
from fewlabel.store.pool import Pool
from fewlabel.store.renames import standing
from fewlabel.web.items import item_view
from fewlabel.web.progress import task_view
from fewlabel.web.wording import without_commands

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Suggestion

PAGE = 30  # rows of a list
MOSTLY_RIGHT = 0.7  # the micro F1 from which suggested tags save more work than they make
FEWEST_TO_TICK = 20  # labels, below which that estimate is mostly the model's own belief


def pool_key(pool: Pool) -> str:
    """Tells a page that was left open from one for this store, should another pool be served at its address."""
    return sha256(bytes(pool.store.resolve())).hexdigest()[:16]


def pool_view(pool: Pool) -> dict[str, Any]:
    return {
        "key": pool_key(pool),
        "name": pool.file.resolve().name if pool.file else pool.store.stem,
        "tasks": pool.tasks,
        "taskColumn": pool.layout.task or "task",
        "hasText": "text" in pool.data.inputs.schema.values(),
        "hasIds": pool.has_own_ids,
    }


def session_view(session: Session, tab: Tab, assigned: Assignment) -> dict[str, Any]:
    pool, results = session.pool, session.worker.results
    with session.lock:
        renames, picks = pool.snapshot.renames, results.picks.get(tab.scope)
        in_force = standing(renames)
        return {
            "kind": pool.kind,
            "kinds": possible_kinds(pool),
            "hasVotes": bool(pool.setup.votes),
            "guidelines": pool.setup.guidelines or "",
            "labelled": len(pool.snapshot.labels),
            "revision": pool.snapshot.revision,
            "renames": [
                {"old": r.old, "new": r.new, "tasks": r.tasks, "isMerge": r.is_merge} if number in in_force else None
                for number, r in enumerate(renames)
            ],
            "hand": [_dealt_view(session, tab, item) for item in assigned.items],
            "empty": assigned.empty,
            "tasks": [task_view(session, task) for task in {tab.task, *map(pool.task_of, assigned.items)}],
            "money": campaign.standing(pool) if pool.setup.campaign else None,
            "encoded": results.encoded,
            "problem": without_commands(results.problem),
            "notFound": without_commands(picks.problem) if picks else "",
        }


def _dealt_view(session: Session, tab: Tab, item: str) -> dict[str, Any]:
    view = item_view(session.pool, item, tab.who, _suggestion(session, tab, item))
    guesses = {} if view["isCheck"] else session.guesses().of(item)
    return view | {"sources": [{"name": source, "label": guess} for source, guess in guesses.items()]}


def _are_ticks_mostly_right(session: Session, task: Any) -> bool:
    insight = session.worker.results.insights.get(task)
    curve = insight.review.curve if insight and insight.kind == TAGS else None
    return curve is not None and curve.points[-1].labels >= FEWEST_TO_TICK and curve.low >= MOSTLY_RIGHT


def _suggestion(session: Session, tab: Tab, item: str) -> "Suggestion | None":
    """The model may lag behind a rename, an undo or a change of kind."""
    pool, task = session.pool, session.pool.task_of(item)
    found = filter(None, map(session.worker.results.picks.get, (tab.scope, Scope(task))))
    picks = next((picks for picks in found if item in picks.suggestions), None)
    if picks is None or picks.kind != pool.kind or (pool.kind == TAGS and not _are_ticks_mostly_right(session, task)):
        return None
    if pool.kind is None:
        return picks.suggestions[item]
    label = pool.present(picks.suggestions[item].label, task, picks.renames)
    # Besides the task's own, only models, earlier predictors and other tasks have classes to suggest.
    is_lent = pool.setup.model or pool.setup.priors or pool.instances.get("model") or pool.instances.get("priors")
    is_in_use = all(
        any(pool.spellings_of(t).knows(name) for t in (task, *pool.counts)) for name in pool.kind.names(label)
    )
    return replace(picks.suggestions[item], label=label) if is_lent or is_in_use else None


def review_view(session: Session, tab: Tab, label: str | None, cursor: int, anew: bool) -> dict[str, Any]:
    page, pool, withheld = session.review(tab, label, cursor, PAGE, anew)
    rows = [item_view(pool, item, tab.who, suggestion) for item, suggestion in page.rows.items()]
    classes = [{"name": name, "count": page.counts[name]} for name in sorted(page.counts.keys() - {None})]
    more = {"classes": classes, "label": page.label, "withheld": withheld}
    cursors = {"cursor": page.cursor, "earlier": page.earlier, "later": page.later}
    return _list_view(pool, rows, page.passed, page.counts.get(page.label, 0)) | more | cursors


def history_view(session: Session, tab: Tab, label: str | None, start: int) -> dict[str, Any]:
    """A task's labels and skips, newest first. With votes, the labels of the items that this person has answered."""
    pool = session.frozen()
    labels = session.labels(pool)

    def is_of_the_class(item: str) -> bool:
        return label is None or (item in labels and pool.kind is not None and label in pool.kind.names(labels[item]))

    answered = (item for item in reversed(list(pool.snapshot.answers)) if not is_unseen_vote(pool, item, tab.who))
    items = [item for item in answered if _is_in(pool, tab, item) and is_of_the_class(item)]
    rows = [_answered_view(pool, item, tab.who, labels) for item in items[start : start + PAGE]]
    return _answers_view(session, pool, rows, start, len(items))


def search_view(session: Session, tab: Tab, words: str, start: int) -> dict[str, Any]:
    """In every task, the tab's own first. Checks that are out stay out, since each must be answered in its turn."""
    pool = session.frozen()
    hidden = {item for item in pool.snapshot.unanswered if is_check(pool, item, tab.who)}
    items = [item for item in session.search.items_with(words) if pool.is_wanted(item) and item not in hidden]
    items.sort(key=lambda item: (item != words, not _is_in(pool, tab, item)))
    labels = session.labels(pool) if items else {}
    rows = [_answered_view(pool, item, tab.who, labels) for item in items[start : start + PAGE]]
    return _answers_view(session, pool, rows, start, len(items))


def doubts_view(session: Session, tab: Tab, start: int) -> dict[str, Any]:
    """Whoever settles a label sees every answer to it."""
    pool = session.frozen()
    doubts = queue(pool, session.worker.results.insights.values())
    doubts = {item: doubt for item, doubt in doubts.items() if _is_in(pool, tab, item)}
    rows = [
        item_view(pool, item, tab.who) | _remarks_view(pool, item) | vars(doubts[item])
        for item in list(doubts)[start : start + PAGE]
    ]
    return _answers_view(session, pool, rows, start, len(doubts)) | {"wrong": wrong_among(doubts.values())}


def _is_in(pool: Pool, tab: Tab, item: str) -> bool:
    return pool.is_wanted(item) and (tab.across or pool.task_of(item) == tab.task)


def _answers_view(session: Session, pool: Pool, rows: list[dict[str, Any]], start: int, total: int) -> dict[str, Any]:
    with session.lock:
        tasks = [task_view(session, task) for task in {row["task"] for row in rows}]
    return _list_view(pool, rows, start, total) | {"tasks": tasks}


def _answered_view(pool: Pool, item: str, who: str, labels: Mapping[str, Any]) -> dict[str, Any]:
    view, remarks = item_view(pool, item, who), _remarks_view(pool, item)
    if is_unseen_vote(pool, item, who) or (event := pool.snapshot.answers.get(item)) is None:
        # With votes, another's note could give their answer away.
        return view | {"notes": [note for note in remarks["notes"] if note["who"] == who or not pool.setup.votes]}
    # An answer with no author is credited to the file that it came from, if any.
    credit = event.who or ("" if event.tab else event.detail)
    return view | remarks | {"label": labels.get(item), "who": credit, "at": event.at}


def _remarks_view(pool: Pool, item: str) -> dict[str, Any]:
    """What each person has said of an item."""
    votes = pool.votes([item])[item] if item in pool.snapshot.votes else {}
    return {
        "votes": [{"who": who, "label": label} for who, label in votes.items()],
        "notes": [{"who": note.who, "text": note.label} for note in pool.snapshot.notes.get(item, ())],
        "isSettled": pool.is_settled(item),
    }


def _list_view(pool: Pool, rows: list[dict[str, Any]], start: int, total: int) -> dict[str, Any]:
    state = {"renames": len(pool.snapshot.renames), "revision": pool.snapshot.revision}
    return {"total": total, "start": start, "size": PAGE, "rows": rows, **state}
