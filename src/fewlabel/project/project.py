"""A pool, its labels and its model."""

import functools
import getpass
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.writing import write_table
from fewlabel.embedding import on_workers
from fewlabel.errors import require_at_least
from fewlabel.exchange import carrying, exporting, recording
from fewlabel.exchange.overwriting import require_free_to_write
from fewlabel.exchange.recording import Recorded
from fewlabel.files import StrPath
from fewlabel.planning import campaign
from fewlabel.project import arguments, frames
from fewlabel.project.results import CampaignStep, Explanations, LabelsById, Promises, Status
from fewlabel.store.opening import leave_out_late_inputs, open_pool
from fewlabel.sweeps.engine import Sweep

if TYPE_CHECKING:  # torch takes seconds to load, and recording or exporting labels needs none of it
    from fewlabel.exchange.llm.buying import Guessed
    from fewlabel.exchange.predicting import Predicted
    from fewlabel.modelling.modeller import Modeller
    from fewlabel.models.heads.base import Head
    from fewlabel.models.model import Model
    from fewlabel.models.predictor import Predictor
    from fewlabel.policy.networks import Policy
    from fewlabel.selection.strategies.base import Strategy
    from fewlabel.shipping.export import Exported
    from fewlabel.web.server import Page

P = ParamSpec("P")
T = TypeVar("T")


