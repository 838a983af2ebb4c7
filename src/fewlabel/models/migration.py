"""Predictors of formats 1 and 2, as format 3 holds them."""

import re
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor

from fewlabel.data.kinds.distribution import Rule
from fewlabel.features.items import NEW_TASK
from fewlabel.models.states import flattened, under
from fewlabel.storage import read_description, read_tensors

Saved: TypeAlias = tuple[dict[str, Any], dict[str, Tensor]]
# Format 2 fitted a batch of one pool.
RENAMED = {
    r"^guesses\.students": "expected_guesses",
    r"^guesses\.(classes|numbers)": "stack",
    r"^stack\.pulls": "stack.weights",
    r"(^|base\.)(experts\.|pools\.0\.)": r"\1",
    r"regressions\.0": "regression",
    r"(^|base\.)(logarithmic|floor)$": r"\1scale.\2",
}


def upgraded(folder: Path, description: dict[str, Any]) -> Saved:
    if "tasks" in description:
        return _of_tasks(folder, description["tasks"])
    tensors, model = read_tensors(folder, description), description["model"]
    if model and "prior" in model:
        saved = model["prior"] | {
            "encoder": model["encoder"],
            "kind": model["options"]["kind"],
            "head": "auto",
            "task": NEW_TASK,
        }
        entry, tensors = _model(saved, under("prior/fit/", tensors), under("prior/rows/", tensors), 0)
        return {"model": model | {"prior": {"kind": saved["kind"], "column": None, "models": [entry]}}}, tensors
    if (saved := description.get("predictor")) is None:
        return description, tensors
    entry, own = _model(saved, under("fitted/", tensors), under("examples/", tensors), 0)
    learner = {name: tensor for name, tensor in tensors.items() if not name.startswith(("fitted/", "examples/"))}
    return {"model": model, "predictor": {"kind": saved["kind"], "column": None, "models": [entry]}}, learner | own


def _of_tasks(folder: Path, saved: dict[str, Any]) -> Saved:
    """Each family of tasks had a folder of its own."""
    entries, tensors = [], dict[str, Tensor]()
    for place, name in enumerate(dict.fromkeys(task["family"] for task in saved["predictors"])):
        description, own = upgraded(folder / name, read_description(folder / name))
        numbers = {task["task"]: task["number"] for task in saved["predictors"] if task["family"] == name}
        tasks = [(task, NEW_TASK if number is None else number) for task, number in numbers.items() if task is not None]
        entries.append(description["predictor"]["models"][0] | {"tasks": tasks, "takes_new_tasks": None in numbers})
        tensors |= {key.replace("models.0.", f"models.{place}."): tensor for key, tensor in own.items()}
    predictor = description["predictor"] | {"column": saved["column"], "models": entries}
    return description | {"predictor": predictor}, tensors


def _model(saved: dict[str, Any], fitted: dict[str, Tensor], examples: dict[str, Tensor], place: int) -> Saved:
    task, sources, y = saved.get("task"), saved.get("guess_sources", 0), examples["y"]
    added = sources + (task is not None)  # features at the end of each row

    def named(rows: Tensor, prefix: str) -> dict[str, Tensor]:
        numbers = torch.zeros(len(rows)) if task is None else rows[:, -1]
        values = rows[:, :-added] if added else rows
        return {
            f"{prefix}.values": values,
            f"{prefix}.task": numbers.long(),
            f"{prefix}.guesses": torch.zeros(len(rows), 0),
        }

    head = fitted
    if saved.get("views"):
        head, base = {}, "base." * bool(sources)
        for name, tensor in fitted.items():
            for old, new in RENAMED.items():
                name = re.sub(old, new, name)
            head |= named(tensor, name.replace(".rows", ".features")) if name.endswith(".rows") else {name: tensor}
        head |= _of_kind(saved["kind"], under(base, head), y, base)
        for n in range(sources):
            outputs = len(head[f"expected_guesses.{n}.shift"]) * (saved["kind"] == "classes")
            head[f"meanings.{n}"] = torch.eye(outputs, dtype=torch.bool)
    # Format 1 kept no features of numbers.
    tensors = named(examples.get("x", torch.zeros(0, 1)), "features") | {"y": y, **flattened(Rule(), "rule.")}
    tensors |= {f"head.{name}": tensor for name, tensor in head.items()}
    entry = {name: saved.get(name) for name in ("encoder", "views", "head", "classes")} | {"guess_sources": sources}
    entry |= {"tasks": [] if task is None else [(None, task)], "takes_new_tasks": task == NEW_TASK}
    return entry, {f"models.{place}.{name}": tensor for name, tensor in tensors.items()}


def _of_kind(kind: str, head: dict[str, Tensor], y: Tensor, prefix: str) -> dict[str, Tensor]:
    changed: dict[str, Any] = {}
    if kind == "classes":
        changed = {name: head[name].flatten() for name in ("owner", "weights", "bias")} | {
            "offsets": head["offsets"][0, 0].T
        }
    elif kind == "number":
        variance = float(y.double().var(correction=0)) if len(y) else 0.0
        changed = {"scale.ceiling": torch.inf, "scale.variance": variance, "scale.freedom": max(len(y) - 1, 1)}
    return {
        prefix + name: value if isinstance(value, Tensor) else torch.tensor(value, dtype=torch.double)
        for name, value in changed.items()
    }
