from dataclasses import replace

import pytest

import writerid_fast as wf
from writerid_fast.model import BUNDLED_MODEL
from writerid_fast.model import file as model_file


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    """The bundled model with fewer points and without its whitening, which makes it quick to copy."""
    bundled, path = model_file.read(BUNDLED_MODEL), tmp_path_factory.mktemp("light") / "model.safetensors"
    recipe = replace(bundled.recipe, contours=replace(bundled.recipe.contours, count=3000))
    model_file.write(replace(bundled, recipe=recipe, components=bundled.components[:1]), path)
    return path


@pytest.fixture(scope="session")
def model(model_path):
    return wf.load_model(model_path, "cpu")


@pytest.fixture
def collection(tmp_path, model):
    return wf.Collection.create(tmp_path / "collection", model, "cpu")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WRITERID_FAST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/iiif"
