"""Opening a pool: what was given is laid over what its store remembers, and checked before any of it is stored."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.columns import Column
from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds import CLASSES
from fewlabel.data.reading import Layout, read_layout
from fewlabel.data.schema import AFTER_LABELLING, comes_with_labels, is_nearly_theirs_alone
from fewlabel.encoders.defaults import default_encoder
from fewlabel.errors import DataWarning, FewlabelError, listing
from fewlabel.progress import log
from fewlabel.storage import read_description
from fewlabel.store.class_lists import class_lists_of
from fewlabel.store.database import SUFFIX, default_store, open_store
from fewlabel.store.pool import Pool
from fewlabel.store.settings import Setup, merged, stored_setup, with_absolute_paths
from fewlabel.store.validation import check_stored_labels


def open_pool(
    source: Any,
    store: Path | None = None,
    layout: Layout | None = None,
    setup: Setup | None = None,
    classes: Any = None,
    instances: Mapping[str, Any] | None = None,
) -> Pool:
    """From a path or a DataFrame. It writes nothing."""
    file = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if store is None and file is None:
        raise FewlabelError('A DataFrame has no folder to keep its labels in. Name a file, as in store="labels.db".')
    store, instances = store or default_store(Path(file or "")), instances or {}
    layout, given = layout or Layout(), with_absolute_paths(setup or Setup())
    with open_store(store) as opened:
        saved, has_events = opened.settings(), not opened.is_empty()
    saved_layout, saved_setup = Layout(**saved.get("layout", {})), stored_setup(saved, store)
    if has_events:
        _require_the_same_ids(saved_layout, layout, store)
    wanted = _with_the_models_defaults(merged(saved_layout, layout), instances.get("model") or given.model)
    # A filter narrows one command, and must not hide items from the next.
    wanted = replace(
        wanted,
        styles={**saved_layout.styles, **layout.styles},
        where=layout.where,
        hashed=wanted.hashed if has_events else None,
    )
    data, full_layout = read_layout(source, wanted, narrow=False)
    given = given if classes is None else replace(given, classes=class_lists_of(classes, full_layout))
    setup = merged(saved_setup, given)

    pool = Pool(data, full_layout, _with_default_encoders(setup, data.inputs), file, store)
    pool.instances = instances
    pool.kind = pool.kind or (CLASSES if setup.classes else None)
    pool.is_remembered = setup == saved_setup and merged(saved_layout, replace(layout, where=())) == saved_layout
    with open_store(store) as opened:
        pool.load(opened)
    leave_out_late_inputs(pool)
    check_stored_labels(pool)
    _check_names(pool, given, saved_setup)
    _tell_of_changes(pool)
    if not saved:
        _tell_of_a_new_store(pool)
    return pool


def _is_late(column: Column, labelled: np.ndarray) -> bool:
    """A spreadsheet's formula on the label gives 0 where that is empty."""
    is_formula = column.type == "number" and is_nearly_theirs_alone(labelled, lambda rows: column.values[rows] != 0)
    return is_formula or comes_with_labels(labelled, column.are_filled)


def leave_out_late_inputs(pool: Pool) -> bool:
    """Stop using the inputs that only labelled items have, and say whether there were any."""
    labelled, columns = np.zeros(len(pool.data), dtype=bool), pool.data.inputs.columns
    labelled[[pool.row_of[item] for item in pool.snapshot.labels if item in pool.row_of]] = True
    late = [name for name, column in columns.items() if _is_late(column, labelled)]
    # Some input must remain, and a trained model needs all of its own.
    if not 0 < len(late) < len(columns) or pool.setup.model or "model" in pool.instances:
        return False
    log.info("Not used as inputs: %s (%s).", listing(late), AFTER_LABELLING)
    pool.data.inputs = Inputs({name: column for name, column in columns.items() if name not in late})
    pool.layout = replace(pool.layout, inputs=pool.data.inputs.schema)
    return True


