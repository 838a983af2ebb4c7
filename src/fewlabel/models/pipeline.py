"""The way from raw items to a head's input, with or without a trained model."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from fewlabel.data.dataset import Kind
from fewlabel.data.inputs import Inputs
from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.encoders.encoder import Encoder, network_input
from fewlabel.errors import FewlabelError, require_choice
from fewlabel.files import StrPath
from fewlabel.learners.beliefs import Adapted, Beliefs, ClassBeliefs, require_finite
from fewlabel.models.devices import resolve_device
from fewlabel.models.heads import DEFAULT_HEADS, HEADS
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.own import Own
from fewlabel.models.model import Model
from fewlabel.models.policy import Policy, shipped_policy


@dataclass(frozen=True)
class Pipeline:
    """Encoder, then model, then head. Features are what the head reads."""

    encoder: Encoder
    model: Model | None = None
    head_name: str = "auto"
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    own_policy: Policy | None = None

    @classmethod
    def build(
        cls,
        inputs: Inputs,
        model: Model | None,
        head: str,
        encoder: str | None,
        device: str,
        policy: Policy | StrPath | None = None,
    ) -> "Pipeline":
        require_choice("head", head, ["auto", "model", *HEADS])
        if model is None and head == "model":
            raise FewlabelError("--head model needs a trained model. Pass one with --model.")
        if model is None:
            fitted = Encoder.fit(inputs, encoder)
        else:
            fitted = model.encoder.moved_to(encoder) if encoder else model.encoder
        return cls(fitted, model, head).on(device, policy)

    def on(self, device: str, policy: Policy | StrPath | None = None) -> "Pipeline":
        """For use on this device. The model and policy that were passed in stay on the CPU."""
        model, target = self.model, resolve_device(device)
        if model is not None and target.type != "cpu":
            model = replace(model, learner=copy.deepcopy(model.learner).to(target))
        if policy is not None:
            policy = (copy.deepcopy(policy) if isinstance(policy, Policy) else Policy.load(policy)).to(target)
        return replace(self, model=model, device=target, own_policy=policy)

    def resolved_head(self, kind: Kind | None) -> str:
        if self.head_name != "auto":
            return self.head_name
        if (model := self.model) is None:
            return DEFAULT_HEADS[kind or "classes"]
        # The default head does better than a plain mean on the wide embedding of a pretrained encoder.
        needs = model.learner.needs(model.kind)
        keeps_geometry = model.blueprint.backbone in ("linear", "fine-tuned") and needs.metric and not needs.adapted
        wide = model.learner.options.width >= EMBEDDING_WIDTH
        return DEFAULT_HEADS[model.kind] if keeps_geometry and wide else "model"

    def head(self, kind: Kind) -> Head:
        if self.model is not None and self.model.kind != kind:
            raise FewlabelError(f"The model was trained for {self.model.kind}, but these labels are {kind}.")
        name = self.resolved_head(kind)
        if name == "model":
            assert self.model is not None
            return Own(self.model)
        if kind not in HEADS[name].kinds:
            raise FewlabelError(f"The head {name} is not for {kind}. Leave out --head.")
        return HEADS[name](self.policy)

    def policy(self) -> Policy:
        return self.own_policy or shipped_policy(self.device)

    def same_features_as(self, other: "Pipeline") -> bool:
        ours, theirs = ({} if p.model is None else p.model.tensors() for p in (self, other))
        same_model = ours.keys() == theirs.keys() and all(ours[n].cpu().equal(theirs[n].cpu()) for n in ours)
        same_stage = (self.resolved_head(None) == "model") == (other.resolved_head(None) == "model")
        return same_model and same_stage and self.encoder.space() == other.encoder.space()

    def features(self, inputs: Inputs) -> Tensor:
        return self.features_of(self.encoder(inputs, self.device))

    @torch.no_grad()
    def features_of(self, encoded: Tensor) -> Tensor:
        """[N, ...] from encoded items."""
        if self.model is None:
            return encoded.to(self.device)
        learner, parts = self.model.learner, []
        for chunk in encoded.split(_chunk_rows(encoded[None])):
            x = network_input(chunk.to(self.device))[None]
            mask = torch.ones(x.shape[:2], dtype=torch.bool, device=self.device)
            x = learner.prepare(x, mask)
            parts.append((x if self.resolved_head(None) == "model" else learner.embed(x, mask))[0])
        return torch.cat(parts)

    @torch.no_grad()
    def vectors(self, features: Tensor) -> Tensor:
        """[B, M, D] for a strategy to measure similarity on."""
        if self.model is None or self.resolved_head(None) != "model":
            return features
        rows, mask = _chunk_rows(features), features.new_ones(features.shape[:2], dtype=torch.bool)
        parts = [
            self.model.learner.embed(*part) for part in zip(features.split(rows, 1), mask.split(rows, 1), strict=True)
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)


def _chunk_rows(x: Tensor) -> int:
    """Rows of [B, M, ...] to run at a time. Images and tokens swell inside a network; vectors don't."""
    is_vectors = x.ndim == 3 and x.is_floating_point()
    return max((8192 if is_vectors else 128) // len(x), 8)


@torch.no_grad()
def predict(adapted: Adapted, features: Tensor) -> Beliefs:
    """Beliefs about features [B, M, ...], worked out in chunks of bounded memory."""
    parts = [adapted(chunk) for chunk in features.split(_chunk_rows(features), 1)]
    beliefs: Any = parts[0]
    if len(parts) > 1:
        names = ("logits",) if isinstance(beliefs, ClassBeliefs) else ("mean", "factor")
        columns = {name: [getattr(part, name) for part in parts] for name in names}
        beliefs = replace(beliefs, **{n: torch.cat(c, 1) for n, c in columns.items() if c[0] is not None})
    require_finite(beliefs)
    return beliefs
