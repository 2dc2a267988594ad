import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.test_pages import scribble
from writerid_fast import kernels
from writerid_fast.kernels.clutter import clear_dark_areas


def around(array, y, x, radius):
    return array[max(0, y - radius) : y + radius + 1, max(0, x - radius) : x + radius + 1]


def dark_areas_oracle(grey):
    filled = np.pad(grey, [(0, -side % 4) for side in grey.shape], "edge")
    cells = np.floor(filled.reshape(len(filled) // 4, 4, -1, 4).mean(axis=(1, 3)))
    cleared = np.zeros(cells.shape, bool)
    for y, x in np.ndindex(cells.shape):
        square = around(cells, y, x, 4)
        if square.max() + 3 * np.ptp(square) <= 128:
            around(cleared, y, x, 6)[:] |= around(cells, y, x, 6) >= square.min() - 8
    return np.kron(cleared, np.ones((4, 4), bool))[: len(grey), : grey.shape[1]]


def level_lines_oracle(ink, thickness, stride):
    thin = np.zeros_like(ink)
    for x, column in enumerate(ink.T):
        for start, end in np.flatnonzero(np.diff(column, prepend=False, append=False)).reshape(-1, 2):
            thin[start:end, x] = end - start <= thickness
    lines = np.zeros_like(ink)
    for y, x in np.argwhere(thin).tolist():
        for slope in (-1, 0, 1):
            n_ink = n_thin = 0
            for along in range(stride, 25 * stride, stride):
                pair = [(y + side * slope * ((along + 20) // 40), x + side * along) for side in (-1, 1)]
                pair = [(row, column) for row, column in pair if 0 <= row < len(ink) and 0 <= column < ink.shape[1]]
                for row, column in (pair * 2)[:2]:
                    n_ink += ink[max(0, row - 1) : row + 2, column].any()
                    n_thin += thin[max(0, row - 1) : row + 2, column].any()
            lines[y, x] |= n_ink >= 46 or n_thin >= 30
    return lines


@given(st.integers(1, 150), st.integers(1, 150), st.integers(0, 99))
def test_dark_areas_match_the_oracle(backend, height, width, seed):
    random = np.random.default_rng(seed)
    shades = np.kron(random.choice([10, 20, 40, 75, 100, 200], (4, 4)), np.ones((45, 45)))[7 : 7 + height, :width]
    grey = (shades + random.integers(30, size=(height, width))).astype(np.uint8)
    paper = backend.put(np.full_like(grey, 9))
    clear_dark_areas(backend.put(grey), paper)
    np.testing.assert_array_equal(backend.get(paper), np.where(dark_areas_oracle(grey), 0, 9))


@pytest.mark.parametrize(
    ("height", "width", "spacing", "thickness", "stride"),
    [(1, 1, 4, 3, 1), (1, 60, 4, 3, 1), (70, 61, 5, 3, 1), (30, 170, 11, 3, 2), (130, 25, 22, 4, 4)],
)
def test_ruling_matches_the_oracle(backend, rng, height, width, spacing, thickness, stride):
    page = np.full((height, width), 255, np.uint8)
    for start, lean, pen in rng.integers([0, -2, 1], [min(height, width), 3, 5], (2, 3)).tolist():
        cv2.line(page, (0, start), (width, start + lean), 0, pen)
        cv2.line(page, (start, 0), (start + lean, height), 100, 1)
    page[rng.random(page.shape) < 0.1] = 200
    page[rng.random(page.shape) < 0.02] = 0
    lines = level_lines_oracle(page < 128, thickness, stride) | level_lines_oracle(page.T < 128, thickness, stride).T
    erased = backend.get(kernels.erase_ruling(backend.put(page), spacing))
    np.testing.assert_array_equal(erased, np.where(lines, 255, page))


def test_skewed_ruling_goes_and_the_writing_stays():
    writing = kernels.binarize(scribble(height=600, width=500))
    ruled = writing.copy()
    for place in range(33, 480, 60):
        cv2.line(ruled, (0, place), (500, place + 7), 0)
        cv2.line(ruled, (place, 0), (place - 8, 600), 0)
    erased = kernels.erase_ruling(ruled, kernels.stroke_spacing(ruled).pixels)
    assert (erased < writing).sum() < 0.25 * (ruled < writing).sum()
    assert (erased > writing).sum() < 0.05 * (writing == 0).sum()


def test_a_bed_leaves_no_ink_but_dark_paper_keeps_its_own(rng):
    page = np.pad(scribble(), 20, constant_values=225)
    on_bed = rng.normal(22, 4, np.add(page.shape, 160)).astype(np.uint8)
    on_bed[80:-80, 80:-80] = page
    expected = np.pad(kernels.binarize(page), 80, constant_values=255)
    np.testing.assert_array_equal(kernels.binarize(on_bed, without_dark_areas=True), expected)
    dark = np.pad(scribble(ink=10, paper=80), 60, constant_values=80)
    kept, plain = (kernels.binarize(dark, without_dark_areas=asked) == 0 for asked in (True, False))
    assert kept.sum() > 0.9 * plain.sum() > 0


@pytest.mark.parametrize("spacing", [0, float("nan"), 5000])
def test_refuses_a_bad_spacing(spacing):
    with pytest.raises(ValueError, match="spacing must be"):
        kernels.erase_ruling(np.zeros((4, 4), np.uint8), spacing)
