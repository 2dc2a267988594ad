import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

from tests.gpu import CUDA, needs_gpu
from tests.kernels.test_resnet import random_weights
from writerid_fast.descriptors import embedder as embedder_module
from writerid_fast.descriptors.embedder import Embedder
from writerid_fast.descriptors.mapped import release
from writerid_fast.descriptors.resnet import ResNet
from writerid_fast.descriptors.torch_network import TorchNetwork
from writerid_fast.kernels.runtime import cuda, devices


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return request.param


@pytest.fixture
def weights(rng):
    return {name: array.astype(np.float32) for name, array in random_weights(rng, 8).items()}


@pytest.fixture
def patches(rng):
    return np.where(rng.random((50, 32, 32)) < 0.25, 0, 255).astype(np.uint8)


@pytest.fixture
def embedder(weights, device, monkeypatch):
    monkeypatch.setattr(embedder_module, "HOST_CHUNK", 7)
    monkeypatch.setattr(embedder_module, "DEVICE_CHUNK", 9)
    return Embedder(weights, device)


def loaded(module, weights):
    module.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()}, strict=False)
    return module


def assert_computes(embedder, module, patches):
    with torch.no_grad():
        expected = module.eval()(torch.from_numpy(patches)[:, None] / 255).numpy()
    tolerance = 1e-2 if embedder.device.is_cuda else 1e-5
    assert np.linalg.norm(embedder(patches) - expected) < tolerance * np.linalg.norm(expected)


def test_from_torch_takes_the_fast_path_and_a_copy(weights, patches, device):
    module = loaded(ResNet(8), weights)
    embedder = Embedder.from_torch(module, device)
    assert module.training
    assert embedder.backend == {"cpu": "numba", "cuda": "cuda"}[device]
    assert_computes(embedder, module, patches)
    module.stem.weight.data.zero_()
    np.testing.assert_array_equal(Embedder(embedder.weights, device)(patches), embedder(patches))


class Centred(ResNet):
    def forward(self, x):
        return super().forward(x - 0.5)


class Narrowed(ResNet):
    def forward(self, x):
        return super().forward(x)[:, :10]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Centred(8),
        lambda: Narrowed(8),
        lambda: torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(1024, 5)),
    ],
)
def test_other_networks_run_through_torch(make, weights, patches, device, caplog):
    module = loaded(make(), weights)
    embedder = Embedder.from_torch(module, device)
    assert embedder.backend == "torch" and "through torch" in caplog.text
    assert_computes(embedder, module, patches)
    np.testing.assert_array_equal(embedder(patches[40:41]), embedder(patches)[40:41])
    with pytest.raises(ValueError, match="weights alone"):
        _ = embedder.weights


def test_a_network_must_give_one_row_a_patch():
    with pytest.raises(ValueError, match="features"):
        Embedder.from_torch(torch.nn.Identity(), "cpu")


def test_torch_runs_the_same_weights(weights, patches):
    through_torch = TorchNetwork.from_weights(ResNet(8), weights, devices.Device())
    np.testing.assert_allclose(through_torch(patches), Embedder(weights, "cpu")(patches), atol=1e-4)


@needs_gpu
def test_older_cards_run_through_torch(weights, patches, monkeypatch):
    monkeypatch.setattr(cuda, "has_tensor_cores", lambda: False)
    embedder = Embedder(weights, "cuda")
    assert embedder.backend == "torch"
    assert_computes(embedder, loaded(ResNet(8), weights), patches)


@pytest.mark.parametrize("depth", [2, 9, 18])
def test_depth_must_be_6n_plus_2(depth):
    with pytest.raises(ValueError, match=str(depth)):
        ResNet(depth)


def test_torch_is_not_imported():
    code = (
        "import sys, writerid_fast.descriptors.embedder, writerid_fast.kernels.resnet.cpu; exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        torch.from_numpy,
        lambda patches: patches[:, None],
        lambda patches: patches.astype(np.float16),
        lambda patches: patches.astype(np.int64),
        lambda patches: patches.repeat(2, axis=2)[:, :, ::2],
    ],
)
def test_kinds_of_array(embedder, patches, convert):
    given = convert(patches.copy())
    descriptors = embedder(given)
    assert type(descriptors) is type(given)
    np.testing.assert_array_equal(descriptors, embedder(patches))
    np.testing.assert_array_equal(given, convert(patches))


@needs_gpu
def test_arrays_stay_on_the_gpu(embedder, patches):
    expected, on_gpu = embedder(patches), devices.resolve("cuda").put(patches)
    np.testing.assert_array_equal(embedder(on_gpu).get(), expected)
    np.testing.assert_array_equal(embedder(on_gpu.astype(np.float32)[::-1]).get(), expected[::-1])
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor, out = torch.from_numpy(patches).cuda(), torch.empty(len(patches), 64, device="cuda")
        assert embedder(tensor).is_cuda and embedder(tensor, out) is out
        np.testing.assert_array_equal(out.cpu(), expected)
    with pytest.raises(ValueError, match="where the patches are"):
        embedder(on_gpu, expected)


def test_any_batch_from_any_thread(embedder, patches):
    with ThreadPoolExecutor(6) as pool:
        parts = list(pool.map(embedder, np.split(patches, [0, 1, 3, 20, 37])))
    np.testing.assert_array_equal(np.concatenate(parts), embedder(patches))


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_memory_mapped_files(embedder, patches, tmp_path, mode):
    np.save(tmp_path / "patches.npy", patches)
    mapped = np.load(tmp_path / "patches.npy", mmap_mode=mode)
    if mode != "r":
        mapped[9] = patches[9] = 255
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (len(patches), 64))
    assert embedder(mapped[::-1], out) is out
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), embedder(patches)[::-1])
    np.testing.assert_array_equal(mapped, patches)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count mapped pages differently")
def test_release_gives_pages_back(tmp_path):
    mapped = np.memmap(tmp_path / "file", np.uint8, "w+", offset=5000, shape=32 << 20)
    mapped[:] = 1
    before = psutil.Process().memory_info().rss
    release(np.asarray(mapped)[100:])
    assert before - psutil.Process().memory_info().rss > 24 << 20
    assert mapped.all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda patches: patches // 255, "from 0 to 1"),
        (lambda patches: patches / 255, "from 0 to 1"),
        (lambda patches: patches > 0, "255 \\(paper\\), not bool"),
        (lambda patches: 255 - patches, "white on black"),
        (lambda patches: 255 - patches.repeat(10, axis=0), "white on black"),
        (lambda patches: patches * np.nan, "nan"),
        (lambda patches: patches * 257.0, "65535"),
        (lambda patches: patches[0], r"not \(32, 32\)"),
    ],
)
def test_other_conventions_are_refused(embedder, patches, spoil, message):
    with pytest.raises(ValueError, match=message):
        embedder(spoil(patches))


def test_dark_paper_and_blots_are_accepted(embedder, patches):
    embedder(patches // 3 + 10)
    embedder(255 - patches[:1])
    embedder(255 - patches, check=False)
    heavy_strokes = 255 - patches
    heavy_strokes[:, :, 12:20] = 0
    embedder(heavy_strokes)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.empty((49, 64), np.float32), r"\(50, 64\), not \(49, 64\)"),
        (np.empty((50, 64), np.int32), "int32"),
        (torch.empty(50, 64, dtype=torch.bfloat16), "bfloat16"),
        (np.broadcast_to(np.float32(0), (50, 64)), "read-only"),
    ],
)
def test_unfit_out_is_refused(embedder, patches, out, message):
    with pytest.raises(ValueError, match=message):
        embedder(patches, out)
