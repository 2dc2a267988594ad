"""Runs each measurement in a fresh process on the CPU. On a GPU, where starting costs seconds, all share one."""

import multiprocessing
import os
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache, partial
from typing import Any

from .harness import Measurement, Unavailable, load_cases, measure
from .limits import Limits, measure_limits

# Set by some base images, these hold the peers' BLAS to slow kernels.
BLAS_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def _isolated(work: Callable[[str], Any], device: str) -> Any:
    if device == "cuda":
        return work(device)
    for variable in BLAS_HANDICAPS:
        os.environ.pop(variable, None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, device).result()


@lru_cache(maxsize=1)
def _inputs(name: str, number: int, device: str) -> Any:
    return load_cases(name, device)[number].inputs()


def _measure(name: str, number: int, position: int, device: str) -> Measurement:
    case = load_cases(name, device)[number]
    try:
        return measure(case, case.contenders[position], _inputs(name, number, device), device)
    except (ModuleNotFoundError, Unavailable) as error:
        return Measurement(agreement=f"not run: {error}")
    except Exception as error:  # noqa: BLE001 - one contender's failure must not cost the rest of the table
        traceback.print_exc()
        return Measurement(agreement=f"FAILED: {type(error).__name__}", failed=True)


def run_contender(name: str, number: int, position: int, device: str) -> Measurement:
    """Takes positions, since the closures in a case cannot be sent to another process."""
    try:
        return _isolated(partial(_measure, name, number, position), device)
    except BrokenProcessPool:
        return Measurement(agreement="FAILED: the process died", failed=True)


def run_limits(device: str) -> Limits:
    return _isolated(measure_limits, device)
