"""Episodes: small tasks drawn from a task column, or from a sample of many classes."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from fewlabel.data.dataset import Dataset, codes, rows_by_code
from fewlabel.data.kinds import CLASSES
from fewlabel.errors import DataWarning, FewlabelError, listing
from fewlabel.limits import require_within

DEFAULT_WAYS = 5
NO_ROW = -1


@dataclass(frozen=True)
class Episodes:
    """Row numbers for a batch of episodes, padded at the end with NO_ROW.

    Rows come in random order, and classes take turns when the episode is balanced, so the first
    k rows are a fair sample of size k.
    """

    tasks: np.ndarray  # [B] task codes
    context: np.ndarray  # [B, M]
    query: np.ndarray  # [B, Q]

    @property
    def rows(self) -> np.ndarray:
        return np.hstack([self.context, self.query])


class Strata:
    """Disjoint sets of rows, such as tasks or their classes, sampled many at a time."""

    WINDOW = 2048

    def __init__(self, stratum: np.ndarray, rows: np.ndarray, count: int) -> None:
        self.rows = np.append(rows[np.argsort(stratum[rows], kind="stable")], NO_ROW)
        self.sizes = np.append(np.bincount(stratum[rows], minlength=count), 0)  # NO_ROW names an empty stratum
        self.starts = np.cumsum(self.sizes) - self.sizes

    def shuffled(self, strata: np.ndarray, most: int, rng: np.random.Generator, avoid: np.ndarray | None) -> np.ndarray:
        """[..., most] distinct rows of each stratum; those to `avoid` come last."""
        sizes = self.sizes[strata][..., None]
        # Of a huge stratum, a random window of its pre-shuffled rows is enough.
        offsets = np.arange(max(most, min(sizes.max(), self.WINDOW)))
        inside = offsets < sizes
        if sizes.max() > len(offsets):
            offsets = (offsets + rng.integers(0, sizes + 1)) % np.maximum(sizes, 1)
        rows = self.rows[np.where(inside, self.starts[strata][..., None] + offsets, NO_ROW)]
        keys = rng.random(rows.shape) + 2 * ~inside + (0 if avoid is None else avoid[rows])
        return np.take_along_axis(rows, keys.argsort(-1)[..., :most], -1)


class EpisodeSampler:
    """Draws episodes whose context and queries share no item, copy or group, and respect time.

    With `by_class`, an episode has `ways` classes of one task (all of them if None). Otherwise it
    is a plain sample of a task, which needs no labels. `first` fixes each task's first rows as
    its context.
    """

    def __init__(
        self,
        data: Dataset,
        rng: np.random.Generator,
        *,
        by_class: bool,
        ways: int | None = None,
        first: int | None = None,
    ) -> None:
        task = data.task_codes()
        stratum = codes(zip(task.tolist(), data.y, strict=True)) if by_class else task
        rows = rng.permutation(_without_copies(data))
        is_query = _query_side(data, rows, first, rng)
        self.separate = is_query is not None
        sides = [rows] if is_query is None else [rows[is_query[rows] == side] for side in (0, 1)]
        self.sides = [Strata(stratum, side, stratum.max() + 1) for side in sides]
        self.by_class = by_class

        if self.separate:
            usable = (self.sides[0].sizes > 0) & (self.sides[1].sizes > 0)
        else:
            usable = self.sides[0].sizes >= 2
        first_row = np.unique(stratum, return_index=True)[1]
        enough = np.bincount(task[first_row], usable[:-1]) >= (2 if by_class else 1)
        usable = usable[:-1] & enough[task[first_row]]
        _report_unusable(data, first_row[~usable], by_class, fatal=not usable.any())
        self.tasks = np.flatnonzero(enough)
        self.strata_of = Strata(task[first_row], np.flatnonzero(usable), len(enough))
        most = int(self.strata_of.sizes.max())
        if by_class and ways is not None and ways > most:
            raise FewlabelError(
                f"Episodes of {ways} classes need that many; there are {most}. Ask for fewer (ways=, or --ways)."
            )
        self.ways = (ways or (most if data.task is not None else min(most, DEFAULT_WAYS))) if by_class else 1
        require_within("An episode", self.ways, "classes")

    def draw(
        self,
        count: int,
        context_size: int,
        query_size: int,
        rng: np.random.Generator,
        *,
        balanced: bool = True,
        avoid: np.ndarray | None = None,
    ) -> Episodes:
        """Episodes of these sizes, or as near as their tasks allow. Only the context can be imbalanced.

        Rows to `avoid` [N] come last: in their class, and in an imbalanced context.
        """
        tasks = self._tasks(count, rng)
        strata = self.strata_of.shuffled(tasks, self.ways, rng, None) if self.by_class else tasks[:, None]
        asked, held = _even(context_size, strata != NO_ROW), _even(query_size, strata != NO_ROW)
        room = self.sides[0].sizes[strata]
        if not self.separate:
            held = _query_share(room, asked, held)
            room = room - held
        asked = np.minimum(asked, room) if balanced else _uneven(context_size, room, rng)

        if self.separate:
            context = self.sides[0].shuffled(strata, asked.max(), rng, avoid)
            query = self.sides[1].shuffled(strata, held.max(), rng, avoid)
        else:
            drawn = self.sides[0].shuffled(strata, held.max() + asked.max(), rng, avoid)
            query = drawn[..., : held.max()]
            context = np.take_along_axis(drawn, held[..., None] + np.arange(asked.max()), -1)
        context = _flatten(context, asked, None if balanced else rng)
        if avoid is not None and not balanced:
            late = avoid[context] | (context == NO_ROW)
            context = np.take_along_axis(context, late.argsort(axis=1, kind="stable"), 1)
        return Episodes(tasks, context, _flatten(query, held, None))

    def spare(self, avoid: np.ndarray) -> int:
        """The rows that are not to be avoided, on the side that has fewer."""
        return min(int((~avoid[side.rows[:-1]]).sum()) for side in self.sides)

    def _tasks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """No task comes twice before each has come once."""
        size, rounds = min(count, len(self.tasks)), math.ceil(count / len(self.tasks))
        return np.concatenate([rng.choice(self.tasks, size, replace=False) for _ in range(rounds)])[:count]


def _query_share(sizes: np.ndarray, context: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """A small stratum is shared out in proportion, with at least one row on each side."""
    share = np.maximum(sizes * queries // np.maximum(context + queries, 1), 1)
    return np.minimum(queries, np.maximum(share, sizes - context))


def _even(total: int, real: np.ndarray) -> np.ndarray:
    ways = real.sum(1, keepdims=True)
    return real * (total // ways + (np.arange(real.shape[1]) < total % ways))


def _uneven(total: int, room: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The paper's candidate sets: a class offers ceil(100 · U(0, 1]) items, scaled to the total."""
    offered = np.ceil(100 * (1 - rng.random(room.shape))) * (room > 0)
    spare = np.maximum(total - (room > 0).sum(1, keepdims=True), 0)
    edges = np.round(offered.cumsum(1) / offered.sum(1, keepdims=True) * spare).astype(np.int64)
    return np.minimum(1 + np.diff(edges, prepend=0), room)


