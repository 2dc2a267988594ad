"""The search on arrays that are already checked, for other kernels and for loops that must not wait on a GPU."""

import numpy as np

from ..runtime.arrays import Array, backend, namespace, require_finite


def search_with_flag(x: Array, centers: Array, k: int) -> tuple[Array, Array, Array]:
    """Indices and distances (n, k), and a flag that is true if an input was not finite."""
    xp, shape = namespace(x), (1, len(x), k)
    indices, distances = xp.empty(shape, np.int64), xp.empty(shape, np.float32)
    return indices[0], distances[0], _fill(x, centers[None], indices, distances)


def assign(x: Array, books: Array) -> tuple[Array, Array]:
    """Each point's nearest centre in each codebook, int32 (books, n), and the same flag."""
    labels = namespace(x).empty((len(books), len(x), 1), np.int32)
    return labels[:, :, 0], _fill(x, books, labels, None)


def refuse(**arrays: Array) -> None:
    """Names the cause of a raised flag."""
    for name, array in arrays.items():
        require_finite(array, name)
    raise ValueError(f"distances between {' and '.join(arrays)} are too large for float32: scale the data down")


def _fill(x: Array, books: Array, indices: Array, distances: Array | None) -> Array:
    if not len(x):
        return ~namespace(x).isfinite(books).all()
    return backend(x, __package__).search(x, books, indices, distances)
