"""One task being labelled in memory, by ids and class names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from fewlabel.data.columns import plain
from fewlabel.data.dataset import resolve_kind
from fewlabel.data.kinds import CLASSES, TAGS, Kind, as_kind
from fewlabel.data.sources import as_dataset
from fewlabel.errors import FewlabelError, listing, require_at_least, suggestion
from fewlabel.files import StrPath
from fewlabel.limits import require_within
from fewlabel.modelling.hints import class_examples
from fewlabel.modelling.labels import Labels, Query
from fewlabel.modelling.pool_model import Family, PoolModel
from fewlabel.models.heads.base import Head
from fewlabel.models.loading import as_model, as_predictor
from fewlabel.models.model import Model
from fewlabel.models.predictor import Predictor
from fewlabel.policy.networks import Policy
from fewlabel.review.review import Review
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy


class ActiveTask:
    """Asks for the items of a pool that are most worth labelling, and learns from the answers.

    >>> task = ActiveTask([[0.0], [0.1], [5.0], [5.1]])
    >>> task.tell({row: "low" if row < 2 else "high" for row in task.ask(2)})
    >>> task.predictor().predict([[0.2], [4.0]]).tolist()
    ['low', 'high']

    Args:
        pool: Whatever `read` takes, a Dataset, a 2-D array or a list of texts. Labels that it already has count.
        model: What `train` gave, or its folder.
        strategy: What picks the items: a name, or a Strategy.
        head: What predicts from the labels: a name, or a Head.
        classes: The only classes allowed; without them, classes appear as they are told. A mapping gives each a
            description or a list of examples. These, and for texts the names, count until labels overrule them.
        kind: "classes", "number", or "tags" for any number of classes an item. By default the first two are inferred.
        encoder: A Hugging Face model or a folder, for texts or images.
        seed: The same seed gives the same picks.
        priors: Earlier tasks' predictors, or their folders, which count as far as this task's labels bear them out.
        policy: What `train_policy` gave, or its folder.
        device: cpu, cuda, cuda:N, mps or auto.
        image_size: The side to which images are resized. By default the encoder's own.
    """

    def __init__(
        self,
        pool: Any,
        model: Model | StrPath | None = None,
        strategy: str | Strategy = "auto",
        head: str | Head = "auto",
        classes: Iterable[Any] | None = None,
        kind: str | None = None,
        encoder: str | None = None,
        seed: int = 0,
        *,
        priors: Sequence[Predictor | Model | StrPath] = (),
        policy: Policy | StrPath | None = None,
        device: str = "cpu",
        image_size: int | None = None,
    ) -> None:
        model, earlier = as_model(model, encoder), [as_predictor(prior, encoder) for prior in priors]
        self._listed = class_examples(classes)
        require_within("The class list", len(self._listed), "classes")
        kind = kind or next((part.kind for part in (model, *earlier) if part), CLASSES if self._listed else None)
        self._pool = as_dataset(pool, *((model.encoder.schema, model.encoder.styles) if model else ()), kind=kind)
        self._task, *others = self._pool.rows_by_task()
        if others:
            tasks = listing([self._task, *others])
            raise FewlabelError(
                f"The pool has several tasks ({tasks}). Use a Project, or give each its own ActiveTask."
            )
        self._fixed_kind = resolve_kind(kind or self._pool.kind, [], has_tasks=False)
        if self._listed and self._fixed_kind and not self._fixed_kind.has_classes:
            raise FewlabelError(f"A class list was given, but the kind is {self._fixed_kind!r}.")
        self._strategy = make_strategy(strategy, self._fixed_kind)
        self._pool_model = PoolModel(
            self._pool,
            kind=self._fixed_kind,
            classes={self._task: self._listed},
            model=model,
            priors=earlier,
            policy=policy,
            encoder=encoder,
            head=head,
            image_size=image_size,
            separate=True,
            device=device,
            seed=seed,
        )
        self.reason = ""  # why the last batch was asked for
        self._now, labelled = Labels(), self._pool.labelled
        self.tell(dict(zip(self._pool.ids[labelled], self._pool.y[labelled], strict=True)))
        self._family()  # refuses a bad encoder or device now

    @property
    def kind(self) -> Kind | None:
        return resolve_kind(self._fixed_kind, self._now.given.values(), has_tasks=False)

    @property
    def labels(self) -> dict[Any, Any]:
        return dict(self._now.given)

    @property
    def audited(self) -> dict[Any, float]:
        """The ids that audits drew, and how many times each counts. Keep them to resume an audit in another task."""
        return dict(self._now.audited)

    @audited.setter
    def audited(self, weights: Mapping[Any, float]) -> None:
        self._now = replace(self._now, audited={self._id(item): weight for item, weight in weights.items()})

    @property
    def classes(self) -> list[Any]:
        """The one order of classes: the given list's, or else sorted."""
        return self._family().model.classes(self._now)

    @property
    def can_predict(self) -> bool:
        return self._family().model.can_predict(self._now)

    def encode(self) -> None:
        """Encode the pool now, rather than when it is first needed."""
        self._model().encode(self._now, everything=True)

    def ask(self, n: int = 1) -> list[Any]:
        """The ids of the next items. They are pending until answered.

        Args:
            n: How many, if there are that many left.
        """
        return self._offer(self._model().ask(self._now, {self._task: n}, self._strategy) if self._can_ask(n) else [])

    def find(self, name: Any, n: int = 1, examples: Sequence[Any] = ()) -> list[Any]:
        """Like `ask`, for the likeliest members of a class.

        Args:
            name: The class. The search starts from its labels and hints.
            n: How many.
            examples: Items like those to find.
        """
        return self._offer(self._model().find(self._now, self._task, name, n, examples) if self._can_ask(n) else [])

    def audit(self, n: int) -> list[Any]:
        """Like `ask`, for a stratified random sample. Once it is labelled, `review` measures the model on it.

        Args:
            n: How many.
        """
        return self._offer(self._model().audit(self._now, self._task, n) if self._can_ask(n) else [])

    def tell(self, labels: Mapping[Any, Any]) -> None:
        """Label any items, or correct them. If one label is refused, none is taken.

        Args:
            labels: The label for each id.
        """
        told, now = {self._id(item): self._checked(item, plain(label)) for item, label in labels.items()}, self._now
        given = {**now.given, **told}
        if kind := resolve_kind(self._fixed_kind, given.values(), has_tasks=False):
            require_within("The task", len({name for label in given.values() for name in kind.names(label)}), "classes")
        now = replace(now, given=given, pending=now.pending - told.keys(), skipped=now.skipped - told.keys())
        self._now = replace(now, unknown=self._unknown_tags(told)) if kind == TAGS and not self._listed else now

    def hold(self, ids: Iterable[Any]) -> None:
        """Mark items as pending, because someone is labelling them already.

        Args:
            ids: The items.
        """
        self._now = replace(self._now, pending=self._now.pending | (self._ids(ids) - self._now.given.keys()))

    def skip(self, ids: Iterable[Any]) -> None:
        """Never offer these again.

        Args:
            ids: The items.
        """
        self._now = replace(self._now, skipped=self._now.skipped | self._ids(ids))

    def release(self, ids: Iterable[Any]) -> None:
        """Put pending or skipped items back in the pool.

        Args:
            ids: The items.
        """
        items = self._ids(ids)
        self._now = replace(self._now, pending=self._now.pending - items, skipped=self._now.skipped - items)

    def forget(self, ids: Iterable[Any]) -> None:
        """Undo labels, and put their items back in the pool.

        Args:
            ids: The items.
        """
        items = self._ids(ids)
        self._now = replace(self._now, given={i: label for i, label in self._now.given.items() if i not in items})

    def predictor(self) -> Predictor:
        """A predictor from the labels so far. Later labels don't change it."""
        if not self.can_predict:
            raise FewlabelError("There are no labels to predict from yet. Label some items first.")
        return self._family().model.predictor(self._now, self._task)

    def review(self) -> Review:
        """How good the model is, whether more labels would pay, what it relies on, and labels that look wrong."""
        return self._model().review(self._now, self._task)

    def _unknown_tags(self, told: Mapping[Any, Any]) -> dict[Any, set[Any]]:
        """A tag that is new was not on offer for the items that were labelled before."""
        new = set().union(*told.values()).difference(*self._now.given.values())
        return {item: new | set(self._now.unknown.get(item, ())) for item in self._now.given if item not in told}

    def _model(self) -> PoolModel:
        """The kind can change while it is only inferred from the labels."""
        self._pool_model.kind = self.kind or as_kind(self._strategy.kinds[0])
        return self._pool_model

    def _family(self) -> Family:
        return self._model().family(self._now, self._task)

    def _can_ask(self, n: int) -> bool:
        require_at_least(0, n=n)
        return n > 0 and len(self._now.given) < len(self._pool)

    def _offer(self, queries: list[Query]) -> list[Any]:
        ids = [query.item for query in queries]
        # One that an audit drew, and that was released, is no longer a random draw.
        weights = {**self._now.audited, **{query.item: query.weight for query in queries}}
        audited = {item: weight for item, weight in weights.items() if weight is not None}
        self._now = replace(self._now, pending=self._now.pending | set(ids), audited=audited)
        self.reason = queries[0].reason if queries else self.reason
        return ids

    def _checked(self, item: Any, label: Any) -> Any:
        if label is None:
            raise FewlabelError(f"None is no label for item {item!r}. To undo a label, use forget.")
        kind = self._fixed_kind or CLASSES  # whose labels include every number
        label = kind.check(label)
        if unknown := [name for name in kind.names(label) if self._listed and name not in self._listed]:
            raise FewlabelError(f"{unknown[0]!r} is not in the class list. {suggestion(unknown[0], self._listed)}")
        return label

    @cached_property
    def _by_text(self) -> dict[str, Any]:
        return {str(item): item for item in self._pool.ids}

    def _id(self, item: Any) -> Any:
        if str(item) not in self._by_text:
            raise FewlabelError(f"The pool has no item with the id {item!r}.")
        return self._by_text[str(item)]

    def _ids(self, ids: Iterable[Any]) -> set[Any]:
        return set(map(self._id, [ids] if isinstance(ids, str | int) else ids))
