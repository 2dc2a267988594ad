import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast import kernels


def shares(centre, step, length):
    """How much of each of a patch's pixels each pixel of the image covers, along one axis."""
    box = max(step, 1)
    starts, pixels = centre + (np.arange(32)[:, None] - 15.5) * step - box / 2, np.arange(length)
    return np.maximum(np.minimum(pixels + 1, starts + box) - np.maximum(pixels, starts), 0) / box


def oracle(image, point, step):
    return 255 - shares(point[1], step, image.shape[0]) @ (255.0 - image) @ shares(point[0], step, image.shape[1]).T


@given(st.integers(0, 90), st.integers(0, 90), st.lists(st.integers(2, 200), min_size=1, max_size=3))
def test_matches_the_oracle(backend, height, width, thirty_seconds):
    rng, steps = np.random.default_rng(height), np.array(thirty_seconds) / 32
    image, points = rng.integers(256, size=(height, width), dtype=np.uint8), rng.integers(-2000, 7000, (5, 2)) / 64
    patches = backend.get(kernels.zoom_patches(backend.put(image), backend.put(points), steps))
    expected = [oracle(image, point, steps[i % len(steps)]) for i, point in enumerate(points)]
    np.testing.assert_allclose(patches, expected, atol=0.5 + 1e-9, rtol=0)


def test_gives_the_bits_of_the_cpu(backend, rng):
    image, points = rng.integers(256, size=(50, 60), dtype=np.uint8), rng.uniform(0, 60, (200, 2))
    steps = rng.uniform(0.1, 3, 7)
    patches = kernels.zoom_patches(backend.put(image), backend.put(points[:14]), steps)
    np.testing.assert_array_equal(backend.get(patches), kernels.zoom_patches(image, points, steps)[:14])


def test_a_step_of_one_crops(rng):
    image, points = rng.integers(256, size=(50, 60), dtype=np.uint8), rng.integers(-20, 80, (200, 2))
    np.testing.assert_array_equal(kernels.zoom_patches(image, points, 1), kernels.crop_patches(image, points))


def test_the_largest_step_does_not_overflow(backend):
    patches = kernels.zoom_patches(backend.put(np.zeros((1024, 1024), np.uint8)), np.array([[512, 512]]), 32)
    assert not patches.any()


@pytest.mark.parametrize(
    ("points", "steps", "cause"),
    [([[0, 0]], bad, "steps must") for bad in (0, 33, np.nan, [], [[1]])]
    + [([[np.nan, 0]], 1, "finite"), ([[1e9, 0]], 1, "finite"), ([[1, 2, 3]], 1, "two columns")],
)
def test_refuses_bad_input(points, steps, cause):
    with pytest.raises(ValueError, match=cause):
        kernels.zoom_patches(np.zeros((4, 4), np.uint8), points, steps)
