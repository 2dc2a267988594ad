"""Numba compilation with the settings that all CPU kernels share."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

# No "nnan" or "ninf", which break minima and checks for NaN, and no "reassoc": sums keep their written order.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}
_SHARED_SOURCES = ("jit.py", "simd.py", "product.py", "ridge.py")


@cache
def _sources_digest(folder: Path) -> str:
    sources = [*sorted(folder.glob("*.py")), *(Path(__file__).with_name(name) for name in _SHARED_SOURCES)]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a serial function that releases the GIL, and keeps the machine code between runs."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # no folder is writable: compile in each process
        return compiled
    # Numba watches only the function's own file, and would miss an edit to a helper beside it or in this folder.
    compiled._cache._cache_file._source_stamp = _sources_digest(Path(function.__code__.co_filename).parent)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compiles a helper that becomes part of the kernels that call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
