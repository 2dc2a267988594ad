"""Runs rows in worker processes: several may compile and check at once, but only one at a time takes timings."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any

from ..isolation import BLAS_HANDICAPS
from .results import Result, Timing
from .rows import all_rows
from .trial import Trial

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sse4.2,+64bit",
    # The peers too, as on a processor that has no more.
    "ATEN_CPU_CAPABILITY": "avx2",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
}
# Where glibc's limits settle in a long run. Until they have, a peer's temporaries would cost it page faults.
SETTLED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

_checked: dict[str, Trial] = {}


def _check(name: str, device: str) -> None:
    _checked[name] = Trial(all_rows(device)[name], device, crowded=True)


def _time(name: str, device: str) -> Result:
    return (_checked.pop(name, None) or Trial(all_rows(device)[name], device)).time()


class _Worker:
    """A process that is started again if a contender kills it."""

    def __init__(self) -> None:
        self._start()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._process.submit(function, *arguments).result()
        except BrokenProcessPool:
            self._start()
            return None

    def close(self) -> None:
        self._process.shutdown(wait=False)

    def _start(self) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), logging.disable)


def measure_rows(names: list[str], device: str, count: int, environment: Mapping[str, str]) -> Iterator[Result]:
    for variable in BLAS_HANDICAPS:
        os.environ.pop(variable, None)
    os.environ.update({**SETTLED_ALLOCATOR, **environment})
    with ExitStack() as closing:
        workers = [_Worker() for _ in range(min(count, len(names)))]
        for worker in workers:
            closing.callback(worker.close)
        holders = _check_at_once(names, device, workers) if len(workers) > 1 else workers * len(names)
        for name, worker in zip(names, holders, strict=True):
            row = all_rows(device)[name]
            died = Result(row.interface, row.variant, row.shape, Timing(problem="failed: the process died"))
            yield worker.call(_time, name, device) or died


def _check_at_once(names: list[str], device: str, workers: list[_Worker]) -> list[_Worker]:
    """The worker that holds each row, ready to be timed."""
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def check(name: str) -> _Worker:
        worker = idle.get()
        worker.call(_check, name, device)
        idle.put(worker)
        return worker

    with ThreadPoolExecutor(len(workers)) as pool:
        return list(pool.map(check, names[::-1]))[::-1]  # the last rows are the longest
