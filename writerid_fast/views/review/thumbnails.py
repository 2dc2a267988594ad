"""Thumbnails, made one at a time and only between other requests: a strip of them would hold up the next view."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from ...collection import StoredPage
from ...collection.store.sources import read_stored
from .. import pictures

_KEPT = 5000


class Thumbnails:
    def __init__(self) -> None:
        self._pauses, self._resumed, self._one_at_a_time = 0, threading.Condition(), threading.Lock()
        self._made = lru_cache(_KEPT)(self._make)

    def of(self, page: StoredPage) -> bytes:
        return self._made(replace(page, writer=None, note=None))  # A decision does not change the picture.

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._resumed:
            self._pauses += 1
        try:
            yield
        finally:
            with self._resumed:
                self._pauses -= 1
                self._resumed.notify_all()

    def _make(self, page: StoredPage) -> bytes:
        with self._one_at_a_time:
            with self._resumed:
                self._resumed.wait_for(lambda: not self._pauses)
            return pictures.jpeg(read_stored(page, colour=True), 1.5 * pictures.THUMBNAIL_SIDE)
