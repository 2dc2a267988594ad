import numpy as np
import pytest

import writerid_fast as wf
from writerid_fast.ranking import adapt, fit_on_collection, fit_soft_whitening

METHODS = ["mutual", "reciprocal", "sgr"]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def hands(rng, writers, pages_each, likeness=0.3, scanner=0.0, width=1500):
    labels = np.repeat(np.arange(writers), pages_each)
    hand, noise, scanners = (unit(rng.normal(size=(n, width))) for n in (writers, len(labels), 3))
    rows = likeness**0.5 * hand[labels] + (1 - likeness) ** 0.5 * noise
    return unit(rows + scanner * scanners[rng.integers(3, size=len(labels))]), labels


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
@pytest.mark.parametrize("directions", [3, None])
@pytest.mark.parametrize("n_changes", [0, 5])
def test_soft_whitening_matches_its_formula(rng, shape, directions, n_changes):
    x, changes, queries = (rng.normal(size=(n, shape[1])) for n in (shape[0], n_changes, 4))
    variances, axes = np.linalg.eigh(np.cov(x.T, bias=True) + changes.T @ changes / max(1, n_changes))
    factors = np.sqrt(0.1 / (variances.clip(0) + 0.1))
    factors[: -(directions or len(factors))] = 1
    whitening = fit_soft_whitening(x, 0.1, directions, changes=changes)
    expected = unit((queries - x.mean(axis=0)) @ (axes * factors) @ axes.T)
    np.testing.assert_allclose(whitening.transform(queries), expected, atol=1e-5)
    np.testing.assert_array_equal(whitening.transform(queries[:1]), whitening.transform(queries)[:1])


def test_the_published_methods_match_their_formulas(rng):
    x, _ = hands(rng, 5, 4)
    cosines = x @ x.T
    near = np.argsort(np.argsort(np.eye(20) * 9 - cosines)) < 2
    likeness = np.exp(-((1 - cosines) ** 2) / 0.4)
    np.testing.assert_allclose(wf.rerank(x, "reciprocal"), unit(x + (near & near.T) @ x), atol=1e-6)
    np.testing.assert_allclose(wf.rerank(x, "sgr"), unit(likeness + (near * cosines) @ likeness), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_reranking_ignores_the_order_even_among_copies(rng, method):
    x = hands(rng, 8, 3)[0][[*range(24), 0, 0, 0]]
    x[5] = 0
    order = rng.permutation(len(x))
    straight, shuffled = wf.rerank(x, method)[order], wf.rerank(x[order], method)
    np.testing.assert_allclose(shuffled @ shuffled.T, straight @ straight.T, atol=1e-5)
    assert not shuffled[order == 5].any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pages", [0, 1, 2])
def test_reranking_takes_any_number_of_pages(rng, method, pages):
    assert len(wf.rerank(rng.random((pages, 5)), method)) == pages


def test_adapting_sees_past_a_scanner(rng):
    x, labels = hands(rng, 40, 4, likeness=0.2, scanner=0.45)
    assert wf.evaluate(x, labels)["map"] < 70 and wf.evaluate(adapt(x), labels)["map"] > 95


@pytest.mark.parametrize(("writers", "pages_each"), [(1, 2), (2, 2), (15, 2), (2, 150), (6, 50)])
def test_adapting_spoils_neither_tiny_collections_nor_prolific_hands(rng, writers, pages_each):
    x, labels = hands(rng, writers, pages_each)
    assert wf.evaluate(adapt(x), labels)["map"] > 99


def test_three_pages_keep_their_cosines(rng):
    x, _ = hands(rng, 1, 3)
    whitened = fit_on_collection(x).transform(x)
    np.testing.assert_allclose(whitened @ whitened.T, x @ x.T, atol=0.12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: wf.rerank(np.eye(3), "best"), "mutual, reciprocal, sgr"),
        (lambda: wf.rerank(np.ones(3)), "shape"),
        (lambda: adapt(np.full((3, 3), np.nan)), "finite"),
        (lambda: adapt(np.ones((0, 3))), "empty"),
        (lambda: fit_soft_whitening(np.eye(3), 0), "positive"),
        (lambda: fit_on_collection(np.eye(3)).transform(np.eye(4)), r"\(n, 3\)"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
