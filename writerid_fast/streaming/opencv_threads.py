"""Holds OpenCV to the threads that were asked for. It has one setting for the whole process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import cv2

_lock = threading.Lock()
_holders: list[int] = []  # For each open call, the setting from before the first.


@contextmanager
def opencv_within(threads: int) -> Iterator[None]:
    """Where OpenCV would use more, it works in its callers' threads alone until the last such call ends."""
    with _lock:
        before = _holders[0] if _holders else cv2.getNumThreads()
        if is_held := threads < before:
            if not _holders:
                cv2.setNumThreads(1)
            _holders.append(before)
    try:
        yield
    finally:
        if is_held:
            with _lock:
                _holders.pop()
                if not _holders:
                    cv2.setNumThreads(before)
