from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf
from writerid_fast.studies.demo.hands import Hand


@pytest.fixture(scope="package")
def model():
    """The bundled model with fewer patches a page, to save time."""
    bundled = wf.load_model(device="cpu")
    recipe = replace(bundled.recipe, contours=replace(bundled.recipe.contours, count=500))
    return wf.Model(recipe, bundled.network_weights, bundled.codebooks, bundled.mean, bundled.components, "cpu")


@pytest.fixture(scope="package")
def drawn():
    """Three pages for each of two synthetic hands."""
    rng = np.random.default_rng(0)
    return [[hand.write_page(rng) for _ in range(3)] for hand in (Hand.random(rng), Hand.random(rng))]


@pytest.fixture
def collection(tmp_path, model, drawn):
    """Two pages of each hand in `pages`, with the first hand's third page outside as `query.png`."""
    for writer, pages in zip(("ada", "bede"), drawn, strict=True):
        (tmp_path / "pages" / writer).mkdir(parents=True)
        for number, page in enumerate(pages[:2]):
            Image.fromarray(page).save(tmp_path / "pages" / writer / f"{number}.png", compress_level=1)
    Image.fromarray(drawn[0][2]).save(tmp_path / "query.png", compress_level=1)
    created = wf.Collection.create(tmp_path / "collection", model, "cpu")
    created.add(tmp_path / "pages", "folders")
    return created
