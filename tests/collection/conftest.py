from dataclasses import replace

import numpy as np
import pytest

import writerid_fast as wf
from tests.test_pages import saved, scribble
from writerid_fast.kernels import crop_patches

WIDTH = 768


@pytest.fixture(scope="session")
def tiny_model():
    """Untrained, and centred on scribbles so that two of them are not alike."""
    import torch

    torch.manual_seed(0)
    network, recipe = wf.ResNet(8).eval(), wf.Recipe("tiny", depth=8)
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    patches = crop_patches(scribble(), np.random.default_rng(0).random((12, 2)) * 150)
    codebooks = wf.Embedder(weights, "cpu")(patches).reshape(2, 6, 64)
    plain = wf.Model(recipe, weights, codebooks, np.zeros(WIDTH), np.eye(WIDTH), "cpu")
    mean = plain.encode([scribble(seed) for seed in range(100, 108)]).mean(axis=0) * 2**0.5
    return wf.Model(recipe, weights, codebooks, mean, np.eye(WIDTH), "cpu")


@pytest.fixture
def collection(tmp_path, tiny_model):
    return wf.Collection.create(tmp_path / "collection", tiny_model, "cpu")


@pytest.fixture
def calibrated(tmp_path, tiny_model):
    """A collection whose model has the noise of `write`'s vectors."""
    model = wf.Model.of(replace(tiny_model.contents, chance=(0.65 / 1.2, 0.0)), "cpu")
    return wf.Collection.create(tmp_path / "calibrated", model, "cpu")


@pytest.fixture
def scans(tmp_path):
    """Two books of three pages, with the same file names."""
    for seed in range(6):
        saved(tmp_path / "scans" / "ab"[seed // 3] / f"{seed % 3}.png", scribble(seed))
    return tmp_path / "scans"


@pytest.fixture
def write(rng):
    """Vectors for pages in the numbered hands. Two pages of a hand have a cosine near 0.35, as real ones do."""
    hands = rng.normal(size=(100, WIDTH))

    def write(*numbers):
        vectors = 0.35**0.5 * hands[list(numbers)] + 0.65**0.5 * rng.normal(size=(len(numbers), WIDTH))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return write
