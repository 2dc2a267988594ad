"""The cases as a pytest-benchmark suite, for saving runs and comparing them: `pytest benchmarks -k "cpu and ours"`."""

from typing import Any

import pytest

from writerid_fast.kernels.runtime.devices import cuda_problem

from .harness import Case, Contender, Unavailable, case_names, finished, load_cases

RUNS = [
    pytest.param(name, case, contender, device, id=f"{name}-{device}-{case.shape}-{contender.name}")
    for device in (["cpu"] if cuda_problem() else ["cpu", "cuda"])
    for name in case_names()
    for case in load_cases(name, device)
    for contender in case.contenders
]


@pytest.mark.parametrize("name, case, contender, device", RUNS)
def test_case(benchmark: Any, name: str, case: Case, contender: Contender, device: str) -> None:
    try:
        inputs = case.inputs()
        call = finished(contender.prepare(inputs, device), device)
    except (ModuleNotFoundError, Unavailable) as error:
        pytest.skip(str(error))
    benchmark.group = f"{name} on {device}: {case.shape}"
    if contender.warm_up:
        call()
    result = benchmark(call) if contender.warm_up else benchmark.pedantic(call)
    if contender.alike:
        benchmark.extra_info["agreement"] = case.agreement(inputs, result)
