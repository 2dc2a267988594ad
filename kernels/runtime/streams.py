"""Lends CUDA streams and pinned memory to threads that feed a GPU side by side."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from .devices import Device

# CuPy keeps freed memory apart for each stream, so new streams would each allocate anew.
_idle: defaultdict[Device, deque[Any]] = defaultdict(deque)


@contextmanager
def borrowed_stream(device: Device) -> Iterator[Any]:
    """Makes the device current, with a stream of the caller's own. Its work is finished when the block ends."""
    with device.current():
        try:
            stream = _idle[device].pop()
        except IndexError:
            stream = device.xp.cuda.Stream(non_blocking=True)
        try:
            with stream:
                yield stream
        finally:
            stream.synchronize()
            _idle[device].append(stream)


def pinned_like(array: Any) -> np.ndarray:
    """Host memory from CuPy's pool that a GPU can copy while kernels run and the host goes on."""
    return import_module("cupyx").empty_pinned(array.shape, array.dtype)
