"""A mixture as both back ends read it.

A component's log2 density is `constant` minus the sum over dimensions of (x * scale + shift)², with x taken from
`origin`. That costs the same two multiply-adds as the usual expansion in x and x², and does not cancel as that does.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import require_finite

LEAST_POSTERIOR = 2.0**-24
STRETCH = 16
USUAL_STRETCH = 11.5
"""About what a stretch of dimensions adds for a likely component. Taking it off keeps the sum, and its error, small."""
TILE = 4
"""Components are padded to a multiple of this, with ones of no weight."""


class Terms(NamedTuple):
    clusters: int
    origin: np.ndarray
    factors: np.ndarray
    """(padded K / TILE, D, TILE, 2): scale and shift."""
    constants: np.ndarray
    common: np.float32
    """What the constants and the stretches have left out of each log2 density."""
    means: np.ndarray
    """From the origin."""
    inverse_deviations: np.ndarray


def split_mixture(mixture: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of the weights, means and variances."""
    dims = mixture.shape[-1] // 2
    return mixture[..., 0], mixture[..., 1 : 1 + dims], mixture[..., 1 + dims :]


def mixture_terms(mixture: np.ndarray, dims: int) -> Terms:
    if mixture.ndim != 2 or mixture.shape[1] != 1 + 2 * dims or not len(mixture) * dims:
        raise ValueError(f"descriptors of {dims} columns need a mixture (K, {1 + 2 * dims}), not {mixture.shape}")
    require_finite(mixture, "mixture")
    weights, means, variances = split_mixture(mixture.astype(np.float64))
    if (least := min(weights.min(), variances.min())) <= 0:
        raise ValueError(f"the mixture's weights and variances must be positive, but one is {least}")
    clusters, padded = len(weights), len(weights) + -len(weights) % TILE
    origin = np.sort(means, axis=0)[(clusters - 1) // 2].astype(np.float32)  # A median, which no outlier moves.
    means -= origin
    inverse_deviations = 1 / np.sqrt(variances)
    factors, constants = np.zeros((padded, dims, 2), np.float32), np.full(padded, -np.inf, np.float32)
    factors[:clusters, :, 0] = inverse_deviations * math.sqrt(0.5 / math.log(2))
    factors[:clusters, :, 1] = -means * factors[:clusters, :, 0]
    peaks = np.log2(weights) - np.log2(2 * np.pi * variances).sum(axis=1) / 2
    constants[:clusters] = peaks - peaks.mean()
    tiled = np.ascontiguousarray(factors.reshape(-1, TILE, dims, 2).swapaxes(1, 2))
    common = np.float32(peaks.mean() - USUAL_STRETCH * math.ceil(dims / STRETCH))
    return Terms(clusters, origin, tiled, constants, common, means.astype("f4"), inverse_deviations.astype("f4"))
