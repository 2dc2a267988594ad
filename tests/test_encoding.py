import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.gpu import on_devices
from writerid_fast import VLAD, Whitening
from writerid_fast.estimators import pca


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-300)


def naive_vlad(page, codebook):
    residuals = page[:, None].astype(np.float64) - codebook
    is_nearest = np.linalg.norm(residuals, axis=2).argmin(axis=1)[:, None] == np.arange(len(codebook))
    sums = (residuals * is_nearest[:, :, None]).sum(axis=0).ravel()
    return unit(np.sign(sums) * np.sqrt(np.abs(sums)))


@on_devices
def test_vlad_matches_the_formula(backend, rng):
    x, offsets = rng.standard_normal((900, 12), np.float32), [0, 300, 300, 301, 900]
    model = VLAD(7, 3, random_state=0, device=backend.device)
    vectors = backend.get(model.fit_transform(backend.put(x), offsets))
    assert model.codebooks_.shape == (3, 7, 12)
    assert len({codebook.tobytes() for codebook in model.codebooks_}) == 3
    pages = np.split(x, offsets[1:-1])
    expected = [np.concatenate([naive_vlad(page, codebook) for codebook in model.codebooks_]) for page in pages]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    np.testing.assert_array_equal(model.transform(pages[0])[0], vectors[0])


def test_vlad_is_seeded_and_answers_in_kind(rng):
    x = torch.from_numpy(rng.standard_normal((500, 4), np.float32))
    first, again = (VLAD(5, 2, n_samples=100, random_state=3, device="cpu").fit_transform(x) for _ in range(2))
    assert torch.equal(first, again)


def test_vlad_names_bad_input(rng):
    x = rng.standard_normal((50, 4))
    with pytest.raises(ValueError, match="n_samples=50 should be >= n_clusters=100"):
        VLAD().fit(x)
    with pytest.raises(ValueError, match="descriptors must be finite"):
        VLAD(2).fit(np.vstack([x, [np.nan] * 4]))
    with pytest.raises(ValueError, match="offsets"):
        VLAD(2).fit_transform(x, [0, 51])


@parametrize_with_checks([Whitening(device="cpu")])
def test_whitening_follows_scikit_learn_conventions(estimator, check):
    check(estimator)


@on_devices
@pytest.mark.parametrize("shape", [(20, 300), (300, 20), (20, 20)])
@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("f4", 1e2), ("f8", 1e7)])
def test_whitening_matches_the_svd(backend, rng, monkeypatch, shape, dtype, offset):
    monkeypatch.setattr(pca, "block_length", lambda x: 70)
    x, queries = (rng.standard_normal((2, *shape)) + offset).astype(dtype)
    mean = x.mean(axis=0, dtype=np.float64)
    _, values, directions = np.linalg.svd(x - mean, full_matrices=False)
    expected = unit((queries - mean) @ directions[:15].T / np.sqrt(values[:15] ** 2 / len(x) + 0.1))
    model = Whitening(15, 0.1, device=backend.device).fit(backend.put(x))
    got = backend.get(model.transform(backend.put(queries)))
    np.testing.assert_allclose(got * np.sign((got * expected).sum(axis=0)), expected, atol=2e-5)


@on_devices
def test_whitening_drops_null_directions(backend, rng):
    pages = rng.standard_normal((2, 500), np.float32)[[0, 1, 1]]
    flat = rng.standard_normal((200, 3), np.float32) @ rng.standard_normal((3, 10), np.float32) + 1000
    for x, rank in [(pages, 1), (flat, 3)]:
        model = Whitening(epsilon=0, device=backend.device).fit(backend.put(x))
        assert model.n_components_ == rank
        assert np.isfinite(model.transform(x)).all()
    with pytest.raises(ValueError, match="3 rows are all the same"):
        Whitening(device=backend.device).fit(pages[[0, 0, 0]])


def test_whitening_the_mean_and_no_rows(rng):
    model = Whitening().fit(rng.standard_normal((9, 4)))
    assert not model.transform(model.mean_[None]).any()
    assert model.transform(np.empty((0, 4))).shape == (0, 4)
