"""The sums of rows and of their outer products in float64, from which a PCA takes the covariance.

Wide rows, and any on a GPU, are left to the library's product, which is then at the hardware's limit.
"""

from ..runtime.arrays import Array, backend, namespace, uses_cuda

MOST_WIDTH_ON_THE_CPU = 256
_VALUES_PER_BLOCK = {"cpu": 2**20, "cuda": 2**23}
_LEAST_BLOCK_LENGTH = 1024


def moments(x: Array, origin: Array) -> tuple[Array, Array]:
    """Of `x - origin`, for a float matrix in C order and a float64 origin. They are finite only if `x` is."""
    xp, (_, width) = namespace(x), x.shape
    if not uses_cuda(x) and width <= MOST_WIDTH_ON_THE_CPU:
        return backend(x, __name__).moments(x, origin)
    sums, products, size = xp.zeros(width), xp.zeros((width, width)), block_length(x)
    for first in range(0, len(x), size):
        block = x[first : first + size] - origin
        sums += block.sum(axis=0)
        products += block.T @ block
    return sums, products


def block_length(x: Array) -> int:
    """Along the longer side: little memory, but enough for an efficient product."""
    return max(_LEAST_BLOCK_LENGTH, _VALUES_PER_BLOCK["cuda" if uses_cuda(x) else "cpu"] // min(x.shape))
