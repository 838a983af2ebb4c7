"""The settings of a fit: how items become features, and which head learns from them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds import Kind, as_kind
from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.encoders.defaults import Names
from fewlabel.encoders.encoder import Encoder, network_input
from fewlabel.errors import FewlabelError
from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout, View
from fewlabel.features.reader import ViewReader
from fewlabel.files import StrPath
from fewlabel.models.devices import encoding_device, resolve_device
from fewlabel.models.guesses import GuessSource
from fewlabel.models.heads import HEADS, VECTOR_HEADS, check_head
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.fitted import FittedHead, PlainHead, ViewHead, chunk_rows
from fewlabel.models.heads.guessed import GuessedHead
from fewlabel.models.heads.learned import LearnedHead
from fewlabel.models.heads.statistics import PoolStatistics
from fewlabel.models.labelled import Labelled
from fewlabel.models.trained import TrainedLearner
from fewlabel.policy.networks import Policy, shipped_policy
from fewlabel.threads import one_blas_thread

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Pipeline:
    """The encoder, then its views or a trained model, then the head. Features are what the head reads."""

    encoder: Encoder
    model: TrainedLearner | None = None
    chosen_head: str | Head = "auto"
    device: torch.device = CPU
    own_policy: Policy | None = None
    views: ViewReader | None = None
    encoding_device: torch.device | None = None

    @classmethod
    def build(
        cls,
        inputs: Inputs,
        model: TrainedLearner | None,
        head: str | Head,
        encoder: Names | None,
        device: str,
        policy: Policy | StrPath | None = None,
        image_size: int | None = None,
    ) -> "Pipeline":
        check_head(head, None)
        if model is not None:
            if reads_views(head) and head != "auto":
                raise FewlabelError(f"The head {head} takes no trained model. Leave out one of the two.")
            return cls(model.encoder.moved_to(str(encoder)) if encoder else model.encoder, model, head).on(
                device, policy
            )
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
            of = as_kind(kind or "classes")
            return of.head if self.views else VECTOR_HEADS.get(of.form, of.head)
        # The pool head does better than a plain mean on the wide embedding of a pretrained encoder.
        needs = model.learner.needs(model.kind)
        keeps_geometry = model.blueprint.backbone in ("linear", "fine-tuned") and needs.metric and not needs.adapted
        wide = model.learner.options.width >= EMBEDDING_WIDTH
        return VECTOR_HEADS[model.kind.form] if keeps_geometry and wide else "model"

    @property
    def learner_adapts(self) -> bool:
        return self.resolved_head(None) == "model"

    def head(self, kind: str) -> Head | type[ViewHead]:
        if self.model is not None and self.model.kind.form != as_kind(kind).form:
            raise FewlabelError(f"The model was trained for {self.model.kind}, but these labels are {kind}.")
        check_head(head := self.resolved_head(kind), kind)
        if isinstance(head, Head):
            return head
        if self.model is not None and head == "model":
            return LearnedHead(self.model)
        if not issubclass(cls := HEADS[head], ViewHead):
            return cls(self.policy)
        if self.views is None:
            raise FewlabelError(f"The head {head} cannot start from that earlier predictor. Leave out one of the two.")
        return cls

    def statistics(
        self,
        pool: Features,
        originals: Tensor | None = None,
        has_tasks: bool = False,
        sources: Sequence[GuessSource] = (),
    ) -> PoolStatistics:
        """`originals` [n] is false on the copies of other items."""
        originals = torch.ones(len(pool), dtype=torch.bool, device=self.device) if originals is None else originals
        layout = self.views.layout if self.views else RowLayout((), 0)
        return PoolStatistics(pool, originals, layout, self.policy, has_tasks, sources)

    @torch.no_grad()
    @one_blas_thread
    def fit(self, kind: Kind, pool: PoolStatistics, labelled: Labelled, earlier: Any = None) -> FittedHead:
        """The one way to fit. A head that was fitted `earlier`, to more of these labels, spares some of the work."""
        if isinstance(head := self.head(kind), Head):
            return self.plain(head, head.fit(pool.of_head(head), labelled.examples()), labelled.y)
        fitted = head.fit(pool, labelled, earlier.base if isinstance(earlier, GuessedHead) else earlier)
        return GuessedHead.over(fitted, pool, labelled) if pool.sources else fitted

    def plain(self, head: Head, state: Any, y: np.ndarray) -> PlainHead:
        return PlainHead(head, state, y, self.model, self.learner_adapts)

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
        return self.views(self.encoder, inputs, device).to(self.device)

    def conformed(self, inputs: Inputs) -> Inputs:
        """With numbers where another task's words have made a column one of text."""
        return inputs.with_numbers([name for name, type in self.encoder.schema.items() if type == "number"])

    def without_unlabelled_levels(self, labelled: Features) -> "Pipeline":
        """Without the names of the rare categories that no labelled item has, which would give other items away."""
        descriptions = dict(self.encoder.descriptions)
        for view in self._categories():
            known, used = descriptions[view.column], np.count_nonzero(labelled.rows[:, view.span], axis=0)
            levels = [None if n in known.get("rare", ()) and not used[n] else y for n, y in enumerate(known["levels"])]
            descriptions[view.column] = known | {"levels": levels}
        return replace(self, encoder=replace(self.encoder, descriptions=descriptions))

    def blanked(self, features: Features) -> Features:
        """Features that were made with all the levels, as this pipeline makes them."""
        described = ((view, self.encoder.descriptions[view.column]["levels"]) for view in self._categories())
        gone = [view.start + n for view, levels in described for n, level in enumerate(levels) if level is None]
        return (
            replace(features, values=features.values.index_fill(1, torch.tensor(gone, device=self.device), 0))
            if gone
            else features
        )

    def _categories(self) -> list[View]:
        return [view for view in self.views.layout.of_type("levels") if view.name == view.column] if self.views else []

    @torch.no_grad()
    def features_of(self, encoded: Tensor) -> Tensor:
        """[N, ...] from what the encoder gave."""
        if self.model is None:
            return encoded.to(self.device)
        learner, parts = self.model.learner, []
        for chunk in encoded.split(chunk_rows(encoded[None])):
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
        rows, mask = chunk_rows(features), features.new_ones(features.shape[:2], dtype=torch.bool)
        chunks = zip(features.split(rows, 1), mask.split(rows, 1), strict=True)
        parts = [self.model.learner.embed(*chunk) for chunk in chunks]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)


def reads_views(head: str | Head) -> bool:
    """Without a trained model."""
    return isinstance(head, str) and (head == "auto" or issubclass(HEADS.get(head, Head), ViewHead))
