"""Shortens training's first run on a GPU, where loading libraries and compiling kernels outlast the work itself."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from ..model import load_model
from ..recipes import Recipe
from ..surrogates import root_sift, surrogate_classes, whiten_by_pca

_NOISE_SHAPE = (20_000, 32, 32)
_REHEARSAL_THREADS = 4
_SHALLOWEST = 8  # It has every kind of layer that the deeper networks have.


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
    if not (device.is_cuda and recipe.has_network):
        yield
        return
    with ThreadPoolExecutor(_REHEARSAL_THREADS) as pool:

        def start(step: Callable[[Recipe, Device, Array], None]) -> None:
            pool.submit(_on_noise, step, recipe, device)

        def after_imports() -> None:
            import_module(
                "..estimators.kmeans", __package__
            )  # Before torch, because SciPy trips over a half-imported one.
            start(_cluster)
            start(_encode)
            _on_noise(_learn, recipe, device)

        start(_describe)
        imports = pool.submit(after_imports)
        yield
        wait([imports])  # A pool that is shutting down takes no more work.


def _on_noise(step: Callable[[Recipe, Device, Array], None], recipe: Recipe, device: Device) -> None:
    with device.current():
        step(recipe, device, device.put(np.random.default_rng(0).integers(256, size=_NOISE_SHAPE, dtype=np.uint8)))


def _describe(recipe: Recipe, device: Device, noise: Array) -> None:
    kernels.sift_descriptors(noise[0], kernels.keypoints(noise[0]))


def _cluster(recipe: Recipe, device: Device, noise: Array) -> None:
    sift = noise[:, :4].reshape(len(noise), -1).astype(np.float32)
    surrogate_classes(whiten_by_pca(root_sift(sift), recipe.sift_dimensions), recipe, 0, device)


def _learn(recipe: Recipe, device: Device, noise: Array) -> None:
    from ..descriptors.training import train_network

    one_step = replace(recipe.schedule, max_patches=1, validation_patches=1)
    labels = np.arange(len(noise)) % recipe.n_classes
    train_network(
        noise,
        labels,
        recipe.n_classes,
        architecture=recipe.descriptor,
        depth=_SHALLOWEST,
        schedule=one_step,
        device=str(device),
    )


def _encode(recipe: Recipe, device: Device, noise: Array) -> None:
    from ..encoding import VLAD, Whitening

    descriptors = load_model(device=device).embed(noise, check=False)
    vlad = VLAD(recipe.n_clusters, 1, random_state=0, device=device).fit(descriptors)
    Whitening(device=device).fit(vlad.transform(descriptors, np.linspace(0, len(noise), 5, dtype=int)))
