"""Files that earlier releases wrote must open whole. fixtures/freeze.py says how an archive is made."""

import json
import tarfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import writerid_fast as wf

ARCHIVES = sorted(Path(__file__).with_name("fixtures").glob("*.tar.xz"))
ROUNDING = 2e-3  # Other processors sum in another order.


def unpacked(archive, folder):
    with tarfile.open(archive) as packed:
        for member in filter(tarfile.TarInfo.isfile, packed):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(packed.extractfile(member).read())
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpacked(request.param, tmp_path)


def assert_holds(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-4) if isinstance(expected, float) else expected)


def assert_same_vectors(found, expected, model):
    if model.recipe.finder:  # OpenCV's builds round differently, which can move a pixel of ink.
        assert (found * expected).sum(axis=1).min() > 0.99
    else:
        np.testing.assert_allclose(found, expected, atol=ROUNDING)


def test_models_keep_their_fingerprints_recipes_and_vectors(expected):
    for name, facts in expected["models"].items():
        wf.load_model(f"models/{name}.safetensors", "cpu").save("again.safetensors")
        for file in f"models/{name}.safetensors", "again.safetensors":
            model = wf.load_model(file, "cpu")
            assert model.fingerprint == facts["fingerprint"]
            assert_holds(asdict(model.recipe), facts["recipe"])
            vectors = model.encode(["pages/a/0.png", "pages/b/1.png"])
            assert_same_vectors(vectors, facts["vectors"], model)


def test_collections_keep_their_pages_labels_vectors_and_answers(expected):
    facts, collection = expected["collection"], wf.Collection.open("collection", "cpu")
    assert collection.fingerprint == collection.model.fingerprint == facts["fingerprint"]
    pages = [asdict(page) | {"source": page.source and str(page.source)} for page in collection.pages]
    assert_holds(pages, facts["pages"])
    np.testing.assert_array_equal(collection.vectors(), facts["vectors"])
    for query, matches in facts["matches"].items():
        assert_holds(list(map(asdict, collection.search(query)[0].matches)), matches)


def test_collections_find_their_moved_pages_and_can_be_extended(expected):
    collection = wf.Collection.open("collection", "cpu")
    before = collection.vectors()
    collection.remove("b/1.png")
    added = collection.add(["pages", "pages/b/1.png"])
    assert (added.encoded, len(added.unchanged), list(added.left_out)) == (["b/1.png"], 5, ["blank.png"])
    assert collection["book.tif#2"].writer == "Clara" and collection.read("book.tif#2").shape == (200, 320)
    assert_same_vectors(collection.vectors(), before, collection.model)
