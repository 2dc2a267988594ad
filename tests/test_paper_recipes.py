"""Each row of the paper as a setting of a recipe."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from safetensors import safe_open

import writerid_fast as wf
from tests.gpu import CUDA
from tests.test_train import page
from writerid_fast import kernels
from writerid_fast.encoding.encoders import ENCODERS
from writerid_fast.encoding.exemplars import DEFAULT_C
from writerid_fast.kernels.runtime.devices import Device
from writerid_fast.pages import NoWritingError
from writerid_fast.recipes import CHOICES, RECIPES
from writerid_fast.recipes.settings import with_settings
from writerid_fast.recipes.stages import FIELDS_OF_STAGES
from writerid_fast.training import stages
from writerid_fast.training.run import Run
from writerid_fast.training.writers import labelled_pages
from writerid_fast.writing import find_writing

PAGES = [page(seed, lines=2) for seed in range(8)]
WRITERS = ["a", "b", "a", "b", "c", "d", "c", "d"]
SMALL = ["n_samples=400", "n_clusters=3", "depth=8", "schedule.batch_size=64", "schedule.learning_rate=0.05"]
ROWS = [
    "paper descriptor=lenet targets=writers",
    "paper-best",
    "paper patches=grey max_ratio=1 n_classes=2 encoder=sum whitening=none",
    "default finder=false declutter=true patches=grey rescans=0 contours.count=200 encoder=supervector",
    "sift-fisher",
    "zernike-vlad contours.count=500 n_components=4",
]


def small(row):
    name, *settings = row.split()
    return with_settings(RECIPES[name], [*SMALL, "schedule.max_patches=128", *settings])


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return request.param


@pytest.mark.parametrize("row", ROWS)
def test_a_row_trains_finds_a_page_and_survives_saving(row, device, tmp_path):
    model = wf.train(PAGES, small(row), device=device, labels=WRITERS, checkpoint=tmp_path / "checkpoint")
    pages = [*PAGES[:3], PAGES[1][:, :-20]]
    vectors = model.encode(pages)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert (vectors[:3] @ vectors[3]).argmax() == 1
    np.testing.assert_array_equal(model.aggregate(model.describe(pages[2])[1])[0], vectors[2])

    model.save(tmp_path / "model")
    loaded = wf.load_model(tmp_path / "model", device)
    assert (loaded.recipe, loaded.fingerprint) == (model.recipe, model.fingerprint)
    np.testing.assert_array_equal(loaded.encode(pages[::-1])[::-1], vectors)
    with safe_open(tmp_path / "model", "numpy") as file:
        assert json.loads(file.metadata()["writerid-fast"])["format_version"] == 2
    again = wf.train(PAGES, small(row), device=device, labels=WRITERS, checkpoint=tmp_path / "checkpoint")
    assert again.fingerprint == model.fingerprint


def test_exemplar_svms_have_the_training_pages_as_negatives(caplog):
    recipe = small("zernike-vlad contours.count=300")
    plain, validated, unlabelled, lonely = (
        wf.train(PAGES, replace(recipe, exemplar_svm=svm), device="cpu", labels=labels)
        for svm, labels in ((False, None), (True, WRITERS), (True, None), (True, range(8)))
    )
    assert unlabelled.recipe.svm_c == lonely.recipe.svm_c == DEFAULT_C and "take the default C" in caplog.text
    svm = wf.ExemplarSVM(validated.recipe.svm_c, device="cpu").fit(plain.encode(PAGES))
    np.testing.assert_allclose(validated.encode(page(20)), svm.transform(plain.encode(page(20))), atol=1e-4)
    assert len({plain.fingerprint, unlabelled.fingerprint}) == 2


def test_grey_patches_are_described_alike_on_any_paper():
    model = wf.train(PAGES[:3], small("zernike-vlad patches=grey contours.count=200"), device="cpu")
    faint = model.patches(PAGES[0]) // 4
    np.testing.assert_array_equal(model.embed(faint + 100), model.embed(3 * faint + 20))


def test_keypoints_and_patches_follow_the_recipe(rng):
    grey = (PAGES[0] // 2 + rng.integers(60, 66, PAGES[0].shape)).astype(np.uint8)
    restricted, every, unbinarised = (
        find_writing(grey, wf.Recipe(**settings)) for settings in ({}, {"keypoints": "sift"}, {"patches": "grey"})
    )
    assert {*map(tuple, np.rint(restricted.points[:, :2]))} < {*map(tuple, np.rint(every.points[:, :2]))}
    np.testing.assert_array_equal(unbinarised.points, kernels.keypoints(grey))
    assert unbinarised.patches().max() == grey.max()  # No white beyond the page's edge.
    with pytest.raises(NoWritingError):
        find_writing(rng.integers(200, 215, (40, 40), np.uint8).repeat(5, 0).repeat(5, 1), wf.Recipe(patches="grey"))


def test_writers_become_the_targets_of_their_own_patches():
    recipe, blank = small("paper targets=writers"), np.full((99, 99), 255, np.uint8)
    pages, writers = labelled_pages([PAGES[0], blank, *PAGES[1:4]], ["b", "z", None, "a", "b"], recipe)
    sample = stages.draw_sample(pages, recipe, 0, Device())
    targets = np.split(Run(recipe, 0, "cpu", writers=writers).make_targets(sample), np.cumsum(sample.counts)[:-1])
    assert [set(part) for part in targets] == [{1}, {-1}, {0}, {1}]


@pytest.mark.parametrize(
    ("drawn", "settings", "classes"),
    [(1_200_000, {}, 10_000), (50_000, {}, 500), (50_000, {"min_class_size": 1}, 10_000)],
)
def test_classes_are_cut_only_to_what_the_sample_fills(drawn, settings, classes):
    sample = stages.Sample(range(drawn), None, [], [])
    assert stages.scaled_to(sample, wf.Recipe(n_classes=10_000, **settings)).n_classes == classes


@pytest.mark.parametrize(
    ("labels", "message"), [(None, "need labels"), (["a"] * 8, "at least 2 writers"), (WRITERS[1:], "7 for 8")]
)
def test_labels_that_cannot_be_targets_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        wf.train(PAGES, wf.Recipe(targets="writers"), labels=labels)


def test_every_setting_belongs_to_a_stage():
    """Or else a checkpoint would outlive a change to it."""
    assert asdict(wf.Recipe()).keys() - set().union(*FIELDS_OF_STAGES.values()) == {"name", "protocol"}


def test_settings_are_read_by_their_field_s_type():
    settings = "depth=44 max_ratio=1 schedule.max_patches=1e5 contours.zooms=1,2 exemplar_svm=True n_components=none"
    assert with_settings(wf.Recipe(n_components=3), settings.split()) == wf.Recipe(
        depth=44,
        max_ratio=1.0,
        schedule=wf.Schedule(max_patches=100_000),
        contours=wf.Contours(zooms=(1, 2)),
        exemplar_svm=True,
    )
    assert with_settings(wf.Recipe(), ["encoder=sum"]) == wf.Recipe(encoder="sum", power=1)
    assert with_settings(wf.Recipe(), ["power=0.3", "encoder=sum"]).power == 0.3
    assert all(with_settings(recipe, []) == recipe for recipe in RECIPES.values())
    assert set(CHOICES["encoder"]) == set(ENCODERS)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("deep=44", "one of the fields"),
        ("depth", "FIELD=VALUE"),
        ("depth=20.5", "whole number"),
        ("epsilon=inf", "a number"),
        ("encoder=bow", "one of vlad"),
        ("svm_c=1", "unless exemplar_svm"),
        ("keypoints=sift", "set contours to None"),
        ("patches=grey", "set rescans to 0"),
    ],
)
def test_wrong_settings_are_refused(setting, message):
    with pytest.raises(ValueError, match=message):
        with_settings(RECIPES["default"], [setting])


def test_empty_cells_among_the_labels_are_no_writer():
    _, writers = labelled_pages(PAGES[:4], np.array([1, np.nan, 2, np.nan], np.float32), small("paper targets=writers"))
    assert list(writers.values()) == ["1.0", None, "2.0", None]
