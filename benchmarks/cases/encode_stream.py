"""Streaming pages: ten times as many must take no more memory, and under 2 GB in all on the CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from writerid_fast.pages import single_page

from ..harness import Case, Contender
from ..memory import PeakMemory
from . import encode

# The pages of scans that are used, and how many times the shorter run encodes them.
SIZES = {"cpu": (4, 1), "cuda": (16, 5)}


def ours(inputs: encode.Inputs, device: str) -> Callable[[], Any]:
    inputs.model.encode(inputs.paths[:4])

    def stream() -> tuple[int, PeakMemory]:
        with PeakMemory("cpu") as host:
            pages = inputs.model.encode_pages(map(single_page, inputs.paths))
            return sum(page.vector is not None for page in pages), host

    return stream


def agreement(inputs: encode.Inputs, result: tuple[int, PeakMemory]) -> str:
    count, host = result
    if host.bytes is None or host._start is None:
        return f"{count} vectors"
    return f"{count} vectors; the whole process peaked at {(host._start + host.bytes) / 1e6:.0f} MB of host memory"


def cases(device: str) -> Iterator[Case]:
    count, repeats = SIZES[device]
    for times in (repeats, 10 * repeats):
        yield Case(
            shape=f"{count * times} files of scans, streamed",
            inputs=partial(encode.make_inputs, "scans", count, times, device),
            ours=Contender("ours", ours, warm_up=False),
            agreement=agreement,
            items=(count * times, "pages"),
        )
