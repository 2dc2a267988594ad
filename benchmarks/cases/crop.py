"""Cropping patches beside NumPy's indexing of a padded page."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast.kernels.crop import crop_patches
from writerid_fast.kernels.runtime.arrays import namespace, to_host

from ..harness import Case, Contender, judged, put

SHAPES = [(3_300, 2_550, 10_000, 32), (800, 800, 1_500, 32), (3_300, 2_550, 100_000, 47)]


def inputs(height: int, width: int, count: int, size: int, device: str) -> tuple[Any, Any, int]:
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (height, width), np.uint8)
    points = rng.uniform(0, (width - 1, height - 1), (count, 2)).astype(np.float32)
    return put(image, device), put(points, device), size


def index_windows(image: Any, points: Any, size: int) -> Any:
    xp = namespace(image)
    padded = xp.pad(image, (size // 2, size - size // 2), constant_values=255)
    x, y = xp.rint(points).astype(int).T
    return xp.lib.stride_tricks.sliding_window_view(padded, (size, size))[y, x]


def ours(given: tuple[Any, Any, int], device: str) -> Callable[[], Any]:
    return partial(crop_patches, *given)


def indexing(given: tuple[Any, Any, int], device: str) -> Callable[[], Any]:
    return partial(index_windows, *given)


def agreement(given: tuple[Any, Any, int], patches: Any) -> str:
    wrong = np.count_nonzero(to_host(patches) != to_host(index_windows(*given)))
    return judged(f"{wrong:,} pixels differ", not wrong)


def cases(device: str) -> Iterator[Case]:
    for height, width, count, size in SHAPES:
        yield Case(
            shape=f"{count:,} x {size} x {size} from {width:,} x {height:,}",
            inputs=partial(inputs, height, width, count, size, device),
            ours=ours,
            reference=Contender("array indexing", indexing),
            agreement=agreement,
            bytes_moved=count * size**2,
            items=(count, "patches"),
        )
