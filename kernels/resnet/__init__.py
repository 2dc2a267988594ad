"""The paper's pre-activation ResNet, for any depth 6n + 2, from 32 x 32 grey patches to 64 features."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from ..runtime.arrays import Array, namespace, to_host, uses_cuda
from .layers import SIDE, WIDTHS, fold

FEATURES = WIDTHS[-1]

__all__ = ["FEATURES", "SIDE", "FusedResNet"]


class FusedResNet:
    """Evaluates the state dict of a `ResNet`: in float32 on the CPU, in half precision on a GPU of sm_80 or later.

    A patch's features have the same bits in any batch. Calls may come from several threads.
    """

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._layers = fold(weights)
        self.depth = 6 * self._layers.blocks + 2
        self._packed: dict[tuple[str, int | None], Any] = {}

    def __call__(self, patches: Array) -> Array:
        """float32 (n, 64) for uint8 (n, 32, 32), a NumPy array or a CuPy array on the current device."""
        if patches.dtype != np.uint8 or patches.shape[1:] != (SIDE, SIDE):
            raise ValueError(f"patches must be uint8 of shape (n, {SIDE}, {SIDE}), not {patches.dtype} {patches.shape}")
        xp = namespace(patches)
        patches = xp.ascontiguousarray(patches)
        if not uses_cuda(patches):
            return self._run("cpu", patches)
        features = self._run("cuda", patches)
        # Only a patch thousands of times further out than the batch norms' statistics overflows half precision.
        if not xp.isfinite(features).all():
            overflowed = ~xp.isfinite(features).all(axis=1)
            features[overflowed] = xp.asarray(self._run("cpu", to_host(patches[overflowed])))
        return features

    def _run(self, name: str, patches: Array) -> Array:
        backend, xp = import_module(f"{__name__}.{name}"), namespace(patches)
        place = name, None if xp is np else patches.device.id
        if place not in self._packed:
            self._packed[place] = backend.pack(self._layers, xp)
        return backend.run(self._packed[place], patches)
