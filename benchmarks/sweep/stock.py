"""The bundled model's pipeline from OpenCV, NumPy and torch. It lacks the finder, which clean pages do not need."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import writerid_fast as wf
from writerid_fast.kernels.runtime.arrays import to_host

from ..cases import embed_default, sampler
from ..harness import tensor


class Parts(NamedTuple):
    """A model as plain arrays, which a new process can take without loading our kernels."""

    recipe: Any
    weights: dict[str, np.ndarray]
    codebooks: np.ndarray
    mean: np.ndarray
    components: np.ndarray


@cache
def bundled_parts() -> Parts:
    model = wf.load_model(device="cpu")
    return Parts(model.recipe, model.network_weights, model.codebooks, model.mean, model.components)


def embedder(parts: Parts, device: str) -> Callable[[Any], Any]:
    import torch

    network = embed_default.torch_network(parts.weights, device, "float16" if device == "cuda" else "float32")

    def descriptors(patches: Any) -> Any:
        batches = torch.as_tensor(patches, device=device).split(embed_default.TORCH_BATCH[device])
        return torch.cat(list(map(network, batches)))

    return descriptors


def aggregator(parts: Parts, device: str) -> Callable[[Any, Any], Any]:
    import torch

    from ..cases.vlad import assign_in_torch, sum_residuals

    codebooks, mean, components = (torch.tensor(array, device=device) for array in parts[2:])
    unit = partial(torch.nn.functional.normalize, dim=-1)

    def vectors(descriptors: Any, offsets: Any) -> Any:
        x = descriptors if torch.is_tensor(descriptors) else tensor(descriptors, device)
        pages = (x[start:stop] for start, stop in pairwise(offsets))
        sums = torch.cat([sum_residuals(p, assign_in_torch(p, codebooks).contiguous(), codebooks, 1) for p in pages])
        centred = unit(sums.abs().pow_(parts.recipe.power).copysign_(sums)).flatten(1) - mean
        return unit(centred - centred @ components.T @ components)

    return vectors


def cutter(parts: Parts) -> Callable[[np.ndarray], np.ndarray]:
    return partial(sampler.resize_and_index, contours=parts.recipe.contours)


def encoder(parts: Parts, device: str) -> Callable[[list[Path]], np.ndarray]:
    from ..reference import each_page

    descriptors, vectors = embedder(parts, device), aggregator(parts, device)

    def encode(paths: list[Path]) -> np.ndarray:
        cut = each_page(cutter(parts), paths)
        return np.concatenate([to_host(vectors(descriptors(patches), [0, len(patches)])) for patches in cut])

    return encode
