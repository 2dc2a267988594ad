"""Every way of holding the same numbers gives the same result, in the caller's kind."""

import numpy as np
import pytest
import torch

from tests.gpu import CUDA, needs_gpu
from writerid_fast import kernels
from writerid_fast.kernels.runtime import devices

CENTERS = np.random.default_rng(1).integers(0, 50, size=(7, 12)).astype(np.float32)
CALLS = {
    "nearest": lambda x: kernels.nearest(x, CENTERS).distances,
    "ratio_filter": lambda x: kernels.ratio_filter(x, CENTERS),
    "vlad": lambda x: kernels.vlad(x, [0, 9, 30], CENTERS),
    "power_normalize": kernels.power_normalize,
    "project": lambda x: kernels.project(x, CENTERS),
}


@pytest.fixture(params=CALLS)
def call(request):
    return CALLS[request.param]


@pytest.fixture
def x(rng):
    return rng.integers(0, 50, size=(30, 12)).astype(np.float32)


def test_numpy_layouts_and_types(call, x, tmp_path):
    np.save(tmp_path / "x.npy", x)
    original, expected = x.copy(), call(x)
    variants = [x.astype(dtype) for dtype in (np.float64, np.float16, np.uint8, np.int64, ">f4")]
    variants += [np.asfortranarray(x), x.repeat(2, axis=1)[:, ::2], np.load(tmp_path / "x.npy", "r"), x.tolist()]
    for variant in variants:
        np.testing.assert_array_equal(call(variant), expected)
    np.testing.assert_array_equal(x, original)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_tensors(call, x, device, dtype):
    result = call(torch.tensor(x.T, dtype=dtype, device=device).T)
    assert result.device.type == device
    np.testing.assert_allclose(result.cpu(), call(x), rtol=1e-5)


@needs_gpu
def test_cuda_tensors_are_read_on_their_stream(call, x):
    source = torch.tensor(x, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(source)
        torch.cuda._sleep(50_000_000)
        result = call(late.copy_(source)).cpu()
    np.testing.assert_allclose(result, call(x), rtol=1e-5)


@needs_gpu
def test_views_that_start_between_vector_loads(call, x):
    shifted = devices.resolve("cuda").put(np.append(np.float32(0), x))[1:].reshape(x.shape)
    np.testing.assert_allclose(call(shifted).get(), call(x), rtol=1e-5)


@needs_gpu
def test_more_than_two_billion_elements_on_a_gpu():
    if torch.cuda.mem_get_info()[0] < 30e9:
        pytest.skip("needs 30 GB of GPU memory")
    x = torch.randn(2**25 + 100, 64, device="cuda")
    tail, centers = x[-50:].clone(), x[:9].clone()
    assert torch.equal(kernels.nearest(x, centers).indices[-50:], kernels.nearest(tail, centers).indices)
    assert torch.equal(kernels.vlad(x, [len(x) - 50, len(x)], centers), kernels.vlad(tail, [0, 50], centers))
    assert torch.equal(kernels.power_normalize(x)[-50:], kernels.power_normalize(tail))


def test_refuses_gradients_and_text(call, x):
    with pytest.raises(ValueError, match="tracks gradients"):
        call(torch.tensor(x, requires_grad=True))
    with pytest.raises(ValueError, match="real numbers"):
        call(x.astype(str))
