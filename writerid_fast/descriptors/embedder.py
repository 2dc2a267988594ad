"""Turns any number of patches into descriptors, in memory that does not grow with their number."""

import copy
import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..kernels.dense import FusedDense, layers_in
from ..kernels.resnet import FEATURES, SIDE, FusedResNet
from ..kernels.runtime import cuda, threads
from ..kernels.runtime.arrays import Array, Caller, is_cupy, namespace, to_host, unwrap
from ..kernels.runtime.devices import Device, resolve
from ..kernels.runtime.memory import in_batches_that_fit
from ..kernels.standardize import standardize_patches
from . import staging
from .conventions import as_bytes, as_squares, require_dark_on_white
from .mapped import release
from .torch_extra import require_torch

if TYPE_CHECKING:
    import torch

    from .torch_network import TorchNetwork

# Patches in a chunk: whole launches on an H100, and more of them where nothing has to be copied.
HOST_CHUNK = 12_672
DEVICE_CHUNK = 8 * HOST_CHUNK

_TOLERANCES = {"numba": 1e-3, "cuda": 2e-2, "torch": 1e-3}
_log = logging.getLogger(__name__)


class Embedder:
    """A trained patch network, ready to run. `weights` are a model's, or the state dict of a `ResNet`.

    `backend` names the path in use: "numba" or "cuda" for a fused kernel, or "torch". `dense` is the network if it is a
    dense one, which can also describe the points of a page without patches.
    A patch's descriptor has the same bits in any batch, and several threads may call one embedder.
    """

    dense: FusedDense | None = None
    _network: Callable[[Array], Array]

    def __init__(self, weights: Mapping[str, np.ndarray], device: str | Device = "auto") -> None:
        self.device = resolve(device)
        self.n_features = FEATURES
        self.backend = "cuda" if self.device.is_cuda else "numba"
        self._weights: dict[str, np.ndarray] | None = {name: np.array(to_host(w, name)) for name, w in weights.items()}
        if "dense.0.weights" in self._weights:
            self._network = self.dense = FusedDense(layers_in(self._weights, "dense"))
            self.n_features = self.dense.n_features
            return
        self._network = fused = FusedResNet(self._weights)
        with self.device.current():
            if self.device.is_cuda and not cuda.has_tensor_cores():
                require_torch()
                from .resnet import ResNet
                from .torch_network import TorchNetwork

                self._use_torch(TorchNetwork.from_weights(ResNet(fused.depth), self._weights, self.device))

    @classmethod
    def from_torch(cls, module: "torch.nn.Module", device: str | Device = "auto") -> Self:
        """Takes a copy of any network from (n, 1, 32, 32) floats, pixel / 255, to (n, features).

        It gets the fast path if it has a `ResNet`'s weights and that path reproduces its output; else torch runs it.
        """
        from .torch_network import TorchNetwork

        device, probes = resolve(device), _probe_patches()
        original = TorchNetwork(module, Device())
        expected = original(probes)
        try:
            embedder = cls(original.weights, device)
            embedder._require_output(probes, expected)
        except ValueError as difference:
            _log.warning("This network runs through torch, which is slower: %s", difference)
            embedder = cls.around(TorchNetwork(module, device), expected.shape[1], device, through_torch=True)
        return embedder

    @classmethod
    def around(cls, function: Any, n_features: int, device: Device, *, through_torch: bool = False) -> Self:
        """Streams patches through a kernel of the device, or through a `TorchNetwork`."""
        embedder = cls.__new__(cls)
        embedder.device, embedder.n_features, embedder._weights = device, n_features, None
        embedder.backend, embedder._network = "cuda" if device.is_cuda else "numba", function
        if through_torch:
            embedder._use_torch(function)
        return embedder

    def standardizing(self) -> Self:
        """A copy that standardises each grey patch first."""
        embedder = copy.copy(self)
        embedder._network = lambda patches: self._network(standardize_patches(patches))
        return embedder

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """The state dict from which `Embedder` makes this network again."""
        if self._weights is None:
            raise ValueError("this network is not a writerid_fast.ResNet, so its weights alone do not describe it")
        return self._weights

    def __call__(self, patches: Array, out: Array | None = None, *, check: bool = True) -> Array:
        """float32 (n, features) for (n, 32, 32) grey levels, dark ink on white, as the same kind of array.

        `patches` and `out` may be memory-mapped. `check=False` accepts patches that look like masks or negatives.
        """
        with Caller(patches) as caller:
            source = as_squares(unwrap(patches, "patches"))
            shape = len(source), self.n_features
            target = caller.xp.empty(shape, np.float32) if out is None else _as_target(out, shape, source)
            if check and len(source):
                require_dark_on_white(source)
            self._stream(source, target)
            return caller.give(target) if out is None else out

    def _stream(self, source: Array, target: Array) -> None:
        chunk = DEVICE_CHUNK if is_cupy(source) else HOST_CHUNK

        def fill(rows: slice) -> None:
            patches, descriptors = source[rows], target[rows]
            descriptors[...] = self._embed(as_bytes(patches))
            release(patches)
            release(descriptors)

        def work(first: int, last: int) -> None:
            in_batches_that_fit(fill, first, last, chunk)

        if self.backend == "cuda" and not is_cupy(source):
            with threads.limit(staging.STREAMS):
                threads.parallel_for(len(source), work, grain=chunk)
        else:
            work(0, len(source))

    def _embed(self, patches: Array) -> Array:
        """The descriptors, where the patches are."""
        if self.backend != "cuda":
            descriptors = self._network(to_host(patches))
        elif is_cupy(patches) and patches.device.id == self.device.index:
            return self._network(patches)
        else:
            descriptors = staging.through_device(self._network, to_host(patches), self.device)
        return namespace(patches).asarray(descriptors)

    def _use_torch(self, network: "TorchNetwork") -> None:
        self.backend, self._network = "torch", network
        if network.device != str(self.device):
            _log.warning("The network runs on the CPU, because this build of torch cannot use %s", self.device)

    def _require_output(self, patches: np.ndarray, expected: np.ndarray) -> None:
        if expected.shape[1] != self.n_features:
            raise ValueError(f"it gives {expected.shape[1]} features, not {self.n_features}")
        error, size = np.linalg.norm(self(patches, check=False) - expected), np.linalg.norm(expected)
        if not error <= _TOLERANCES[self.backend] * size:
            raise ValueError(f"its output, of norm {size:.3g}, differs by {error:.3g} from a ResNet's with its weights")


def _as_target(out: Array, shape: tuple[int, int], source: Array) -> Array:
    dtype = str(getattr(out, "dtype", type(out).__name__)).removeprefix("torch.")
    if dtype not in ("float16", "float32", "float64"):
        raise ValueError(f"out must be an array of float16, float32 or float64, not {dtype}")
    target = unwrap(out, "out")
    if target.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {target.shape}")
    if is_cupy(target) != is_cupy(source) or target.device != source.device:
        raise ValueError(f"out must be where the patches are ({source.device}), not on {target.device}")
    if not is_cupy(target) and not target.flags.writeable:
        raise ValueError("out is read-only")
    return target


def _probe_patches() -> np.ndarray:
    """Blots of ink on white, half of them with grey edges."""
    blots = np.random.default_rng(0).random((32, SIDE // 4, SIDE // 4)).repeat(4, axis=1).repeat(4, axis=2)
    return (255 * np.concatenate([blots[:16] > 0.25, np.minimum(3 * blots[16:], 1)])).astype(np.uint8)
