"""Find the writing on a page: the first steps of training and of encoding alike."""

from typing import NamedTuple

import numpy as np

from .. import kernels
from ..kernels.clutter.pictures import erase_pictures
from ..kernels.coherence import coherence
from ..kernels.runtime.arrays import Array, namespace, to_host
from ..kernels.runtime.grey import LONGEST_SIDE
from ..kernels.sift import keypoints_of_size, keypoints_on_host
from ..kernels.zoom import LEAST_STEP, MOST_STEP, zoom_checked
from ..pages.errors import NoWritingError, UnreadablePageError
from ..recipes import RECIPES, Contours, Recipe

PATCH_SIZE = 32
# Each is less than one short word has.
MIN_KEYPOINTS = 10
MIN_GAPS = 20
_SIFT_SIGMA = 2.4  # In a patch's pixels. The descriptor's cells then span most of the patch.
_MIN_COHERENCE = 0.1
_PAPER_STEP = 16


class Keypoints(NamedTuple):
    """The paper's view of a page: SIFT keypoints, and patches at the size of the scan.

    `image`, which they are taken from, is the binarised page or the grey one. Beyond its edge lies `paper`.
    """

    binary: Array
    points: np.ndarray
    image: Array
    paper: int = 255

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

    def patches(self, rows: slice | np.ndarray = slice(None)) -> Array:
        return self.zoomed[rows]

    def sift(self, rows: slice | np.ndarray) -> Array:
        keypoints = keypoints_of_size(self.points[rows], _SIFT_SIGMA * self.steps[rows], self.image.shape)
        return kernels.sift_descriptors(self.image, keypoints)


Writing = Keypoints | ContourPoints


def find_writing(page: Array, recipe: Recipe = RECIPES["paper"]) -> Writing:
    """The binarised page and the points that describe it, on the page's device. The ink must be dark.

    Raises NoWritingError for a page that is blank, only noise, or smaller than a patch.
    """
    height, width = page.shape
    if max(height, width) < PATCH_SIZE or not page.size:
        raise NoWritingError(f"the image has only {width} x {height} pixels")
    if max(height, width) > LONGEST_SIDE:  # The kernels' own error would end the work on all other pages.
        raise UnreadablePageError(f"a side of the image is longer than the limit of {LONGEST_SIDE:,} pixels")
    binary = kernels.binarize(page, without_dark_areas=recipe.declutter)
    if coherence(binary) < _MIN_COHERENCE:
        raise NoWritingError("the page holds only noise")
    ink, spacing = binary, None
    if recipe.declutter:
        spacing = _stroke_spacing(binary)
        binary = kernels.erase_ruling(binary, spacing)
        ink = erase_pictures(binary, spacing)
    image = page if recipe.patches == "grey" else ink
    # `binary` keeps its pictures: copies are known by where its ink lies, and one copy's picture may go unfound.
    if recipe.contours:
        return _contour_points(ink, image, recipe.contours, spacing or _stroke_spacing(ink))._replace(binary=binary)
    return _keypoints(ink, image, bright=recipe.keypoints == "sift")._replace(binary=binary)


def _keypoints(binary: Array, image: Array, bright: bool) -> Keypoints:
    paper = 255
    if image is not binary:
        _stroke_spacing(binary)  # Bare paper has keypoints too, so those cannot tell that a grey page is blank.
        paper = int(np.median(to_host(image[::_PAPER_STEP, ::_PAPER_STEP])))
    points = keypoints_on_host(image, bright)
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