def stores_labels_of(pool: Path, store: Path | None, label: str | None) -> bool:
    """Whether there is a store for this pool, and for this column of labels if one is named."""
    if store is not None and not store.exists():
        raise FewlabelError(f"There is no label store {store}.")
    with open_store(path := store or default_store(pool)) as opened:
        if opened.is_empty():
            return False
        column = opened.settings()["layout"]["label"] or "label"
    is_used = label is None or label.casefold() == column.casefold()
    log.info("The labels in %s are %s.", path, "used too" if is_used else f"left out, as they are not those of {label}")
    return is_used


def _require_the_same_ids(saved: Layout, given: Layout, store: Path) -> None:
    if given.id is not None and given.id.casefold() != (saved.id or "").casefold():
        key = f"the column {saved.id}" if saved.id else "a hash of each row"
        raise FewlabelError(
            f"The labels in {store} are kept by {key}. Name no id column, or start another store (store=, or --store)."
        )


def _with_the_models_defaults(layout: Layout, model: Any) -> Layout:
    """Only a model that is newly given is read, so that labels never depend on one."""
    if not model:
        return layout
    if not (described := read_description(model).get("model") if isinstance(model, str) else model.describe()):
        raise FewlabelError(f"{model} is not a trained model. An earlier predictor goes in priors=, or --from.")
    inputs, kind = described["encoder"]["schema"], described["options"]["kind"]
    return replace(layout, inputs=layout.inputs or inputs, kind=layout.kind or kind)


def _with_default_encoders(setup: Setup, inputs: Inputs) -> Setup:
    """A project keeps the default that it began with, so that no upgrade and no new rows change its encoder."""
    types = {"text", "image"} & set(inputs.schema.values())
    if setup.model or any(setup.priors) or (setup.encoder and "image" not in types):
        types.discard("text")  # their language is looked at only when their default is used
    pinned = {type: default_encoder(type, inputs) for type in sorted(types - setup.default_encoders.keys())}
    return replace(setup, default_encoders={**setup.default_encoders, **pinned})


def _check_names(pool: Pool, given: Setup, saved: Setup) -> None:
    """A name that was stored unchecked would fail the next command, and not this one."""
    for folder in filter(None, [given.policy, *given.priors]):
        read_description(folder)
    if given.head and given.head != saved.head:
        from fewlabel.models.heads import check_head

        check_head(given.head, pool.kind)
    if given.encoder and given.encoder != saved.encoder:
        from fewlabel.encoders.hub import model_folder

        if not (modalities := [type for type in ("image", "text") if type in pool.data.inputs.schema.values()]):
            raise FewlabelError(f"An encoder is for texts and images, and {pool.name} has neither as an input.")
        model_folder(given.encoder, modalities[0])


def _tell_of_changes(pool: Pool) -> None:
    links, labels = pool.links, pool.snapshot.labels
    if moved := [item for item in links.moved if item in labels]:
        changes = listing((f"{links.items[item].ids[-1]} is now {item}" for item in moved), 3)
        _warn(f"Ids in {pool.name} have changed ({changes}). {len(moved):,} labels followed their items' content.")
    if edited := [item for item in links.edited if item in labels]:
        log.info("Edited since they were labelled, and keeping their labels: %s.", listing(edited))
    cure = "If they were only edited, carry their labels over (carry_over(), or `fewlabel carry-over`)."
    if displaced := [links.items[item].ids[-1] for item in links.displaced if item in labels]:
        _warn(
            f"Other items than those that were labelled now have the ids {listing(displaced)}, and get no label. {cure}"
        )
    elif departed := pool.departed():
        log.info(
            "%d labelled items were edited or are no longer in %s. Their labels are kept, and %d still teach. %s",
            *(len(departed), pool.name, len(pool.with_departed()) - len(pool.data), cure),
        )


def _tell_of_a_new_store(pool: Pool) -> None:
    if pool.file and pool.store == default_store(pool.file):
        for other in sorted(pool.store.parent.glob(f"*{SUFFIX}")):
            if not other.with_name(other.name.removesuffix(SUFFIX)).exists():
                _warn(
                    f"{pool.name} has no labels stored, but {other.name} beside it has lost its pool. If that is this "
                    f"one, rename it to {pool.store.name}, or name it as the store (store=, or --store)."
                )


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=5)
