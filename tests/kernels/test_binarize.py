import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from writerid_fast.kernels.binarize import binarize, cpu
from writerid_fast.kernels.runtime import threads


def naive_binarize(grey):
    grey = grey.astype(np.float64)
    smooth = ndimage.gaussian_filter(grey, 2, mode="mirror", radius=6).round()
    paper = ndimage.uniform_filter(ndimage.maximum_filter(smooth, 41, mode="mirror"), 41, mode="mirror").round()
    darkness = (255 * (paper - grey).clip(0) / paper.clip(32)).round()
    splits = [(darkness[darkness <= value], darkness[darkness > value]) for value in range(256)]
    scores = [a.size * b.size * (a.mean() - b.mean()) ** 2 if a.size and b.size else 0 for a, b in splits]
    return np.where(darkness > max(np.argmax(scores), 39), 0, 255)


def writing(shape):
    ink = np.zeros(shape, np.uint8)
    ink[5::16], ink[:, 7::23], ink[6::16] = 1, 1, 1
    return ink.astype(bool)


def unevenly_lit(ink, rng):
    light = np.linspace(130, 230, ink.shape[1])
    return (np.where(ink, 0.3, 1) * light + rng.normal(0, 3, ink.shape)).astype(np.uint8)


@settings(max_examples=8)
@given(shape=st.tuples(st.integers(1, 140), st.integers(1, 140)))
def test_matches_float64(backend, rng, shape):
    grey = unevenly_lit(writing(shape), rng)
    assert np.mean(backend.get(binarize(backend.put(grey))) != naive_binarize(grey)) < 1e-3


def opencv_binarize(grey):
    paper = cv2.blur(cv2.dilate(cv2.GaussianBlur(grey, (0, 0), 2), np.ones((41, 41), np.uint8)), (41, 41))
    darkness = cv2.divide(cv2.subtract(paper, grey), paper.clip(32), scale=255)
    otsu, _ = cv2.threshold(darkness, 0, 255, cv2.THRESH_OTSU)
    return cv2.threshold(darkness, max(otsu, 39), 255, cv2.THRESH_BINARY_INV)[1]


@pytest.mark.parametrize("shape", [(1, 1), (4, 1), (3, 70), (190, 131)])
def test_every_device_gives_the_bits_of_opencv(backend, rng, shape, monkeypatch):
    monkeypatch.setattr(cpu, "_PIXELS_PER_GRAIN", 1)
    grey = cv2.blur(rng.integers(0, 256, shape, np.uint8), (2, 2))
    with threads.limit(3):
        page = backend.get(binarize(backend.put(grey)))
    np.testing.assert_array_equal(page, opencv_binarize(grey), strict=True)


def test_finds_the_ink_under_uneven_light_and_then_changes_nothing(backend, rng):
    ink = writing((70, 300))
    page = binarize(backend.put(unevenly_lit(ink, rng)))
    np.testing.assert_array_equal(backend.get(page) == 0, ink)
    np.testing.assert_array_equal(backend.get(binarize(page)), backend.get(page))


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 4), (190, 210), (255, 255)])
def test_blank_paper_and_a_black_bed_hold_no_ink(backend, rng, low, high):
    grey = rng.integers(low, high, (60, 70), np.uint8, endpoint=True)
    assert (backend.get(binarize(backend.put(grey))) == 255).all()


def test_other_types_and_layouts_give_the_same_page(rng):
    grey = unevenly_lit(writing((50, 60)), rng)
    grey.flags.writeable = False
    for other in (grey.astype(np.float64), grey.astype(np.int32), np.asfortranarray(grey)):
        np.testing.assert_array_equal(binarize(other), binarize(grey))
    assert binarize(grey[:0]).shape == (0, 60)


@pytest.mark.parametrize("value", [0.5, 4095, -1, np.nan, True])
def test_refuses_what_is_not_grey_values(value):
    with pytest.raises(ValueError, match="whole grey values from 0"):
        binarize(np.full((9, 9), value))
