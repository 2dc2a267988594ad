"""The shim agrees with a GPU where there is one, and notices the faults that it claims to notice."""

from pathlib import Path

import numpy as np
import pytest

from tests import shim
from tests.gpu import CUDA
from writerid_fast.kernels.runtime.cuda import launch

PROBES = Path(__file__).with_name("probes.cu")
on_cuda_code = pytest.mark.parametrize("backend", ["shim", "shim-reversed", CUDA], indirect=True)


@on_cuda_code
def test_shuffles_ballots_and_atomics(backend, rng):
    values = rng.integers(-99, 99, 300, dtype=np.int32)
    result = backend.put(np.zeros(2, np.int32))
    launch(PROBES, "sum_positive", 5, 64, [backend.put(values), np.int32(300), result])
    assert backend.get(result).tolist() == [values[values > 0].sum(), (values > 0).sum()]


@on_cuda_code
def test_tensor_core_fragments(backend, rng):
    a, b = (rng.integers(-8, 8, (rows, 16)).astype(np.float16) for rows in (16, 8))
    wide, narrow = (backend.put(np.empty((16, 8), dtype)) for dtype in (np.float32, np.float16))
    launch(PROBES, "multiply", 1, 32, [backend.put(a), backend.put(b), wide, narrow])
    np.testing.assert_array_equal(backend.get(wide), a @ b.T)
    np.testing.assert_array_equal(backend.get(narrow), a @ b.T)


@pytest.mark.parametrize("barrier", [True, False])
def test_a_missing_barrier_shows_in_reverse(barrier):
    values, passed = np.arange(64, dtype=np.int32), np.empty(64, np.int32)
    with shim.running(reverse=True):
        launch(PROBES, f"pass_to_next_warp<{str(barrier).lower()}>", 1, 64, [values, passed], 256)
    assert np.array_equal(passed[32:], values[:32]) == barrier


@pytest.mark.parametrize("fault, message", [*enumerate(["misaligned", "out of bounds", "past the end", "deadlock"])])
def test_faults_raise_and_leave_the_shim_usable(fault, message):
    data = np.zeros(8, np.float32)
    with shim.running():
        with pytest.raises(RuntimeError, match=message):
            launch(PROBES, "misbehave", 1, 32, [data, np.int32(fault)], 64)
        launch(PROBES, "misbehave", 1, 32, [data, np.int32(-1)])


def test_a_scalar_of_the_wrong_width_is_refused():
    with shim.running(), pytest.raises(TypeError, match="is i8, but the parameter is i4"):
        launch(PROBES, "misbehave", 1, 32, [np.zeros(8, np.float32), np.int64(-1)])
