import json
import pickle

import numpy as np
import pytest

import writerid_fast as wf
from tests.command_line import run

SMALL = {"n_clusters": 3, "n_codebooks": 2}


def pages_of(writers, rng, width=5):
    """Two pages each, whose descriptors lie about the writer's own centre."""
    return [centre + rng.normal(size=(200, width)) for centre in rng.normal(size=(writers, width)).repeat(2, axis=0)]


def test_a_list_and_offsets_give_the_vectors_of_the_estimators(rng):
    train, test = pages_of(6, rng), [*pages_of(2, rng), np.empty((0, 5))]
    encoder = wf.DescriptorEncoder(wf.Recipe(**SMALL), device="cpu").fit(train)
    vectors = encoder.transform(test)
    joined = [(np.concatenate(pages), np.cumsum([0, *map(len, pages)])) for pages in (train, test)]
    np.testing.assert_array_equal(encoder.transform(*joined[1]), vectors)
    vlad = wf.VLAD(**SMALL, random_state=0, device="cpu").fit(joined[0][0].astype(np.float32))
    expected = wf.Whitening(device="cpu").fit(vlad.transform(*joined[0])).transform(vlad.transform(*joined[1]))
    np.testing.assert_allclose(vectors[:-1], expected[:-1], atol=1e-4)
    assert not vectors[-1].any()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).transform(test), vectors)


@pytest.mark.parametrize(
    ("page", "message"),
    [(np.ones((3, 4)), "page 2 has 4 columns, not 5"), (np.full((3, 5), np.nan), "page 2"), (np.ones(5), "shape")],
)
def test_a_bad_page_is_named(rng, page, message):
    with pytest.raises(ValueError, match=message):
        wf.DescriptorEncoder(wf.Recipe(**SMALL), device="cpu").fit([*pages_of(1, rng), page])


@pytest.mark.parametrize("recipe", ["paper-best", "sift-fisher", "default"])
def test_the_command_takes_both_kinds_of_file_to_evaluate(rng, tmp_path, recipe):
    train = pages_of(10, rng)
    names = [f"{row // 2}/{row}" for row in range(len(train))]
    np.savez(tmp_path / "train", descriptors=np.concatenate(train), offsets=np.arange(21) * 200, pages=names)
    (tmp_path / "test").mkdir()
    for row, page in enumerate([*pages_of(3, rng), np.empty((0, 5))]):
        np.save(tmp_path / "test" / f"{row // 2}-{row}.jpg.npy", page)
    call = ["aggregate", tmp_path / "test", "--train", tmp_path / "train.npz", "--train-labels", "folders"]
    call += ["--recipe", recipe, "--set", "n_clusters=3", "--device", "cpu", "-o"]
    assert run(*call, tmp_path / "train.npz").exit_code == 2
    assert "6 pages, 1 left out" in run(*call, tmp_path / "vectors.npz").stdout
    scores = json.loads(run("evaluate", tmp_path / "vectors.npz", "--json").stdout)
    assert (scores["map"], scores["queries"], scores["left_out"][0]["page"]) == (100, 6, "3-6.jpg")
