"""Run a function on many pages, in order and in bounded memory, with reading and computing overlapped."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..kernels.runtime import threads as kernel_threads
from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device, resolve
from ..kernels.runtime.streams import borrowed_stream, pinned_like
from ..pages import Page, PageError, PageInputs, UnreadablePageError, find_pages
from ..pages.polarity import dark_on_light
from .fetching import fetched_ahead
from .opencv_threads import opencv_within

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Selected = tuple[np.ndarray, np.ndarray | None]

GPU_WORKERS = 1  # Launching kernels holds the GIL, so more workers were no faster, and each needs its own memory.
_MOST_DECODERS = 32  # More than one GPU worker can keep up with.
_SPARE_THREADS = 3  # A GPU worker that has to wait for a core holds up all the decoders.
_MOST_PINNED_PIXELS = 2**24  # Pinned memory cannot be swapped, and its pool keeps what it once had.
_TASKS_PER_WORKER = 3  # So that one slow page does not idle the other workers.


class Outcome(NamedTuple):
    """What became of one page: either `value` or `error` is None."""

    name: str
    value: Any
    error: PageError | None


def map_pages(
    function: Callable[[Array], Any],
    pages: PageInputs,
    device: str | Device = "auto",
    threads: int | None = None,
    *,
    invert_negatives: bool = True,
) -> Generator[Outcome, None, None]:
    """Yield the outcome of `function(page)` for each page, in order. `pages` is anything that `find_pages` takes.

    The function runs on several threads at once and gets a grey uint8 array on the device, with dark ink. On a GPU it
    runs on a stream of its own, which has finished by the time its outcome is yielded; an array that it leaves there
    must outlive any work that the caller queues on it. A PageError becomes that page's outcome. Other errors end the
    iteration.
    """
    return map_selected(lambda page, _: function(page), pages, device, threads, invert_negatives=invert_negatives)


def map_selected(
    function: Callable[[Array, np.ndarray | None], Any],
    pages: PageInputs,
    device: str | Device = "auto",
    threads: int | None = None,
    *,
    invert_negatives: bool = True,
) -> Generator[Outcome, None, None]:
    """`map_pages` for `function(page, selection)`, where the second is the page's `selection`, on the host."""
    device = resolve(device)
    with kernel_threads.limit(threads):
        threads = kernel_threads.count()

    def outcomes() -> Generator[Outcome, None, None]:
        with closing(fetched_ahead(find_pages(pages))) as arrived:
            found = (
                (replace(page, read=partial(_with_dark_ink, page)) for page in arrived) if invert_negatives else arrived
            )
            yield from (
                _map_on_gpu(function, found, device, threads)
                if device.is_cuda
                else _map_on_cpu(function, found, threads)
            )

    return outcomes()


def ordered_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item], workers: int
) -> Generator[_Result, None, None]:
    """`map` on a pool of threads. Unlike `Executor.map`, it runs only a few items ahead of its consumer."""
    pending: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="writerid-page")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (pending[0].done() or len(pending) >= workers * _TASKS_PER_WORKER):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _map_on_cpu(function: Callable[..., Any], pages: Iterator[Page], threads: int) -> Generator[Outcome, None, None]:
    """One page a worker. Only when pages are fewer than threads do the kernels divide a page."""
    first = list(islice(pages, threads))
    workers = max(1, len(first))

    def work(page: Page) -> Outcome:
        with kernel_threads.limit(threads // workers):
            return _then(lambda both: function(*both), _read(page))

    with opencv_within(threads):
        yield from ordered_map(work, chain(first, pages), workers)


def _map_on_gpu(
    function: Callable[..., Any], pages: Iterator[Page], device: Device, threads: int
) -> Generator[Outcome, None, None]:
    """Most of the CPU's threads decode, and a worker feeds the GPU."""

    def pin(both: _Selected) -> _Selected:
        pixels, selection = both
        if not 0 < pixels.size <= _MOST_PINNED_PIXELS:
            return both
        with device.current():
            pinned = pinned_like(pixels)
        pinned[...] = pixels
        return pinned, selection

    def work(both: _Selected) -> Any:
        pixels, selection = both
        try:
            with borrowed_stream(device) as stream:
                page = device.xp.empty(pixels.shape, pixels.dtype)
                page.set(pixels, stream=stream)  # Unlike asarray, this lets other threads run while it copies.
                return function(page, selection)
        except MemoryError as error:
            raise UnreadablePageError(f"the GPU has too little free memory for this page ({error})") from None

    with device.current():
        device.xp.cuda.get_current_stream().synchronize()  # The workers' streams do not wait for the caller's.
    decoders = min(max(threads - _SPARE_THREADS, -(-threads // 2)), _MOST_DECODERS)
    with closing(ordered_map(lambda page: _then(pin, _read(page)), pages, decoders)) as decoded:
        yield from ordered_map(partial(_then, work), decoded, GPU_WORKERS)


def _with_dark_ink(page: Page) -> np.ndarray:
    return dark_on_light(page.read())


def _read(page: Page) -> Outcome:
    def read(page: Page) -> _Selected:
        pixels = page.read()
        return pixels, page.selection(pixels.shape)

    return _then(read, Outcome(page.name, page, None))


def _then(function: Callable[[Any], Any], outcome: Outcome) -> Outcome:
    """Take the next step, unless an earlier one failed."""
    if outcome.error is not None:
        return outcome
    try:
        return Outcome(outcome.name, function(outcome.value), None)
    except PageError as error:  # A new error, because the traceback of this one keeps the page's pixels alive.
        return Outcome(outcome.name, None, type(error)(error.cause, outcome.name))
