"""One task being labelled, by ids and class names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Kind, plain, resolve_kind
from fewlabel.data.episodes import NO_ROW
from fewlabel.data.kinds import CLASSES, NUMBER
from fewlabel.data.sources import as_dataset
from fewlabel.errors import FewlabelError, listing, require_at_least, suggestion
from fewlabel.files import StrPath
from fewlabel.limits import require_within
from fewlabel.models.model import Model
from fewlabel.models.pipeline import Pipeline
from fewlabel.models.policy import Policy
from fewlabel.models.predictor import Predictor, as_model, as_predictor
from fewlabel.selection.audit import draw_audit
from fewlabel.selection.finding import likely_members
from fewlabel.selection.hints import Hints, as_examples, class_examples, described
from fewlabel.selection.loop import Loop
from fewlabel.selection.picking import best, drawn, rows_of
from fewlabel.selection.review import Review, review_classes, review_numbers
from fewlabel.selection.strategies import make_strategy

AUDIT_FRAME = 20_000


class ActiveTask:
    """Asks for the items of a pool that are most worth labelling, and learns from the answers.

    `pool` is whatever `read` takes, a Dataset, a 2-D array or a list of texts; labels that it
    already has count. With `classes`, any other label is refused; without, classes appear as they
    are told. `classes` may map each name to a description or a list of examples. These, for texts
    the names too, and the classes of earlier predictors in `priors` count until labels overrule them.

    >>> task = ActiveTask([[0.0], [0.1], [5.0], [5.1]])
    >>> task.tell({row: "low" if row < 2 else "high" for row in task.ask(2)})
    >>> task.predictor().predict([[0.2], [4.0]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        pool: Any,
        model: Model | StrPath | None = None,
        strategy: str = "auto",
        head: str = "auto",
        classes: Iterable[Any] | None = None,
        kind: Kind | None = None,
        encoder: str | None = None,
        seed: int = 0,
        *,
        priors: Sequence[Predictor | StrPath] = (),
        policy: Policy | StrPath | None = None,
        device: str = "cpu",
    ) -> None:
        model = as_model(model, encoder)
        self._classes = class_examples(classes)
        self._priors = [as_predictor(prior, encoder) for prior in priors]
        require_within("The class list", len(self._classes), "classes")
        kind = kind or (model.kind if model else "classes" if self._classes or self._priors else None)
        self._pool = as_dataset(pool, model.encoder.schema if model else None, kind=kind)
        if self._pool.task is not None and len(tasks := self._pool.rows_by_task()) > 1:
            raise FewlabelError(f"The pool has several tasks ({listing(tasks)}). Give each its own ActiveTask.")
        self._fixed_kind = resolve_kind(kind or self._pool.kind, [], has_tasks=False)
        if self._classes and self._fixed_kind == "number":
            raise FewlabelError("A class list was given, but the kind is 'number'.")
        if self._priors and model is None:  # the earlier task's way of seeing items is the only one its classes have
            self._pipeline = replace(self._priors[0].pipeline, head_name=head).on(device, policy)
        else:
            self._pipeline = Pipeline.build(self._pool.inputs, model, head, encoder, device, policy)
        self._strategy = make_strategy(strategy, self._fixed_kind)
        self._rng = np.random.default_rng(seed)
        self._labels: dict[int, Any] = {}
        self._pending: set[int] = set()
        self._skipped: set[int] = set()
        self._loops: dict[Kind, Loop] = {}
        self.reason = ""  # why the last batch was asked for
        self.audited: dict[Any, float] = {}  # the ids that audits drew, and their weights
        labelled = np.flatnonzero(self._pool.labelled)
        self._labels = self._checked(dict(zip(labelled.tolist(), self._pool.y[labelled].tolist(), strict=True)))

    @property
    def kind(self) -> Kind | None:
        return resolve_kind(self._fixed_kind, self._labels.values(), has_tasks=False)

    @property
    def labels(self) -> dict[Any, Any]:
        return {self._pool.ids[row]: label for row, label in self._labels.items()}

    @property
    def classes(self) -> list[Any]:
        """The one order of classes: the given list's, or else sorted."""
        if self._classes or self.kind != "classes":
            return list(self._classes)
        names = {*CLASSES.array(self._labels.values()), *self._hints.by_class}
        return sorted(names, key=lambda name: (isinstance(name, str), name))

    @property
    def can_predict(self) -> bool:
        has_prior = self.kind == "number" and self._pipeline.model is not None
        return bool(self._labels or has_prior or self._hints.by_class)

    def encode(self) -> None:
        """Encode the pool now, rather than when it is first needed."""
        self._features  # noqa: B018

    def ask(self, n: int = 1) -> list[Any]:
        """The ids of the next n items, or of all that are left. They are pending until answered."""
        if not (n := self._at_most(n)):
            return []
        loop = self._loop()
        return self._offer(loop.ask(n)[0].tolist(), loop.reason)

    def find(self, name: Any, n: int = 1, examples: Sequence[Any] = ()) -> list[Any]:
        """Like `ask`, for the likeliest members of a class. It starts from its labels, hints and `examples`."""
        if self.kind == "number" or (self._classes and name not in self._classes):
            raise FewlabelError(f"There is no class {name!r} to find. {suggestion(name, self.classes)}")
        if not (n := self._at_most(n)):
            return []
        loop = self._loop()
        rows = [row for row, label in self._labels.items() if label == name]
        parts = [loop.features[0, rows], self._hints.trusted(loop, self._labels).get(name)]
        parts += [described(self._pipeline, name, examples)] if len(examples) or not rows else []
        if not len(known := torch.cat([part for part in parts if part is not None])):
            raise FewlabelError(f"To find {name!r}, label one such item first, or give an --example.")
        scores = likely_members(loop, known, self.classes.index(name) if rows else None)
        return self._offer(best(scores, loop.eligible(), n, self._rng)[0].tolist(), f"it looks like {name}")

    def audit(self, n: int) -> list[Any]:
        """Like `ask`, for a stratified random sample. Once it is labelled, `review` estimates accuracy from it."""
        if not (n := self._at_most(n)):
            return []
        if self.kind == "number":
            raise FewlabelError("An audit is for classes. For numbers, predictions come with intervals.")
        loop = self._loop()
        if not (rows := rows_of(loop.eligible())).numel():
            return []
        if rows.shape[1] > max(AUDIT_FRAME, n):  # a random frame keeps a huge pool quick
            rows = drawn(loop.eligible(), max(AUDIT_FRAME, n), self._rng)
        confidence, predicted = loop.outlook().classes(rows).probabilities()[0].cpu().max(1)
        weights = draw_audit(predicted.numpy(), confidence.numpy(), n, self._rng)
        ids = self._offer(rows[0, list(weights)].tolist(), "drawn at random to estimate accuracy")
        self.audited |= dict(zip(ids, weights.values(), strict=True))
        return ids

    def tell(self, labels: Mapping[Any, Any]) -> None:
        """Label any items, or correct them. If one label is refused, none is taken."""
        told = self._checked({self._row(item): plain(label) for item, label in labels.items()})
        self._labels |= told
        self._pending.difference_update(told)
        self._skipped.difference_update(told)

    def hold(self, ids: Iterable[Any]) -> None:
        """Mark items as pending, because someone is labelling them already."""
        self._pending |= self._rows(ids) - self._labels.keys()

    def skip(self, ids: Iterable[Any]) -> None:
        """Never offer these again."""
        self._skipped |= self._rows(ids)

    def release(self, ids: Iterable[Any]) -> None:
        """Put pending or skipped items back in the pool."""
        rows = self._rows(ids)
        self._pending -= rows
        self._skipped -= rows

    def forget(self, ids: Iterable[Any]) -> None:
        """Undo these items' labels, and put them back in the pool."""
        for row in self._rows(ids):
            self._labels.pop(row, None)

    def predictor(self) -> Predictor:
        """A predictor from the labels so far. Later labels don't change it."""
        if (kind := self.kind) is None or not self.can_predict:
            raise FewlabelError("There are no labels to predict from yet. Label some items first.")
        loop = self._loop()
        return Predictor.of(self._pipeline, kind, self.classes, loop.fit(), loop.examples())

    def review(self) -> Review:
        """Whether more labels would pay, the audit's estimates, confusions, and labels that look wrong."""
        if not self._labels:
            return Review("Keep going: there are no labels yet.")
        if self.kind == "number":
            return review_numbers(self._loop(), len(self._labels))
        audited = {row: weight for item, weight in self.audited.items() if (row := self._row(item)) in self._labels}
        return review_classes(self._loop(), list(self._labels), audited, self.classes, self._pool.ids)

    def _at_most(self, n: int) -> int:
        require_at_least(0, n=n)
        return min(n, len(self._pool) - len(self._labels))

    def _offer(self, rows: list[int], reason: str) -> list[Any]:
        rows = [row for row in rows if row != NO_ROW]
        self._pending.update(rows)
        self.reason, ids = reason, self._pool.ids[rows].tolist()
        for item in ids:  # one that an audit drew, and that was released, is no longer a random draw
            self.audited.pop(item, None)
        return ids

    @cached_property
    def _hints(self) -> Hints:
        return Hints.gather(self._pipeline, self._classes, self._priors)

    def _checked(self, labels: dict[int, Any]) -> dict[int, Any]:
        for row, label in labels.items():
            if not isinstance(label, str | int | float) or label in (np.inf, -np.inf):
                item = self._pool.ids[row]
                raise FewlabelError(f"{label!r} is no label for item {item!r}. To undo a label, use forget.")
            if self._classes and label not in self._classes:
                raise FewlabelError(f"{label!r} is not in the class list. {suggestion(label, self._classes)}")
        if self._fixed_kind == "number":
            return dict(zip(labels, NUMBER.array(labels.values()).tolist(), strict=True))
        if resolve_kind(self._fixed_kind, (merged := self._labels | labels).values(), has_tasks=False) == "classes":
            require_within("The task", len(set(merged.values())), "classes")
        return labels

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {str(item): row for row, item in enumerate(self._pool.ids)}

    def _row(self, item: Any) -> int:
        if str(item) not in self._row_of:
            raise FewlabelError(f"The pool has no item with the id {item!r}.")
        return self._row_of[str(item)]

    def _rows(self, ids: Iterable[Any]) -> set[int]:
        return set(map(self._row, [ids] if isinstance(ids, str | int) else ids))

    @cached_property
    def _features(self) -> Tensor:
        return self._pipeline.features(self._pool.inputs)[None]

    def _loop(self) -> Loop:
        """The loop, brought up to date. The kind can change while it is only inferred from the labels."""
        kind = self.kind or self._strategy.kinds[0]
        device = self._pipeline.device
        if kind not in self._loops:
            if kind not in self._strategy.kinds:
                raise FewlabelError(f"This strategy is not for {kind}. Pass kind={self._strategy.kinds[0]!r}.")
            copies = torch.from_numpy(self._pool.copies(kind))[None].to(device)
            mask = torch.ones_like(copies, dtype=torch.bool)
            self._loops[kind] = Loop(
                self._pipeline, self._features, mask, kind, self._strategy, self._rng, copies=copies
            )
        loop, numbers = self._loops[kind], {name: n for n, name in enumerate(self.classes)}
        values = [numbers[label] if kind == "classes" else label for label in self._labels.values()]

        def rows(members: Iterable[int]) -> Tensor:
            return torch.tensor([list(members)], dtype=torch.long, device=device)

        loop.clear(len(numbers), bool(self._classes), as_examples(self._hints.trusted(loop, self._labels), numbers))
        loop.tell(rows(self._labels), torch.tensor([values], device=device))
        loop.take(rows(self._pending))
        loop.skip(rows(self._skipped))
        return loop
