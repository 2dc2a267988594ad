import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from writerid_fast import kernels
from writerid_fast.kernels import mixture as mixture_kernel
from writerid_fast.kernels.runtime import threads


def naive_statistics(x, offsets, mixture):
    weights, means, variances = np.split(mixture.astype(np.float64), [1, 1 + x.shape[1]], axis=1)
    z = (x[:, None] - means) / np.sqrt(variances)
    densities = np.log(weights.T) - (z**2 + np.log(2 * np.pi * variances)).sum(axis=2) / 2
    likelihoods = logsumexp(densities, axis=1)
    terms = np.exp(densities - likelihoods[:, None])[..., None] * np.dstack([np.ones(densities.shape), z, z**2 - 1])
    sums = np.array([page.sum(axis=0) for page in np.split(terms, offsets)[1:-1]])
    return sums, likelihoods[offsets[0] : offsets[-1]]


def draw(rng, rows, clusters, dims, separation=1.0):
    """Rows from a random mixture, and that mixture."""
    means = separation * rng.standard_normal((clusters, dims))
    variances, labels = rng.uniform(0.8, 1.2, (clusters, dims)), rng.integers(clusters, size=rows)
    x = means[labels] + np.sqrt(variances[labels]) * rng.standard_normal((rows, dims))
    return x.astype("f4"), np.column_stack([rng.dirichlet(np.full(clusters, 5)), means, variances]).astype("f4")


def assert_matches(backend, x, offsets, mixture):
    results = kernels.mixture_statistics(backend.put(x), offsets, mixture)
    without_squares = kernels.mixture_statistics(backend.put(x), offsets, mixture, squares=False).sums
    sums, likelihoods = naive_statistics(x, offsets, mixture)
    naive = (sums, likelihoods, sums[:, :, : 1 + x.shape[1]])
    for got, expected in zip(map(backend.get, (*results, without_squares)), naive, strict=True):
        assert got.shape == expected.shape
        assert np.linalg.norm(got - expected) <= 1e-5 * np.linalg.norm(expected)


@settings(max_examples=10)
@given(
    lengths=st.lists(st.sampled_from([0, 1, 31, 140]), min_size=2, max_size=4),
    clusters=st.sampled_from([1, 5, 21]),
    dims=st.sampled_from([1, 3, 17, 64, 70]),
    separation=st.sampled_from([0.1, 3.0]),
)
def test_matches_the_formula(backend, lengths, clusters, dims, separation):
    x, mixture = draw(np.random.default_rng(0), sum(lengths) + 2, clusters, dims, separation)
    assert_matches(backend, x, np.cumsum(lengths), mixture)


@pytest.mark.parametrize(("rows", "clusters", "dims"), [(1100, 3, 5), (60, 139, 9), (60, 6, 768)])
def test_long_pages_many_components_and_wide_rows(backend, rng, rows, clusters, dims):
    x, mixture = draw(rng, rows, clusters, dims, 0.05)
    assert_matches(backend, x, [0, rows], mixture)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e4), (1e-6, 0), (1e6, 0)])
def test_any_offset_and_unit(backend, rng, scale, offset):
    x, mixture = draw(rng, 50, 4, 6)
    mixture[:, 1:7], mixture[:, 7:] = mixture[:, 1:7] * scale + offset, mixture[:, 7:] * scale**2
    assert_matches(backend, (x * scale + offset).astype("f4"), [0, 50], mixture)


def test_a_page_has_the_same_bits_in_any_batch(backend, rng, monkeypatch):
    x, mixture = draw(rng, 2400, 9, 20, 0.3)
    x, offsets = backend.put(x), [0, 0, 77, 2300, 2300, 2400]
    with threads.limit(3):
        together = backend.get(kernels.mixture_statistics(x, offsets, mixture).sums)
    monkeypatch.setattr(mixture_kernel, "_VALUES_PER_GROUP", 2 * 9 * 1024)
    np.testing.assert_array_equal(backend.get(kernels.mixture_statistics(x, offsets, mixture).sums), together)
    alone = kernels.mixture_statistics(x[77:2300], [0, 2223], mixture).sums
    np.testing.assert_array_equal(backend.get(alone)[0], together[2])


@pytest.mark.parametrize(("value", "message"), [(np.nan, "must be finite"), (np.inf, "must be finite"), (1e30, "far")])
def test_names_bad_descriptors(backend, rng, value, message):
    x, mixture = draw(rng, 20, 3, 4)
    x[7, 1] = value
    with pytest.raises(ValueError, match=message):
        kernels.mixture_statistics(backend.put(x), [0, 20], mixture)


def test_names_a_bad_mixture(rng):
    x, mixture = draw(rng, 20, 3, 4)
    with pytest.raises(ValueError, match=r"need a mixture \(K, 7\)"):
        kernels.mixture_statistics(x[:, :3], [0, 20], mixture)
    mixture[1, -1] = 0
    with pytest.raises(ValueError, match="must be positive"):
        kernels.mixture_statistics(x, [0, 20], mixture)
