"""Describes a benchmark case, and measures one contender on it.

Each file in `cases/` has a function `cases(device)` that yields `Case`s for "cpu" or "cuda"; `power.py` is a short
one. It must be cheap, and import torch, faiss and the like only inside a contender: on the CPU every contender gets
a process of its own, because idle thread pools slow each other.
"""

import pkgutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from writerid_fast.kernels.runtime.arrays import to_host
from writerid_fast.kernels.runtime.devices import resolve

from .memory import PeakMemory

Prepare = Callable[[Any, str], Callable[[], Any]]
"""Given a case's inputs and the device, does the untimed set-up and returns the call to time."""

SECONDS_OF_REPEATS = {"cpu": 1.5, "cuda": 0.1}


class Unavailable(Exception):
    """Raised by inputs or a contender that this machine cannot supply, with the reason."""


class Disagreement(Exception):
    """Raised for a result that is too far from the right one for its time to be compared."""


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Prepare
    target: float | None = None
    """How many times as fast as this contender ours should be."""
    warm_up: bool = True
    """False times the first call too: for work of many seconds that compiles nothing."""
    alike: bool = True
    """False for other work that is timed for scale, such as a copy. Its result is not judged, and it has no ratio."""


@dataclass(frozen=True)
class Case:
    shape: str
    inputs: Callable[[], Any]
    """Makes the same inputs each time. Contenders must not change them."""
    ours: Prepare | Contender
    agreement: Callable[[Any, Any], str]
    """Given the inputs and any contender's result, says in a few words how right it is, through `judged`."""
    reference: Contender | None = None
    """The plain implementation that a competent user would write."""
    peers: Sequence[Contender] = ()
    flops: float = 0
    """The float32 operations that the work needs. With the next two, it gives the share of the hardware's limit."""
    tensor_flops: float = 0
    """Operations done in half precision on tensor cores."""
    bytes_moved: float = 0
    """Bytes that must be read or written."""
    items: tuple[float, str] | None = None
    """A count and its unit, such as (16, "pages"), to show a rate beside the time."""

    @property
    def contenders(self) -> list[Contender]:
        ours = self.ours if isinstance(self.ours, Contender) else Contender("ours", self.ours)
        return [ours, *([self.reference] if self.reference else []), *self.peers]


@dataclass(frozen=True)
class Measurement:
    seconds: float | None = None
    """The best of `runs`; None if the contender did not run, and then `agreement` says why."""
    runs: int = 0
    peak_bytes: int | None = None
    agreement: str = ""
    failed: bool = False
    compares: bool = True


def case_names() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).with_name("cases"))])
    return [module.name for module in modules if not module.name.startswith("_")]


def load_cases(name: str, device: str) -> list[Case]:
    return list(import_module(f"{__package__}.cases.{name}").cases(device))


def put(array: Any, device: str) -> Any:
    """A NumPy array on the CPU, a CuPy array on the GPU."""
    return resolve(device).put(array)


def tensor(array: Any, device: str) -> Any:
    """The NumPy or CuPy array as a torch tensor on the device."""
    return import_module("torch").from_dlpack(put(array, device))


def gaussian(shape: tuple[int, ...], device: str, seed: int = 0) -> Any:
    """Seeded float32 noise, drawn on the device."""
    if device == "cpu":
        return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
    torch = import_module("torch")
    return put(torch.randn(shape, device=device, generator=torch.Generator(device).manual_seed(seed)), device)


def judged(words: str, agrees: object) -> str:
    if not agrees:
        raise Disagreement(words)
    return words


def relative_error(result: Any, exact: Any, tolerance: float = 1e-5) -> str:
    error = np.linalg.norm(to_host(result) - to_host(exact)) / np.linalg.norm(to_host(exact))
    return judged(f"error {error:.0e}", error <= tolerance)


def finished(call: Callable[[], Any], device: str) -> Callable[[], Any]:
    """The call, returning only when the device has done its work."""
    if device == "cpu":
        return call
    synchronize = import_module("cupy").cuda.runtime.deviceSynchronize

    def call_and_wait() -> Any:
        result = call()
        synchronize()
        return result

    return call_and_wait


def repeat(call: Callable[[], Any], seconds: float) -> tuple[list[float], Any]:
    """Runs until `seconds` have passed, and at least once. Returns each run's time, and the last result."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        result = None  # or two results would count towards the peak memory
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return times, result


def measure(case: Case, contender: Contender, inputs: Any, device: str) -> Measurement:
    call = finished(contender.prepare(inputs, device), device)
    if contender.warm_up:
        call()
    with PeakMemory(device) as memory:
        times, result = repeat(call, SECONDS_OF_REPEATS[device])
    measured = partial(Measurement, min(times), len(times), memory.bytes)
    if not contender.alike:
        return measured("other work", compares=False)
    try:
        return measured(case.agreement(inputs, result))
    except Disagreement as words:
        return measured(f"DISAGREES: {words}", failed=contender.name == "ours", compares=False)
