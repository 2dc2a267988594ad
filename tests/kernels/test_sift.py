import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.cases.keypoints import dark_points, share_within_a_pixel
from writerid_fast.kernels.binarize import binarize
from writerid_fast.kernels.runtime import threads
from writerid_fast.kernels.sift import cpu_levels, cuda, cuda_levels, keypoints, sift_descriptors

from . import sift_oracle

shapes = st.tuples(st.integers(6, 70), st.integers(6, 70))


def blotches(shape, seed=0):
    """Blobs of several sizes, without the symmetry that would leave ties to rounding."""
    rng = np.random.default_rng(seed)
    noise = sum(sigma * cv2.GaussianBlur(rng.normal(size=shape), (0, 0), sigma) for sigma in (1, 2.5, 6))
    return (128 + 130 * noise).clip(0, 255).astype(np.uint8)


def features(backend, image):
    points = keypoints(backend.put(image))
    return backend.get(points), backend.get(sift_descriptors(backend.put(image), points))


@settings(max_examples=6)
@given(shape=shapes, seed=st.integers(0, 99))
def test_keypoints_match_float64(backend, shape, seed):
    image = blotches(shape, seed)
    points = backend.get(keypoints(backend.put(image)))
    assert points.dtype == np.float32
    np.testing.assert_allclose(points, sift_oracle.keypoints(image), atol=5e-3)


@settings(max_examples=6)
@given(shape=shapes, seed=st.integers(0, 99))
def test_descriptors_match_float64_anywhere(backend, shape, seed):
    image, rng = blotches(shape, seed), np.random.default_rng(seed)
    right, bottom, n_octaves = shape[1] - 1, shape[0] - 1, len(list(sift_oracle.octaves(image)))
    points = rng.uniform((0, 0, -1, 0.5), (right, bottom, n_octaves - 1, 3.5), (8, 4)).astype(np.float32)
    points[:, 2] = np.floor(points[:, 2])
    points[:2] = (0, 0, -1, 3.5), (right, bottom, n_octaves - 2, 0.5)
    descriptors = backend.get(sift_descriptors(backend.put(image), backend.put(points)))
    np.testing.assert_allclose(descriptors, sift_oracle.descriptors(image, points), atol=2e-5)


def test_finds_a_dark_blob_at_its_size_but_not_a_bright_one(backend):
    y, x = np.mgrid[:40, :80]
    dark, bright = (np.exp(-((x - centre) ** 2 + (y - 19.6) ** 2) / (2 * 3**2)) for centre in (20.3, 60))
    ((x, y, octave, level),), _ = features(backend, np.rint(128 - 100 * dark + 100 * bright))
    assert (x, y) == pytest.approx((20.3 + 0.25, 19.6 + 0.25), abs=0.1)
    assert 1.6 * 2 ** (octave + level / 3) == pytest.approx(3, rel=0.2)


def test_bright_adds_the_keypoints_of_the_negative(backend):
    image = blotches((50, 64))
    dark, bright = sift_oracle.keypoints(image), sift_oracle.keypoints(255 - image)
    assert min(len(dark), len(bright)) > 3
    expected = np.concatenate([dark, bright])
    expected = expected[np.lexsort(np.rint(expected[:, :2]).T)]
    np.testing.assert_allclose(backend.get(keypoints(backend.put(image), bright=True)), expected, atol=5e-3)


def test_windows_and_threads_change_no_bit(backend, monkeypatch):
    image = blotches((75, 61))
    with threads.limit(1):
        whole = features(backend, image)
    monkeypatch.setattr(cpu_levels, "WINDOW_SHAPE", (30, 44))
    monkeypatch.setattr(cuda_levels, "BAND_PIXELS", 5000)
    with threads.limit(3):
        np.testing.assert_equal(features(backend, image), whole)


def test_skipping_blank_windows_loses_nothing(monkeypatch):
    image = np.full((300, 400), 255, np.uint8)
    image[200:260, 310:390] = blotches((60, 80))
    monkeypatch.setattr(cpu_levels, "WINDOW_SHAPE", (64, 64))
    np.testing.assert_allclose(keypoints(image), sift_oracle.keypoints(image), atol=5e-3)


def test_more_points_than_expected_are_all_kept(backend, monkeypatch):
    image = backend.put(blotches((40, 40)))
    expected = backend.get(keypoints(image))
    monkeypatch.setattr(cuda, "PIXELS_PER_POINT", 1000)
    assert len(expected) > 2
    np.testing.assert_array_equal(backend.get(keypoints(image)), expected)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (5, 90), (20, 20)])
def test_blank_and_tiny_images_have_no_points(backend, shape):
    points, descriptors = features(backend, np.full(shape, 255, np.uint8))
    assert (points.shape, descriptors.shape) == ((0, 4), (0, 128))


def test_an_even_shade_gives_a_zero_descriptor(backend):
    image = np.full((30, 150), 200, np.uint8)
    image[:, -1] = 0
    assert not backend.get(sift_descriptors(backend.put(image), [[15, 15, 0, 2]])).any()


@pytest.mark.parametrize(
    "point", [(-1, 5, 0, 2), (5, 30, 0, 2), (5, 5, 0.5, 2), (5, 5, 2, 2), (5, 5, 0, 9), (np.nan, 5, 0, 2), (5, 5)]
)
def test_refuses_points_outside_the_scale_space(point):
    with pytest.raises(ValueError, match="keypoints"):
        sift_descriptors(np.zeros((30, 30), np.uint8), [point])


def test_agrees_with_opencv_on_real_pages(backend, data_folder):
    if backend.name == "shim":
        pytest.skip("too large for the shim")
    for file in sorted((data_folder / "pages/test-rescanned").iterdir())[::150]:
        page = binarize(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE))
        points, descriptors = features(backend, page)
        expected = dark_points(page)
        assert share_within_a_pixel(expected, points[:, :2]) >= 0.95
        assert share_within_a_pixel(points[:, :2], expected) >= 0.95
        upright = [
            cv2.KeyPoint(x, y, 3.2 * 2 ** (octave + level / 3), 0, 0, int(octave) & 255 | round(level) << 8)
            for x, y, octave, level in points.tolist()
        ]
        np.testing.assert_allclose(512 * descriptors, cv2.SIFT.create().compute(page, upright)[1], atol=1)
