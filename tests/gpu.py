import pytest

from writerid_fast.kernels.runtime.devices import cuda_problem

needs_gpu = pytest.mark.skipif(bool(cuda_problem()), reason=str(cuda_problem()))
CUDA = pytest.param("cuda", marks=needs_gpu)
on_devices = pytest.mark.parametrize("backend", ["cpu", CUDA], indirect=True)
