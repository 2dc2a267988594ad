"""Where a dense network looks: points on the straightened handwriting, with one image for each zoom."""

from typing import NamedTuple

import numpy as np

from .. import kernels
from ..kernels.dense import SIDE, crop_views
from ..kernels.sift import keypoints_of_size
from ..recipes import Contours
from .crossings import outline_points
from .finder import Found
from .pyramid import Pyramid, stacked
from .straightening import moved, straightened

SIFT_SIGMA = 2.4  # In a patch's pixels. The descriptor's cells then span most of the patch.


class Outlines(NamedTuple):
    """`points` lie in `image`, which is the straightened ink, and `places` are the same in the `atlas` of all zooms.

    A pixel of a point's patch spans the point's step in `image`. `to_page` maps `points` to the page.
    `binary` is the ink before it is straightened, and `skew` that of its lines.
    """

    binary: np.ndarray
    points: np.ndarray
    image: np.ndarray
    steps: np.ndarray
    atlas: np.ndarray
    places: np.ndarray
    to_page: np.ndarray
    skew: float

    def patches(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The views with each pixel doubled, so that the network's halving gives them back."""
        views = crop_views(self.atlas, self.places[rows])[:, 0]
        return (views * np.uint16(0x0101)).view(np.uint8).repeat(2, axis=1)

    def sift(self, rows: slice | np.ndarray) -> np.ndarray:
        keypoints = keypoints_of_size(self.points[rows] - 0.5, SIFT_SIGMA * self.steps[rows], self.image.shape)
        return kernels.sift_descriptors(self.image, keypoints)


def outlines_of(found: Found, contours: Contours) -> Outlines:
    assert contours.spacing is not None
    zooms, sets = np.array(contours.zooms), outline_points(found.ink, contours.count, len(contours.zooms))
    scale = contours.spacing / 2 * zooms.max() / found.size  # A view has half a patch's pixels.
    image, to_image = straightened(
        found.ink, found.tilt(), scale, np.concatenate(sets), SIDE * zooms.max() / zooms.min()
    )
    sets, pyramid = [moved(points, to_image) for points in sets], Pyramid(image)
    levels = [pyramid.scaled(zoom / zooms.max()) for zoom in zooms]
    atlas, origins = stacked(levels)
    places = [
        points * np.float32(np.divide(level.shape, image.shape)[::-1]) + origin
        for points, level, origin in zip(sets, levels, origins, strict=True)
    ]
    steps = np.repeat(zooms.max() / zooms / 2, list(map(len, sets)))
    to_page = found.to_page(found.ink.shape) @ np.linalg.inv(to_image)
    return Outlines(
        found.ink, np.concatenate(sets), image, steps, atlas, np.concatenate(places)[:, None], to_page, found.skew
    )
