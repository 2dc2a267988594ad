"""The encoders that a recipe can name. Only fitting one loads scikit-learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from .pooling import RIDGE, encode_fisher, encode_supervector, encode_vlad

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Encoder:
    """All that an encoder learns is one float32 array, `codebooks`, of shape (books, clusters, columns)."""

    estimator: str
    """The class in this package that fits it."""
    encode: Callable[[Array, Array, Array, float], Array]
    """(descriptors, offsets, codebooks, power) -> a float32 row for each page, on the descriptors' device."""
    shape: Callable[[int, int, int], Shape] = lambda books, clusters, dims: (books, clusters, dims)
    """That of `codebooks`, from the counts of codebooks, clusters and the descriptors' dimensions."""
    width: Callable[[Shape], int] = math.prod
    """That of the rows, from the shape of `codebooks`."""

    def fit(self, descriptors: Array, n_clusters: int, n_codebooks: int, seed: int, device: str | Device) -> np.ndarray:
        estimator = getattr(import_module(__package__), self.estimator)(device=device)
        settings = {"n_clusters": n_clusters, "n_codebooks": n_codebooks, "random_state": seed}
        estimator.set_params(**{name: settings[name] for name in settings.keys() & estimator.get_params()})
        return estimator.fit(descriptors).codebooks_.astype(np.float32)


def _mixture_shape(books: int, clusters: int, dims: int) -> Shape:
    return books, clusters, 1 + 2 * dims


def _mixture_width(moments: int, shape: Shape) -> int:
    return shape[0] * shape[1] * (shape[2] // 2) * moments


ENCODERS = {
    "vlad": Encoder("VLAD", encode_vlad),
    "vlad-intra": Encoder("VLAD", partial(encode_vlad, intra=True)),
    "vlad-gmp": Encoder("VLAD", partial(encode_vlad, ridge=RIDGE)),
    "sum": Encoder("SumPooling", encode_vlad, lambda books, clusters, dims: (1, 1, dims)),
    "fisher": Encoder("FisherVectors", encode_fisher, _mixture_shape, partial(_mixture_width, 2)),
    "supervector": Encoder("Supervectors", encode_supervector, _mixture_shape, partial(_mixture_width, 1)),
}
