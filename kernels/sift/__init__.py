"""R-SIFT: the SIFT keypoints that are dark on bright, without orientations, and their upright descriptors.

Lowe, "Distinctive Image Features from Scale-Invariant Keypoints", 2004, with OpenCV's defaults and coordinates.
"""

import numpy as np

from ..runtime.arrays import Array, Caller, backend, namespace, to_host
from ..runtime.grey import take_grey
from .constants import CELLS, FIRST_OCTAVE, LAYERS, ORIENTATIONS, SIGMA
from .scale_space import octave_shapes


def keypoints(image: Array, bright: bool = False) -> Array:
    """The dark blobs of a grey or binarised page: float32 rows of x, y, octave and level, in reading order.

    They are the refined maxima of the difference of Gaussians. A blob's sigma is 1.6 * 2 ** (octave + level / 3)
    pixels. Of the points that round to one pixel, only the finest is kept. `bright` adds the minima, which
    makes them all of SIFT's keypoints.
    """
    with Caller(image) as caller:
        return caller.give(caller.xp.asarray(keypoints_on_host(image, bright)))


def keypoints_on_host(image: Array, bright: bool) -> np.ndarray:
    """`keypoints` as a NumPy array. A page has so few that the host sorts them faster than a GPU can start to."""
    with Caller(image) as caller:
        image = take_grey(caller, image, "image")
        return _one_a_pixel(to_host(backend(image, __name__).detect(image, bright)), image.shape[1])


def sift_descriptors(image: Array, keypoints: Array) -> Array:
    """Upright SIFT descriptors, (n, 128) float32, for any rows of `keypoints(image)` in any order.

    Each has unit length (OpenCV's have length 512), or is zero where the image is of one shade.
    """
    with Caller(image) as caller:
        image = take_grey(caller, image, "image")
        points = caller.take_small(keypoints, "keypoints", ndim=2)
        _check_keypoints(points, image.shape)
        descriptors = caller.xp.zeros((len(points), CELLS * CELLS * ORIENTATIONS), np.float32)
        if len(points):
            backend(image, __name__).describe(image, caller.xp.asarray(points), descriptors)
        return caller.give(descriptors)


def keypoints_of_size(points: Array, sigmas: np.ndarray, shape: tuple[int, int]) -> Array:
    """Rows for `sift_descriptors` at points (x, y) of an image, as near to the sigmas as its octaves allow."""
    levels = LAYERS * np.log2(sigmas / SIGMA)
    octaves = np.clip((levels - 0.5) // LAYERS, FIRST_OCTAVE, _last_octave(shape))
    sizes = np.column_stack([octaves, np.clip(levels - LAYERS * octaves, 0.5, LAYERS + 0.5)])
    xp = namespace(points)
    return xp.concatenate([points, xp.asarray(sizes.astype(np.float32))], axis=1)


def _last_octave(shape: tuple[int, int]) -> int:
    return FIRST_OCTAVE + len(list(octave_shapes(shape))) - 1


def _one_a_pixel(points: np.ndarray, width: int) -> np.ndarray:
    """Threads find the points in any order, so those that share a pixel are sorted by every column."""
    columns, rows = np.rint(points[:, :2].T).astype(np.int64)
    pixels = rows * width + columns
    order = pixels.argsort()
    is_first = np.ones(len(points) + 1, bool)
    is_first[1:-1] = np.diff(pixels[order])
    is_shared = ~(is_first[:-1] & is_first[1:])
    shared = order[is_shared]
    x, y, octave, level = points[shared].T
    order[is_shared] = shared[np.lexsort((x, y, level, octave, pixels[shared]))]
    return points.take(order[is_first[:-1]], axis=0)


def _check_keypoints(points: Array, shape: tuple[int, int]) -> None:
    if points.shape[1] != 4:
        raise ValueError(f"keypoints must have the columns x, y, octave and level, but its shape is {points.shape}")
    xp = namespace(points)
    limits = [0, 0, FIRST_OCTAVE, 0.5], [shape[1] - 1, shape[0] - 1, _last_octave(shape), LAYERS + 0.5]
    lowest, highest = xp.asarray(limits, np.float32)
    valid = ((points >= lowest) & (points <= highest)).all(axis=1) & (points[:, 2] == xp.rint(points[:, 2]))
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"keypoints[{row}] is {points[row].tolist()}, but for this image x, y, octave and level "
            f"must lie between {limits[0]} and {limits[1]}, with a whole octave"
        )
