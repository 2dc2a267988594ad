"""The most memory that a stretch of work holds beyond what was held at its start, results included."""

import ctypes
import gc
import re
from importlib import import_module
from pathlib import Path
from typing import Self


def _process_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class PeakMemory:
    """Resident memory on the CPU (Linux with glibc, else `bytes` is None); CuPy's and torch's pools on the GPU."""

    def __init__(self, device: str) -> None:
        self.bytes: int | None = None
        self._device = device
        self._start: int | None = None

    def __enter__(self) -> Self:
        # Freed memory goes back first, or the work would reuse it unseen.
        if self._device == "cuda":
            import_module("cupy").get_default_memory_pool().free_all_blocks()
            import_module("torch").cuda.reset_peak_memory_stats()
        else:
            gc.collect()
            try:
                ctypes.CDLL(None).malloc_trim(0)
                Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
            except (AttributeError, OSError):
                return self
        self._start = self._high_water()
        return self

    def __exit__(self, *error: object) -> None:
        if self._start is not None:
            self.bytes = max(0, self._high_water() - self._start)

    def _high_water(self) -> int:
        if self._device == "cpu":
            return _process_bytes("VmHWM")
        pool = import_module("cupy").get_default_memory_pool()
        return pool.total_bytes() + import_module("torch").cuda.max_memory_allocated()
