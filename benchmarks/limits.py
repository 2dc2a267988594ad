"""What the hardware can do at best, as a large matrix product and a large copy measure it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from writerid_fast.kernels.runtime import threads

from .harness import SECONDS_OF_REPEATS, Case, finished, gaussian, repeat, tensor


@dataclass(frozen=True)
class Limits:
    hardware: str
    flops: float
    tensor_flops: float
    bytes_per_second: float

    def least_seconds(self, case: Case) -> float:
        arithmetic = case.flops / self.flops + case.tensor_flops / self.tensor_flops
        return max(arithmetic, case.bytes_moved / self.bytes_per_second)

    def __str__(self) -> str:
        half = f", {self.tensor_flops / 1e9:,.0f} in float16" if self.tensor_flops != self.flops else ""
        return (
            f"{self.hardware}: {self.flops / 1e9:,.0f} GFLOP/s in float32{half}; "
            f"{self.bytes_per_second / 1e9:,.0f} GB/s read and written"
        )


def _rate(amount: float, call: Callable[[], Any], device: str) -> float:
    call = finished(call, device)
    call()
    return amount / min(repeat(call, SECONDS_OF_REPEATS[device])[0])


def _product_rate(matrix: Any, device: str) -> float:
    return _rate(2 * len(matrix) ** 3, lambda: matrix @ matrix, device)


def copy_into(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Copies on all cores."""
    threads.parallel_for(len(source), lambda start, stop: np.copyto(target[start:stop], source[start:stop]))
    return target


def _cpu_limits() -> Limits:
    source, target = np.ones((2, 2**26), np.float32)
    bandwidth = _rate(2 * source.nbytes, lambda: copy_into(target, source), "cpu")
    flops = _product_rate(gaussian((2048, 2048), "cpu"), "cpu")
    name = import_module("llvmlite.binding").get_host_cpu_name()
    return Limits(f"{name}, {threads.count()} threads", flops, flops, bandwidth)


def _cuda_limits() -> Limits:
    matrix = tensor(gaussian((8192, 8192), "cuda"), "cuda")
    bandwidth = _rate(2 * matrix.nbytes, matrix.clone, "cuda")
    name = import_module("torch").cuda.get_device_name()
    return Limits(name, _product_rate(matrix, "cuda"), _product_rate(matrix.half(), "cuda"), bandwidth)


def measure_limits(device: str) -> Limits:
    return _cpu_limits() if device == "cpu" else _cuda_limits()
