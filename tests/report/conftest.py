import shutil

import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf
from writerid_fast.studies.demo import INDIVIDUALITY
from writerid_fast.studies.demo.hands import Hand


@pytest.fixture(scope="package")
def model():
    return wf.load_model(device="cpu")


@pytest.fixture(scope="package")
def drawn():
    """Three pages for each of two synthetic hands."""
    rng = np.random.default_rng(0)
    return [[hand.write_page(rng) for _ in range(3)] for hand in [Hand.random(rng, INDIVIDUALITY) for _ in range(2)]]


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


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
