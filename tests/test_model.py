import dataclasses
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
import torch

import writerid_fast as wf
from tests import shim
from tests.gpu import CUDA
from tests.test_pages import PAGE, saved, scribble
from writerid_fast.kernels.crop import crop_patches
from writerid_fast.kernels.runtime.arrays import to_host
from writerid_fast.model import batching
from writerid_fast.model import file as model_file
from writerid_fast.model import model as model_module
from writerid_fast.recipes import get_recipe

PAGES = [scribble(seed, 100 + 30 * seed) for seed in range(4)]
BLANK = np.full((100, 100), 255, np.uint8)


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = wf.ResNet(8).eval()
    descriptors = wf.Embedder.from_torch(network, "cpu")(crop_patches(PAGE, rng.random((12, 2)) * 150))
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    codebooks, mean, components = descriptors.reshape(2, 6, 64), rng.normal(0, 0.01, 768), rng.normal(size=(40, 768))
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    wf.Model(wf.Recipe("small", depth=8), weights, codebooks, mean, components, "cpu").save(path)
    return path


@pytest.fixture(scope="module", params=["cpu", CUDA])
def model(request, model_path):
    return wf.load_model(model_path, request.param)


@pytest.fixture(scope="module")
def vectors(model):
    return model.encode(PAGES)


def test_encode_is_its_three_steps(model, vectors):
    patches = [model.patches(page) for page in PAGES]
    assert patches[0].shape[1:] == (32, 32) and set(np.unique(patches[0])) == {0, 255}
    offsets = np.cumsum([0, *map(len, patches)])
    np.testing.assert_array_equal(model.aggregate(model.embed(np.concatenate(patches)), offsets), vectors)
    assert (vectors.shape, vectors.dtype) == ((4, model.dimensions), np.float32)
    assert model.encode([]).shape == (0, model.dimensions)


def test_aggregate_matches_the_formula(model):
    descriptors = model.embed(model.patches(PAGE))
    parts = []
    for codebook in model.codebooks.astype(np.float64):
        residuals = descriptors[:, None] - codebook
        nearest = np.linalg.norm(residuals, axis=2).argmin(axis=1)
        sums = np.concatenate([residuals[nearest == cluster, cluster].sum(axis=0) for cluster in range(6)])
        parts.append(np.sign(sums) * np.sqrt(np.abs(sums) / np.abs(sums).sum()))
    expected = model.components @ (np.concatenate(parts) - model.mean)
    np.testing.assert_allclose(model.aggregate(descriptors)[0], expected / np.linalg.norm(expected), atol=1e-4)


def test_a_vector_depends_on_nothing_but_its_page(model, vectors, tmp_path, monkeypatch):
    np.testing.assert_array_equal(model.encode(PAGES[::-1], threads=3)[::-1], vectors)
    np.testing.assert_array_equal(model.encode(saved(tmp_path / "a.png", PAGES[1]), threads=2), vectors[1:2])
    np.testing.assert_array_equal(model.encode([255 - PAGES[0], np.asfortranarray(PAGES[1])], threads=1), vectors[:2])
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(np.concatenate(list(pool.map(model.encode, PAGES))), vectors)
    monkeypatch.setattr("writerid_fast.descriptors.describer._POINTS_AT_ONCE", 37)
    np.testing.assert_array_equal(model.encode(PAGES), vectors)


def test_outcomes_carry_a_function_of_the_binarised_page(model, vectors):
    first, blank, *_, last = model.outcomes([PAGES[0], BLANK, *PAGES * 2], also=lambda writing: to_host(writing.binary))
    assert blank.error and blank.value is None
    for (vector, binary), row in ((first.value, 0), (last.value, 3)):
        np.testing.assert_array_equal(vector, vectors[row])
        np.testing.assert_array_equal(binary, wf.kernels.binarize(PAGES[row]))


def test_devices_agree(model_path, vectors):
    assert (wf.load_model(model_path, "cpu").encode(PAGES) * vectors).sum(axis=1).min() > 0.99


def test_the_cuda_kernels_on_the_host_agree(model_path):
    model, page = wf.load_model(model_path, "cpu"), PAGE[:40, :80]
    with shim.running():
        [on_shim] = model.encode(page)
    assert on_shim @ model.encode(page)[0] > 0.99


def test_a_binarised_page_survives_jpeg(model, tmp_path):
    clean = scribble(ink=0, paper=255)
    first, second = model.encode([clean, saved(tmp_path / "a.jpg", clean)])
    assert first @ second > 0.999


def test_encode_names_what_it_cannot_encode(model, tmp_path):
    with pytest.raises(ValueError, match=r"pages\[1\]: no writing"):
        model.encode([PAGE, BLANK])
    with pytest.raises(ValueError, match=r"gone\.png: unreadable: no such file"):
        model.encode([tmp_path / "gone.png"])
    with pytest.raises(ValueError, match="is a folder"):
        model.encode(tmp_path)
    with pytest.raises(ValueError, match="no writing"):
        model.patches(BLANK)


