"""Compiles `.cu` files and launches their kernels through CuPy, on the current device and stream."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

WARP = 32
OPTIONS = ("--std=c++17",)
KERNEL = re.compile(r"(template\s*<[^>]*>\s*)?__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\s*\(")
_NULL = np.uint64(0)


def source_text(source: Path) -> str:
    """The file with its local headers pasted in, so that CuPy's disk cache sees edits to any of them."""
    return re.sub(r'#include "(.+)"', lambda header: source_text(source.parent / header[1]), source.read_text())


@cache
def _module(source: Path, names: tuple[str, ...]) -> Any:
    return import_module("cupy").RawModule(code=source_text(source), options=OPTIONS, name_expressions=names)


@cache
def _function(source: Path, name: str, device: int) -> Any:
    """Any compilation of a file builds all its kernels that are no templates, so those share one."""
    plain = tuple(kernel for template, kernel in KERNEL.findall(source_text(source)) if not template)
    return _module(source, plain if name in plain else (name,)).get_function(name)


@cache
def _cuda_runtime() -> Any:
    return import_module("cupy").cuda.runtime


@cache
def _attributes(device: int) -> dict[str, int]:
    card = import_module("cupy").cuda.Device(device)
    return {**card.attributes, "ComputeCapabilityMajor": int(card.compute_capability[:-1])}


def _current_device() -> int:
    return _cuda_runtime().getDevice()


def multiprocessors() -> int:
    return _attributes(_current_device())["MultiProcessorCount"]


def most_shared_bytes() -> int:
    return _attributes(_current_device())["MaxSharedMemoryPerBlockOptin"]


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
    grid, block = grid if isinstance(grid, tuple) else (grid,), block if isinstance(block, tuple) else (block,)
    values = list(arguments)
    for position, value in enumerate(values):
        if isinstance(value, np.generic):
            continue
        if value is None:
            values[position] = _NULL
        # CuPy would pass a Python number at the wrong width, and a strided array as if it were whole.
        elif not ((flags := getattr(value, "flags", None)) and flags.c_contiguous):
            raise TypeError(f"argument {position} of {name} must be a C-ordered array or a NumPy scalar")
    if 0 in grid:
        return
    function = _function(source, name, _current_device())
    if shared_bytes > 32 * 1024 and shared_bytes > function.max_dynamic_shared_size_bytes:
        function.max_dynamic_shared_size_bytes = shared_bytes
    function(grid, block, tuple(values), shared_mem=shared_bytes)
