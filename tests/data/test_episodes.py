from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewlabel import Dataset, DataWarning, FewlabelError
from fewlabel.data.episodes import EpisodeSampler


def draw(data, context, query, *, count=30, balanced=True, **options):
    rng = np.random.default_rng(0)
    episodes = EpisodeSampler(data, rng, **options).draw(count, context, query, rng, balanced=balanced)
    return [(c[c >= 0], q[q >= 0]) for c, q in zip(episodes.context, episodes.query, strict=True)]


def numbers(task, **columns):
    return Dataset(np.arange(len(task))[:, None], np.arange(len(task)) + 0.5, task, **columns)


def test_balanced_episodes_are_n_way_k_shot(blobs):
    data = blobs(classes=8)
    for context, query in draw(data, 6, 12, by_class=True, ways=3):
        assert sorted(Counter(data.y[context]).values()) == [2, 2, 2]
        assert Counter(data.y[query]) == Counter(2 * data.y[context].tolist())
        assert len(set(data.y[context[:3]])) == 3 and not set(context) & set(query)


def test_imbalanced_candidates_follow_the_papers_recipe(blobs):
    data = blobs(classes=6, each=300)
    counts = np.array(
        [sorted(Counter(data.y[c]).values()) for c, _ in draw(data, 250, 0, count=400, by_class=True, balanced=False)]
    )
    assert counts.shape == (400, 5) and set(counts.sum(1)) == {250}
    offered = np.sort(np.ceil(100 * np.random.default_rng(1).random((20000, 5))), 1)
    np.testing.assert_allclose(counts.mean(0), 250 * (offered / offered.sum(1, keepdims=True)).mean(0), atol=2.5)


@given(st.lists(st.integers(2, 40), min_size=1, max_size=6), st.integers(1, 12), st.integers(1, 12))
def test_ragged_tasks_give_disjoint_sides_from_one_task(sizes, context_size, query_size):
    data = numbers(np.repeat(np.arange(len(sizes)), sizes))
    for context, query in draw(data, context_size, query_size, by_class=False):
        rows = [*context, *query]
        [task] = set(data.task[rows])
        assert len(set(rows)) == len(rows) == min(sizes[task], context_size + query_size)
        assert 1 <= len(context) <= context_size and 1 <= len(query) <= query_size


def test_every_row_of_a_huge_task_can_be_drawn():
    rows = np.concatenate([c for c, _ in draw(numbers([0] * 5000), 1000, 1, count=100, by_class=False)])
    assert len(set(rows)) == 5000


def test_copies_never_stand_on_both_sides():
    data = Dataset([f"text {n % 6}" for n in range(24)], ["a", "b"] * 12)
    for context, query in draw(data, 4, 4, by_class=True):
        assert not set(data.x[context]) & set(data.x[query])


def test_context_precedes_queries_and_groups_stay_together():
    rng = np.random.default_rng(0)
    task, time, group = np.repeat([0, 1], 40), rng.integers(0, 15, 80), rng.integers(0, 6, 80)
    for context, query in draw(numbers(task, time=time), 5, 5, by_class=False):
        assert time[context].max() < time[query].min()
    for context, query in draw(numbers(task, group=group), 10, 10, by_class=False):
        assert len(query) and not set(group[context]) & set(group[query])
    for context, query in draw(numbers(task, group=group, time=time), 10, 10, by_class=False):
        assert time[context].max() < time[query].min() and not set(group[context]) & set(group[query])


def test_a_fixed_split_keeps_the_first_rows_as_context():
    for context, query in draw(numbers(np.repeat([0, 1], 7)), 3, 4, by_class=False, first=3):
        assert (sorted(context % 7), sorted(query % 7)) == ([0, 1, 2], [3, 4, 5, 6])


def test_what_is_too_small_is_named():
    with pytest.warns(DataWarning, match="left out: lonely"):
        draw(Dataset(np.eye(5), ["a", "a", "b", "b", "lonely"]), 2, 2, by_class=True)
    with pytest.raises(FewlabelError, match="Too small for an episode: p, q"):
        draw(numbers(["p", "q"]), 1, 1, by_class=False)
    with pytest.raises(FewlabelError, match="3 classes need that many; there are 2"):
        draw(Dataset(np.eye(4), ["a", "a", "b", "b"]), 2, 2, by_class=True, ways=3)
