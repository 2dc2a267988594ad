"""Turns `device="auto"`, `"cpu"` or `"cuda[:n]"` into a place where arrays live."""

import logging
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .arrays import Array, to_host, unwrap

_OLDEST_CARD = {12: 70, 13: 75}
"""The least compute capability, by the version of CUDA."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Device:
    """The CPU (`index` None) or one GPU. `str(device)` is also its name in torch."""

    index: int | None = None

    def __str__(self) -> str:
        return f"cuda:{self.index}" if self.is_cuda else "cpu"

    @property
    def is_cuda(self) -> bool:
        return self.index is not None

    @property
    def xp(self) -> Any:
        return import_module("cupy") if self.is_cuda else np

    def current(self) -> AbstractContextManager[Any]:
        """Makes this the calling thread's device."""
        return self.xp.cuda.Device(self.index) if self.is_cuda else nullcontext()

    def put(self, array: Array, name: str = "array") -> Array:
        """The array on this device, copied only if it is elsewhere."""
        if not self.is_cuda:
            return to_host(array, name)
        with self.current():
            return self.xp.asarray(unwrap(array, name))


_CPU = Device()


@cache
def cuda_problem(index: int = 0) -> str | None:
    """Why that GPU cannot be used, or None if it can."""
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        return f"CuPy does not import ({error}); install the extra cuda12 or cuda13"
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return f"CUDA does not start ({error})"
    if index >= count:
        return f"there are {count} GPUs, numbered from 0"
    card, version = int(cupy.cuda.Device(index).compute_capability), cupy.cuda.runtime.runtimeGetVersion() // 1000
    oldest = _OLDEST_CARD[min(version, max(_OLDEST_CARD))]
    if card < oldest:
        advice = "; the extra cuda12 serves it" if card >= _OLDEST_CARD[12] else ""
        problem = f"GPU {index} is sm_{card}, and with CUDA {version} the kernels need sm_{oldest} or later{advice}"
        _log.warning("The GPU is not used: %s", problem)  # Once, since this is cached. Its owner expects it to be.
        return problem
    return None


def resolve(device: str | Device = "auto") -> Device:
    """`auto` picks what works; an explicit request that cannot be met raises with the reason."""
    if device == "auto":
        return _CPU if cuda_problem() else Device(0)
    if str(device) == "cpu":
        return _CPU
    match = re.fullmatch(r"cuda(?::(\d+))?", str(device))
    if not match:
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda[:n]', not {device!r}")
    index = int(match[1] or 0)
    if problem := cuda_problem(index):
        raise RuntimeError(f"device '{device}' cannot be used: {problem}")
    return Device(index)
