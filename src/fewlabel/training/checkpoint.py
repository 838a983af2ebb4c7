"""Everything that a run needs to go on exactly where it was killed, in one safetensors file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fewlabel.encoders.source import VERSION
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath, write_atomically
from fewlabel.models.history import History
from fewlabel.progress import log
from fewlabel.storage import tensor_bytes
from fewlabel.training.optimizers import Optimizer
from fewlabel.training.run import Run

FORMAT = 2  # 1 is the same, over an encoder of version 1
FILE = "checkpoint.safetensors"


def save(run: Run, optimizer: Optimizer) -> None:
    groups = {
        "weights": run.model.tensors(),
        "best": run.best,
        "optimizer": optimizer.state,
        "run": {
            "used": torch.from_numpy(run.oracle.used),
            "bought": torch.tensor(run.oracle.bought, dtype=torch.long),
            "dropout": _generator(run).get_state(),
        },
    }
    notes = {
        "format": 1 if run.model.encoder.version == 1 else FORMAT,
        "identity": run.identity,
        "history": asdict(run.model.history),
        "rng": run.rng.bit_generator.state,
        "slots": run.episode_source.slots,
    }
    tensors = {f"{group}/{name}": tensor for group, named in groups.items() for name, tensor in named.items()}
    write_atomically(_path(run), tensor_bytes(tensors, {"fewlabel": json.dumps(notes)}))


def encoder_version(folder: StrPath | None) -> int:
    """A run goes on with the features that it began with."""
    if folder is None or not (path := Path(folder, FILE)).exists():
        return VERSION
    return 1 if _read(path)[0]["format"] == 1 else VERSION


def restore(run: Run, optimizer: Optimizer) -> int | None:
    """Put the run in its saved state and give the step, or None if nothing is saved yet."""
    if not (path := _path(run)).exists():
        return None
    notes, groups = _read(path)
    if notes["format"] > FORMAT:
        raise FewlabelError(f"{path} was written by a newer fewlabel. Upgrade, or delete it to start again.")
    if notes["identity"] != run.identity:
        raise FewlabelError(f"{path} is from a run with other data or options. Delete it to start again.")
    run.model.load_tensors(groups["weights"])
    run.best = groups["best"]
    for name, tensor in groups.get("optimizer", {}).items():
        optimizer.state[name].copy_(tensor)
    run.oracle(groups["run"]["bought"].numpy())
    run.oracle.used = groups["run"]["used"].numpy()
    _generator(run).set_state(groups["run"]["dropout"])
    run.model.history = History.from_json(notes["history"])
    run.rng.bit_generator.state = notes["rng"]
    run.episode_source.slots = notes["slots"]
    log.info("Resuming from step %d", run.model.history.steps[-1])
    return run.model.history.steps[-1]


def _read(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Tensor]]]:
    from safetensors import SafetensorError, safe_open

    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return json.loads(file.metadata()["fewlabel"]), groups
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise FewlabelError(f"{path} is damaged ({error}). Delete it to start again.") from error


def _path(run: Run) -> Path:
    assert run.settings.checkpoint is not None
    return Path(run.settings.checkpoint) / FILE


def _generator(run: Run) -> torch.Generator:
    if run.device.type == "cpu":
        return torch.default_generator
    return torch.cuda.default_generators[run.encoded.device.index]
