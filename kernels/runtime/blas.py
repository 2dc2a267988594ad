"""Keeps small linear algebra from waking BLAS's threads, which then spin for 0.1 s on cores that kernels need."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

from .arrays import Array, is_cupy

_SIDES = range(26, 257)
"""LAPACK keeps smaller matrices on one thread, and gains from more threads on larger ones."""


@cache
def _control(process: int) -> tuple[Any, Any]:
    """The limit is the whole process's, so threads take turns. A forked child gets a lock of its own."""
    from threadpoolctl import ThreadpoolController

    return RLock(), ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_if_small(matrix: Array) -> Iterator[None]:
    if is_cupy(matrix) or len(matrix) not in _SIDES:
        yield
        return
    turn, libraries = _control(os.getpid())
    with turn, libraries.limit(limits=1):
        yield
