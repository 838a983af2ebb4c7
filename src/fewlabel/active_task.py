"""One task being labelled in memory, by ids and class names."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from fewlabel.data.columns import plain
from fewlabel.data.dataset import resolve_kind
from fewlabel.data.kinds import CLASSES, Kind, as_kind
from fewlabel.data.layout import Layout
from fewlabel.data.sources import as_dataset
from fewlabel.errors import FewlabelError, listing, require_at_least
from fewlabel.files import StrPath
from fewlabel.limits import require_within
from fewlabel.modelling.asking import Asker
from fewlabel.modelling.hints import class_examples
from fewlabel.modelling.modeller import Modeller
from fewlabel.modelling.offer import Query
from fewlabel.models.heads.base import Head
from fewlabel.models.loading import as_earlier, as_model
from fewlabel.models.model import Model
from fewlabel.models.predictor import Predictor
from fewlabel.policy.networks import Policy
from fewlabel.review.review import Review, reviews
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy
from fewlabel.store.class_lists import EVERY_TASK
from fewlabel.store.database import Action, Event
from fewlabel.store.ledger import Ledger
from fewlabel.store.settings import Setup
from fewlabel.store.validation import Validator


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
        kind: "classes", "ordered", "number", or "tags" for any number of classes an item. By default it is inferred.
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
        model, earlier = as_model(model, encoder), [as_earlier(prior, encoder) for prior in priors]
        require_within("The class list", len(listed := class_examples(classes)), "classes")
        kind = kind or next((part.kind for part in (model, *earlier) if part), CLASSES if listed else None)
        data = as_dataset(pool, *((model.encoder.schema, model.encoder.styles) if model else ()), kind=kind)
        self._task, *others = data.rows_by_task()
        if others:
            tasks = listing([self._task, *others])
            raise FewlabelError(
                f"The pool has several tasks ({tasks}). Use a Project, or give each its own ActiveTask."
            )
        self._fixed_kind = resolve_kind(kind or data.kind, [], has_tasks=False)
        if listed and self._fixed_kind and not self._fixed_kind.has_classes:
            raise FewlabelError(f"A class list was given, but the kind is {self._fixed_kind!r}.")
        make_strategy(strategy, self._fixed_kind)
        setup = Setup(
            encoder=encoder, image_size=image_size, separate=True, classes={EVERY_TASK: listed} if listed else {}
        )
        self._ledger = Ledger(data, Layout(), setup)
        self._ledger.instances = {"model": model, "priors": earlier, "policy": policy, "head": head}
        self._strategy, self._device, self._seed = strategy, device, seed
        self._last: Modeller | None = None
        self.reason = ""  # why the last batch was asked for
        self.tell(dict(zip(data.ids[data.labelled], data.y[data.labelled], strict=True)))
        self._modeller().family(self._task)  # refuses a bad encoder or device now

    @property
    def kind(self) -> Kind | None:
        return self._ledger.kind

    @property
    def labels(self) -> dict[Any, Any]:
        return self._ledger.labels()

    @property
    def classes(self) -> list[Any]:
        """The one order of classes: the given list's, or else sorted."""
        return self._modeller().family(self._task).classes

    def ask(self, n: int = 1) -> list[Any]:
        """The ids of the next items. They are pending until answered.

        Args:
            n: How many, if there are that many left.
        """
        return self._offer(self._asker(n).ask({self._task: n}, self._strategy))

    def find(self, name: Any, n: int = 1, examples: Sequence[Any] = ()) -> list[Any]:
        """Like `ask`, for the likeliest members of a class.

        Args:
            name: The class. The search starts from its labels and hints.
            n: How many.
            examples: Items like those to find.
        """
        name = self._ledger.spellings_of(self._task).nearest(name)
        return self._offer(self._asker(n).find(self._task, name, n, examples))

    def audit(self, n: int) -> list[Any]:
        """Like `ask`, for a stratified random sample. Once it is labelled, `review` measures the model on it.

        Args:
            n: How many.
        """
        return self._offer(self._asker(n).audit({self._task: n}))

    def tell(self, labels: Mapping[Any, Any]) -> None:
        """Label any items, or correct them. If one label is refused, none is taken.

        Args:
            labels: The label for each id.
        """
        told = {self._id(item): plain(label) for item, label in labels.items()}
        if empty := [item for item, label in told.items() if label is None]:
            raise FewlabelError(f"None is no label for item {empty[0]!r}. To undo a label, use forget.")
        with self._ledger.transaction() as events:
            said = {item: event.label for item, event in self._ledger.snapshot.labels.items()} | told
            # While it is only inferred, the kind can change with the labels.
            self._ledger.kind = resolve_kind(self._fixed_kind, said.values(), has_tasks=False)
            validate = Validator(self._ledger)
            events += [Event(item, "labelled", validate(item, label)) for item, label in told.items()]

    def hold(self, ids: Iterable[Any]) -> None:
        """Mark items as pending, because someone is labelling them already.

        Args:
            ids: The items.
        """
        self._log("asked", [item for item in self._ids(ids) if self._ledger.snapshot.is_free(item)])

    def skip(self, ids: Iterable[Any]) -> None:
        """Never offer these again.

        Args:
            ids: The items.
        """
        self._log("skipped", self._ids(ids))

    def release(self, ids: Iterable[Any]) -> None:
        """Put pending or skipped items back in the pool.

        Args:
            ids: The items.
        """
        self._log("released", self._ids(ids))

    def forget(self, ids: Iterable[Any]) -> None:
        """Undo labels, and put their items back in the pool.

        Args:
            ids: The items.
        """
        snapshot = self._ledger.snapshot
        labelled = [item for item in self._ids(ids) if item in snapshot.labels]
        self._log("undone", [item for item in labelled for _ in range(1 + len(snapshot.replaced.get(item, ())))])

    def predictor(self) -> Predictor:
        """A predictor from the labels so far. Later labels don't change it."""
        return Predictor(self._modeller().predictor().models)

    def review(self) -> Review:
        """How good the model is, whether more labels would pay, what it relies on, and labels that look wrong."""
        return reviews(self._modeller(), [self._task])[self._task]

    def _modeller(self) -> Modeller:
        ledger = self._ledger.frozen()
        ledger.kind = ledger.kind or as_kind(make_strategy(self._strategy, None).kinds[0])
        self._last = Modeller.of(ledger, self._device, self._seed, self._last)
        return self._last

    def _asker(self, n: int) -> Asker:
        require_at_least(0, n=n)
        return Asker(self._modeller())

    def _offer(self, queries: list[Query]) -> list[Any]:
        with self._ledger.transaction() as events:
            events += [query.event() for query in queries]
        self.reason = queries[0].reason.partition(": ")[2] if queries else self.reason
        return [query.item for query in queries]

    def _log(self, action: Action, items: Iterable[Any]) -> None:
        with self._ledger.transaction() as events:
            events += [Event(item, action) for item in items]

    @cached_property
    def _by_text(self) -> dict[str, Any]:
        return {str(item): item for item in self._ledger.data.ids}

    def _id(self, item: Any) -> Any:
        if str(item) not in self._by_text:
            raise FewlabelError(f"The pool has no item with the id {item!r}.")
        return self._by_text[str(item)]

    def _ids(self, ids: Iterable[Any]) -> set[Any]:
        return set(map(self._id, [ids] if isinstance(ids, str | int) else ids))
