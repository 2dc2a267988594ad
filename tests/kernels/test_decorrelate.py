import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast.kernels.decorrelate import decorrelate
from writerid_fast.kernels.decorrelate.plain import plain_decorrelate


def with_singular_values(values, seed=0):
    """A matrix, and the orthogonal one nearest to it."""
    left, right = np.linalg.qr(np.random.default_rng(seed).normal(size=(2, len(values), len(values))))[0]
    return ((left * values) @ right).astype(np.float32), left @ right


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("size", [1, 2, 17, 40, 64, 70, 88, 100, 200])
def test_sizes(backend, size):
    w, expected = with_singular_values(np.geomspace(1, 0.01, size))
    assert error(backend.get(decorrelate(backend.put(w))), expected) < 1e-5


@given(st.integers(1, 30), st.floats(0, 2), st.integers(-25, 25))
def test_any_spread_and_scale(backend, size, decades, exponent):
    w, expected = with_singular_values(np.logspace(0, -decades, size) * 10.0**exponent)
    assert error(backend.get(decorrelate(backend.put(w))), expected) < 1e-5


@pytest.mark.parametrize("smallest", [1e-3, 1e-6, 0])
def test_nearly_singular_input_comes_out_orthogonal(backend, smallest):
    w, _ = with_singular_values(np.r_[np.ones(19), smallest])
    for got in backend.get(decorrelate(backend.put(w))), plain_decorrelate(w):
        assert error(got @ got.T, np.eye(20)) < 1e-5


def test_refuses_a_matrix_that_is_not_square():
    with pytest.raises(ValueError, match=r"square.*\(2, 3\)"):
        decorrelate(np.ones((2, 3)))
