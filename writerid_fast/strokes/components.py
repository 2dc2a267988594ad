"""Characters taken apart into component images, to be looked at and measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .methods import eigen, flatten, ica, nmf


@dataclass(frozen=True)
class Decomposition:
    """Character i is about `offsets[i] + weights[i] @ images`."""

    images: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    def rebuild(self, index: int, count: int) -> np.ndarray:
        """One character from the `count` components that add most to it."""
        parts = self.weights[index, :, None, None] * self.images
        strongest = np.argsort(-np.linalg.norm(parts, axis=(1, 2)))[:count]
        return self.offsets[index] + parts[strongest].sum(axis=0)


def _decomposition(characters: np.ndarray, rows: np.ndarray, weights: np.ndarray, mean: np.ndarray) -> Decomposition:
    """Put the strongest components first, and settle their arbitrary signs so that each one's peak is ink."""
    order = np.argsort(-np.linalg.norm(rows, axis=1) * np.linalg.norm(weights, axis=0))
    signs = np.where(rows.max(axis=1) >= -rows.min(axis=1), 1, -1)
    images = (rows * signs[:, None])[order].reshape(-1, *characters.shape[1:])
    offsets = np.broadcast_to(mean, flatten(characters).shape).reshape(characters.shape)
    return Decomposition(images, (weights * signs)[:, order], offsets)


def _ica_of_images(characters: np.ndarray, count: int, seed: int) -> Decomposition:
    """Images as samples: the weights are independent, and the mixing matrix's columns are the pictures."""
    model = ica(count, seed)
    weights = model.fit_transform(flatten(characters))
    return _decomposition(characters, model.mixing_.T, weights, model.mean_)


def _ica_of_pixels(characters: np.ndarray, count: int, seed: int) -> Decomposition:
    """Pixels as samples: each character is a mixture, and the independent sources are the pictures."""
    model = ica(count, seed)
    sources = model.fit_transform(flatten(characters).T)
    return _decomposition(characters, sources.T, model.mixing_, model.mean_[:, None])


def _pca(characters: np.ndarray, count: int, seed: int) -> Decomposition:
    model = eigen(count, seed)
    weights = model.fit_transform(flatten(characters))
    return _decomposition(characters, model.components_, weights, model.mean_)


def _nmf(characters: np.ndarray, count: int, seed: int) -> Decomposition:
    model = nmf(count, seed)
    weights = model.fit_transform(flatten(characters))
    return _decomposition(characters, model.components_, weights, np.zeros(1))


DECOMPOSITIONS: dict[str, Callable[[np.ndarray, int, int], Decomposition]] = {
    "ICA, images as samples": _ica_of_images,
    "ICA, pixels as samples": _ica_of_pixels,
    "PCA": _pca,
    "NMF": _nmf,
}
