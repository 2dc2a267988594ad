"""FastICA's fixed-point update (Hyvärinen 1999)."""

import math

import numpy as np

from ..runtime.arrays import Array, Caller, backend, require_finite
from .plain import CONTRASTS, derivatives_of, plain_update


def ica_update(x: Array, w: Array, contrast: str = "cube", alpha: float = 1.0) -> Array:
    """E[g(Wx) x'] - E[g'(Wx)] W over the rows of `x`, in one pass and without a samples x components matrix.

    `x` is (samples, features); `w` and the result are (components, features). The contrast's derivative g(y) is y³ for
    "cube", tanh(alpha y) for "logcosh" and y exp(-y²/2) for "exp".
    """
    if contrast not in CONTRASTS:
        raise ValueError(f"contrast must be one of {', '.join(CONTRASTS)}, not {contrast!r}")
    if not 0 < alpha < math.inf:
        raise ValueError(f"alpha must be positive and finite, not {alpha}")
    with Caller(x) as caller:
        x, w = caller.take(x, "x", ndim=2), caller.take(w, "w", ndim=2)
        if x.shape[1] != w.shape[1]:
            raise ValueError(f"x has {x.shape[1]} features, but w has {w.shape[1]}")
        if len(x) == 0:
            raise ValueError(f"x needs a sample to take a mean over, but its shape is {x.shape}")
        if w.size == 0:
            return caller.give(caller.xp.zeros(w.shape, np.float32))
        update = backend(x, __name__).ica_update(x, w, contrast, alpha)
        # Any NaN or infinity in the input reaches the result, which is far cheaper to check.
        if not caller.xp.isfinite(update).all():
            require_finite(x, "x")
            require_finite(w, "w")
            update = _beyond_the_kernels(x, w, contrast, alpha)
        return caller.give(update)


def _beyond_the_kernels(x: Array, w: Array, contrast: str, alpha: float) -> Array:
    """For sources so large that float32 sums overflow, or that tensor cores would blur the contrast."""
    update = plain_update(x, w.astype(np.float64), derivatives_of(contrast, alpha))
    if not abs(update).max() <= np.finfo(np.float32).max:
        raise ValueError(f"the {contrast} update overflows float32: scale x or w down")
    return update.astype(np.float32)
