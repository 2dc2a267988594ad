"""Lets the caller of `Model.describe` say where the patches lie."""

from dataclasses import replace

import numpy as np

from ..kernels.runtime.arrays import Array, namespace, require_finite, to_host
from ..kernels.sift import keypoints_of_size
from ..kernels.zoom import zoom_checked
from ..pages import Page
from ..writing import PATCH_SIZE, Keypoints, Outlines, Writing
from ..writing.outlines import SIFT_SIGMA
from ..writing.pyramid import Pyramid
from ..writing.straightening import moved


def masked(page: Page, mask: Array) -> Page:
    mask, pixels = to_host(mask, "mask"), page.read()
    if mask.shape != pixels.shape:
        raise ValueError(f"mask must have the page's shape {pixels.shape}, not {mask.shape}")
    return replace(page, read=lambda: pixels, mask=mask)


def checked_points(points: Array) -> np.ndarray:
    points = to_host(points, "points")
    if points.shape[1:] != (2,) or points.dtype.kind not in "iuf":
        raise ValueError(f"points must be numbers of shape (n, 2), as x and y, not {points.dtype} of {points.shape}")
    require_finite(points := points.astype(np.float32), "points")
    return points


def at_points(writing: Writing, points: np.ndarray) -> Writing:
    """The writing with patches of its middle size around those points of the page."""
    if writing.to_page is not None:
        points = moved(points + 0.5, np.linalg.inv(writing.to_page))
    if isinstance(writing, Keypoints):
        return writing._replace(points=keypoints_of_size(points, np.full(len(points), SIFT_SIGMA), writing.image.shape))
    step = np.median(np.unique(writing.steps))
    steps = np.full(len(points), step)
    if isinstance(writing, Outlines):
        level = Pyramid(writing.image).scaled(1 / (2 * step))
        places = points * np.float32(np.divide(level.shape, writing.image.shape)[::-1])
        return writing._replace(points=points, steps=steps, atlas=level, places=places[:, None])
    placed = namespace(writing.image).asarray(points)
    return writing._replace(points=placed, steps=steps, zoomed=zoom_checked(writing.image, placed, steps[:1]))


def patch_sizes(writing: Writing) -> np.ndarray:
    """In the page's pixels."""
    steps = np.ones(len(writing.points)) if isinstance(writing, Keypoints) else writing.steps
    scale = 1 if writing.to_page is None else abs(np.linalg.det(writing.to_page)) ** 0.5
    return (PATCH_SIZE * scale * steps).astype(np.float32)
