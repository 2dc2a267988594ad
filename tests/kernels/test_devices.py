"""Which device `auto` takes, with a stand-in for CuPy."""

import sys
from types import SimpleNamespace

import pytest

from writerid_fast.kernels.runtime import devices


@pytest.mark.parametrize(
    ("card", "version", "reason"),
    [
        (70, 13_000, "sm_70.*sm_75 or later; the extra cuda12"),
        (52, 12_090, "sm_52"),
        (70, 12_090, None),
        (75, 13_000, None),
    ],
)
def test_a_card_that_cannot_be_compiled_for_is_passed_over(monkeypatch, caplog, request, card, version, reason):
    runtime = SimpleNamespace(getDeviceCount=lambda: 1, runtimeGetVersion=lambda: version)
    cuda = SimpleNamespace(runtime=runtime, Device=lambda index: SimpleNamespace(compute_capability=str(card)))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    devices.cuda_problem.cache_clear()
    request.addfinalizer(devices.cuda_problem.cache_clear)
    assert devices.resolve("auto").is_cuda == (reason is None)
    assert (f"sm_{card}" in caplog.text) == (reason is not None)
    if reason:
        with pytest.raises(RuntimeError, match=reason):
            devices.resolve("cuda")
