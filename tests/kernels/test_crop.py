import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast.kernels.crop import crop_patches


def naive_crop(image, points, size, fill):
    patches = np.full((len(points), size, size), fill, image.dtype)
    for index, row, column in np.ndindex(patches.shape):
        x, y = (round(float(value)) - size // 2 for value in points[index])
        if 0 <= y + row < image.shape[0] and 0 <= x + column < image.shape[1]:
            patches[index, row, column] = image[y + row, x + column]
    return patches


@given(
    shape=st.tuples(st.integers(0, 50), st.integers(0, 50)),
    count=st.integers(0, 8),
    size=st.sampled_from([1, 5, 8, 32, 37]),
    dtype=st.sampled_from([np.uint8, np.float16, np.float32, np.int64]),
    fill=st.sampled_from([0, 255]),
)
def test_matches_a_naive_loop(backend, rng, shape, count, size, dtype, fill):
    image, points = rng.integers(0, 255, shape).astype(dtype), rng.uniform(-25, 75, (count, 2))
    patches = backend.get(crop_patches(backend.put(image), backend.put(points), size, fill))
    np.testing.assert_array_equal(patches, naive_crop(image, points, size, fill), strict=True)


def test_pads_at_the_edge_and_far_outside(backend, rng):
    image = rng.integers(0, 255, (40, 90), np.uint8)[:, ::2]
    points = np.array([[0, 0], [44, 39], [2.5, 3.5], [1e30, 5], [5, -1e30], [2**32, 2**32]])
    patches = backend.get(crop_patches(backend.put(image), points))
    np.testing.assert_array_equal(patches, naive_crop(image, points, 32, 255))


def test_threads_keep_the_order(rng):
    image, points = rng.integers(0, 255, (60, 60), np.uint8), rng.integers(0, 60, (5000, 2))
    np.testing.assert_array_equal(crop_patches(image, points, 3)[:, 1, 1], image[points[:, 1], points[:, 0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": np.zeros((4, 4, 3))}, "image must have 2"),
        ({"points": np.zeros((3, 4))}, "two columns"),
        ({"points": [[1, np.nan]]}, "points must be finite"),
        ({"size": 0}, "size must be"),
        ({"size": 2.5}, "size must be"),
        ({"fill": 300}, "fill is 300"),
    ],
)
def test_refuses_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        crop_patches(**{"image": np.zeros((4, 4), np.uint8), "points": [[1, 1]], **change})
