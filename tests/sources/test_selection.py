from dataclasses import replace

import numpy as np
import pytest

from writerid_fast.pages import NoWritingError, single_page
from writerid_fast.recipes import RECIPES
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.writing import centres_on_page, find_writing
from writerid_fast.writing.inspection import inspect_page

LOWER = np.array([[0], [255]], np.uint8)


@pytest.fixture(scope="module")
def halves():
    rng = np.random.default_rng(0)
    return [Hand.random(rng).write_page(rng, 700, 400) for _ in range(2)]


def test_a_masked_page_has_the_vector_of_that_part(model, halves):
    page = single_page(np.vstack(halves))
    upper, lower, masked = model.encode([*halves, replace(page, mask=LOWER > 0)])
    assert masked @ lower > 0.8 and masked @ upper < lower @ upper + 0.05
    with pytest.raises(NoWritingError, match="selected"):
        model.encode(replace(page, mask=np.zeros((3, 3))))


@pytest.mark.parametrize("recipe", [RECIPES["default"], RECIPES["paper"], replace(RECIPES["paper"], patches="grey")])
@pytest.mark.parametrize("turns", [0, 1])
def test_points_and_ink_lie_in_the_selection(model, halves, recipe, turns):
    page, selection = (np.rot90(image, turns).copy() for image in (np.vstack(halves), LOWER))
    finder = model.describer.finder if recipe.finder else None
    depths = centres_on_page(find_writing(page, recipe, finder, selection))[:, 1 - turns]
    assert 398 < depths.min() < 500 and depths.max() > 700
    ink = np.rot90(inspect_page(page, recipe, finder, selection).writing, -turns) == 0
    assert not ink[:398].any() and ink[400:].sum() > 0.5 * (halves[1] < 128).sum()
