"""Small dense networks on views of an image. Neither the views nor the activations leave the cache.

A view is the 16 x 16 pixels around a point, interpolated bilinearly at sixteenths of a pixel, with white beyond the
image. A network's inputs are (255 - grey) // 2 for one or more views. Each layer but the last is rounded and clipped
to whole numbers from 0 to 127, which is also its ReLU. The sums are integers, so all devices give the same result.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.arrays import Array, Caller, backend, is_cupy
from ..runtime.grey import take_grey
from ..runtime.patches import take_patches
from .layers import MOST_ACTIVATION, SIDE, Layer, check, layers_in, named

__all__ = ["MOST_ACTIVATION", "SIDE", "FusedDense", "Layer", "crop_views", "layers_in", "named"]

_FAR_OUTSIDE = 2**20


class FusedDense:
    """A row has the same bits in any batch. Calls may come from several threads."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        check(layers)
        self.layers = tuple(layers)
        self.n_views, self.n_features = layers[0].weights.shape[1] // SIDE**2, len(layers[-1].weights)
        self._packed: dict[tuple[Any, int | None], Any] = {}

    def at_points(self, image: Array, points: Array) -> Array:
        """float32 (n, features) for the views around `points` (n, views, 2), as x and y, in a grey image."""
        with Caller(image) as caller:
            image, points = take_grey(caller, image, "image"), _take_points(caller, points, self.n_views)
            return caller.give(self._run(caller, image, points, len(points)))

    def __call__(self, patches: Array) -> Array:
        """The same for uint8 (n, 32, 32) patches, each halved into one view."""
        if self.n_views != 1:
            raise ValueError(f"this network takes {self.n_views} views, and a patch is only one")
        with Caller(patches) as caller:
            patches = take_patches(caller, patches)
            no_points = caller.xp.empty((0, 1, 2), np.float32)
            return caller.give(self._run(caller, patches.reshape(-1, 2 * SIDE), no_points, len(patches)))

    def _run(self, caller: Caller, image: Array, points: Array, count: int) -> Array:
        kernels = backend(image, __name__)
        place = kernels, image.device.id if is_cupy(image) else None
        if place not in self._packed:
            self._packed[place] = kernels.prepare(self.layers, caller.xp)
        features = caller.xp.empty((count, self.n_features), np.float32)
        kernels.run(self._packed[place], image, points, features)
        return features


def crop_views(image: Array, points: Array) -> Array:
    """The grey views that a network would see around `points` (n, views, 2), as uint8 (n, views, 16, 16)."""
    with Caller(image) as caller:
        image, points = take_grey(caller, image, "image"), _take_points(caller, points, None)
        views = caller.xp.empty((*points.shape[:2], SIDE, SIDE), np.uint8)
        backend(image, __name__).crop(image, points, views)
        return caller.give(views)


def _take_points(caller: Caller, points: Array, views: int | None) -> Array:
    points = caller.take_small(points, "points", ndim=3)
    if points.shape[1:] != (views or points.shape[1], 2):
        raise ValueError(f"points must have shape (n, {views or 'views'}, 2), not {points.shape}")
    if points.size and not (reach := float(abs(points).max())) < _FAR_OUTSIDE:
        raise ValueError(f"points must be finite and under {_FAR_OUTSIDE}, but reach {reach}")
    return caller.take(points, "points")
