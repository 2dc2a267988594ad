import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.kernels.test_nearest import all_distances
from writerid_fast import kernels
from writerid_fast.kernels.runtime import threads


def oracle(descriptors, offsets, codebooks):
    sums = np.zeros((len(offsets) - 1, *codebooks.shape))
    for book, centers in enumerate(codebooks.astype(np.float64)):
        labels = all_distances(descriptors, centers).argmin(axis=1)
        for page in range(len(sums)):
            for row in range(offsets[page], offsets[page + 1]):
                sums[page, book, labels[row]] += descriptors[row] - centers[labels[row]]
    return sums.reshape(len(sums), len(codebooks), codebooks[0].size)


def problem(rng, lengths, books, clusters, dims, offset=0):
    offsets = np.cumsum([0, *lengths])
    descriptors, codebooks = (
        (offset + rng.normal(size=shape)).astype(np.float32) for shape in ((offsets[-1], dims), (books, clusters, dims))
    )
    return descriptors, offsets, codebooks


def check(backend, *arrays):
    sums, truth = backend.get(kernels.vlad(*map(backend.put, arrays))), oracle(*arrays)
    assert (sums.dtype, sums.shape) == (np.float32, truth.shape)
    assert np.linalg.norm(sums - truth) <= 1e-6 * np.linalg.norm(truth)


@given(
    lengths=st.lists(st.integers(0, 90), max_size=4),
    books=st.integers(1, 3),
    clusters=st.sampled_from([1, 2, 9, 30]),
    dims=st.sampled_from([1, 3, 17, 64, 132]),
    offset=st.sampled_from([0, 1000]),
)
def test_matches_float64(backend, lengths, books, clusters, dims, offset):
    check(backend, *problem(np.random.default_rng(dims), lengths, books, clusters, dims, offset))


@pytest.mark.parametrize(
    ("lengths", "books", "clusters", "dims"),
    [([1500], 1, 2, 8), ([3] * 40, 2, 100, 4), ([99], 1, 600, 5), ([40], 2, 9, 270), ([300], 11, 9, 4)],
)
def test_other_shapes(backend, rng, lengths, books, clusters, dims):
    check(backend, *problem(rng, lengths, books, clusters, dims))


def test_long_pages_are_summed_in_pieces(backend, rng, monkeypatch):
    monkeypatch.setattr(sys.modules["writerid_fast.kernels.vlad"], "PIECE_ROWS", 64)
    check(backend, *problem(rng, [10, 333, 64, 65], 2, 5, 8))


def test_offsets_may_leave_rows_out(backend, rng):
    descriptors, _, codebooks = problem(rng, [50], 2, 4, 8)
    check(backend, descriptors, np.array([7, 20, 41]), codebooks)


def test_a_page_has_the_same_bits_in_any_batch(backend, rng):
    descriptors, offsets, codebooks = problem(rng, [130, 77, 200], 2, 20, 64)
    descriptors = backend.put(descriptors)
    with threads.limit(1):
        alone = kernels.vlad(descriptors[130:207], [0, 77], codebooks)
    np.testing.assert_array_equal(backend.get(alone)[0], backend.get(kernels.vlad(descriptors, offsets, codebooks))[1])


@pytest.mark.parametrize("name", ["descriptors", "codebooks"])
def test_refuses_nan(backend, rng, name):
    descriptors, offsets, codebooks = problem(rng, [20], 2, 4, 8)
    (descriptors if name == "descriptors" else codebooks)[1, 3] = np.nan
    with pytest.raises(ValueError, match=f"^{name} must be finite"):
        kernels.vlad(backend.put(descriptors), offsets, codebooks)


@pytest.mark.parametrize(
    ("offsets", "width", "message"),
    [
        ([0, 8, 5], 4, "from 8 to 5"),
        ([0, 11], 4, "0 to 11, outside the 10 rows"),
        ([-1, 3], 4, "-1 to 3"),
        ([0.0, 2.5], 4, "integers.*float64"),
        ([0, 10], 5, r"\(10, 4\).*\(2, 3, 5\)"),
    ],
)
def test_refuses_what_does_not_fit(offsets, width, message):
    with pytest.raises(ValueError, match=message):
        kernels.vlad(np.ones((10, 4)), offsets, np.ones((2, 3, width)))


def test_one_centre_sums_all_residuals_and_still_refuses_nan(backend, rng):
    x, center = rng.normal(size=(30, 5)), rng.normal(size=(1, 5))
    sums = backend.get(kernels.vlad(backend.put(x), [0, 10, 30], center))
    np.testing.assert_allclose(sums[:, 0], np.add.reduceat(x - center, [0, 10]), atol=1e-4)
    x[12, 3] = np.nan
    with pytest.raises(ValueError, match="descriptors must be finite"):
        kernels.vlad(backend.put(x), [0, 10, 30], center)
