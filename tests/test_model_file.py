import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import safetensors.numpy

import writerid_fast as wf
from writerid_fast.descriptors.training import untrained_weights
from writerid_fast.model import BUNDLED_MODEL
from writerid_fast.model import file as model_file
from writerid_fast.recipes import RECIPES

RECIPE = replace(RECIPES["zernike-vlad"], exemplar_svm=True, svm_c=1.0)


@pytest.fixture
def contents(rng):
    codebooks, mean, components, negatives = (rng.random(n, np.float32) for n in ((1, 1, 78), 78, (2, 78), (3, 2)))
    return model_file.Contents(RECIPE, {}, codebooks, mean, components, negatives)


def test_no_flipped_bit_goes_unnoticed(contents, tmp_path):
    model_file.write(contents, tmp_path / "model")
    original = (tmp_path / "model").read_bytes()
    for position in range(0, len(original), 5):
        damaged = bytearray(original)
        damaged[position] ^= 1 << position % 8
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            read = model_file.read(tmp_path / "damaged")
        except ValueError as error:
            assert str(tmp_path / "damaged") in str(error)
        else:  # The case of an exponent's e, say.
            assert (read.recipe, read.fingerprint()) == (RECIPE, contents.fingerprint())


def test_a_model_that_release_0_2_can_use_is_written_in_its_format(tmp_path):
    first = replace(model_file.read(BUNDLED_MODEL), network_weights=untrained_weights(8))
    model_file.write(
        replace(first, recipe=replace(first.recipe, descriptor="resnet", finder=False)), tmp_path / "model"
    )
    with safetensors.safe_open(tmp_path / "model", "numpy") as file:
        metadata = json.loads(file.metadata()["writerid-fast"])
    assert metadata["format_version"] == 2 and "finder" not in metadata["recipe"]
    damaged = bytearray((tmp_path / "model").read_bytes())
    damaged[-1000] ^= 1
    (tmp_path / "model").write_bytes(damaged)
    with pytest.raises(ValueError, match="damaged"):
        wf.load_model(tmp_path / "model")


@pytest.mark.parametrize(
    "change",
    [
        {"svm_c": 2.0},
        {"zernike_radius": 9},
        {"patches": "grey"},
        {"encoder": "vlad-gmp"},
        {"descriptor": "lenet"},
        {"finder": True},
    ],
)
def test_settings_that_change_the_vectors_change_the_fingerprint(contents, change):
    assert replace(contents, recipe=replace(RECIPE, **change)).fingerprint() != contents.fingerprint()


@pytest.mark.parametrize(
    ("settings", "arrays", "message"),
    [
        ({"descriptor": "resnet"}, {}, "not those of a ResNet"),
        ({"descriptor": "lenet"}, {}, "LeNet needs a weight"),
        ({"descriptor": "dense"}, {}, "lack the dense network 'dense'"),
        ({"finder": True}, {}, "lack the dense network 'size'"),
        ({"descriptor": "rootsift"}, {}, "RootSIFT needs"),
        ({}, {"exemplars.negatives": np.ones((100_000, 2), np.float16)}, "negatives must have shape"),
        ({}, {"vlad.codebooks": np.ones((1, 2, 39), np.float32)}, "codebooks must have shape"),
        ({}, {"vlad.codebooks": np.ones((0, 2**40, 78), np.float32)}, "codebooks must have a shape"),
        ({"contours": {"count": "many"}}, {}, "cannot be loaded"),
        ({"colour": True}, {}, "colour"),
    ],
)
def test_a_file_whose_parts_disagree_is_refused_by_name(contents, tmp_path, settings, arrays, message):
    metadata = {"format_version": 1, "recipe": asdict(RECIPE) | settings}
    safetensors.numpy.save_file(contents.arrays | arrays, tmp_path / "odd", {"writerid-fast": json.dumps(metadata)})
    with pytest.raises(ValueError, match=f"odd .*{message}"):
        wf.load_model(tmp_path / "odd", "cpu")


@pytest.mark.parametrize(
    "metadata", ["[" * 100_000, "[]", '{"format_version": "1"}', '{"format_version": 1, "recipe": 1}'], ids=range(4)
)
def test_foreign_metadata_is_refused(contents, tmp_path, metadata):
    safetensors.numpy.save_file(contents.arrays, tmp_path / "odd", {"writerid-fast": metadata})
    with pytest.raises(ValueError, match="odd cannot be loaded"):
        wf.load_model(tmp_path / "odd")


def test_a_recipe_of_numpy_numbers_is_saved_as_plain_ones(contents, tmp_path):
    plain = replace(contents, recipe=replace(contents.recipe, n_classes=10, power=0.25))
    swept = replace(contents, recipe=replace(contents.recipe, n_classes=np.int64(10), power=np.float32(0.25)))
    model_file.write(swept, tmp_path / "swept")
    assert model_file.read(tmp_path / "swept").recipe == plain.recipe
    assert swept.fingerprint() == plain.fingerprint()
