"""Power normalisation, then L2 (the paper's equation 4)."""

import numpy as np

from ..runtime.arrays import Array, Caller, backend, require_finite


def power_normalize(vectors: Array, power: float = 0.5) -> Array:
    """sign(v) |v|^power, scaled to unit length along the last axis, as float32. A zero vector stays zero."""
    if not 0 < power <= 1:
        raise ValueError(f"power must be above 0 and at most 1, not {power!r}")
    with Caller(vectors) as caller:
        vectors = caller.take(vectors, "vectors")
        if not vectors.ndim:
            raise ValueError("vectors must have at least 1 dimension, but is a scalar")
        result = caller.xp.empty(vectors.shape, np.float32)
        if vectors.size:
            rows = (-1, vectors.shape[-1])
            if backend(vectors, __name__).normalize(vectors.reshape(rows), np.float32(power), result.reshape(rows)):
                require_finite(vectors, "vectors")
        return caller.give(result)
