"""Takes NumPy, CuPy and torch arrays in, and gives results back in the caller's kind."""

import sys
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

Array: TypeAlias = Any
"""A NumPy or CuPy array; in a public function, a torch tensor too."""

_FLOAT32 = np.dtype(np.float32)
_imported = cache(import_module)


def is_tensor(array: object) -> bool:
    return "torch" in sys.modules and isinstance(array, getattr(sys.modules["torch"], "Tensor", ()))


def is_cupy(array: object) -> bool:
    return (
        type(array) is not np.ndarray
        and "cupy" in sys.modules
        and isinstance(array, getattr(sys.modules["cupy"], "ndarray", ()))
    )


def is_plain(array: Any) -> bool:
    """Whether it is a matrix that kernels take as it is. For a small call, any more checks would be much of its time."""
    return type(array) is np.ndarray and array.dtype is _FLOAT32 and array.ndim == 2 and array.flags.c_contiguous


def namespace(array: Array) -> Any:
    """The module, `numpy` or `cupy`, whose functions work on this array."""
    return np if type(array) is np.ndarray or not is_cupy(array) else sys.modules["cupy"]


def uses_cuda(array: Array) -> bool:
    return type(array) is not np.ndarray and is_cupy(array)


def backend(array: Array, package: str) -> Any:
    """The `cpu` or `cuda` module of a kernel's package, whichever serves this array."""
    return _backend(package, uses_cuda(array))


@cache
def _backend(package: str, on_cuda: bool) -> Any:
    return import_module(f"{package}.{'cuda' if on_cuda else 'cpu'}")


def unwrap(array: Array, name: str) -> Array:
    """The NumPy or CuPy view of any supported array."""
    if is_tensor(array):
        if array.requires_grad:
            raise ValueError(f"{name} tracks gradients, which kernels do not carry: pass {name}.detach()")
        if array.dtype == sys.modules["torch"].bfloat16:
            array = array.float()
        return import_module("cupy").from_dlpack(array) if array.is_cuda else array.numpy()
    return array if is_cupy(array) else np.asarray(array)


def to_host(array: Array, name: str = "array") -> np.ndarray:
    array = unwrap(array, name)
    return array.get() if is_cupy(array) else array


def require_finite(array: Array, name: str) -> None:
    """Raises if the array holds NaN or infinity. It costs a pass, so kernels call it once they have met one."""
    xp = namespace(array)
    bad = ~xp.isfinite(array)
    if bad.any():
        first = tuple(int(i) for i in np.unravel_index(int(bad.argmax()), array.shape))
        raise ValueError(
            f"{name} must be finite in {array.dtype}, but has {int(bad.sum())} NaN or infinite values, "
            f"the first {float(array[first])} at {first}"
        )


class _ForeignStream:
    def __init__(self, handle: int) -> None:
        self.handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


class Caller:
    """The kind, device and stream of a call's main array, current for the length of a `with` block.

    with Caller(x) as caller:
        x = caller.take(x, "x", ndim=2)
        return caller.give(backend(x, __name__).run(x))
    """

    def __init__(self, main: Array) -> None:
        self._main = main
        is_numpy = type(main) is np.ndarray
        self._tensor = not is_numpy and is_tensor(main)
        self._on_gpu = not is_numpy and (main.is_cuda if self._tensor else is_cupy(main))
        self.xp: Any = _imported("cupy") if self._on_gpu else np

    def __enter__(self) -> Self:
        if not self._on_gpu:
            return self
        self._contexts = ExitStack()
        if self._tensor:
            cuda, device = self.xp.cuda, self._main.device
            self._contexts.enter_context(cuda.Device(device.index))
            handle = sys.modules["torch"].cuda.current_stream(device).cuda_stream
            stream = cuda.Stream.from_external(_ForeignStream(handle)) if handle else cuda.Stream.null
            self._contexts.enter_context(stream)
        else:
            self._contexts.enter_context(self._main.device)
        return self

    def __exit__(self, *error: object) -> None:
        if self._on_gpu:
            self._contexts.close()

    def take(self, array: Array, name: str, ndim: int | None = None, dtype: DTypeLike | None = np.float32) -> Array:
        """The argument in C order and `dtype` on the main array's device, copied only if it must be."""
        if type(array) is not np.ndarray:
            array = unwrap(array, name) if self._on_gpu else to_host(array, name)
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        if ndim is not None and array.ndim != ndim:
            raise ValueError(f"{name} must have {ndim} dimensions, but its shape is {array.shape}")
        if not self._on_gpu:
            if dtype is None or array.dtype.type is dtype:
                return np.asarray(array, dtype, "C")
            with np.errstate(over="ignore"):  # what overflows is refused later, as an infinity
                return np.asarray(array, dtype=dtype, order="C")
        array = self.xp.asarray(array, dtype=dtype, order="C")
        return array.copy() if array.data.ptr % 16 else array  # CUDA kernels load 16 bytes at a time

    def take_floats(self, array: Array, name: str, ndim: int | None = None) -> Array:
        """Like `take`, but in float64 where the array's type holds more digits than float32."""
        array = self.take(array, name, ndim, None)
        if array.dtype is _FLOAT32:
            return array
        is_wide = array.itemsize > 4 or (array.itemsize == 4 and array.dtype.kind != "f")
        return array.astype(np.float64 if is_wide else np.float32, copy=False)

    def take_small(self, array: Array, name: str, ndim: int, dtype: DTypeLike = np.float32) -> Array:
        """Like `take`, but a host array stays there, where checking it does not wait for a GPU."""
        other = Caller(array)
        return (self if other._on_gpu else other).take(array, name, ndim, dtype)

    def give(self, result: Array) -> Array:
        if not self._tensor:
            return result
        torch = sys.modules["torch"]
        return torch.from_dlpack(result) if self._on_gpu else torch.from_numpy(result)
