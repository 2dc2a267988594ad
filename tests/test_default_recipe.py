from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
import torch

import writerid_fast as wf
from tests import shim
from tests.gpu import CUDA
from writerid_fast.descriptors.dense import DESCRIPTOR_WIDTHS, Dense
from writerid_fast.kernels.dense import FusedDense
from writerid_fast.kernels.runtime.devices import Device
from writerid_fast.model import BUNDLED_MODEL
from writerid_fast.model import file as model_file
from writerid_fast.pages import Page
from writerid_fast.recipes import RECIPES
from writerid_fast.recipes.settings import with_settings
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.writing import find_writing
from writerid_fast.writing.rescan import rescanned

BLANK = np.full((100, 100), 255, np.uint8)


@pytest.fixture(scope="module")
def pages():
    """Two by each of three hands."""
    rng = np.random.default_rng(0)
    return [hand.write_page(rng, 500, 260) for hand in [Hand.random(rng) for _ in range(3)] for _ in range(2)]


def with_fewer_points(device, count=600):
    saved = model_file.read(BUNDLED_MODEL)
    recipe = replace(saved.recipe, contours=replace(saved.recipe.contours, count=count))
    return wf.Model(recipe, saved.network_weights, saved.codebooks, saved.mean, saved.components, device)


@pytest.fixture(scope="module", params=["cpu", CUDA])
def model(request):
    return with_fewer_points(request.param)


@pytest.fixture(scope="module")
def vectors(model, pages):
    return model.encode(pages)


def test_the_bundled_model_is_the_default_recipe_and_the_one_on_its_card(tmp_path, pytestconfig):
    bundled = wf.load_model(device="cpu")
    bundled.save(tmp_path / "copy")
    assert bundled.recipe == RECIPES["default"] and bundled.dimensions == 12_800
    assert (tmp_path / "copy").read_bytes() == BUNDLED_MODEL.read_bytes()
    assert BUNDLED_MODEL.stat().st_size < 25e6
    assert bundled.fingerprint[:16] in (pytestconfig.rootpath / "docs" / "model-card.md").read_text()
    assert with_fewer_points("cpu").fingerprint != bundled.fingerprint


def test_a_hand_is_found_at_another_resolution(model, pages, vectors):
    resized = [cv2.resize(page, None, fx=scale, fy=scale) for page, scale in zip(pages[1::2], (0.8, 1.7, 2.5))]
    assert (model.encode(resized) @ vectors[::2].T).argmax(axis=1).tolist() == [0, 1, 2]


def test_encode_is_its_steps(model, pages, vectors):
    points, descriptors = model.describe(pages[0])
    np.testing.assert_array_equal(model.embed(model.patches(pages[0])), descriptors)
    np.testing.assert_array_equal(model.aggregate(descriptors), vectors[:1])
    x, y = points.round().astype(int).T
    assert not cv2.erode(model.writing(pages[0]), np.ones((3, 3)))[y, x].any()


def test_batches_give_the_same_bits_around_bad_pages(model, pages, vectors, monkeypatch):
    class CpuThatBatches(Device):
        is_cuda, xp, current = True, np, nullcontext

        def __str__(self):
            return "cpu"

    if not model.device.is_cuda:
        monkeypatch.setattr(model.describer, "device", CpuThatBatches())
    outcomes = list(model.outcomes([*[BLANK] * 9, pages[0], BLANK, pages[1]]))
    assert [outcome.error is None for outcome in outcomes] == [False] * 9 + [True, False, True]
    np.testing.assert_array_equal([outcomes[9].value, outcomes[11].value], vectors[:2])


def test_devices_agree(model, pages, vectors):
    if not model.device.is_cuda:
        pytest.skip("needs a GPU")
    assert (with_fewer_points("cpu").encode(pages) * vectors).sum(axis=1).min() > 0.99


def test_the_cuda_kernels_cut_the_same_patches(pages):
    page, contours = pages[0][40:100, 30:200], wf.Contours(count=20)
    with shim.running():
        patches = find_writing(page, wf.Recipe(contours=contours)).patches()
    np.testing.assert_array_equal(patches, find_writing(page, wf.Recipe(contours=contours)).patches())


def test_a_strip_too_long_for_the_kernels_costs_no_other_page(pages):
    strip, page = with_fewer_points("cpu").encode_pages([np.tile(pages[0][60:70], (1, 263)), pages[0]])
    assert strip.unreadable and "131,072" in strip.problem
    assert page.problem is None


