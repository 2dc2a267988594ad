"""Symmetric decorrelation: the orthogonal matrix nearest to a square one.

Small matrices take the scaled Newton-Schulz iteration (Chen and Chow 2014), which needs only products:
X <- (3 a I - a³ X X') X / 2 moves every singular value in [low, 1] towards 1, fastest for a² = 3 / (1 + low + low²).
The smallest singular value is unknown, so `low` starts as a guess, and starts again if the guess proves too high.
"""

from ..runtime.arrays import Array, Caller, backend


def decorrelate(w: Array) -> Array:
    """(W W')^(-1/2) W for a finite square `w`. It does not wait for a GPU, and so does not check the values."""
    with Caller(w) as caller:
        w = caller.take(w, "w", ndim=2)
        if w.shape[0] != w.shape[1]:
            raise ValueError(f"w must be square, but its shape is {w.shape}")
        return caller.give(backend(w, __name__).decorrelate(w) if w.size else w.copy())