def _flatten(rows: np.ndarray, counts: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """[B, W, K] to [B, M]: the first `counts` of each stratum, taking turns or, with `rng`, shuffled."""
    rows = np.where(np.arange(rows.shape[2]) < counts[..., None], rows, NO_ROW)
    rows = rows.transpose(0, 2, 1).reshape(len(rows), -1)
    if rng is not None:
        rows = rng.permuted(rows, axis=1)
    return compact(rows)


def compact(rows: np.ndarray) -> np.ndarray:
    """Move the padding to the end of each episode, and trim it."""
    padding = rows == NO_ROW
    if not padding.any():
        return rows
    order = padding.argsort(axis=1, kind="stable")[:, : (~padding).sum(1).max()]
    return np.take_along_axis(rows, order, 1)


def _without_copies(data: Dataset) -> np.ndarray:
    # Equal measurements with different outcomes are different cases; equal texts or images never are.
    key = data.copies(CLASSES)
    if (data.kind and data.kind.repeats_differ) or data.inputs.is_table:
        outcome = [y if known else -row for row, (y, known) in enumerate(zip(data.y, data.labelled, strict=True))]
        key = codes(zip(key.tolist(), data.labelled.tolist(), outcome, strict=True))
    return np.unique(key, return_index=True)[1]


def _query_side(data: Dataset, rows: np.ndarray, first: int | None, rng: np.random.Generator) -> np.ndarray | None:
    """0 for rows that may only be context, 1 for queries, -1 for neither; None if any row may be either."""
    if data.time is None and data.group is None and first is None:
        return None
    side = np.full(len(data), -1)
    rows = np.sort(rows)
    for members in rows_by_code(data.task_codes()[rows]):
        members = rows[members]
        group = np.arange(len(members)) if data.group is None else codes(data.group[members])
        if data.time is not None:
            order = data.time[members]
        else:
            order = np.arange(len(members)) if first else rng.permutation(group.max() + 1)[group]
        ordered = np.sort(order)
        late = order > ordered[min(first or len(order) // 2, len(order) - 1) - 1]
        if not late.any():
            late = order > ordered[0] if ordered[0] == ordered[-1] else order == ordered[-1]
        # A group that straddles the cut keeps only its larger part.
        mostly_late = (np.bincount(group, late) > np.bincount(group) / 2)[group]
        side[members] = np.where(late == mostly_late, late, -1)
    return side


def _report_unusable(data: Dataset, rows: np.ndarray, by_class: bool, fatal: bool) -> None:
    if not len(rows):
        return
    columns = [column for column in (data.task, data.y if by_class else None) if column is not None]
    names = listing("/".join(str(column[row]) for column in columns) or "the data" for row in rows)
    need = "an item for context and another for queries" + (", in each of two classes" if by_class else "")
    if fatal:
        raise FewlabelError(f"Too small for an episode: {names}. An episode needs {need}.")
    warnings.warn(f"Too small for an episode, and left out: {names}.", DataWarning, stacklevel=4)