def _verb(method: Callable[Concatenate["Project", P], T]) -> Callable[Concatenate["Project", P], T]:
    """A method sees what other programs have stored, and encodes on the project's workers."""

    @functools.wraps(method)
    def on_the_pool(project: "Project", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        with project._pool.up_to_date(), on_workers(project._workers):
            return method(project, *arguments, **keywords)

    return on_the_pool


class Project:
    """A pool of items with the store of their labels, which the commands and the page use too.

    The store remembers the arguments from `label` to `guidelines`, but for `where`, once a method has succeeded with
    them, so give each once. "" forgets one. An instance in place of a name counts for this object alone.

    >>> parcels = pd.DataFrame({"weight": [n * 37 % 100 for n in range(100)], "depot": ["north", "south"] * 50})
    >>> truth = parcels.weight.map(lambda weight: "heavy" if weight >= 70 else "light")
    >>> project = Project(parcels, store="parcels.db")
    >>> project.record(project.select(10, audit=30).assign(label=truth)).total
    40
    >>> project.estimate(by="depot").columns.tolist()
    ['depot', 'label', 'share', 'low', 'high']
    >>> [promise] = project.target(accuracy=0.8)
    >>> promise.threshold is not None  # the labels show it
    True
    >>> project.predict([{"weight": 95, "depot": "north"}]).label.tolist()
    ['heavy']
    >>> project.explain({"weight": 95, "depot": "north"})[0].reasons[0].column
    'weight'
    >>> project.suspects(3).columns.tolist()
    ['id', 'label', 'likelier', 'doubt', 'weight', 'depot']

    Args:
        pool: A table's file, a folder of images, or a DataFrame. It is read once.
        store: The file for the labels. By default it is beside the pool; a DataFrame needs one.
        label: The column of labels that the pool already has. By default one named label. For tags it may be
            several columns of 0 and 1, joined by commas.
        task: The column that says which task each item belongs to.
        id: The column of unique ids. By default one named id, else an image's path, else a hash of the row.
        inputs: The columns to learn from, or a mapping from each to its type. By default they are inferred.
        exclude: Columns that are not inputs.
        where: Narrows the items to select, predict and export, as in {"site": "south"}. All labels still teach.
        time: The column by which a task's context precedes its queries in training.
        group: The column that keeps related items on one side of a split in training.
        kind: "classes", "ordered", "number" or "tags". By default the labels decide.
        guess: Columns of unreliable labels, which are trusted as far as the real labels bear them out.
        encoding: A text file's encoding, such as "cp1250".
        styles: By column, how to read cells such as 1.400 or 01/02/2024: "decimal comma", "decimal point",
            "day first" or "month first".
        classes: The only classes allowed: their names, a mapping from each to a description or examples, or a file.
        model: A model from `train`, or its folder.
        encoder: A Hugging Face model or folder for the texts or images.
        head: What predicts from the labels: "auto", "model", a head's name, or a Head.
        policy: A policy from `train_policy`, or its folder.
        priors: Predictors of earlier tasks, or their folders, whose classes give a start.
        image_size: The side that images are resized to. By default the encoder's own.
        separate: Whether tasks learn nothing from each other. By default they share.
        votes: Whether an item's label is the consensus of several people's answers. By default it is the last one.
        guidelines: A text file for the people who label. The store keeps its text, and the page shows it.
        who: The name that labels are recorded under. By default your login name.
        seed: The same seed gives the same result.
        device: "cpu", "cuda", "cuda:N", "mps" or "auto".
        jobs: The number of processes that encode texts and images.
        scheduler: The address of a Dask scheduler, whose workers encode instead.
    """

    def __init__(
        self,
        pool: StrPath | pd.DataFrame,
        *,
        store: StrPath | None = None,
        label: str | None = None,
        task: str | None = None,
        id: str | None = None,
        inputs: str | Sequence[str] | Mapping[str, str] | None = None,
        exclude: str | Sequence[str] = (),
        where: str | Sequence[str] | Mapping[str, Any] = (),
        time: str | None = None,
        group: str | None = None,
        kind: str | None = None,
        guess: str | Sequence[str] = (),
        encoding: str | None = None,
        styles: Mapping[str, str] | None = None,
        classes: StrPath | Iterable[Any] | None = None,
        model: "Model | StrPath | None" = None,
        encoder: StrPath | None = None,
        head: "str | Head | None" = None,
        policy: "Policy | StrPath | None" = None,
        priors: "Sequence[Predictor | Model | StrPath]" = (),
        image_size: int | None = None,
        separate: bool | None = None,
        votes: bool | None = None,
        guidelines: StrPath | None = None,
        who: str | None = None,
        seed: int = 0,
        device: str = "cpu",
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> None:
        self._workers = Sweep(jobs, scheduler)
        columns = {"label": label, "task": task, "id": id, "time": time, "group": group}
        layout = arguments.layout(
            inputs, exclude, where, guess, kind=kind, encoding=encoding, styles=styles or {}, **columns
        )
        parts = {"model": model, "encoder": encoder, "head": head, "policy": policy}
        setup, instances = arguments.setup(
            parts, priors, guidelines, image_size=image_size, separate=separate, votes=votes
        )
        self._pool = open_pool(pool, None if store is None else Path(store), layout, setup, classes, instances)
        self._index = pool.index if isinstance(pool, pd.DataFrame) else None
        self._who, self._seed, self._device = who, seed, device
        self._last_modeller: Modeller | None = None

    def __repr__(self) -> str:
        pool = self._pool
        return (
            f"Project({pool.name}: {pool.wanted.sum():,} items, {len(pool.snapshot.labels):,} labels in {pool.store})"
        )

    @property
    def store(self) -> Path:
        """The file that holds the labels."""
        return self._pool.store

    @_verb
    def select(
        self,
        n: int = 10,
        *,
        total: int | None = None,
        strategy: "str | Strategy" = "auto",
        audit: int = 0,
        find: str | None = None,
        examples: Sequence[Any] = (),
        release: bool = False,
        out: StrPath | None = None,
    ) -> pd.DataFrame:
        """The items most worth labelling, with `id` and the inputs. They are pending until answered.

        Args:
            n: How many items, for each task. In a campaign, the campaign decides.
            total: How many items in all, from the tasks where they help most. It replaces `n`.
            strategy: "auto", another strategy's name, or a Strategy.
            audit: How many random items to mix in for each task, from which `status` estimates accuracy.
            find: A class whose likeliest members to ask for, in place of the strategy.
            examples: Texts or images like those to find.
            release: Whether to offer the items of unanswered batches again.
            out: Also write a file to fill in: .csv, .tsv, .xlsx or .jsonl, or .json for Label Studio.
        """
        from fewlabel.exchange.selecting import Request, select

        examples = [examples] if isinstance(examples, str) else examples
        request = Request(n, self._name(), total, strategy, audit, find, examples, release, self._seed)
        items = select(self._pool, self._modeller(), request, None if out is None else Path(out))
        return frames.of_items(self._pool, items, self._index)

    @_verb
    def record(self, labels: Mapping[Any, Any] | pd.Series | pd.DataFrame | StrPath) -> Recorded:
        """Store labels, or correct them: all of them, or none if one is wrong.

        Args:
            labels: Labels by id; a DataFrame or file with the columns `id` and `label`; or a Label Studio export.
                "?" skips an item for good, and None puts a pending one back in the pool. A column `who` names each
                row's person, so that an item can have several rows, and a column `note` holds remarks.
        """
        recorded = recording.record(self._pool, labels, self._name())
        if leave_out_late_inputs(self._pool):
            self._last_modeller = None
        return recorded

    @_verb
    def status(self) -> Status:
        """Each task's progress, its estimated accuracy, labels that look wrong, and whether to stop."""
        from fewlabel.project.status import suggestions, task_statuses
        from fewlabel.review.labellers import team

        tasks = task_statuses(self._pool, self._modeller)
        people = team(self._modeller()) if self._pool.has_second_answers() else None
        return Status(sum(task.labelled for task in tasks), tasks, people, suggestions(self._pool))

    @_verb
    def estimate(
        self, by: str | None = None, *, level: float = 0.9, width: float | None = None, items: Any = None
    ) -> pd.DataFrame:
        """The share of the pool that each class or tag has, or the mean of a number, with an interval.

        The columns are `label`, `share`, `low` and `high`, or `mean`, `low` and `high`. The intervals rest on the items
        that were drawn by chance, and hold however good the model is. `attrs["notes"]` says what they assume.

        Args:
            by: A column to group by. It need not be an input.
            level: The probability that an interval holds the true value.
            width: Adds `more_labels`, the random labels that would make `high - low` this small.
            items: A file or DataFrame of new items like the pool's, to estimate for in its place.
        """
        from fewlabel.exchange.estimating import estimate_table

        return estimate_table(self._modeller(), by, level, width, items)

    @_verb
    def target(
        self,
        *,
        recall: Mapping[Any, float] | None = None,
        precision: Mapping[Any, float] | None = None,
        accuracy: float | None = None,
        level: float = 0.9,
    ) -> Promises:
        """Store a target, and say what it costs. With no argument, clear it.

        From then on `select` and `status` work towards it, and all predictions follow it. Until the random labels show
        that it is met, predictions stay on the safe side.

        Args:
            recall: By class or tag, the share of its items to catch, as in {"spam": 0.95}.
            precision: By class or tag, the share of the items given it that must be right.
            accuracy: The share of the answered items that must be right. The others get no label.
            level: The probability that the promise is kept.
        """
        from fewlabel.exchange.targeting import target_setting
        from fewlabel.review.promises import all_promises

        setting = target_setting(self._pool, recall, precision, accuracy, level)
        with self._pool.transaction():
            self._pool.setup = replace(self._pool.setup, target=setting)
        return Promises(all_promises(self._modeller()) if setting else [])

    @_verb
    def suspects(self, n: int | None = None, *, out: StrPath | None = None) -> pd.DataFrame:
        """Every label, the most doubtful first: `id`, `label`, `likelier`, `doubt` and the inputs.

        `doubt` is the probability that the label is wrong, and `attrs["wrong"]` is about how many are. Recording some
        of these rows settles them: they overrule any votes, and are in doubt no more.

        Args:
            n: At most so many.
            out: Write the labels that are worth a look to this file, to fill in and record, and give only those.
        """
        from fewlabel.exchange.reviewing import suspect_table, worth_a_look, write_review
        from fewlabel.review.suspects import all_suspects

        require_at_least(1, n=n)
        found = all_suspects(self._modeller()) if self._pool.snapshot.labels else []
        shown = found[:n] if out is None else worth_a_look(found, n)
        if out is not None and shown:
            write_review(self._pool, shown, Path(out))
        frame = frames.of_rows(self._pool, *suspect_table(self._pool, shown), self._index)
        frame.attrs["wrong"] = sum(suspect.doubt for suspect in found)
        return frame

    @_verb
    def labellers(self) -> pd.DataFrame:
        """For each person: `who`, their `answers`, and their `accuracy` with its 90% interval, `low` to `high`.

        `attrs["alpha"]` is Krippendorff's alpha, and `attrs["confused"]` has the classes that people differ on.
        """
        from fewlabel.review.labellers import Labeller, Team, team

        found = team(self._modeller()) if self._pool.snapshot.labels else Team([])
        frame = frames.of_records(Labeller, found.labellers)
        frame.attrs |= {"alpha": found.alpha, "confused": found.confused}
        return frame

    @_verb
    def explain(self, items: Any) -> Explanations:
        """For each item, its prediction, the labelled items that weighed most, and the words or columns that did.

        Args:
            items: One or more of the pool's ids. Or new items, as a DataFrame or as rows that are dicts.
        """
        from fewlabel.project.explaining import explained

        return Explanations(explained(self._pool, self._deciding(), items))

    @_verb
    def labels(self) -> LabelsById:
        """The current labels, as a dict by id."""
        labels = exporting.wanted_labels(self._pool, self._labels())
        return LabelsById(zip(frames.source_ids(self._pool, labels), labels.values(), strict=True))

    @_verb
    def pending(self) -> list[Any]:
        """The ids that are in an open batch or on a page."""
        return frames.source_ids(self._pool, filter(self._pool.snapshot.is_pending, self._pool.snapshot.unanswered))

    @_verb
    def dataset(self) -> Dataset:
        """The items with their current labels, for `train`, `evaluate`, `plan` and `grid`."""
        data = self._pool.dataset(self._labels())
        return data.take([*map(self._pool.is_wanted, data.ids)]) if self._pool.layout.where else data

    @_verb
    def predict(
        self,
        items: Any = None,
        *,
        rank: str | None = None,
        threshold: float | None = None,
        none_of_these: bool = False,
        out: StrPath | None = None,
    ) -> pd.DataFrame:
        """A row for each item, with `id`, `label`, `confidence` and `source`, and for numbers `low` and `high`.

        Tags have a column for each one's probability. Its `attrs["labels"]` is the number of labels that were learned
        from. It warns if many of the `items` are unlike the pool's.

        Args:
            items: A file, a DataFrame, rows as dicts, texts, images or vectors. By default the pool, whose labelled
                items keep their labels.
            rank: A class by whose probability to sort.
            threshold: The probability that a label, or the class to `rank`, needs.
            none_of_these: Whether to say so of items unlike any class.
            out: Also write a file: .csv, .tsv, .xlsx or .jsonl.
        """
        from fewlabel.exchange.predicting import LabelRule, prediction_table

        modeller, rule = self._deciding(), LabelRule(rank, threshold, none_of_these)
        if out is not None:
            require_free_to_write(self._pool, Path(out), _file_of(items))
        header, rows, order = prediction_table(modeller, items, rule)
        if out is not None:
            write_table(out, header, rows)
        if items is None:
            frame = frames.of_rows(self._pool, header, rows, self._index)
        else:
            frame = pd.DataFrame(rows, items.index[order] if isinstance(items, pd.DataFrame) else order, header)
        frame.attrs["labels"] = len(modeller.labels.given)
        return frame

    @_verb
    def write_predictions(
        self,
        out: StrPath,
        items: Any = None,
        *,
        rank: str | None = None,
        threshold: float | None = None,
        none_of_these: bool = False,
    ) -> "Predicted":
        """Write the table of `predict` a part at a time, in the same memory at any length, and give its counts.

        Args:
            out: A .csv, .tsv, .xlsx or .jsonl file.
            items: As for `predict`. CSV, TSV, text, JSON Lines and Parquet files are read a part at a time.
            rank: A class by whose probability to sort.
            threshold: The probability that a label, or the class to `rank`, needs.
            none_of_these: Whether to say so of items unlike any class.
        """
        from fewlabel.exchange.predicting import LabelRule, write_predictions

        modeller = self._deciding()
        require_free_to_write(self._pool, Path(out), _file_of(items))
        return write_predictions(modeller, items, LabelRule(rank, threshold, none_of_these), Path(out))

    @_verb
    def predictor(self) -> "Predictor":
        """One predictor for all the tasks, which reads the task column. Later labels don't change it.

        It holds its labelled items. So with a filter, it is fitted to the items that the filter keeps, and no others.
        """
        return self._deciding(narrowed=True).predictor()

    @_verb
    def export_onnx(self, folder: StrPath, items: Any = None) -> "Exported":
        """Write a predictor that needs neither fewlabel nor torch, and measure its agreement with the full one.

        Args:
            folder: A new or empty one, or an earlier export.
            items: Those on which to compare the two. By default the pool's items that have no label.
        """
        from fewlabel.shipping.export import export_onnx

        modeller = self._deciding(narrowed=True)
        return export_onnx(modeller.predictor(), folder, modeller.held_out() if items is None else items)

    @_verb
    def guess(
        self,
        llm: str,
        llm_model: str,
        n: int = 100,
        *,
        parallel: int = 16,
        timeout: float = 600,
        prompt_tokens: int = 3000,
    ) -> "Guessed":
        """Ask a language model for guesses, which then teach the model as far as the real labels bear them out.

        It sends the class list, some labelled examples and the items' inputs. The key is read from OPENAI_API_KEY.

        Args:
            llm: The address of an OpenAI-compatible server, such as "http://localhost:11434/v1".
            llm_model: The model's name there.
            n: How many items it should have answered in the end. What it has answered before is not asked again.
            parallel: The most requests that are out at once.
            timeout: The seconds to wait for an answer, with its time in the server's queue.
            prompt_tokens: The budget of one request. Examples are left out, and long texts are cut, to keep within it.
        """
        from fewlabel.exchange.llm.buying import buy_guesses
        from fewlabel.exchange.llm.server import Server

        return buy_guesses(self._pool, self._modeller(), Server(llm, llm_model, timeout), n, parallel, prompt_tokens)

    @_verb
    def export(self, out: StrPath | None = None, *, history: bool = False) -> pd.DataFrame:
        """Every current label with its item, who gave it and when, and why it was asked for.

        Args:
            out: Also write a file: .csv, .tsv, .xlsx or .jsonl. One that holds a correction is not overwritten.
            history: Whether to give every event, and not just the current labels.
        """
        header, rows = (
            exporting.history_table(self._pool) if history else exporting.label_table(self._pool, self._labels())
        )
        if out is not None:
            require_free_to_write(self._pool, Path(out))
            write_table(out, header, rows)
        frame = pd.DataFrame(rows, columns=header)
        return frame.assign(id=frames.source_ids(self._pool, frame["id"]))

    @_verb
    def edited(self) -> pd.DataFrame:
        """The labelled items that seem to have been edited in the pool: `id`, `new_id`, `label`, `was` and `now`."""
        return frames.of_records(carrying.Edit, carrying.edits(self._pool))

    def carry_over(self, ids: Iterable[Any] | None = None) -> pd.DataFrame:
        """Move labels to the edited items, and give the rows of `edited` that were moved.

        Args:
            ids: From the `id` column of `edited`. By default all of them.
        """
        chosen = None if ids is None else set(map(str, [ids] if isinstance(ids, str | int) else ids))
        return frames.of_records(carrying.Edit, carrying.carry_over(self._pool, chosen, self._name()))

    @_verb
    def campaign(
        self,
        budget: float | None = None,
        *,
        new_task_labels: int | None = None,
        task_cost: float | None = None,
        label_cost: float | None = None,
        max_labels_per_task: int | None = None,
        learner: str | None = None,
        seed: int | None = None,
        pause: bool | None = None,
        release: bool = False,
        out: StrPath | None = None,
    ) -> CampaignStep:
        """Take a step in spending a budget across the tasks: the next batch, or in the end the trained model.

        The store remembers the terms, from `budget` to `pause`. Give one again to change it.

        Args:
            budget: All the money, with what the pool's labels have cost.
            new_task_labels: The labels that a future task will get.
            task_cost: The cost of opening a task, before any label. At first 0.
            label_cost: The cost of one label. At first 1.
            max_labels_per_task: The most labels that a task can have.
            learner: The name of the learner to plan for and train.
            seed: Decides the order in which tasks are opened.
            pause: Whether to stop, with a model, once the money left is forecast to gain under 1%. At first it does.
            release: Whether to plan anew although a batch is unanswered.
            out: Also write the batch to this file.
        """
        from fewlabel.review.promises import all_promises

        pool, costs = self._pool, {"task_cost": task_cost, "label_cost": label_cost}
        terms = {"budget": budget, "new_task_labels": new_task_labels, "max_labels_per_task": max_labels_per_task}
        campaign.agree(pool, terms | costs | {"learner": learner, "seed": seed, "pause": pause})
        pending = 0 if release else len(pool.snapshot.pending & pool.row_of.keys())
        before, batch, paused = campaign.taken(pool, release), frames.of_items(pool, [], self._index), ""
        try:
            if not pending and not campaign.is_over(pool, release):
                batch = self.select(release=release, out=out)
        except campaign.Paused as reason:
            paused = str(reason)
        model, unused = (None, 0) if pending or len(batch) else campaign.train(pool, self._device)
        quotas = Counter(pool.task_of(str(item)) for item in batch["id"])
        opened = {task: count for task, count in quotas.items() if not before[task]}
        deepened = {task: count for task, count in quotas.items() if before[task]}
        money, labels = campaign.standing(pool), campaign.labelled(pool)
        promises = all_promises(self._modeller()) if model and pool.setup.target else []
        return CampaignStep(batch, opened, deepened, pending, model, money, labels, paused, unused, promises)

    def label(
        self, *, port: int = 0, host: str = "127.0.0.1", token: str | None = None, browser: bool = False
    ) -> "Page":
        """Serve the labelling page in the background, until its `stop`. This project sees its labels at once.

        Args:
            port: By default any free one.
            host: The address to listen on. Any other than the default needs a token.
            token: A secret of 16 characters or more, which the link then carries.
            browser: Whether to open the link in a browser.
        """
        from fewlabel.web.server import Page

        # On a shared page, the login name would be somebody else's.
        who = self._who or ("" if token else self._name())
        page = Page(self._pool.frozen(), who, host, port, token, self._device, self._seed)
        if browser:
            page.open()
        return page

    def _labels(self) -> dict[str, Any]:
        """Votes are weighed with the model's help."""
        has_votes = self._pool.setup.votes and self._pool.has_second_answers()
        return self._pool.labels() | (self._modeller().given() if has_votes else {})

    def _name(self) -> str:
        return self._who or getpass.getuser()

    def _deciding(self, narrowed: bool = False) -> "Modeller":
        """For what follows the target."""
        from fewlabel.review.promises import warn_if_unshown

        modeller = self._modeller().narrowed() if narrowed else self._modeller()
        warn_if_unshown(modeller)
        return modeller

    def _modeller(self) -> "Modeller":
        from fewlabel.modelling.modeller import Modeller

        self._last_modeller = Modeller.of(self._pool, self._device, self._seed, self._last_modeller)
        return self._last_modeller


def _file_of(items: Any) -> Path | None:
    return Path(items).expanduser() if isinstance(items, str | os.PathLike) else None
