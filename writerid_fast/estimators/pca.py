"""Principal directions, for every whitening in the package.

They come from the smaller of the covariance and the Gram matrix. Those square the condition number, so `by_svd` can
ask for the slower SVD where a wanted direction is too weak for them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..kernels.moments import block_length, moments
from ..kernels.runtime.arrays import Array, namespace, require_finite
from .symmetric import leading_eigenpairs

_EPSILON = float(np.finfo(np.float64).eps)
_TRUSTED_BY_EIGH = 1e-5  # deviations, relative to the largest: good to six digits there
RESOLVED_BY_EIGH = 1e-7
_RESOLVED_IN_FLOAT32 = 1e-3
_ROUNDING_MARGIN = 2
_ROWS_FOR_ORIGIN = 256


class Principal(NamedTuple):
    mean: Array
    directions: Array
    """Orthonormal rows, strongest first."""
    deviations: Array
    """The data's standard deviation along each."""


def principal_directions(
    x: Array, count: int | None, *, by_svd: bool = False, dtype: DTypeLike = np.float64
) -> Principal:
    """At most `count` directions of a float matrix in C order, found in float64 and stored as `dtype`.

    Those along which the data vary by no more than rounding are left out.
    """
    xp = namespace(x)
    with np.errstate(all="ignore"):
        # Measured from the first row, a feature that never varies is exactly zero.
        first = x[0].astype(np.float64)
        if len(x) >= x.shape[1]:
            origin = first + (x[:: 1 + len(x) // _ROWS_FOR_ORIGIN] - first).mean(axis=0)
            shift, products = (total / len(x) for total in moments(x, origin))
            mean, products = origin + shift, products - shift[:, None] * shift
        else:
            mean = first + xp.hstack([block.mean(axis=0) for block in _column_blocks(x, first)])
            products = sum(block @ block.T for block in _column_blocks(x, mean)) / len(x)
    if not xp.isfinite(products).all():
        require_finite(x, "X")
        raise ValueError("the variance of X overflows float64: scale X down")
    resolved = max(RESOLVED_BY_EIGH, (_EPSILON * max(len(products), 8 * max(x.shape) ** 0.5)) ** 0.5)
    directions, deviations = _strongest(products, count, resolved)
    if by_svd and (deviations > _TRUSTED_BY_EIGH * deviations[:1]).sum() < (count or len(products)):
        _, singular, directions = xp.linalg.svd(x - mean, full_matrices=False)
        kept = singular[:count] > _EPSILON * max(x.shape) * singular[0]
        directions, deviations = directions[:count][kept], singular[:count][kept] / len(x) ** 0.5
    elif len(x) < x.shape[1]:
        directions = directions / (deviations[:, None] * len(x) ** 0.5)
        directions = xp.hstack([(directions @ block).astype(dtype, copy=False) for block in _column_blocks(x, mean)])

    squares = directions**2
    magnitudes = xp.sqrt(xp.einsum("ij,j->i", squares, mean**2 + xp.einsum("i,ij->j", deviations**2, squares)))
    varies = deviations > _ROUNDING_MARGIN * np.finfo(x.dtype).eps * magnitudes
    directions = directions if varies.all() else directions[varies]
    return Principal(mean, directions.astype(dtype, order="C", copy=False), deviations[varies])


def rough_directions(spread: np.ndarray, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvectors of `spread.T @ spread` as float32 rows, and the roots of their eigenvalues.

    The rows of `spread` are taken as centred and the products are float32, which is twice as quick.
    """
    is_wide = len(spread) < spread.shape[1]
    products = spread @ spread.T if is_wide else spread.T @ spread
    directions, lengths = _strongest(products.astype(np.float64), count, _RESOLVED_IN_FLOAT32)
    if is_wide:
        return (directions / lengths[:, None]).astype(np.float32) @ spread, lengths
    return directions.astype(np.float32, order="C"), lengths


def _column_blocks(x: Array, origin: Array) -> Iterator[Array]:
    size = block_length(x)
    return (x[:, first : first + size] - origin[first : first + size] for first in range(0, x.shape[1], size))


def _strongest(products: Array, count: int | None, resolved: float) -> tuple[Array, Array]:
    """The leading eigenvectors as rows and the roots of their eigenvalues, down to `resolved` times the first."""
    values, vectors = leading_eigenpairs(products, count)
    kept = int((values > resolved**2 * values[:1].clip(0)).sum())
    return vectors[:, :kept].T, namespace(values).sqrt(values[:kept])
