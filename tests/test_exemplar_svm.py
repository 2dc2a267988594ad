import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.optimize import nnls
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import writerid_fast as wf
from tests.gpu import on_devices
from writerid_fast.encoding import choose_c, exemplars
from writerid_fast.encoding.exemplars import DEFAULT_C, Exemplars
from writerid_fast.kernels.exemplar import newton
from writerid_fast.kernels.runtime import threads


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def exact_features(negatives, queries, C):
    """From each query's own dual problem, by Lawson and Hanson's method in float64."""
    count, features = len(negatives), []
    for query in queries:
        signed = np.vstack([-np.column_stack([negatives, np.ones(count)]), np.append(query, 1)])
        root = np.linalg.cholesky(signed @ signed.T + np.diag([count] * count + [1]) / (C * (count + 1)))
        features.append(nnls(root.T, np.linalg.solve(root, np.ones(count + 1)), maxiter=10_000)[0] @ signed[:, :-1])
    return unit(np.array(features))


def assert_exact(backend, negatives, queries, C):
    negatives, queries = negatives.astype("f4"), queries.astype("f4")
    got = backend.get(Exemplars(backend.put(negatives), C).transform(backend.put(queries)))
    assert np.linalg.norm(got - exact_features(negatives, queries, C), axis=1).max() < 2e-3


@pytest.mark.parametrize("C", [1e-5, 0.2, 10, 1e4])
def test_the_shared_inverse_alone_solves_page_vectors(backend, rng, monkeypatch, C):
    monkeypatch.delattr(newton, "solve_weights")
    x = unit(rng.standard_normal((52, 60)) + 0.3)
    assert_exact(backend, x[:43], x[43:], C)


@on_devices
@pytest.mark.parametrize("C", [1e-5, 0.1, 1e4])
@pytest.mark.parametrize(
    ("shape", "scale", "offset"),
    [
        ((30, 32_000), 0.01, 0),
        ((200, 3), 1, 0),
        ((90, 17), 30, 0),
        ((40, 50), 1e-3, 0),
        ((40, 50), 1, 200),
        ((40, 50), 0.01, 50),
        ((1, 5), 1, 0),
    ],
)
def test_any_shape_scale_and_offset(backend, rng, shape, scale, offset, C):
    negatives, queries = (scale * rng.standard_normal((rows, shape[1])) + offset for rows in (shape[0], 3))
    assert_exact(backend, negatives, queries, C)


@on_devices
@pytest.mark.parametrize("C", [1, 1e4])
def test_queries_that_are_negatives_or_that_need_no_weight(backend, rng, C):
    negatives = unit(rng.standard_normal((50, 60)) + 1)
    negatives[1] = negatives[0]
    assert_exact(backend, negatives, np.vstack([negatives[:3], -50 * negatives.mean(axis=0)]), C)


@on_devices
@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_matches_linear_svc(backend, rng, C):
    x = unit(rng.standard_normal((84, 70)) + 0.2)
    svc = LinearSVC(C=C, class_weight="balanced", tol=1e-8, dual=False)
    expected = [svc.fit(np.vstack([x[:80], query]), np.arange(81) == 80).coef_[0] for query in x[80:]]
    got = backend.get(wf.ExemplarSVM(C, device=backend.device).fit(backend.put(x[:80])).transform(backend.put(x[80:])))
    assert (got * unit(np.array(expected))).sum(axis=1).min() > 0.99999


def test_a_query_has_the_same_bits_in_any_batch(backend, rng, monkeypatch):
    count = 11 if backend.name == "shim" else 150
    x = unit(rng.standard_normal((33 + count, 20), np.float32))
    x[35], x[36] = x[0], 0  # one for Newton's method, and one that is no page
    prepared, queries = Exemplars(backend.put(x[:33]), 1e3), backend.put(x[33:])
    with threads.limit(1):
        together = backend.get(prepared.transform(queries))
    assert not together[3].any()
    monkeypatch.setattr(exemplars, "_VALUES_PER_BLOCK", 33 * 70)
    with threads.limit(3):
        np.testing.assert_array_equal(backend.get(prepared.transform(queries[::-1]))[::-1], together)
    for row in (1, 2, count - 1):
        np.testing.assert_array_equal(backend.get(prepared.transform(queries[row : row + 1]))[0], together[row])


@parametrize_with_checks([wf.ExemplarSVM(1.0, device="cpu")])
def test_follows_scikit_learn_conventions(estimator, check):
    check(estimator)


@on_devices
def test_answers_in_kind_and_keeps_its_own_negatives(backend, rng):
    x = torch.from_numpy(rng.standard_normal((20, 8), np.float32)).to(backend.device)
    svm = wf.ExemplarSVM(device=backend.device).fit(x[:15])
    features = svm.transform(x[15:])
    x[:15] = 0
    assert torch.equal(pickle.loads(pickle.dumps(svm)).transform(x[15:]), features)
    assert svm.C_ == DEFAULT_C
    assert svm.transform(x[:0]).shape == (0, 8)


def test_names_bad_input():
    x = np.eye(3)
    with pytest.raises(ValueError, match="C must be positive"):
        Exemplars(x, 0)
    with pytest.raises(ValueError, match="negatives must not be empty"):
        Exemplars(x[:0])
    with pytest.raises(ValueError, match="queries have 2 columns, but the negatives have 3"):
        Exemplars(x).transform(x[:, :2])
    with pytest.raises(ValueError, match="queries must be finite"):
        Exemplars(x).transform(x * np.nan)
    with pytest.raises(ValueError, match="3 vectors but 2 writers"):
        choose_c.choose_c(x, "ab")
    with pytest.raises(ValueError, match="at least 2 writers with 2 pages or more, but there are 1"):
        choose_c.choose_c(np.eye(5), ["a", "a", "b", None, None])


def test_folds_share_no_writer():
    writers = [*"aaaabbbccdd", None, None, "e", np.nan]
    first, second = choose_c.writer_folds(writers, seed=1)
    assert sorted(first + second) == list(range(15))
    assert {writers[row] for row in first} & {writers[row] for row in second} <= {None}
    assert abs(len(first) - len(second)) <= 1


@on_devices
def test_validation_finds_the_c_that_removes_a_nuisance(backend, rng):
    writers = np.arange(120) // 3
    x = rng.standard_normal((40, 30))[writers] + 0.5 * rng.standard_normal((120, 30))
    x[:, :2] += 8 * rng.standard_normal((120, 2))  # shared by all writers, so a larger C learns to ignore it
    svm = wf.ExemplarSVM(device=backend.device).fit(backend.put(unit(x)), writers)
    assert list(svm.scores_) == list(choose_c.CANDIDATES)
    assert svm.scores_[svm.C_] == max(svm.scores_.values()) > svm.scores_[1e-5] + 20
    assert choose_c.best_c(dict.fromkeys(choose_c.CANDIDATES, 100.0)) == DEFAULT_C


def test_validation_whitens_by_the_negatives_alone(rng):
    x, writers, seen = rng.standard_normal((24, 40)), list(np.arange(24) // 2), []

    def fit_whitening(rows):
        seen.append(rows)
        return wf.Whitening(device="cpu").fit(rows)

    choose_c.validation_scores(x, writers, 0, fit_whitening, [1.0])
    np.testing.assert_array_equal(seen, [x[fold] for fold in choose_c.writer_folds(writers, 0)[::-1]])


def test_encoding_loads_without_scikit_learn():
    modules = ", ".join(f"writerid_fast.encoding.{name}" for name in ("choose_c", "encoders", "projection"))
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; sys.exit('sklearn' in sys.modules)"], check=True)
