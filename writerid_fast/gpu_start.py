"""Shortens training's first run on a GPU, where loading libraries and compiling kernels outlast the work itself."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

import numpy as np

from .kernels.runtime.devices import Device
from .network.embedder import Embedder
from .recipes import Recipe
from .surrogates import root_sift, surrogate_classes, whiten_by_pca

_REHEARSAL_ROWS = 20_000


@contextmanager
def plain_reductions(device: Device) -> Iterator[None]:
    """CuPy compiles each kind of reduction through CUB for two seconds, to save microseconds a call."""
    if not device.is_cuda:
        yield
        return
    core = import_module("cupy._core")
    accelerators = core.get_reduction_accelerators()
    core.set_reduction_accelerators([])
    try:
        yield
    finally:
        core.set_reduction_accelerators(accelerators)


@contextmanager
def rehearsing(recipe: Recipe, device: Device) -> Iterator[None]:
    """Meanwhile, other threads run the later steps on noise, which loads and compiles all that those need.

    Their failures are dropped: each shows again when its step runs in earnest.
    """
    with ThreadPoolExecutor(1) as background:
        if device.is_cuda:
            background.submit(_rehearse, recipe, device)
        yield


def _rehearse(recipe: Recipe, device: Device) -> None:
    # One after the other, because SciPy trips over a half-imported torch.
    from .encoding import VLAD, Whitening
    from .network.gradient_steps import load_cudnn
    from .network.training import untrained_weights

    noise = np.random.default_rng(0).integers(256, size=(_REHEARSAL_ROWS, 32, 32), dtype=np.uint8)

    def cluster() -> None:
        with device.current():
            sift = device.put(noise[:, :4].reshape(len(noise), -1).astype(np.float32))
            surrogate_classes(whiten_by_pca(root_sift(sift), recipe.sift_dimensions), recipe, 0, device)

    def encode() -> None:
        with device.current():
            descriptors = Embedder(untrained_weights(recipe.depth), device)(device.put(noise), check=False)
            vlad = VLAD(recipe.n_clusters, 1, random_state=0, device=device).fit(descriptors)
            Whitening(device=device).fit(vlad.transform(descriptors, np.linspace(0, len(noise), 5, dtype=int)))

    with ThreadPoolExecutor(2) as pool:
        pool.submit(cluster)
        pool.submit(encode)
        load_cudnn(str(device))
