"""Runs the real `.cu` files and their launch code on the host, over NumPy arrays."""

import ctypes
import math
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

from writerid_fast.kernels.runtime import arrays, cuda

from .build import build

# An H100, but with so few multiprocessors that tiny shapes make persistent blocks loop.
ATTRIBUTES = {
    "MultiProcessorCount": 2,
    "ComputeCapabilityMajor": 9,
    "ComputeCapabilityMinor": 0,
    "MaxSharedMemoryPerBlockOptin": 227 * 1024,
    "MaxSharedMemoryPerMultiprocessor": 228 * 1024,
}
MAX_GRID = (2**31 - 1, 65535, 65535)


class HostFunction:
    """Stands in for `cupy.RawKernel`, and checks what that takes on trust."""

    def __init__(self, source, name, reverse):
        self.name, self.reverse = name, reverse
        self.max_dynamic_shared_size_bytes = 48 * 1024
        self.library = build(source, name)
        self.library.shim_signature.restype = self.library.shim_launch.restype = ctypes.c_char_p
        self.parameters = self.library.shim_signature().decode().split()

    def __call__(self, grid, block, arguments, shared_mem):
        grid, block = ((*size, 1, 1)[:3] for size in (grid, block))
        if not 0 < math.prod(block) <= 1024 or not all(0 < size <= most for size, most in zip(grid, MAX_GRID)):
            raise RuntimeError(f"{self.name}: no GPU takes a grid of {grid} and a block of {block}")
        if shared_mem > min(self.max_dynamic_shared_size_bytes, ATTRIBUTES["MaxSharedMemoryPerBlockOptin"]):
            raise RuntimeError(f"{self.name}: {shared_mem} bytes are too much shared memory")
        if len(arguments) != len(self.parameters):
            raise TypeError(f"{self.name} takes {len(self.parameters)} arguments, not {len(arguments)}")
        values = [self._value(position, argument) for position, argument in enumerate(arguments)]
        addresses = np.array([value.ctypes.data for value in values], np.uintp)
        sizes = np.array([grid, block], np.uint32)
        error = self.library.shim_launch(sizes.ctypes, ctypes.c_size_t(shared_mem), addresses.ctypes, self.reverse)
        if error:
            raise RuntimeError(f"{self.name}: {error.decode()}")

    def _value(self, position, argument):
        """An array that holds the parameter's bytes."""
        wanted = self.parameters[position]
        if isinstance(argument, np.ndarray):
            given, value = "*", np.array(argument.ctypes.data, np.uintp)
        else:
            value = np.array(argument)
            given = f"{'i' if value.dtype.kind in 'bu' else value.dtype.kind}{value.itemsize}"
        is_address = wanted == "*" and isinstance(argument, np.uint64)
        is_struct = wanted == f"V{value.itemsize}"
        if given != wanted and not is_address and not is_struct:
            raise TypeError(f"argument {position} of {self.name} is {given}, but the parameter is {wanted}")
        return value


_function = cache(HostFunction)


@contextmanager
def running(reverse=False):
    """Sends NumPy arrays to the CUDA back ends. `reverse` runs blocks, warps and lanes from the last to the first."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cuda, "_function", lambda source, name, device: _function(source, name, reverse))
        patch.setattr(cuda, "_attributes", lambda device: ATTRIBUTES)
        patch.setattr(cuda, "_current_device", lambda: 0)
        # Swapping the code also reaches the modules that imported the function by name.
        patch.setattr(arrays.uses_cuda, "__code__", (lambda array: True).__code__)
        yield