def test_encode_pages_goes_on_past_bad_pages(model, vectors, tmp_path):
    saved(tmp_path / "a.png", BLANK)
    (tmp_path / "b.png").touch()
    saved(tmp_path / "c" / "d.png", PAGES[0])
    blank, empty, good = model.encode_pages(tmp_path)
    assert (blank.name, blank.vector, blank.unreadable) == ("a.png", None, False) and "no writing" in blank.problem
    assert (empty, empty.unreadable) == (("b.png", None, "unreadable: the file is empty"), True)
    assert (good.name, good.problem) == ("c/d.png", None)
    np.testing.assert_array_equal(good.vector, vectors[0])


def test_progress_counts_the_pages(model):
    calls = []
    model.encode(PAGES[:2], progress=lambda *call: calls.append(call))
    assert calls == [("encoding", 1, 2), ("encoding", 2, 2)]


def test_embed_reads_and_writes_memory_maps(model, tmp_path):
    np.save(tmp_path / "patches.npy", patches := model.patches(PAGE))
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (len(patches), 64))
    model.embed(np.load(tmp_path / "patches.npy", mmap_mode="r"), out=out)
    np.testing.assert_array_equal(out, model.embed(patches))


def test_aggregate_in_batches_with_empty_pages(model, rng, monkeypatch):
    descriptors, offsets = rng.random((100, 64)), [0, 0, 5, 6, 7, 8, 70, 70, 100]
    whole = model.aggregate(descriptors, offsets)
    np.testing.assert_allclose(np.linalg.norm(whole, axis=1), np.diff(offsets) > 0, atol=1e-6)
    monkeypatch.setattr(model_module, "_PAGES_AT_ONCE", 2)
    monkeypatch.setattr(batching, "_DESCRIPTORS_AT_ONCE", 20)
    np.testing.assert_array_equal(model.aggregate(descriptors, offsets), whole)
    assert torch.equal(model.aggregate(torch.from_numpy(descriptors), offsets), torch.from_numpy(whole))


@pytest.mark.parametrize("offsets", [[0, 7, 3, 10], [0, 11], [-1, 10], [0.0, 10.0], [[0, 10]], []])
def test_bad_offsets_are_refused(model, offsets):
    with pytest.raises(ValueError, match="offsets"):
        model.aggregate(np.ones((10, 64)), offsets)


@pytest.mark.parametrize("descriptors", [np.ones((10, 63)), np.ones(64), np.full((10, 64), np.nan)])
def test_bad_descriptors_are_refused(model, descriptors):
    with pytest.raises(ValueError, match="descriptors"):
        model.aggregate(descriptors)


def test_saving_again_gives_the_same_bytes(model, model_path, tmp_path):
    model.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == model_path.read_bytes()
    assert model.recipe == wf.Recipe("small", depth=8)


def test_the_fingerprint_follows_the_arrays_and_the_encoding_steps(model_path, monkeypatch):
    contents = model_file.read(model_path)
    fingerprint = wf.load_model(model_path, "cpu").fingerprint
    assert contents.fingerprint() == fingerprint != dataclasses.replace(contents, mean=-contents.mean).fingerprint()
    monkeypatch.setattr(model_file, "ENCODING_VERSION", 0)
    assert contents.fingerprint() != fingerprint


def test_a_failed_save_keeps_the_old_file(model, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        model.save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_files_that_are_no_model_are_refused_with_the_cause(model_path, tmp_path):
    arrays = safetensors.numpy.load_file(model_path)
    newer = {"writerid-fast": json.dumps({"format_version": 99})}
    for data, message in [
        (model_path.read_bytes()[:-100], "truncated"),
        (b"", "truncated"),
        (safetensors.numpy.save(arrays), "not a writerid-fast model"),
        (safetensors.numpy.save(arrays, newer), "version 99.*upgrade"),
    ]:
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(ValueError, match=message):
            wf.load_model(tmp_path / "bad")
    with pytest.raises(FileNotFoundError):
        wf.load_model(tmp_path / "nothing")


def test_parts_that_do_not_fit_are_refused(model_path):
    contents = model_file.read(model_path)
    with pytest.raises(ValueError, match=r"\(767,\)"):
        dataclasses.replace(contents, mean=contents.mean[1:])
    with pytest.raises(ValueError, match="NaN"):
        dataclasses.replace(contents, mean=contents.mean * np.nan)
    with pytest.raises(ValueError, match="6n"):
        wf.Recipe(depth=21)
    with pytest.raises(ValueError, match="one of default, paper"):
        get_recipe("papre")


def test_import_is_light_and_encoding_needs_neither_torch_nor_sklearn(model_path, tmp_path):
    script = """
import sys, writerid_fast as wf
assert not {"numpy", "numba", "PIL"} & set(sys.modules)
wf.load_model(sys.argv[1], "cpu").encode([sys.argv[2]])
assert not {"torch", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, model_path, saved(tmp_path / "a.png", PAGE)], check=True)


def test_every_public_name_loads_and_train_stays_a_function():
    assert all(callable(getattr(wf, name)) for name in wf.__all__ * 2)
