"""Which items to ask for next: a strategy's picks, and items drawn by chance."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch

from fewlabel.data.episodes import NO_ROW
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.modelling.hints import described
from fewlabel.modelling.modeller import Modeller
from fewlabel.modelling.offer import Offer, Query
from fewlabel.modelling.targets import evidence_share, relevance
from fewlabel.selection.finding import likely_members
from fewlabel.selection.picking import best
from fewlabel.selection.sampling import draw, random_places
from fewlabel.selection.strategies import make_strategy
from fewlabel.selection.strategies.base import Strategy

AUDIT_FRAME = 20_000  # a random part of a larger pool keeps an audit quick
AUDIT, AT_RANDOM = "audit: drawn at random to estimate accuracy", "check: drawn at random to test the model"


class Asker:
    """For one request. What it has given out counts as pending for the rest of that request."""

    def __init__(self, modeller: Modeller) -> None:
        self.modeller, self.pool, self.rng = modeller, modeller.pool, modeller.encoding.rng
        self._asked: list[Any] = []

    def ask(self, quotas: Mapping[Any, int], strategy: str | Strategy = "auto") -> list[Query]:
        """So many items of each task."""
        self.modeller.encoding.make_room(quotas)
        queries = []
        for family in self.modeller.families(quotas):
            offer = Offer(family, self._asked)
            for task in (task for task in family.tasks if quotas.get(task)):
                queries += self._batch(offer, family.pool.rows_by_task[task], quotas[task], strategy)
        return self._given_out(queries)

    def ask_across(self, total: int, strategy: str | Strategy = "auto") -> list[Query]:
        """So many items in all. A family gets what equal depth for all tasks would give it, to spend where it pays."""
        shares, queries = self._equal_depth(total), []
        self.modeller.encoding.make_room(shares)
        for family in self.modeller.families(shares):
            n, rows = sum(shares[task] for task in family.tasks), np.arange(len(family.pool.data))
            queries += self._batch(Offer(family, self._asked), rows, n, strategy)
        return self._given_out(queries)

    def audit(self, quotas: Mapping[Any, int]) -> list[Query]:
        """A sample of each task, which leans to the items that the model is least sure of."""
        self.modeller.encoding.make_room(quotas)
        queries = []
        for family in self.modeller.families(quotas):
            offer = Offer(family, self._asked)
            for task in (task for task in family.tasks if quotas.get(task)):
                queries += self._drawn(offer, family.pool.rows_by_task[task], quotas[task], AUDIT)
        return self._given_out(queries)

    def find(self, task: Any, name: Any, n: int, examples: Sequence[Any] = ()) -> list[Query]:
        """The likeliest members of a class, of all the items."""
        self.modeller.encode(everything=True)
        pool, kind = (family := self.modeller.family(task)).pool, family.kind
        if not kind.has_classes or (pool.listed and name not in pool.listed):
            raise FewlabelError(f"There is no class {name!r} to find. {suggestion(name, family.classes)}")
        members = None
        if name in family.classes:
            members = family.labelled.features[family.labelled.outputs()[:, family.classes.index(name)] > 0.5].values
        is_labelled = name in family.counts()
        parts = [members, described(pool.pipeline, name, examples) if len(examples) or not is_labelled else None]
        if not (parts := [part for part in parts if part is not None and len(part)]):
            raise FewlabelError(
                f"To find {name!r}, label one such item first, or give an example (examples=, or --example)."
            )
        offer, known = Offer(family, self._asked), pool.pipeline.vectors(torch.cat(parts)[None])[0]
        eligible = offer.eligible() & offer.marks(pool.rows_by_task[task])
        outlook = offer.outlook(slice(None))
        scores = likely_members(outlook, known, family.classes.index(name) if is_labelled else None, eligible)
        rows = best(scores, eligible, n, self.rng)[0].cpu().numpy()
        return self._given_out(offer.queries(rows[rows != NO_ROW], f"find: it looks like {name}"))

    def _batch(self, offer: Offer, rows: np.ndarray, n: int, strategy: str | Strategy) -> list[Query]:
        """The random items are drawn first, so that they are a fair sample of all that is open."""
        family, n = offer.family, min(n, len(rows))
        chosen = _named(strategy, family.kind) if isinstance(strategy, str) else make_strategy(strategy, family.kind)
        share = chosen.random_share and max(chosen.random_share, evidence_share(family))
        is_learned = family.pool.pipeline.learner_adapts and not self.pool.setup.target
        places = random_places(offer.count, n, len(family.classes), share, is_learned)
        drawn = self._drawn(offer, rows, int(places.sum()), AT_RANDOM) if places.any() else []
        picks = []
        if n > len(drawn):
            part = slice(None) if len(rows) == len(family.pool.data) else rows
            picker, outlook = offer.picker(part), offer.outlook(part)
            picked = picker.pick(
                chosen, outlook, offer.taken[:, part], n - len(drawn), self.rng, offer.eligible()[:, part]
            )
            name, found = strategy if isinstance(strategy, str) else type(strategy).__name__, picked[0].cpu().numpy()
            picks = offer.queries(rows[found[found != NO_ROW]], f"{name}: {chosen.explain(outlook)}")
        for place, query in zip(np.flatnonzero(places), drawn, strict=False):
            picks.insert(place, query)
        return picks

    def _drawn(self, offer: Offer, rows: np.ndarray, n: int, reason: str) -> list[Query]:
        """A batch's random items have even chances, unless there is a target to show."""
        family, (frame, sizes) = offer.family, offer.frame(rows)
        if not len(frame):
            return []
        kept = self.rng.permutation(len(frame))[: max(AUDIT_FRAME, n)]
        reach, frame, sizes = len(kept) / len(frame), frame[kept], sizes[kept]
        worth, order = np.ones(len(frame)), np.arange(len(frame))
        if (reason == AUDIT or self.pool.setup.target) and family.can_predict:
            made = family.model.corrected(family.head.distribution(family.pool.features[frame]))
            expected, worth = made.expected(), relevance(family, made) + 1e-12
            order = np.lexsort([expected.max(1), expected.argmax(1)])
        places, chances = draw(sizes, worth, order, n, self.rng)
        weights = len(places) * sizes[places] / sizes.sum() / chances
        tasks = {self.pool.task_of(item) for item in family.pool.data.ids[frame[places]]}
        reach *= len(rows) / max(len(rows), sum(len(self.modeller.encoding.rows_by_task[task]) for task in tasks))
        where: dict[str, Any] = {"where": sorted(self.pool.layout.where)} if self.pool.layout.where else {}
        where |= {"across": True} if len(family.tasks) > 1 and len(rows) == len(family.pool.data) else {}
        return [
            replace(
                q,
                weight=float(w),
                facts={"chance": float(p * reach), "of": self.pool.sizes[self.pool.task_of(q.item)], **where},
            )
            for q, w, p in zip(offer.queries(frame[places], reason), weights, chances, strict=True)
        ]

    def _given_out(self, queries: list[Query]) -> list[Query]:
        """With the model's forecast, which their labels will test."""
        snapshot, forecasts = self.pool.snapshot, dict[Any, Any]()
        for family, items in self.modeller.by_family(query.item for query in queries):
            if len(family.rows) > 1:
                made = family.uncalibrated(np.array([family.pool.row_of[item] for item in items]))
                forecasts |= dict(zip(items, made.forecasts(family.classes), strict=True))
        self._asked += [query.item for query in queries]
        then = {"kind": self.modeller.kind} | ({"renames": len(snapshot.renames)} if snapshot.renames else {})

        def facts(query: Query) -> dict[str, Any]:
            forecast = {"forecast": forecasts[query.item], **then} if query.item in forecasts else {}
            return {"turn": len(snapshot.asked), **query.facts, **forecast}

        return [replace(query, facts=facts(query)) for query in queries]

    def _equal_depth(self, total: int) -> Counter[Any]:
        labels, tasks = self.modeller.labels, self.pool.tasks
        taken = Counter(map(self.pool.task_of, {*labels.given, *labels.pending, *self._asked}))
        closed = {*labels.given, *labels.pending, *labels.skipped, *self._asked}
        gone = Counter(map(self.pool.task_of, filter(self.pool.is_wanted, closed)))
        turns = (
            (taken[task] + n, tie, task)
            for tie, task in zip(self.rng.random(len(tasks)), tasks, strict=True)
            for n in range(min(self.pool.sizes[task] - gone[task], total))
        )
        return Counter(task for *_, task in heapq.nsmallest(total, turns, key=lambda turn: turn[:2]))


@cache
def _named(strategy: str, kind: str) -> Strategy:
    """One instance, by which a picker knows that its state still holds."""
    return make_strategy(strategy, kind)
