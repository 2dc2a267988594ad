"""Compiles `.cu` files and launches their kernels through CuPy, on the current device and stream."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

WARP = 32
OPTIONS = ("--std=c++17",)
_HEADER = Path(__file__).with_name("ptx.cuh")


def source_text(source: Path) -> str:
    """The file with `ptx.cuh` pasted in, so that CuPy's disk cache sees edits to either."""
    return source.read_text().replace('#include "../runtime/ptx.cuh"', _HEADER.read_text())


@cache
def _function(source: Path, name: str, device: int) -> Any:
    module = import_module("cupy").RawModule(code=source_text(source), options=OPTIONS, name_expressions=[name])
    return module.get_function(name)


@cache
def _attributes(device: int) -> dict[str, int]:
    card = import_module("cupy").cuda.Device(device)
    return {**card.attributes, "ComputeCapabilityMajor": int(card.compute_capability[:-1])}


def _current_device() -> int:
    return import_module("cupy").cuda.runtime.getDevice()


def multiprocessors() -> int:
    return _attributes(_current_device())["MultiProcessorCount"]


def has_tensor_cores() -> bool:
    """Whether the card runs `mma.m16n8k16`, which needs sm_80."""
    return _attributes(_current_device())["ComputeCapabilityMajor"] >= 8


def blocks_for(items: int, per_block: int) -> int:
    return -(-items // per_block)


def launch(
    source: Path,
    name: str,
    grid: int | tuple[int, ...],
    block: int | tuple[int, ...],
    arguments: Sequence[Any],
    shared_bytes: int = 0,
) -> None:
    """Runs the `__global__` function `name`, such as `"scan<2, true>"`. An empty grid does nothing.

    Arguments are C-ordered arrays, None for a null pointer, and NumPy scalars of the parameter's exact type.
    """
    grid, block = (size if isinstance(size, tuple) else (size,) for size in (grid, block))
    for position, argument in enumerate(arguments):
        # CuPy would pass a Python number at the wrong width, and a strided array as if it were whole.
        if argument is not None and not (hasattr(argument, "flags") and argument.flags.c_contiguous):
            raise TypeError(f"argument {position} of {name} must be a C-ordered array or a NumPy scalar")
    if 0 in grid:
        return
    function = _function(source, name, _current_device())
    if shared_bytes > 32 * 1024 and shared_bytes > function.max_dynamic_shared_size_bytes:
        function.max_dynamic_shared_size_bytes = shared_bytes
    values = tuple(np.uint64(0) if argument is None else argument for argument in arguments)
    function(grid, block, values, shared_mem=shared_bytes)
