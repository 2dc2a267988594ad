"""Find the writing on a page: the first steps of training and of encoding alike."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from .. import kernels
from ..kernels.clutter.pictures import erase_pictures
from ..kernels.coherence import coherence
from ..kernels.runtime.arrays import Array, namespace, to_host
from ..kernels.runtime.devices import Device
from ..kernels.runtime.grey import LONGEST_SIDE
from ..kernels.sift import keypoints_of_size, keypoints_on_host
from ..kernels.zoom import LEAST_STEP, MOST_STEP, zoom_checked
from ..pages import PageInputs
from ..pages.errors import NoWritingError, UnreadablePageError
from ..pages.selection import bounds, fitted
from ..recipes import RECIPES, Contours, Recipe
from ..streaming import Outcome, map_selected
from .finder import MIN_GAPS, Finder, Found
from .outlines import SIFT_SIGMA, Outlines, outlines_of
from .straightening import corners_of, moved, straightened

PATCH_SIZE = 32
MIN_KEYPOINTS = 10  # less than one short word has
_MIN_COHERENCE = 0.1
_PAPER_STEP = 16
_CONTEXT = 0.02  # Of the page's side: what a finder sees around a selection.


class Keypoints(NamedTuple):
    """The paper's view of a page: SIFT keypoints, and patches at the size of the scan.

    `image`, which they are taken from, is the binarised page or the grey one. Beyond its edge lies `paper`.
    """

    binary: Array
    points: np.ndarray
    image: Array
    paper: int = 255
    to_page: np.ndarray | None = None

    def patches(self, rows: slice | np.ndarray = slice(None)) -> Array:
        return kernels.crop_patches(self.image, self.points[rows, :2], PATCH_SIZE, self.paper)

    def sift(self, rows: slice | np.ndarray) -> Array:
        return kernels.sift_descriptors(self.image, self.points[rows])


class ContourPoints(NamedTuple):
    """Points on a binarised page's outlines. A pixel of a point's patch spans the point's step in `image`."""

    binary: Array
    points: Array
    image: Array
    steps: np.ndarray
    zoomed: Array
    to_page: np.ndarray | None = None

    def patches(self, rows: slice | np.ndarray = slice(None)) -> Array:
        return self.zoomed[rows]

    def sift(self, rows: slice | np.ndarray) -> Array:
        keypoints = keypoints_of_size(self.points[rows], SIFT_SIGMA * self.steps[rows], self.image.shape)
        return kernels.sift_descriptors(self.image, keypoints)


Writing = Keypoints | ContourPoints | Outlines


class Ink(NamedTuple):
    """`binary` keeps the pictures that `ink` lacks: copies are known by where its ink lies, and one copy's picture may
    go unfound. `spacing` is that of the strokes, if it has been measured."""

    binary: Array
    ink: Array
    spacing: float | None = None


def find_writing(
    page: Array, recipe: Recipe = RECIPES["paper"], finder: Finder | None = None, selection: np.ndarray | None = None
) -> Writing:
    """The binarised page and the points that describe it, for a page and its selection as `map_for` gives them.

    Raises NoWritingError for a page that is blank, only noise or print, or smaller than a patch.
    """
    require_size(page)
    if not recipe.finder:
        return _points_on(find_ink(page, recipe, selection), page, recipe, selection)
    if finder is None:
        raise ValueError("a recipe with `finder` works only as part of a model, or in `train`")
    (rows, columns), selection = window_on(selection, page.shape)
    part = np.ascontiguousarray(page[rows, columns])
    writing = _handwriting_on(part, finder(part, selection), recipe)
    return writing._replace(to_page=np.array([[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]]) @ writing.to_page)


def window_on(selection: np.ndarray | None, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], np.ndarray | None]:
    """The rows and columns of the page that a finder need look at, and the selection within those."""
    if selection is None:
        return np.s_[0:, 0:], None
    if not selection.any():
        raise NoWritingError("no part of the page is selected")
    x, y, width, height = bounds(selection, shape, max(PATCH_SIZE, round(_CONTEXT * max(shape))))
    window = np.s_[y : y + height, x : x + width]
    return window, fitted(selection, shape)[window]


def _handwriting_on(page: np.ndarray, found: Found, recipe: Recipe) -> Writing:
    contours = recipe.contours
    if (
        contours
        and contours.spacing
        and (recipe.descriptor, recipe.patches, contours.max_ink) == ("dense", "binary", 1)
    ):
        return outlines_of(found, contours)
    grey = np.rot90(~page if found.is_negative else page, found.turns).copy()
    corners, tilt = corners_of(grey), found.tilt()
    ink, to_image = straightened(found.full_size(), tilt, 1, corners, 0)
    grey, _ = straightened(grey, tilt, 1, corners, 0, _paper_level(grey))
    to_page = found.to_page(found.pyramid.shape) @ np.linalg.inv(to_image)
    return _points_on(Ink(found.ink, ink), grey, recipe)._replace(to_page=to_page)


