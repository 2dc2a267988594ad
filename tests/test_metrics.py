import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import writerid_fast as wf
from writerid_fast.ranking import cosines, metrics


def naive(vectors, labels):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = []
    for query, label in enumerate(labels):
        ranking = sorted(set(range(len(labels))) - {query}, key=lambda page: -unit[page] @ unit[query])
        hits = [labels[page] == label for page in ranking] + [False] * 10
        if any(hits):
            precisions = [np.mean(hits[: rank + 1]) for rank, hit in enumerate(hits) if hit]
            hard, soft = [all(hits[:n]) for n in (1, 2, 3, 4)], [any(hits[:n]) for n in (5, 10)]
            rows.append([np.mean(precisions), *hard, *soft, *(np.mean(hits[:n]) for n in (2, 3, 4))])
    return {**dict(zip(metrics.METRICS, 100 * np.mean(rows, axis=0), strict=True)), "queries": len(rows)}


@given(st.integers(2, 40), st.integers(1, 12), st.integers(0, 99), st.sampled_from([1, 100, 1 << 23]))
def test_matches_the_definitions_in_any_block_size(pages, writers, seed, block):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 0, rng.integers(writers, size=pages - 2)]
    vectors = rng.normal(size=(writers, 6))[labels] + rng.normal(size=(pages, 6))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cosines, "_BLOCK_SCORES", block)
        patch.setattr(cosines, "_KEPT_SCORES", block // 3)
        assert wf.evaluate(vectors, labels) == pytest.approx(naive(vectors, labels))


def test_identical_pages_under_different_labels_score_the_same_in_any_order(rng):
    vectors = rng.normal(size=(9, 333)).astype(np.float32)[rng.integers(9, size=61)]
    labels = rng.integers(7, size=61)
    orders = [rng.permutation(61) for _ in range(10)]
    assert all(wf.evaluate(vectors[order], labels[order]) == wf.evaluate(vectors, labels) for order in orders)


def test_copies_count_as_pages_and_other_writers_win_their_ties():
    vectors = [[1, 0], [1, 1], [1, 1], [1, 1], [0, 1]]
    scores = wf.evaluate(vectors, ["a", "a", "b", None, None])
    assert (scores["queries"], scores["map"]) == pytest.approx((2, 100 * (1 / 3 + 1 / 4) / 2))


def test_ties_never_flatter():
    assert wf.evaluate(np.ones((4, 3)), list("aabb"))["top1"] == 0


def test_lone_and_unlabelled_pages_only_distract():
    scores = wf.evaluate([[1, 0], [1, 1], [1, 0.1], [-1, 0], [-1, 0]], ["a", "a", "b", None, None])
    assert (scores["queries"], scores["map"], scores["top1"]) == (2, 50, 0)


def test_pages_that_were_not_encoded_are_misses():
    scores = wf.evaluate([[1, 0], [1, 0.1]], "aa", missing="a")
    assert scores == wf.evaluate([[1, 0], [1, 0.1], [0, 0]], "aaa")
    assert (scores["queries"], scores["map"], scores["top1"]) == pytest.approx((3, 100 / 3, 200 / 3))
    assert wf.evaluate(np.zeros((2, 3)), "aa")["map"] == 0


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scale_does_not_matter_and_input_is_kept(rng, scale):
    vectors, labels = rng.normal(size=(30, 5)).astype(np.float32), np.arange(30) % 6
    scaled = vectors * np.float32(scale)
    scaled.flags.writeable = False
    assert wf.evaluate(scaled, labels) == wf.evaluate(vectors, labels)


@pytest.mark.parametrize(
    ("vectors", "labels", "message"),
    [
        (np.ones(3), "aab", "shape"),
        (np.ones((3, 2)), "aa", "3 vectors but 2 labels"),
        (np.full((2, 2), np.nan), "aa", "finite"),
        (np.ones((2, 2)), "ab", "no writer has two pages"),
        (np.ones((2, 2)), np.ones((2, 1)), "one name or number"),
    ],
)
def test_bad_input_is_named(vectors, labels, message):
    with pytest.raises(ValueError, match=message):
        wf.evaluate(vectors, labels)


def test_labels_become_plain_values():
    class Missing:
        """Like pandas' NA."""

        __hash__ = object.__hash__

        def __eq__(self, other):
            return self

    plain = metrics.plain_labels([np.int64(3), np.array(3), np.str_("a"), np.float32("nan"), Missing(), (1, 2)])
    assert plain == [3, 3, "a", None, None, (1, 2)]
    assert list(map(type, plain[:3])) == [int, int, str]