def test_dark_areas_are_left_out():
    bars = np.tile(np.uint8(255) * (np.arange(300) % 12 < 2), (200, 1))
    with pytest.raises(ValueError, match="only dark areas"):
        find_writing(bars, wf.Recipe(contours=wf.Contours(count=100, max_ink=0.1)))
    assert len(find_writing(bars, wf.Recipe(contours=wf.Contours(count=100, max_ink=1))).points) == 100


def test_a_rescan_follows_its_seed(pages):
    first, again, other = (rescanned(Page("p", lambda: pages[0]), (seed,)).read() for seed in (0, 0, 1))
    assert np.array_equal(first, again) and first.shape != other.shape and set(np.unique(first)) == {0, 255}
    with pytest.raises(ValueError, match="blank"):
        rescanned(Page("p", lambda: BLANK), (0,)).read()


def small_recipe(*settings):
    short = "contours.count=300", "n_samples=600", "schedule.batch_size=64", "schedule.max_patches=256"
    return with_settings(RECIPES["default"], [*short, *settings])


def test_the_fused_kernel_on_the_host_describes_a_page_alike(pages):
    model = with_fewer_points("cpu", 100)
    writing = find_writing(pages[0], model.recipe, model.describer.finder)
    with shim.running():
        on_shim = model.describer.of_writing(writing)
    np.testing.assert_array_equal(on_shim, model.describer.of_writing(writing))


def test_rounding_a_dense_network_keeps_its_features(pages):
    torch.manual_seed(0)
    network, patches = Dense(DESCRIPTOR_WIDTHS), with_fewer_points("cpu").patches(pages[0])
    views = torch.from_numpy(patches[:, ::2, ::2].copy())
    exact = network(views).detach().numpy()
    assert np.linalg.norm(FusedDense(network.rounded(views))(patches) - exact) < 0.03 * np.linalg.norm(exact)


def test_a_dense_network_s_training_resumes_with_the_same_result(pages, tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if (stage, done) == ("Training the network", 2):
            raise KeyboardInterrupt

    monkeypatch.setattr("writerid_fast.descriptors.training.SECONDS_BETWEEN_CHECKPOINTS", -1)
    train = partial(wf.train, pages[:2], small_recipe("rescans=0"), device="cpu", threads=1)
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=tmp_path / "run", progress=interrupt)
    assert train(checkpoint=tmp_path / "run").fingerprint == train().fingerprint


@pytest.mark.parametrize("setting", ["depth=8", "contours=none", "finder=false", "patches=grey"])
def test_other_settings_combine_with_the_default_recipe(pages, setting):
    model = wf.train(pages[:2], small_recipe(setting, "rescans=0"))
    assert model.recipe.descriptor == ("resnet" if setting == "depth=8" else "dense")
    turned = np.rot90(pages[2])
    x, y = model.describe(turned)[0].round().astype(int).T
    near_ink = cv2.erode(turned.copy(), np.ones((7, 7))) < 150
    assert near_ink[y, x].mean() > 0.9


def test_training_survives_its_file(pages, tmp_path):
    recipe = small_recipe()
    trained = wf.train([*pages[:4], BLANK], recipe)
    trained.save(tmp_path / "model")
    loaded = wf.load_model(tmp_path / "model")
    assert (loaded.recipe, loaded.fingerprint) == (trained.recipe, trained.fingerprint)
    assert len(loaded.components) == 3 + 4 * recipe.rescans
    np.testing.assert_array_equal(loaded.encode(pages[5]), trained.encode(pages[5]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: wf.Contours(count=0),
        lambda: wf.Contours(zooms=()),
        lambda: wf.Contours(max_ink=0),
        lambda: wf.Recipe(power=2),
        lambda: wf.Recipe(whitening="soft"),
        lambda: wf.Recipe(whitening="shrink", epsilon=0),
        lambda: wf.Recipe(rescans=1),
        lambda: wf.Recipe(protocol="test"),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(ValueError, match=r"must|need"):
        make()


def test_real_rescanned_pages_find_their_writers(data_folder):
    files = sorted((data_folder / "pages" / "test-rescanned").iterdir())[-8:-2]
    vectors = with_fewer_points("auto", 2000).encode(files)
    assert wf.evaluate(vectors, [file.name.split("-")[0] for file in files])["top1"] == 100
