"""The principal directions that FastICA whitens along.

They come from the smaller of the covariance and the Gram matrix, in float64. Those square the condition number, so
the "svd" solver turns to the slower SVD when a wanted direction is too weak for them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...kernels.runtime.arrays import Array, namespace, uses_cuda
from ..symmetric import leading_eigenpairs

_EPSILON = float(np.finfo(np.float64).eps)
_TRUSTED_BY_EIGH = 1e-5  # deviations, relative to the largest: good to six digits there
_RESOLVED_BY_EIGH = 1e-7
_ROUNDING_MARGIN = 2
_NARROW = 64  # NumPy broadcasts over rows this short at a fraction of its speed.


class Principal(NamedTuple):
    mean: Array
    directions: Array
    """Orthonormal rows, strongest first."""
    deviations: Array
    """The data's standard deviation along each."""


def principal_directions(x: Array, count: int, solver: str) -> Principal:
    """At most `count` directions: those along which the data vary by no more than rounding are left out."""
    xp = namespace(x)
    # Measured from the first sample, a feature that never varies is exactly zero.
    origin = x[0].astype(np.float64)
    mean = origin + sum(xp.ones(len(block)) @ block for block in _blocks(x, origin)) / len(x)
    directions, deviations = (_by_covariance if len(x) >= x.shape[1] else _by_gram)(x, mean, count)
    resolved = _RESOLVED_BY_EIGH
    if solver == "svd" and deviations[-1] < _TRUSTED_BY_EIGH * deviations[0]:
        _, singular, directions = xp.linalg.svd(x - mean, full_matrices=False)
        directions, deviations = directions[:count], singular[:count] / len(x) ** 0.5
        resolved = _EPSILON * max(x.shape)

    squares = directions**2
    magnitudes = xp.sqrt(squares @ (mean**2 + deviations**2 @ squares))
    rounding = _ROUNDING_MARGIN * np.finfo(x.dtype).eps * magnitudes
    varies = deviations > xp.maximum(resolved * deviations[0], rounding)
    directions = directions[varies]
    # scikit-learn makes each first entry positive; where that is rounding noise, the first real entry decides.
    first = (abs(directions) > _RESOLVED_BY_EIGH).argmax(axis=1)
    signs = xp.sign(directions[xp.arange(len(directions)), first])
    return Principal(mean, directions * signs[:, None], deviations[varies])


def centred_product(x: Array, mean: Array, rows: Array, dtype: np.dtype) -> Array:
    """(x - mean) @ rows.T in the precision of `rows`, stored as `dtype`, with no centred copy of x."""
    xp = namespace(x)
    result, columns, start = xp.empty((len(x), len(rows)), dtype), xp.ascontiguousarray(rows.T), 0
    for block in _blocks(x, mean.astype(rows.dtype)):
        result[start : start + len(block)] = block @ columns
        start += len(block)
    return result


def _blocks(x: Array, origin: Array) -> Iterator[Array]:
    rows = max(1024, (1 << 24 if uses_cuda(x) else 1 << 17) // x.shape[1])
    is_narrow = not uses_cuda(x) and x.shape[1] <= _NARROW and len(x) > rows // 16
    origins = np.repeat(origin[None], min(rows, len(x)), axis=0) if is_narrow else origin[None]
    return (x[start : start + rows] - origins[: len(x) - start] for start in range(0, len(x), rows))


def _by_covariance(x: Array, mean: Array, count: int) -> tuple[Array, Array]:
    vectors, deviations = _strongest(sum(block.T @ block for block in _blocks(x, mean)) / len(x), count)
    return vectors.T, deviations


def _by_gram(x: Array, mean: Array, count: int) -> tuple[Array, Array]:
    xp, centred = namespace(x), x - mean
    vectors, deviations = _strongest(centred @ centred.T / len(x), count)
    directions = vectors.T @ centred
    lengths = xp.linalg.norm(directions, axis=1, keepdims=True)
    return directions / xp.where(lengths > 0, lengths, 1), deviations


def _strongest(symmetric: Array, count: int) -> tuple[Array, Array]:
    """The leading eigenvectors, as columns, and the roots of their eigenvalues."""
    xp = namespace(symmetric)
    if not xp.isfinite(symmetric).all():
        raise ValueError("the variance of X overflows float64: scale X down")
    values, vectors = leading_eigenpairs(symmetric, count)
    return xp.ascontiguousarray(vectors), xp.sqrt(xp.maximum(values, 0))
