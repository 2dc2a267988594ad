"""Ways to pool each page's descriptors into one row. In all of them each codebook's part has unit length."""

from collections.abc import Callable

import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import Array, Caller, to_host

RIDGE = 1000.0
RELEVANCE = 16.0


def encode_vlad(
    descriptors: Array,
    offsets: Array,
    codebooks: Array,
    power: float = 0.5,
    *,
    intra: bool = False,
    ridge: float | None = None,
) -> Array:
    """m-VLAD: the codebooks' power-normalised residual sums, joined.

    A `ridge` replaces the sums by generalised max pooling. `intra` gives all clusters of a page the same length.
    """
    if ridge is None:
        parts = kernels.vlad(descriptors, offsets, codebooks)
    else:
        parts = kernels.max_pooled_vlad(descriptors, offsets, codebooks, ridge)
    pages, books, width = parts.shape
    if intra:
        parts, power = kernels.power_normalize(parts.reshape(-1, descriptors.shape[1]), power), 1.0
    return kernels.power_normalize(parts.reshape(pages, books, width), power).reshape(pages, books * width)


def encode_fisher(descriptors: Array, offsets: Array, mixtures: Array, power: float = 0.5) -> Array:
    """For each component, the gradient by its means and then by its deviations, over the root of their information."""

    def gradients(x: Array, mixture: Array, roots: Array) -> Array:
        scaled = kernels.mixture_statistics(x, offsets, mixture).sums[:, :, 1:] / roots
        scaled[:, :, x.shape[1] :] *= np.float32(0.5**0.5)
        return scaled

    return _encode_by_mixtures(descriptors, mixtures, power, gradients)


def encode_supervector(
    descriptors: Array, offsets: Array, mixtures: Array, power: float = 1.0, *, relevance: float = RELEVANCE
) -> Array:
    """How far adapting to the page moves each mean, times sqrt(weight) / deviation: the Kullback-Leibler scaling.

    A mean moves n / (n + `relevance`) of the way to the mean of the n descriptors that its component explains.
    """

    def shifts(x: Array, mixture: Array, roots: Array) -> Array:
        sums = kernels.mixture_statistics(x, offsets, mixture, squares=False).sums
        return sums[:, :, 1:] * (roots / (sums[:, :, :1] + np.float32(relevance)))

    return _encode_by_mixtures(descriptors, mixtures, power, shifts)


def _encode_by_mixtures(
    descriptors: Array, mixtures: Array, power: float, vectors: Callable[[Array, Array, Array], Array]
) -> Array:
    """`vectors` takes the descriptors, a mixture and the roots of its weights, and gives (pages, K, columns)."""
    with Caller(descriptors) as caller:
        x, parts = caller.take_floats(descriptors, "descriptors"), []
        for mixture in to_host(mixtures, "mixtures"):
            part = vectors(x, mixture, caller.take(np.sqrt(mixture[:, :1]), "mixtures"))
            parts.append(kernels.power_normalize(part.reshape(len(part), part.shape[1] * part.shape[2]), power))
        return caller.give(parts[0] if len(parts) == 1 else caller.xp.hstack(parts))
