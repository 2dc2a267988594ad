"""What a recipe makes of a page's ink, in the page's own pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from .. import kernels
from ..pages.errors import NoWritingError
from ..recipes import Recipe
from . import find_ink, require_size, window_on
from .finder import Finder


class Inspection(NamedTuple):
    """`writing` is 0 on the ink that counts and `left_out` on all other ink. Elsewhere both are 255.

    The model turns the page clockwise by `turn` degrees, after which its lines rise to the right by `skew` degrees.
    `problem` says why a page has no writing.
    """

    writing: np.ndarray
    left_out: np.ndarray
    turn: int = 0
    skew: float = 0.0
    problem: str | None = None


def inspect_page(
    page: np.ndarray, recipe: Recipe, finder: Finder | None, selection: np.ndarray | None = None
) -> Inspection:
    """For a page on the host and its selection, as `map_for` gives them."""
    try:
        require_size(page)
    except NoWritingError as error:
        return Inspection(np.full_like(page, 255), np.full_like(page, 255), problem=error.problem)
    turn, skew, problem = 0, 0.0, None
    try:
        if finder is None:
            writing = find_ink(page, recipe, selection).ink
        else:
            window, selection = window_on(selection, page.shape)
            found, writing = finder(np.ascontiguousarray(page[window]), selection), np.full_like(page, 255)
            page = ~page if found.is_negative else page
            writing[window], turn, skew = np.rot90(found.full_size(), -found.turns), -90 * found.turns % 360, found.skew
    except NoWritingError as error:
        writing, problem = np.full_like(page, 255), error.problem
    beside_writing = cv2.erode(writing, np.ones((5, 5), np.uint8))  # The two ways may draw a stroke's edge apart.
    return Inspection(writing, kernels.binarize(page) | 255 - beside_writing, turn, round(skew, 2), problem)
