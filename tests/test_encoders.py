"""The encoders beside plain VLAD, and the mixture under two of them."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import writerid_fast as wf
from tests.gpu import on_devices
from tests.kernels.test_max_pool import naive_pool
from tests.test_encoding import naive_vlad, unit
from writerid_fast.encoding.encoders import ENCODERS

OFFSETS = [0, 250, 250, 251, 600]


@pytest.fixture
def x(rng):
    centres, deviations = 2 * rng.standard_normal((4, 5)), rng.uniform(0.5, 1.5, (4, 5))
    labels = rng.integers(4, size=600)
    return (centres[labels] + deviations[labels] * rng.standard_normal((600, 5))).astype("f4")


def rooted(vector):
    return unit(np.sign(vector) * np.sqrt(np.abs(vector)))


def posteriors(mixture, page):
    return mixture.predict_proba(page) if len(page) else np.zeros((0, mixture.n_components))


def naive_fisher(mixture, page):
    z = (page[:, None] - mixture.means_) / np.sqrt(mixture.covariances_)
    gradients = (posteriors(mixture, page)[..., None] * np.dstack([z, (z**2 - 1) / np.sqrt(2)])).sum(axis=0)
    return rooted((gradients / np.sqrt(mixture.weights_)[:, None]).ravel())


def naive_supervector(mixture, page, relevance):
    shares = posteriors(mixture, page)
    counts = shares.sum(axis=0)[:, None]
    adapted = (shares.T @ page + relevance * mixture.means_) / (counts + relevance)
    scaled = (adapted - mixture.means_) * np.sqrt(mixture.weights_[:, None] / mixture.covariances_)
    return unit(scaled.ravel() * bool(len(page)))


def assert_encodes_as(backend, encoder, x, naive, atol=1e-5):
    expected = [naive(page) for page in np.split(x.astype(np.float64), OFFSETS[1:-1])]
    np.testing.assert_allclose(backend.get(encoder.transform(backend.put(x), OFFSETS)), expected, atol=atol)


@on_devices
def test_fisher_vectors_and_supervectors_match_their_formulas(backend, x):
    mixture = GaussianMixture(4, covariance_type="diag", random_state=0).fit(x.astype(np.float64))
    fisher = wf.FisherVectors.from_mixture(mixture, device=backend.device)
    # The root magnifies the posteriors under 2^-24, which are dropped, on the page of one descriptor.
    assert_encodes_as(backend, fisher, x, lambda page: naive_fisher(mixture, page), atol=1e-3)
    supervectors = wf.Supervectors.from_mixture(mixture, relevance=5, device=backend.device)
    assert_encodes_as(backend, supervectors, x, lambda page: naive_supervector(mixture, page, 5))


@on_devices
def test_sums_intra_normalisation_and_max_pooling_match_their_formulas(backend, x):
    assert_encodes_as(backend, wf.SumPooling(device=backend.device).fit(x), x, lambda page: unit(page.sum(axis=0)))
    vlad = wf.VLAD(4, 1, intra=True, random_state=0, device=backend.device).fit(x)
    (centres,) = vlad.codebooks_
    assert_encodes_as(backend, vlad, x, lambda page: unit(unit(naive_vlad(page, centres).reshape(4, 5)).ravel()))
    vlad.set_params(intra=False, pooling="gmp", ridge=30)
    assert_encodes_as(backend, vlad, x, lambda page: rooted(naive_pool(page, centres, 30)))


@on_devices
@pytest.mark.parametrize("name", ENCODERS)
def test_the_table_describes_its_encoders(backend, x, name):
    encoder, x = ENCODERS[name], backend.put(x)
    codebooks = encoder.fit(x, 3, 2, 0, backend.device)
    np.testing.assert_array_equal(encoder.fit(x, 3, 2, 0, backend.device), codebooks)
    assert (codebooks.shape, codebooks.dtype) == (encoder.shape(2, 3, 5), np.float32)
    rows = backend.get(encoder.encode(x, OFFSETS, backend.put(codebooks), 0.5))
    assert (rows.shape, rows.dtype) == ((4, encoder.width(codebooks.shape)), np.float32)
    np.testing.assert_allclose((rows**2).sum(axis=1), len(codebooks) * np.array([1, 0, 1, 1]), rtol=1e-5)
    np.testing.assert_array_equal(backend.get(encoder.encode(x[251:], [0, 349], codebooks, 0.5))[0], rows[3])
    assert encoder.encode(x[:0], [0], codebooks, 0.5).shape == (0, rows.shape[1])


@pytest.mark.parametrize("estimator", [wf.SumPooling(), wf.FisherVectors(2, 2), wf.Supervectors(2)], ids=repr)
def test_estimators_answer_in_kind_and_name_bad_input(x, estimator):
    assert estimator.fit_transform(torch.from_numpy(x).double(), OFFSETS).dtype == torch.float32
    with pytest.raises(ValueError, match="has 4 features, but .* is expecting 5"):
        estimator.transform(x[:, :4])
    with pytest.raises(ValueError, match="descriptors must be finite"):
        estimator.transform(x * np.nan)


@on_devices
@pytest.mark.parametrize(("dtype", "scale", "offset"), [("f4", 1, 0), ("f8", 1e-3, 1e5)])
def test_the_mixture_is_scikit_learns(backend, x, dtype, scale, offset):
    moved = x.astype(dtype) * scale + offset
    ours = wf.DiagonalMixture(4, tol=1e-7, random_state=0, device=backend.device).fit(backend.put(moved))
    means = (ours.means_ - offset) / scale
    theirs = GaussianMixture(4, covariance_type="diag", tol=1e-9, means_init=means, random_state=0).fit(x.astype("f8"))
    np.testing.assert_allclose(ours.weights_, theirs.weights_, atol=2e-3)
    np.testing.assert_allclose(means, theirs.means_, atol=1e-2)
    np.testing.assert_allclose(ours.covariances_ / scale**2, theirs.covariances_, rtol=1e-2)
    assert ours.score(backend.put(moved)) + 5 * np.log(scale) == pytest.approx(theirs.score(x), abs=1e-4)


@on_devices
def test_the_mixture_survives_dead_features_and_repeated_rows(backend, x):
    x[:, 0], x[:300] = 0, x[0]
    fisher = wf.FisherVectors(6, random_state=0, device=backend.device).fit(x)
    assert np.linalg.norm(fisher.transform(x + 1)) == pytest.approx(1)
    with pytest.raises(ValueError, match="300 rows are all the same"):
        wf.DiagonalMixture(device=backend.device).fit(x[:300])


def test_the_mixture_says_what_is_wrong(x):
    with pytest.warns(ConvergenceWarning, match="in 1 rounds"):
        wf.DiagonalMixture(3, max_iter=1).fit(x)
    with pytest.raises(ValueError, match="must be 'diag', not 'full'"):
        wf.FisherVectors.from_mixture(GaussianMixture().fit(x))


@parametrize_with_checks([wf.DiagonalMixture(device="cpu")])
def test_the_mixture_follows_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_examples_in_the_docs_run():
    text = (Path(__file__).parents[1] / "docs" / "kernels.md").read_text().partition("## Encoders")[2]
    names = {"wf": wf}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)  # noqa: S102
    for name, rows, columns in re.findall(r"^(\w+) = .*# \((\d+), (\d+)\)$", text, re.MULTILINE):
        assert names[name].shape == (int(rows), int(columns))


@on_devices
@pytest.mark.parametrize("scales", [[1e4, 1, 1, 1, 1], [1e4, 1e4, 1e4, 1e4, 1]])
def test_the_mixture_takes_columns_of_any_scale(backend, x, scales):
    x = x * np.array(scales)
    ours = wf.DiagonalMixture(4, random_state=0, device=backend.device).fit(x)
    assert ours.score(x) > GaussianMixture(4, covariance_type="diag", random_state=0).fit(x).score(x) - 0.05


ESTIMATORS = [
    wf.VLAD(4, 2, random_state=0),
    wf.VLAD(4, 1, pooling="gmp", random_state=0),
    wf.FisherVectors(4, random_state=0),
    wf.Supervectors(4, random_state=0),
]
EVERY_ENCODER = [*ESTIMATORS, wf.SumPooling(), wf.DescriptorEncoder(wf.Recipe(n_clusters=3, n_codebooks=2))]


@pytest.mark.parametrize("encoder", ESTIMATORS, ids=repr)
def test_float64_far_from_the_origin_gives_the_same_vectors(encoder, x):
    near, far = (clone(encoder).fit_transform(x.astype("f8") + offset, OFFSETS) for offset in (0, 1e7))
    np.testing.assert_allclose(far, near, atol=2e-3)


@pytest.mark.parametrize("encoder", EVERY_ENCODER, ids=repr)
def test_pages_come_as_a_list_an_array_or_with_offsets(encoder, x):
    pages, offsets = x.reshape(12, 50, 5), np.arange(0, 601, 50)
    expected = clone(encoder).fit(x, offsets).transform(x, offsets=offsets)
    assert len(expected) == 12
    for form in (pages, list(pages), pages.tolist(), torch.tensor(pages), list(torch.tensor(pages))):
        np.testing.assert_allclose(clone(encoder).fit_transform(form, np.arange(12) // 2), expected, atol=2e-3)
    with pytest.raises(ValueError, match="page 1 has 4 columns"):
        clone(encoder).fit([x, x[:, :4], *pages])


@pytest.mark.parametrize("encoder", EVERY_ENCODER, ids=repr)
def test_encoders_work_in_a_pipeline_with_labels(encoder, rng):
    writers = np.arange(40) % 4
    pages = [np.eye(5)[writer] + rng.normal(size=(rng.integers(100, 200), 5)) for writer in writers]
    pipeline = make_pipeline(clone(encoder), LogisticRegression())
    assert cross_val_score(pipeline, pages, writers, cv=2).mean() > 0.9

    rows, lengths = np.concatenate(pages), [len(page) for page in pages]
    with pytest.raises(ValueError, match="a label for each of its"):
        pipeline.fit(rows, np.sort(writers.repeat(lengths)))
    with pytest.raises(ValueError, match="fitted with offsets"):
        make_pipeline(clone(encoder), wf.Whitening()).fit(rows, np.cumsum([0, *lengths])).transform(rows)
