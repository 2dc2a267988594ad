"""A recipe's local descriptors: a network's, or the hand-made ones of the paper's two baselines."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from .. import kernels
from ..kernels.dense import layers_in, named
from ..kernels.resnet import FEATURES
from ..kernels.runtime.arrays import Array, namespace
from ..kernels.runtime.devices import Device
from ..kernels.zernike import MOMENTS
from ..recipes import Recipe
from ..surrogates.root_sift import Pca, root_sift
from ..surrogates.sampling import SIFT_LENGTH
from ..writing import Outlines, Writing
from ..writing.finder import NETWORKS, Finder
from .embedder import Embedder
from .torch_extra import require_torch

_POINTS_AT_ONCE = 1 << 16  # bounds the memory of a large page


class Describer:
    """Turns the `inputs_of` a page's writing into float32 (n, `n_features`) descriptors, on the device.

    `embedder` is the part that takes patches, which RootSIFT does not have. `finder` is None unless the recipe has one.
    """

    def __init__(self, recipe: Recipe, weights: Mapping[str, np.ndarray], device: Device) -> None:
        self.recipe, self.device = recipe, device
        self.finder = Finder(weights) if recipe.finder else None
        weights = {name: array for name, array in weights.items() if name.partition(".")[0] not in NETWORKS}
        self.embedder: Embedder | None = None
        self._describe: Callable[[Array], Array]
        if recipe.descriptor == "rootsift":
            pca = Pca(*map(device.put, _checked_pca(weights)))
            self.n_features, self._describe = len(pca.components), lambda sift: pca.transform(root_sift(sift))
        else:
            embedder = _EMBEDDERS[recipe.descriptor](recipe, weights, device)
            self.embedder = embedder.standardizing() if recipe.patches == "grey" else embedder
            self.n_features, self._describe = embedder.n_features, partial(self.embedder, check=False)

    def __call__(self, inputs: Array) -> Array:
        return self._describe(inputs)

    def of_writing(self, writing: Writing) -> Array:
        """The descriptors of all of a page's points, on the device."""
        if isinstance(writing, Outlines) and self.embedder and self.embedder.dense:
            return self.embedder.dense.at_points(self.device.put(writing.atlas), self.device.put(writing.places))
        some = (slice(start, start + _POINTS_AT_ONCE) for start in range(0, len(writing.points), _POINTS_AT_ONCE))
        parts = [self(self.device.put(inputs_of(writing, self.recipe, rows))) for rows in some]
        return parts[0] if len(parts) == 1 else namespace(parts[0]).concatenate(parts)


def inputs_of(writing: Writing, recipe: Recipe, rows: slice = slice(None)) -> Array:
    """What is taken from a page before anything learned is applied: uint8 patches, or SIFT descriptors."""
    return writing.sift(rows) if recipe.descriptor == "rootsift" else writing.patches(rows)


def _lenet(recipe: Recipe, weights: Mapping[str, np.ndarray], device: Device) -> Embedder:
    require_torch()
    from .lenet import LeNet
    from .torch_network import TorchNetwork

    return Embedder.around(TorchNetwork.from_weights(LeNet(), weights, device), FEATURES, device, through_torch=True)


def _zernike(recipe: Recipe, weights: Mapping[str, np.ndarray], device: Device) -> Embedder:
    return Embedder.around(partial(kernels.zernike_moments, radius=recipe.zernike_radius), MOMENTS, device)


_EMBEDDERS: dict[str, Callable[[Recipe, Mapping[str, np.ndarray], Device], Embedder]] = {
    "resnet": lambda recipe, weights, device: Embedder(weights, device),
    "dense": lambda recipe, weights, device: Embedder(named(layers_in(weights, "dense"), "dense"), device),
    "lenet": _lenet,
    "zernike": _zernike,
}


def _checked_pca(weights: Mapping[str, np.ndarray]) -> Pca:
    mean, components = (np.asarray(weights.get(name, ()), np.float32) for name in Pca._fields)
    if mean.shape != (SIFT_LENGTH,) or components.shape[1:] != mean.shape or not len(components):
        raise ValueError(
            f"RootSIFT needs the weights mean ({SIFT_LENGTH},) and components (n, {SIFT_LENGTH}), "
            f"not {mean.shape} and {components.shape}"
        )
    return Pca(mean, components)