def map_for(
    recipe: Recipe,
    function: Callable[[Array, np.ndarray | None], Any],
    pages: PageInputs,
    device: Device,
    threads: int | None = None,
) -> Generator[Outcome, None, None]:
    """`map_selected`, with each page as `find_writing` needs it. A finder runs on the host, and tells negatives itself."""
    return map_selected(
        function, pages, Device() if recipe.finder else device, threads, invert_negatives=not recipe.finder
    )


def map_writing(
    function: Callable[[Writing], Any],
    pages: PageInputs,
    recipe: Recipe,
    device: Device,
    finder: Finder | None = None,
    threads: int | None = None,
) -> Generator[Outcome, None, None]:
    """Like `map_pages`, for a function of each page's writing."""
    return map_for(
        recipe, lambda page, selection: function(find_writing(page, recipe, finder, selection)), pages, device, threads
    )


def centres_on_page(writing: Writing) -> np.ndarray:
    """The writing's points in the page's own pixels, as float32 (x, y) on the host."""
    points = to_host(writing.points[:, :2])
    return points if writing.to_page is None else np.maximum(moved(points, writing.to_page) - 0.5, 0)


def require_size(page: Array) -> None:
    height, width = page.shape
    if max(height, width) < PATCH_SIZE or not page.size:
        raise NoWritingError(f"the image has only {width} x {height} pixels")
    if max(height, width) > LONGEST_SIDE:  # The kernels' own error would end the work on all other pages.
        raise UnreadablePageError(f"a side of the image is longer than the limit of {LONGEST_SIDE:,} pixels")


def find_ink(page: Array, recipe: Recipe, selection: np.ndarray | None = None) -> Ink:
    """By one threshold, and under `declutter` by rules for what is not writing."""
    binary = kernels.binarize(page, without_dark_areas=recipe.declutter)
    if coherence(binary) < _MIN_COHERENCE:
        raise NoWritingError("the page holds only noise")
    if selection is not None:
        binary = binary | namespace(binary).asarray(~fitted(selection, page.shape))
    if not recipe.declutter:
        return Ink(binary, binary)
    spacing = _stroke_spacing(binary)
    binary = kernels.erase_ruling(binary, spacing)
    return Ink(binary, erase_pictures(binary, spacing), spacing)


def _points_on(
    found: Ink, page: Array, recipe: Recipe, selection: np.ndarray | None = None
) -> Keypoints | ContourPoints:
    binary, ink, spacing = found
    image = page if recipe.patches == "grey" else ink
    if recipe.contours:
        return _contour_points(ink, image, recipe.contours, spacing or _stroke_spacing(ink))._replace(binary=binary)
    return _keypoints(ink, image, recipe.keypoints == "sift", selection)._replace(binary=binary)


def _paper_level(page: Array) -> int:
    return int(np.median(to_host(page[::_PAPER_STEP, ::_PAPER_STEP])))


def _keypoints(binary: Array, image: Array, bright: bool, selection: np.ndarray | None) -> Keypoints:
    paper = 255
    if image is not binary:
        _stroke_spacing(binary)  # Bare paper has keypoints too, so those cannot tell that a grey page is blank.
        paper = _paper_level(image)
    points = keypoints_on_host(image, bright)
    if selection is not None:
        x, y = points[:, :2].astype(int).T
        points = points[fitted(selection, image.shape)[y, x] > 0]
    if len(points) < MIN_KEYPOINTS:
        raise NoWritingError(f"the page is blank or nearly so ({len(points)} keypoints)")
    return Keypoints(binary, points, image, paper)


def _contour_points(binary: Array, image: Array, contours: Contours, spacing: float) -> ContourPoints:
    points = kernels.contour_points(binary, contours.count)
    step = 1 if contours.spacing is None else spacing / contours.spacing
    steps = np.clip(step / np.array(contours.zooms), LEAST_STEP, MOST_STEP)
    # At the size of the scan, cropping gives the same bits far sooner.
    patches = kernels.crop_patches(image, points) if (steps == 1).all() else zoom_checked(image, points, steps)
    steps_of_points = steps[np.arange(len(points)) % len(steps)]
    if contours.max_ink == 1:
        return ContourPoints(binary, points, image, steps_of_points, patches)
    binarised = patches if image is binary else zoom_checked(binary, points, steps)
    ink = 1 - to_host(binarised.sum(axis=(1, 2), dtype=np.uint32)) / (255 * PATCH_SIZE**2)
    kept = np.flatnonzero(ink <= contours.max_ink)
    if len(kept) < MIN_KEYPOINTS:
        raise NoWritingError(f"the page holds only dark areas ({len(kept)} of {len(ink)} patches show strokes)")
    rows = namespace(points).asarray(kept)
    return ContourPoints(binary, points[rows], image, steps_of_points[kept], patches[rows])


def _stroke_spacing(binary: Array) -> float:
    spacing = kernels.stroke_spacing(binary)
    if spacing.gaps < MIN_GAPS:
        raise NoWritingError(f"the page is blank or nearly so ({spacing.gaps} gaps between strokes)")
    return spacing.pixels
