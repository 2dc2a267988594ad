"""Zernike moments of the ink in a disc at the middle of each patch."""

from functools import cache
from math import factorial

import numpy as np

from ..runtime.arrays import Array, Caller, backend
from ..runtime.patches import take_patches

DEGREE = 11
MOMENTS = (DEGREE + 1) * (DEGREE + 2) // 2
PADDED = 80  # zernike.cu repeats these two
LEAST_RADIUS, MOST_RADIUS = 6, 15  # A smaller disc has too few pixels for the polynomials, and a larger leaves a patch.


def zernike_moments(patches: Array, radius: int = 8) -> Array:
    """float32 (n, 78) for uint8 (n, 32, 32) patches: the real Zernike moments of ink = 1 - pixel / 255, to degree 11.

    The disc holds the pixels within `radius` + 1/2 of pixel (16, 16). Column by column, for n = 0..11 and
    m = -n, -n + 2, ..., n, a moment is the mean over the disc of ink * N * R(n, |m|, rho) * cos(m theta), with
    sin(|m| theta) where m < 0; N makes the polynomials orthonormal. They keep their phase, so they show a slant.
    """
    if not isinstance(radius, int | np.integer) or not LEAST_RADIUS <= radius <= MOST_RADIUS:
        raise ValueError(f"radius must be a whole number from {LEAST_RADIUS} to {MOST_RADIUS}, not {radius!r}")
    with Caller(patches) as caller:
        patches = take_patches(caller, patches)
        moments = caller.xp.empty((len(patches), MOMENTS), np.float32)
        backend(patches, __name__).sum_steps(patches, caller.xp.asarray(_step_responses(radius)), moments)
        return caller.give(moments)


def polynomials(radius: int) -> np.ndarray:
    """Each moment's weights on the ink of the disc's square, float64 (rows, columns, 78)."""
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1] / (radius + 0.5)
    rho, theta = np.hypot(x, y), np.arctan2(y, x)
    columns = []
    for n in range(DEGREE + 1):
        for m in range(-n, n + 1, 2):
            angular = np.sin(-m * theta) if m < 0 else np.cos(m * theta)
            columns.append(np.sqrt((n + 1) * (2 if m else 1)) * _radial(n, abs(m), rho) * angular * (rho <= 1))
    return np.stack(columns, axis=2) / np.count_nonzero(rho <= 1)


@cache
def _step_responses(radius: int) -> np.ndarray:
    """At [y, x], the moments of one grey level of ink from x to the end of row y of the disc's square.

    A row is a sum of such steps, and a binary one has about three. That leaves a sixth of a plain product's work.
    """
    responses = polynomials(radius)[:, ::-1].cumsum(axis=1)[:, ::-1] / 255
    return np.pad(responses, ((0, 0), (0, 0), (0, PADDED - MOMENTS))).astype(np.float32, order="C")


def _radial(n: int, m: int, rho: np.ndarray) -> np.ndarray:
    total = np.zeros_like(rho)
    for k in range((n - m) // 2 + 1):
        divisor = factorial(k) * factorial((n + m) // 2 - k) * factorial((n - m) // 2 - k)
        total += (-1) ** k * factorial(n - k) / divisor * rho ** (n - 2 * k)
    return total
