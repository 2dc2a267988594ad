"""Carries host arrays to a GPU and results back, so that copies overlap with the network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from queue import LifoQueue
from threading import Semaphore
from typing import Any

import numpy as np

from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device

STREAMS = 6
"""Chunks in flight on a GPU, each from its own thread."""

# Chunks that all compute together also finish together, and leave the GPU idle while they are all copied.
_COMPUTING = 2


@cache
def _turns(device: Device) -> Semaphore:
    return Semaphore(_COMPUTING)


@cache
def _idle_streams(device: Device) -> LifoQueue[Any]:
    """Streams are kept because CuPy caches memory for each: new ones would never reuse it."""
    streams: LifoQueue[Any] = LifoQueue()
    for _ in range(STREAMS):
        streams.put(device.xp.cuda.Stream(non_blocking=True))
    return streams


@contextmanager
def _borrowed_stream(device: Device) -> Iterator[None]:
    with device.current():
        streams = _idle_streams(device)
        stream = streams.get()
        try:
            with stream:
                yield
        finally:
            streams.put(stream)


def through_device(function: Callable[[Array], Array], inputs: np.ndarray, device: Device) -> np.ndarray:
    """`function(inputs)` on the GPU. Only pinned memory, which CuPy pools, can be copied while kernels run."""
    pinned = import_module("cupyx").empty_pinned
    with _borrowed_stream(device):
        staged = pinned(inputs.shape, inputs.dtype)
        staged[...] = inputs
        uploaded = device.xp.empty(inputs.shape, inputs.dtype)
        uploaded.set(staged)
        with _turns(device):
            result = function(uploaded)
        return result.get(out=pinned(result.shape, result.dtype))
