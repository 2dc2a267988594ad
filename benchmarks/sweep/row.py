"""A row of the sweep: one interface, one input, and the contenders on it. Also the variants that any row can have."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ..harness import Prepare, tensor
from .checks import Check, close
from .new_process import in_new_process

ARRAYS = {"cpu": "NumPy", "cuda": "CuPy"}


@dataclass(frozen=True)
class Row:
    interface: str
    variant: str
    """What sets it apart from the interface's other rows, such as "tiny" or "D = 3"."""
    shape: str
    inputs: Callable[[], Any]
    ours: Prepare
    peers: Mapping[str, Prepare] = field(default_factory=dict)
    check: Check = close
    one_thread: bool = False
    once: bool = False
    """Our first call counts too, if it is long."""

    @property
    def name(self) -> str:
        return f"{self.interface}: {self.variant}"


def scale(device: str) -> int:
    """How many times as much a usual input holds on this device."""
    return 10 if device == "cuda" else 1


def from_case(name: str, *arguments: Any) -> Any:
    """Calls `module.function` of a case whose imports are heavy, and would count towards every cold row."""
    module, _, function = name.partition(".")
    return getattr(import_module(f"benchmarks.cases.{module}"), function)(*arguments)


def cold(row: Row) -> Row:
    """Each contender as a whole new process that makes the call once."""
    peers = {name: partial(in_new_process, peer) for name, peer in row.peers.items()}
    return replace(row, variant="cold", ours=partial(in_new_process, row.ours), peers=peers)


def compiling(row: Row) -> Row:
    """A cold row whose processes find Numba's cache empty."""
    ours = partial(row.ours, NUMBA_CACHE_DIR="{empty}")  # type: ignore[call-arg]
    return replace(row, variant="cold, compiling", ours=ours, once=True)


def on_one_thread(row: Row) -> Row:
    return replace(row, variant="one thread", one_thread=True)


def as_tensors(row: Row) -> Row:
    """Ours gets torch tensors. The peers already get whichever kind they like, without a copy."""

    def ours(inputs: Any, device: str) -> Callable[[], Any]:
        return row.ours(_each_float32(inputs, partial(tensor, device=device)), device)

    return replace(row, variant="torch tensors", ours=ours)


def as_float64(row: Row) -> Row:
    """Ours gets float64. A peer works in float32, as ours does, and so pays for one conversion."""

    def widened(inputs: Any) -> Any:
        return _each_float32(inputs, lambda array: array.astype(np.float64))

    def after_converting(peer: Prepare, inputs: Any, device: str) -> Callable[[], Any]:
        wide, call = widened(inputs), peer(inputs, device)
        arrays = [part for part in _parts(wide) if getattr(part, "dtype", None) == np.float64]
        return lambda: ([array.astype(np.float32) for array in arrays], call())[1]

    peers = {name: partial(after_converting, peer) for name, peer in row.peers.items()}
    return replace(row, variant="float64", ours=lambda inputs, device: row.ours(widened(inputs), device), peers=peers)


def with_variants(rows: Mapping[str, Row], device: str, array_kinds: bool = True) -> Iterator[Row]:
    """An interface's rows, then its "usual" one on other arrays and one thread, and its "tiny" one cold."""
    yield from rows.values()
    if array_kinds:
        yield from (as_float64(rows["usual"]), as_tensors(rows["usual"]))
    if device == "cpu":
        yield from (on_one_thread(rows["usual"]), cold(rows["tiny"]))


def _parts(inputs: Any) -> tuple[Any, ...]:
    return inputs if isinstance(inputs, tuple) else (inputs,)


def _each_float32(inputs: Any, change: Callable[[Any], Any]) -> Any:
    parts = [change(part) if getattr(part, "dtype", None) == np.float32 else part for part in _parts(inputs)]
    return getattr(inputs, "_make", tuple)(parts) if isinstance(inputs, tuple) else parts[0]
