"""A matrix product whose rows keep their bits in any batch, which BLAS does not promise."""

import numpy as np
from numpy.typing import DTypeLike

from ..moments import block_length
from ..runtime.arrays import Array, Caller, backend, is_plain, namespace, require_finite, uses_cuda


def project(x: Array, components: Array) -> Array:
    """`x @ components.T` as float32, for `x` (n, D) and `components` (m, D), summed in an order that D alone fixes."""
    if is_plain(x) and is_plain(components):
        return _project(x, components)
    with Caller(x) as caller:
        return caller.give(_project(caller.take(x, "x", ndim=2), caller.take(components, "components", ndim=2)))


def project_centred(x: Array, mean: Array, components: Array) -> Array:
    """`project(x - mean, components)` with the same bits, and where it can without that copy."""
    if is_plain(x) and is_plain(components) and mean.dtype == np.float32 and not uses_cuda(x):
        result = np.empty((len(x), len(components)), np.float32)
        if backend(x, __name__).project_centred(x, mean, components, result):
            return result
    return project(x - mean, components)


def centred_product(x: Array, mean: Array, components: Array, dtype: DTypeLike) -> Array:
    """(x - mean) @ components.T in the precision of `components`, stored as `dtype`, with no centred copy of x.

    Unlike `project`, it checks nothing and promises no bits.
    """
    xp = namespace(x)
    result, mean = xp.empty((len(x), len(components)), dtype), mean.astype(components.dtype)
    may_fuse = not uses_cuda(x) and x.flags.c_contiguous and x.dtype == components.dtype
    if not (may_fuse and backend(x, __name__).project_centred(x, mean, xp.ascontiguousarray(components), result)):
        size = block_length(x)
        for first in range(0, len(x), size):
            result[first : first + size] = (x[first : first + size] - mean) @ components.T
    return result


def _project(x: Array, components: Array) -> Array:
    if x.shape[1] != components.shape[1]:
        raise ValueError(f"x has {x.shape[1]} columns but components has {components.shape[1]}")
    xp = namespace(x)
    result = xp.empty((len(x), len(components)), np.float32)
    if not backend(x, __name__).project(x, components, result) and not xp.isfinite(result).all():
        require_finite(x, "x")
        require_finite(components, "components")
        raise ValueError("x @ components.T is too large for float32: scale the data down")
    return result
