"""Tells strokes from noise by how alike neighbouring pixels are."""

from ..runtime.arrays import Array, Caller, backend, to_host
from ..runtime.grey import take_grey

ROW_STEP = 4


def coherence(binary: Array) -> float:
    """1 - (changes between ink and paper along every fourth row) / (the changes that chance would give).

    Ink is 0. The result is near 0 for noise, near 1 for writing, and 1 for a page of one shade.
    """
    with Caller(binary) as caller:
        binary = take_grey(caller, binary, "binary")
        inked, changes = map(int, to_host(backend(binary, __name__).count(binary, ROW_STEP)))
    pixels = -(-len(binary) // ROW_STEP) * binary.shape[1]
    return 1 - changes / (2 * inked * (1 - inked / pixels)) if changes else 1.0
