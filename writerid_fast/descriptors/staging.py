"""Carries host arrays to a GPU and results back, so that copies overlap with the network."""

from collections.abc import Callable
from functools import cache
from threading import Semaphore

import numpy as np

from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from ..kernels.runtime.streams import borrowed_stream, pinned_like

STREAMS = 6
"""Chunks in flight on a GPU, each from its own thread."""

# Chunks that all compute together also finish together, and leave the GPU idle while they are all copied.
_COMPUTING = 2


@cache
def _turns(device: Device) -> Semaphore:
    return Semaphore(_COMPUTING)


def through_device(function: Callable[[Array], Array], inputs: np.ndarray, device: Device) -> np.ndarray:
    """`function(inputs)` on the GPU."""
    with borrowed_stream(device):
        staged = pinned_like(inputs)
        staged[...] = inputs
        uploaded = device.xp.empty(inputs.shape, inputs.dtype)
        uploaded.set(staged)
        with _turns(device):
            result = function(uploaded)
        return result.get(out=pinned_like(result))
