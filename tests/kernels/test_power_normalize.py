import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast import kernels


def check(backend, vectors, power):
    vectors = vectors.astype(np.float32)
    truth = np.sign(vectors) * np.abs(vectors.astype(np.float64)) ** power
    truth /= np.maximum(np.linalg.norm(truth, axis=-1, keepdims=True), 1e-300)
    result = backend.get(kernels.power_normalize(backend.put(vectors), power))
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, truth, rtol=9e-6)


@given(
    rows=st.lists(st.integers(0, 9), max_size=2),
    width=st.sampled_from([1, 3, 16, 17, 128, 257, 1028, 6400]),
    power=st.sampled_from([0.5, 1, 0.3]),
)
def test_matches_float64(backend, rows, width, power):
    check(backend, np.random.default_rng(width).normal(size=(*rows, width)), power)


@pytest.mark.parametrize("width", [8201, 40_000])
def test_rows_longer_than_a_block_holds(backend, rng, width):
    check(backend, rng.normal(size=(2, width)), 0.5)


@pytest.mark.parametrize("power", [0.5, 1, 0.3])
def test_zeros_and_extreme_scales(backend, rng, power):
    check(backend, rng.normal(size=(3, 50)) * [[0], [1e-30], [1e37]], power)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("power", [0.5, 0.3])
def test_refuses_what_is_not_finite(backend, value, power):
    vectors = np.ones((3, 40))
    vectors[2, 5] = value
    with pytest.raises(ValueError, match=r"vectors must be finite.*\(2, 5\)"):
        kernels.power_normalize(backend.put(vectors), power)


@pytest.mark.parametrize("power", [0, 1.5, np.nan])
def test_refuses_other_powers(power):
    with pytest.raises(ValueError, match=f"not {power}"):
        kernels.power_normalize(np.ones(3), power)


def test_very_long_rows(backend, rng):
    vectors = (rng.normal(size=(2, 300_004)) * [[1], [1e6]]).astype(np.float32)
    roots = np.sign(vectors) * np.sqrt(abs(vectors), dtype=np.float64)
    result = backend.get(kernels.power_normalize(backend.put(vectors)))
    np.testing.assert_allclose(result, roots / np.linalg.norm(roots, axis=1, keepdims=True), rtol=1e-5)
    vectors[1, -1] = np.nan
    with pytest.raises(ValueError, match="vectors must be finite"):
        kernels.power_normalize(backend.put(vectors))


@pytest.mark.parametrize("scale", [1e-42, 1e-20, 1, 1e35])
def test_any_power_is_precise_at_any_scale(rng, scale):
    vectors = (scale * rng.normal(size=(3, 37)) * rng.integers(2, size=37)).astype(np.float32)
    exact = np.sign(vectors) * abs(vectors.astype(np.float64)) ** 0.3
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    np.testing.assert_allclose(kernels.power_normalize(vectors, 0.3), exact, rtol=5e-6)
