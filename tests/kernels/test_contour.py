import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast import kernels


def oracle(image, count):
    paper = np.pad(image >= 128, 1)
    beside_paper = paper[:-2, 1:-1] | paper[2:, 1:-1] | paper[1:-1, :-2] | paper[1:-1, 2:]
    pixels = sorted(np.argwhere((image < 128) & beside_paper).tolist(), key=lambda at: (at[0] // 16, at[1] // 16, at))
    count = min(count, len(pixels))
    return np.reshape([pixels[(2 * i + 1) * len(pixels) // (2 * count)][::-1] for i in range(count)], (-1, 2))


@given(st.integers(0, 40), st.integers(0, 70), st.integers(0, 60), st.sampled_from([0, 100, 125]), st.integers(0, 99))
def test_matches_the_oracle(backend, height, width, count, darkest, seed):
    image = np.random.default_rng(seed).integers(darkest, 256, (height, width), np.uint8)
    points = backend.get(kernels.contour_points(backend.put(image), count))
    assert points.dtype == np.float32
    np.testing.assert_array_equal(points, oracle(image, count))


def test_a_tall_page_is_shared_among_threads(rng):
    image = rng.integers(256, size=(1100, 49), dtype=np.uint8)
    np.testing.assert_array_equal(kernels.contour_points(image, 500), oracle(image, 500))


@pytest.mark.parametrize("shade", [0, 255])
def test_one_shade_has_no_contour(backend, shade):
    assert kernels.contour_points(backend.put(np.full((20, 20), shade, np.uint8)), 5).shape == (0, 2)


@pytest.mark.parametrize("count", [-1, 2.5, 2**24])
def test_refuses_a_bad_count(count):
    with pytest.raises(ValueError, match="count must be"):
        kernels.contour_points(np.zeros((4, 4), np.uint8), count)
