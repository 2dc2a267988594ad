"""Numba compilation with the settings that all CPU kernels share."""

import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

# No "nnan" or "ninf", which break minima and checks for NaN, and no "reassoc": sums keep their written order.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_SHARED_SOURCES = ("jit.py", "simd.py", "elementary.py", "product.py", "ridge.py")


@cache
def _sources_digest(folder: Path) -> str:
    sources = [*sorted(folder.glob("*.py")), *(Path(__file__).with_name(name) for name in _SHARED_SOURCES)]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a serial function that releases the GIL, and keeps the machine code between runs."""
    # Numba watches only the function's own file, and would miss an edit to a helper beside it or in this folder.
    # It names the cache's files after the function.
    function.__qualname__ += "_" + _sources_digest(Path(function.__code__.co_filename).parent)
    try:
        compiled: Any = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable: compile in each process
        return numba.njit(**_OPTIONS)(function)
    compiled.compile = partial(_compile_despite_cache, compiled)
    return compiled


def _compile_despite_cache(compiled: Any, signature: Any) -> Any:
    """A crash or a full disk can leave a cached file cut short, which would fail every later run."""
    try:
        with _no_garbage_collection():
            return type(compiled).compile(compiled, signature)
    except (EOFError, pickle.UnpicklingError):
        for file in Path(compiled.stats.cache_path).glob(f"*.{compiled.py_func.__qualname__}-*"):
            file.unlink(missing_ok=True)
    except OSError:  # The code could not be saved, and is already in memory.
        pass
    return type(compiled).compile(compiled, signature)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """The compiler makes so many objects that collecting would add a twentieth to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def part(function: Callable[..., Any]) -> Any:
    """For a helper that is called from one place. It is pasted there, where `inline` would compile it twice."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compiles a helper that becomes part of the kernels that call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for read-only arrays; making all of them so halves the work."""
    view = array.view()
    view.setflags(write=False)
    return view
