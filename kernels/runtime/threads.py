"""One thread pool for serial `nogil` kernels.

Numba's own threading layers abort on concurrent calls or in a forked child; this pool does neither.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

_Result = TypeVar("_Result")
_limit: ContextVar[int | None] = ContextVar("threads", default=None)
_SHARES_PER_THREAD = 4  # evens out unequal shares and busy cores


def count() -> int:
    """How many threads a kernel called from here uses: `limit`, else `OMP_NUM_THREADS`, else the CPU affinity."""
    if limited := _limit.get():
        return limited
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def limit(threads: int | None) -> Iterator[None]:
    """Sets the thread count of kernels called by this thread. None leaves it as it is."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="writerid-kernel")


def parallel_for(total: int, work: Callable[[int, int], _Result], grain: int = 1) -> list[_Result]:
    """Calls `work(start, stop)` on ranges that cover `range(total)`, each starting at a multiple of `grain`.

    The results come in any order. The caller works too, so nested and concurrent calls cannot deadlock.
    A grain should be worth 0.1 ms or more.
    """
    if total <= grain or (threads := count()) == 1:
        return [work(0, total)] if total else []
    grains = -(-total // grain)
    threads, results = min(threads, grains), list[_Result]()
    step = grain * -(-grains // (threads * _SHARES_PER_THREAD))
    starts = iter(range(0, total, step))

    def drain() -> None:
        with limit(1):
            for start in starts:
                results.append(work(start, min(start + step, total)))

    others = [_pool(os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return results
