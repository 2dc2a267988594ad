import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tests import shim
from tests.gpu import CUDA
from writerid_fast.kernels.runtime import arrays, devices

# No deadline, since a first call compiles; `backend` holds no state, so examples may share it.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=20, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@dataclass(frozen=True)
class Backend:
    name: str
    """One of cpu, shim (the CUDA kernels, run on the host) and cuda."""

    @property
    def device(self):
        return "cuda" if self.name == "cuda" else "cpu"

    def put(self, array):
        return devices.resolve(self.device).put(array)

    def get(self, array):
        return arrays.to_host(array)


@pytest.fixture(params=["cpu", "shim", "shim-reversed", CUDA])
def backend(request):
    name, _, order = request.param.partition("-")
    with shim.running(reverse=bool(order)) if name == "shim" else nullcontext():
        yield Backend(name)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("WRITERID_FAST_DATA")
    if not folder:
        pytest.skip("WRITERID_FAST_DATA is not set")
    return Path(folder)
