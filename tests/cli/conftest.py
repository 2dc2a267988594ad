from dataclasses import replace

import pytest

import writerid_fast as wf
from writerid_fast.model import BUNDLED_MODEL
from writerid_fast.model import file as model_file


@pytest.fixture(scope="session")
def quick_model(tmp_path_factory):
    """The bundled model with so few patches a page that it tells only whether two pages are the same."""
    bundled, path = model_file.read(BUNDLED_MODEL), tmp_path_factory.mktemp("quick") / "model.safetensors"
    model_file.write(replace(bundled, recipe=replace(bundled.recipe, contours=wf.Contours(count=40))), path)
    return path
