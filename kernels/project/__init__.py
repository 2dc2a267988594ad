"""A matrix product whose rows keep their bits in any batch, which BLAS does not promise."""

import numpy as np

from ..runtime.arrays import Array, Caller, backend, require_finite


def project(x: Array, components: Array) -> Array:
    """`x @ components.T` as float32, for `x` (n, D) and `components` (m, D), summed in an order that D alone fixes."""
    with Caller(x) as caller:
        x, components = caller.take(x, "x", ndim=2), caller.take(components, "components", ndim=2)
        if x.shape[1] != components.shape[1]:
            raise ValueError(f"x has {x.shape[1]} columns but components has {components.shape[1]}")
        result = caller.xp.empty((len(x), len(components)), np.float32)
        if not backend(x, __name__).project(x, components, result) and not caller.xp.isfinite(result).all():
            require_finite(x, "x")
            require_finite(components, "components")
            raise ValueError("x @ components.T is too large for float32: scale the data down")
        return caller.give(result)
