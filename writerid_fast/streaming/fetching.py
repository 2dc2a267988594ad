"""Downloads the images of a manifest ahead of the threads that decode them."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..pages import Page
from ..pages.iiif.cache import cached
from ..storage.identity import is_address

_DOWNLOADS, _PAGES_AHEAD = 2, 8


def fetched_ahead(pages: Iterable[Page]) -> Generator[Page, None, None]:
    """The same pages, each once its download has ended. Reading one raises what its download did."""
    pool, stop = ThreadPoolExecutor(_DOWNLOADS, "writerid-download"), threading.Event()
    waiting: deque[tuple[Page, Future[Path] | None]] = deque()
    try:
        for page in pages:
            waiting.append((page, pool.submit(cached, str(page.file), stop) if is_address(page.file) else None))
            while waiting and (len(waiting) > _PAGES_AHEAD or waiting[0][1] is None):
                yield _arrived(*waiting.popleft())
        while waiting:
            yield _arrived(*waiting.popleft())
    finally:
        stop.set()  # So that no thread goes on waiting for a server.
        pool.shutdown(wait=False, cancel_futures=True)


def _arrived(page: Page, download: Future[Path] | None) -> Page:
    return replace(page, read=partial(_raise, error)) if download and (error := download.exception()) else page


def _raise(error: BaseException) -> np.ndarray:
    raise error
