"""Lets work go on in smaller batches when a GPU's memory runs out."""

from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")


def is_out_of_memory(error: BaseException) -> bool:
    """CuPy's error is a MemoryError. torch's is not, and is known by its name so that torch need not be imported."""
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def at_size_that_fits(attempt: Callable[[int], _Result], size: int) -> tuple[_Result, int]:
    """`attempt(size)` and the size, which halves each time memory runs out, down to 1."""
    while True:
        try:
            return attempt(size), size
        except Exception as error:
            if size <= 1 or not is_out_of_memory(error):
                raise
        size //= 2


def in_batches_that_fit(work: Callable[[slice], _Result], first: int, last: int, size: int) -> list[_Result]:
    """`work` on slices that cover `first:last`, of at most `size` items."""
    results = []

    def attempt(count: int) -> _Result:
        return work(slice(first, first + count))

    while first < last:
        result, size = at_size_that_fits(attempt, min(size, last - first))
        results.append(result)
        first += size
    return results
