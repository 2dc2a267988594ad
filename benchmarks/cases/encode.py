"""Files to vectors under the paper's recipe. Speed does not depend on the weights, so they are random."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import writerid_fast as wf

from ..harness import Case, Contender, gaussian
from . import embed
from ._pages import page_files

# Folder, files, and how many times each is read and encoded anew.
SETS = {
    "cpu": [("scans", 16, 1), ("test", 32, 1), ("train", 16, 1)],
    "cuda": [("scans", 16, 20), ("test", 640, 1), ("train", 640, 1)],
}
TIMES_REFERENCE = 2.5
GPU_SCANS_A_SECOND = 150
DIMENSIONS = 1_042  # what the pages of train span
CHECKED_PAGES = 2


class Inputs(NamedTuple):
    model: Any
    paths: list[Path]


def make_inputs(folder: str, count: int, repeats: int, device: str) -> Inputs:
    paths, recipe, network = page_files(folder, count), wf.Recipe(), embed.make_inputs(20, 1)
    patches = wf.Model(recipe, network.weights, *random_encoding(recipe, 1), device).patches(paths[0])
    codebooks, mean, components = random_encoding(recipe, DIMENSIONS)
    centers = patches[np.random.default_rng(0).integers(len(patches), size=recipe.n_codebooks * recipe.n_clusters)]
    codebooks = wf.Embedder(network.weights, device)(centers).reshape(codebooks.shape)
    return Inputs(wf.Model(recipe, network.weights, codebooks, mean, components, device), paths * repeats)


def random_encoding(recipe: Any, dimensions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    codebooks = gaussian((recipe.n_codebooks, recipe.n_clusters, 64), "cpu")
    return codebooks, np.zeros(codebooks.size, np.float32), gaussian((dimensions, codebooks.size), "cpu")


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    inputs.model.encode(inputs.paths[:4])
    return partial(inputs.model.encode, inputs.paths)


def stock(inputs: Inputs, device: str) -> Callable[[], Any]:
    from .. import reference

    encoder, mean, components = reference.from_model(inputs.model, device)
    reference.m_vlad(reference.embed(encoder.network, np.zeros((64, 32, 32), np.uint8), device), encoder.codebooks)
    return partial(encoder.encode, inputs.paths, mean, components)


def agreement(inputs: Inputs, vectors: np.ndarray) -> str:
    """Against the reference on the same kind of keypoints as ours; its own, on ink, are another set."""
    from .. import reference
    from .keypoints import dark_points

    encoder, mean, components = reference.from_model(inputs.model, str(inputs.model.device), dark_points)
    expected = encoder.encode(inputs.paths[:CHECKED_PAGES], mean, components)
    return f"cosine {(expected * vectors[:CHECKED_PAGES]).sum(axis=1).min():.3f} to float32 R-SIFT"


def cases(device: str) -> Iterator[Case]:
    for index, (folder, count, repeats) in enumerate(SETS[device]):
        target = TIMES_REFERENCE / (2 if index else 1) if device == "cpu" else None
        note = f" (target {GPU_SCANS_A_SECOND} pages/s)" if device == "cuda" and not index else ""
        yield Case(
            shape=f"{count * repeats} files of {folder}{note}",
            inputs=partial(make_inputs, folder, count, repeats, device),
            ours=Contender("ours", ours, warm_up=False),
            reference=Contender("OpenCV + torch", stock, target, warm_up=False),
            agreement=agreement,
            items=(count * repeats, "pages"),
        )
