"""Keeps a pass over a memory-mapped array from growing the process."""

import mmap

import numpy as np
from numpy.lib.array_utils import byte_bounds


def release(part: object) -> None:
    """Gives the pages behind a slice of an `np.memmap` back to the system's file cache. Leaves other arrays alone."""
    owner = part
    while isinstance(owner, np.ndarray) and isinstance(owner.base, np.ndarray):
        owner = owner.base
    if not (isinstance(part, np.ndarray) and isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap)):
        return
    if owner.mode == "c" or not hasattr(mmap, "MADV_DONTNEED"):  # copy-on-write pages hold changes that the file lacks
        return
    origin = np.frombuffer(owner.base, np.uint8).ctypes.data
    start, stop = (bound - origin for bound in byte_bounds(part))
    start -= start % mmap.PAGESIZE
    owner.base.madvise(mmap.MADV_DONTNEED, start, stop - start)
