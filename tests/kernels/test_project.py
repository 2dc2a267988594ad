import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast import kernels
from writerid_fast.kernels.project import centred_product, project_centred
from writerid_fast.kernels.runtime import threads


@given(rows=st.integers(0, 70), columns=st.integers(0, 11), dims=st.sampled_from([1, 7, 32, 100, 2500]))
def test_matches_float64(backend, rows, columns, dims):
    rng = np.random.default_rng(dims)
    x, components = rng.normal(size=(rows, dims)), rng.normal(size=(columns, dims))
    result = backend.get(kernels.project(backend.put(x), backend.put(components)))
    np.testing.assert_allclose(result, x @ components.T, atol=2e-6 * dims**0.5)


@pytest.mark.parametrize("dims", [45, 2500])
def test_a_row_has_the_same_bits_in_any_batch(backend, rng, dims):
    x, components = backend.put(rng.normal(size=(13, dims))), backend.put(rng.normal(size=(5, dims)))
    together, alone = (backend.get(kernels.project(rows, components)) for rows in (x, x[6:7]))
    np.testing.assert_array_equal(together[6], alone[0])


def test_refuses_nan_and_unequal_widths(backend):
    with pytest.raises(ValueError, match="components must be finite"):
        kernels.project(backend.put(np.ones((2, 3))), np.full((2, 3), np.nan))
    with pytest.raises(ValueError, match="3 columns but components has 4"):
        kernels.project(backend.put(np.ones((2, 3))), np.ones((2, 4)))


@pytest.mark.parametrize("shape", [(3000, 5, 1030), (2, 1503, 1030), (4001, 17, 67)])
def test_threads_share_rows_or_components_without_changing_a_bit(rng, shape):
    rows, columns, dims = shape
    x, components = rng.normal(size=(rows, dims)), rng.normal(size=(columns, dims))
    with threads.limit(1):
        alone = kernels.project(x, components)
    with threads.limit(3):
        np.testing.assert_array_equal(kernels.project(x, components), alone)
        np.testing.assert_allclose(alone, x @ components.T, atol=1e-4)
        x[-1, 0] = 3e38
        with pytest.raises(ValueError, match="too large for float32"):
            kernels.project(x, components)


@pytest.mark.parametrize("dims", [17, 2100])
def test_a_large_batch_gives_the_bits_of_single_rows(backend, rng, dims):
    rows = 5000 if backend.name == "cuda" else 29  # enough to fill the card
    x, components = (rng.normal(size=(count, dims)).astype(np.float32) for count in (rows, 37))
    together = backend.get(kernels.project(backend.put(x), components))
    np.testing.assert_allclose(together, x.astype(np.float64) @ components.T, atol=1e-5 * dims**0.5)
    np.testing.assert_array_equal(backend.get(kernels.project(backend.put(x[-2:]), components)), together[-2:])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (700, 3, 3), (101, 17, 17), (50, 48, 40), (49, 70, 9), (7, 5, 600)])
def test_centring_on_the_way_changes_no_bit(rng, shape, dtype):
    rows, columns, dims = shape
    x, components = (rng.normal(size=(count, dims)).astype(dtype) for count in (rows, columns))
    mean = x[0] + 1
    np.testing.assert_array_equal(project_centred(x, mean, components), kernels.project(x - mean, components))
    exact = (x - mean).astype("f8") @ components.T
    np.testing.assert_allclose(centred_product(x, mean, components, dtype), exact, atol=2e3 * np.finfo(dtype).eps)
