from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast import kernels
from writerid_fast.kernels.clutter.pictures import _window_sums, erase_pictures
from writerid_fast.recipes import Contours, Recipe
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.writing import find_writing

CENTRE = 500, 300


@pytest.fixture(scope="module")
def writing():
    rng = np.random.default_rng(0)
    page = kernels.binarize(Hand.random(rng).write_page(rng, 901, 703))
    return page, kernels.stroke_spacing(page).pixels


def oval(page, radius):
    cv2.ellipse(page, CENTRE, (radius * 3 // 2, radius), 20, 0, 360, 0, 2)
    cv2.putText(page, "MS 12", np.subtract(CENTRE, (radius // 2, 0)).tolist(), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 2)


def tilted_box(page, radius):
    cv2.polylines(page, [cv2.boxPoints((CENTRE, (3 * radius, 2 * radius), 8)).astype(np.int32)], True, 0, 3)


def cracked_ring(page, radius):
    cv2.ellipse(page, CENTRE, (radius, radius), 0, np.degrees(4 / radius), 360, 0, 2)


def hatching_in_a_corner(page, radius):
    page[-2 * radius :: 6, -2 * radius :] = page[-2 * radius :, -2 * radius :: 6] = 0


def blots_without_a_frame(page, radius):
    for side in -radius // 2, radius // 2:
        cv2.circle(page, (CENTRE[0] + side, CENTRE[1] + side), radius, 0, -1)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(9, 50), st.integers(9, 50))
def test_the_small_copy_matches_the_oracle(backend, cell, window, height, width):
    window = min(window, cell)
    page = np.random.default_rng(height).choice(np.uint8([0, 255]), (height, width))
    expected = [
        [page[y : y + window, x : x + window].sum() for x in range(0, width - cell + 1, cell)]
        for y in range(0, height - cell + 1, cell)
    ]
    np.testing.assert_array_equal(_window_sums(backend.put(page), cell, window), expected)


@pytest.mark.parametrize(
    ("draw", "spacings"),
    [(tilted_box, 4.5), *product([oval, cracked_ring, hatching_in_a_corner, blots_without_a_frame], [4.5, 7])],
)
def test_a_picture_goes_and_the_writing_away_from_it_stays(backend, writing, draw, spacings):
    clean, spacing = writing
    mark = np.full_like(clean, 255)
    draw(mark, round(spacings * spacing))
    page = clean & mark
    erased = backend.get(erase_pictures(backend.put(page), spacing))
    np.testing.assert_array_equal(erased, erase_pictures(page, spacing))
    assert (erased[mark == 0] == 0).mean() < 0.05
    far = cv2.distanceTransform(mark, cv2.DIST_L2, 3) > 10 * spacing
    np.testing.assert_array_equal(erased[far], clean[far])


def test_writing_stays_whole_with_or_without_a_frame(writing):
    clean, spacing = writing
    framed = np.pad(np.pad(clean, 20, constant_values=255), 3)
    for page in clean, framed, clean[:1], clean[:, :3]:
        np.testing.assert_array_equal(erase_pictures(page, spacing), page)


def test_thin_strokes_that_touch_go_only_if_their_outline_is_convex(writing):
    clean, spacing = writing
    page, side = np.vstack([np.full_like(clean, 255), clean]), round(14 * spacing)
    page[:side:8, :side] = page[:side, :side:8] = 0
    assert (erase_pictures(page, spacing)[:side] == 255).all()
    page[side // 2 : side, side // 2 :] = 255
    np.testing.assert_array_equal(erase_pictures(page, spacing), page)


def test_a_stamp_gets_no_points_but_stays_on_the_binarised_page(backend, writing):
    page, spacing = writing[0].copy(), writing[1]
    oval(page, round(5 * spacing))
    found = find_writing(backend.put(page), Recipe(contours=Contours(), declutter=True))
    assert np.linalg.norm(backend.get(found.points) - CENTRE, axis=1).min() > 4.5 * spacing
    assert (backend.get(found.binary)[page == 0] == 0).mean() > 0.98
