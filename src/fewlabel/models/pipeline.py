"""The way from raw items to a head's input, with or without a trained model."""

import copy
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fewlabel.data.inputs import Inputs
from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.encoders.encoder import Encoder, network_input
from fewlabel.errors import FewlabelError
from fewlabel.features.reader import ViewReader
from fewlabel.files import StrPath
from fewlabel.learners.beliefs import Adapted, Beliefs, concatenated, require_finite
from fewlabel.models.devices import encoding_device, resolve_device
from fewlabel.models.heads import DEFAULT_HEADS, HEADS, VECTOR_HEADS, check_head
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.guessed import GuessedHead
from fewlabel.models.heads.learned import LearnedHead
from fewlabel.models.heads.views import ViewHead
from fewlabel.models.model import Model
from fewlabel.policy.networks import Policy, shipped_policy

CPU = torch.device("cpu")
NEW_TASK = -2  # the number of a task that has no labels


@dataclass(frozen=True)
class Pipeline:
    """The encoder, then its views or a trained model, then the head. Features are what the head reads."""

    encoder: Encoder
    model: Model | None = None
    chosen_head: str | Head = "auto"
    device: torch.device = CPU
    own_policy: Policy | None = None
    views: ViewReader | None = None
    task: int | None = None  # where tasks learn together, the number of the one that items are taken to be of
    guess_sources: int = 0
    encoding_device: torch.device | None = None

    @classmethod
    def build(
        cls,
        inputs: Inputs,
        model: Model | None,
        head: str | Head,
        encoder: str | None,
        device: str,
        policy: Policy | StrPath | None = None,
        image_size: int | None = None,
    ) -> "Pipeline":
        check_head(head, None)
        if model is not None:
            if reads_views(head) and head != "auto":
                raise FewlabelError(f"The head {head} takes no trained model. Leave out one of the two.")
            return cls(model.encoder.moved_to(encoder) if encoder else model.encoder, model, head).on(device, policy)
        if head == "model":
            raise FewlabelError("The head `model` needs a trained model. Pass one (model=, or --model).")
        fitted = Encoder.fit(inputs, encoder, image_size=image_size, device=encoding_device(device))
        views = ViewReader.fit(fitted, inputs, encoding_device(device)) if reads_views(head) else None
        return cls(fitted, None, head, views=views).on(device, policy)

    def on(self, device: str, policy: Policy | StrPath | None = None) -> "Pipeline":
        """For use on this device. The model and policy that were passed in stay where they are."""
        model, target = self.model, resolve_device(device)
        if model is not None and target != self.device:
            model = replace(model, learner=copy.deepcopy(model.learner).to(target))
        if policy is not None:
            policy = (copy.deepcopy(policy) if isinstance(policy, Policy) else Policy.load(policy)).to(target)
        return replace(self, model=model, device=target, own_policy=policy, encoding_device=encoding_device(device))

    def resolved_head(self, kind: str | None) -> str | Head:
        if self.chosen_head != "auto":
            return self.chosen_head
        if (model := self.model) is None:
            return (DEFAULT_HEADS if self.views else DEFAULT_HEADS | VECTOR_HEADS)[kind or "classes"]
        # The pool head does better than a plain mean on the wide embedding of a pretrained encoder.
        needs = model.learner.needs(model.kind)
        keeps_geometry = model.blueprint.backbone in ("linear", "fine-tuned") and needs.metric and not needs.adapted
        wide = model.learner.options.width >= EMBEDDING_WIDTH
        return VECTOR_HEADS[model.kind] if keeps_geometry and wide else "model"

    @property
    def learner_adapts(self) -> bool:
        return self.resolved_head(None) == "model"

    def head(self, kind: str) -> Head:
        if self.model is not None and self.model.kind != kind:
            raise FewlabelError(f"The model was trained for {self.model.kind}, but these labels are {kind}.")
        check_head(head := self.resolved_head(kind), kind)
        if isinstance(head, Head):
            return head
        if self.model is not None and head == "model":
            return LearnedHead(self.model)
        if issubclass(cls := HEADS[head], ViewHead):
            if self.views is None:
                raise FewlabelError(
                    f"The head {head} cannot start from that earlier predictor. Leave out one of the two."
                )
            base = cls(self.policy, self.views.layout.extended(self.guess_sources, self.task is not None))
            return GuessedHead(base, [], []) if self.guess_sources else base
        return cls(self.policy)

    def policy(self) -> Policy:
        return self.own_policy or shipped_policy(self.device)

    def same_features_as(self, other: "Pipeline") -> bool:
        ours, theirs = ({} if p.model is None else p.model.tensors() for p in (self, other))
        same_model = ours.keys() == theirs.keys() and all(ours[n].cpu().equal(theirs[n].cpu()) for n in ours)
        our_views, their_views = (p.views and [view.type for view in p.views.layout.views] for p in (self, other))
        same_vectors = our_views == their_views and self.encoder.space() == other.encoder.space()
        return same_model and same_vectors and self.learner_adapts == other.learner_adapts

    def features(self, inputs: Inputs) -> Tensor:
        """[N, ...]"""
        device = self.encoding_device or self.device
        if self.views is None:
            return self.features_of(self.encoder(inputs, device))
        rows = self.views(self.encoder, inputs, device).to(self.device)
        added = rows.new_tensor([torch.nan] * self.guess_sources + [self.task] * (self.task is not None))
        return torch.cat([rows, added.expand(len(rows), -1)], 1) if len(added) else rows

    @torch.no_grad()
    def features_of(self, encoded: Tensor) -> Tensor:
        """[N, ...] from what the encoder gave."""
        if self.model is None:
            return encoded.to(self.device)
        learner, parts = self.model.learner, []
        for chunk in encoded.split(_chunk_rows(encoded[None])):
            x = network_input(chunk.to(self.device))[None]
            mask = torch.ones(x.shape[:2], dtype=torch.bool, device=self.device)
            x = learner.prepare(x, mask)
            parts.append((x if self.learner_adapts else learner.embed(x, mask))[0])
        return torch.cat(parts)

    @torch.no_grad()
    def vectors(self, features: Tensor) -> Tensor:
        """[B, M, D] for a strategy to measure similarity on."""
        if self.views is not None:
            return features[..., : self.views.layout.vector_width]
        if self.model is None or not self.learner_adapts:
            return features
        rows, mask = _chunk_rows(features), features.new_ones(features.shape[:2], dtype=torch.bool)
        chunks = zip(features.split(rows, 1), mask.split(rows, 1), strict=True)
        parts = [self.model.learner.embed(*chunk) for chunk in chunks]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)


def reads_views(head: str | Head) -> bool:
    """Without a trained model."""
    return isinstance(head, str) and (head == "auto" or issubclass(HEADS.get(head, Head), ViewHead))


def _chunk_rows(x: Tensor) -> int:
    """Rows of [B, M, ...] to run at a time. Images and tokens swell inside a network; vectors don't."""
    is_vectors = x.ndim == 3 and x.is_floating_point()
    return max((8192 if is_vectors else 128) // len(x), 8)


@torch.no_grad()
def predict(adapted: Adapted, features: Tensor) -> Beliefs:
    """Beliefs about features [B, M, ...], worked out in chunks of bounded memory."""
    beliefs = concatenated([adapted(chunk) for chunk in features.split(_chunk_rows(features), 1)])
    require_finite(beliefs)
    return beliefs
